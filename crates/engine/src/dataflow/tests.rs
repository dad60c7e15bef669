use std::{cell::RefCell, net::TcpStream, rc::Rc, sync::Arc};

use streamjob_worker::{crashed, workload::Halt};
use timely::{dataflow::InputHandleVec, worker::Worker};

use super::{
    network::{self, Transport},
    scheduler::Scheduler,
    time::{Time, next_barrier},
};
use crate::{failure::FailureSignal, load::Meters, tests::MemoryHost};

/// Two inputs, standing for two workers, into an operator that fails on 0 and one that needs order.
struct Fixture {
    worker: Worker,
    inputs: [InputHandleVec<Time, u32>; 2],
    scheduler: Rc<Scheduler>,
    host: Arc<MemoryHost>,
    applied: Rc<RefCell<Vec<u32>>>,
    probe: timely::dataflow::ProbeHandle<Time>,
}

impl Fixture {
    fn new() -> Self {
        use timely::dataflow::operators::{Concat, Probe};
        let (host, applied) = (Arc::new(MemoryHost::default()), Rc::new(RefCell::new(Vec::new())));
        let failure_signal = FailureSignal::new(host.clone());
        let (mut worker, scheduler) = (
            network::join(Transport::Sockets(vec![None]), 0, &failure_signal).unwrap(),
            Scheduler::new(failure_signal, Arc::new(Meters::new(&Default::default()))),
        );
        let (mut inputs, probe) = ([InputHandleVec::new(), InputHandleVec::new()], Default::default());
        worker.dataflow(|scope| {
            let both = inputs[0].to_stream(scope).concat(inputs[1].to_stream(scope));
            let checked = scheduler.on_arrival(both, &Default::default(), async |item| {
                if item == 0 { Err(crashed("zero")) } else { Ok(vec![item]) }
            });
            let applied = applied.clone();
            scheduler.in_order(
                checked.probe_with(&probe),
                &Default::default(),
                Rc::<RefCell<Vec<()>>>::default(),
                false,
                async move |(epochs, _)| {
                    applied.borrow_mut().extend(epochs.into_values().flatten());
                    Ok(())
                },
            );
        });
        Self { worker, inputs, scheduler, host, applied, probe }
    }

    /// Sends `item` from one input, which then goes on to `next`. Returns all that has been applied.
    fn send(&mut self, input: usize, item: u32, next: Time) -> Vec<u32> {
        self.inputs[input].send(item);
        self.inputs[input].advance_to(next);
        self.run()
    }

    fn run(&mut self) -> Vec<u32> {
        (0..10).for_each(|_| _ = self.worker.step());
        self.applied.borrow().clone()
    }
}

#[test]
fn a_fast_peers_epochs_wait_for_the_slow_one() {
    let mut fixture = Fixture::new();
    assert!(fixture.send(0, 1, 1).is_empty());
    assert!(fixture.send(0, 3, 2).is_empty());
    assert_eq!(fixture.send(1, 2, 2), [1, 2, 3]);
}

#[test]
fn epochs_after_a_barrier_wait_until_the_snapshot_is_taken() {
    let (mut fixture, second) = (Fixture::new(), next_barrier(0));
    for (input, item, next) in [(0, 1, second), (1, 2, second), (0, 3, second + 1), (1, 4, second + 1)] {
        fixture.send(input, item, next);
    }
    assert_eq!(fixture.run(), [1, 2]);
    fixture.scheduler.pass_barrier();
    assert_eq!(fixture.run(), [1, 2, 3, 4]);
}

#[test]
fn an_epoch_that_lost_a_row_never_completes() {
    let mut fixture = Fixture::new();
    fixture.send(0, 1, 1);
    assert!(fixture.send(1, 0, 1).is_empty());
    assert!(fixture.probe.less_equal(&0));
    assert_eq!(*fixture.host.halts.lock(), [Halt::Failed(crashed("zero"))]);
}

#[test]
fn a_closed_socket_is_a_lost_peer() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let host = Arc::new(MemoryHost::default());
    let _worker =
        network::join(Transport::Sockets(vec![None, Some(socket)]), 0, &FailureSignal::new(host.clone())).unwrap();
    drop(listener.accept().unwrap());
    let began = std::time::Instant::now();
    while host.halts.lock().is_empty() && began.elapsed().as_secs() < 60 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert_eq!(*host.halts.lock(), [Halt::PeerLost]);
}

#[test]
fn an_operator_that_awaits_holds_up_its_own_epoch_but_not_the_thread() {
    use timely::dataflow::operators::Probe;
    let failure_signal = FailureSignal::new(Arc::new(MemoryHost::default()));
    let mut worker = network::join(Transport::Sockets(vec![None]), 0, &failure_signal).unwrap();
    let (scheduler, mut input) = (
        Scheduler::new(failure_signal, Arc::new(Meters::new(&Default::default()))),
        InputHandleVec::<Time, u32>::new(),
    );
    let ((answer, mut answers), applied) = (tokio::sync::mpsc::unbounded_channel(), Rc::new(RefCell::new(Vec::new())));
    let (slow, fast) = worker.dataflow(|scope| {
        let (items, applied) = (input.to_stream(scope), applied.clone());
        let slow = scheduler.in_order(
            items.clone(),
            &Default::default(),
            Rc::<RefCell<Vec<()>>>::default(),
            false,
            async move |(epochs, _)| {
                answers.recv().await;
                applied.borrow_mut().extend(epochs.into_values().flatten());
                Ok(())
            },
        );
        (
            slow.probe().0,
            scheduler
                .in_order(items, &Default::default(), Rc::<RefCell<Vec<()>>>::default(), false, async |_| Ok(()))
                .probe()
                .0,
        )
    });
    let mut run = || (0..10).for_each(|_| _ = worker.step());
    for epoch in 0..2 {
        input.send(epoch);
        input.advance_to(Time::from(epoch) + 1);
        run();
    }
    assert!(slow.less_equal(&0) && !fast.less_equal(&1) && scheduler.is_waiting());
    answer.send(()).unwrap();
    run();
    assert!(*applied.borrow() == [0] && slow.less_equal(&1));
    answer.send(()).unwrap();
    run();
    assert!(*applied.borrow() == [0, 1] && !slow.less_equal(&1) && !scheduler.is_waiting());
}
