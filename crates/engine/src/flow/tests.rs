use std::{
    cell::RefCell,
    net::TcpStream,
    rc::Rc,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use bytes::Bytes;
use prometheus_client::collector::Collector;
use streamjob_api::{Failure, Hold};
use streamjob_checkpoint::StateFile;
use streamjob_worker::{
    crashed,
    workload::{Halt, Host},
};
use timely::{
    dataflow::{InputHandleVec, channels::pact::Pipeline},
    worker::Worker,
};

use super::{Time, network, next_round, operators::Gate};
use crate::alarm::Alarm;

/// A host that only hears halts.
#[derive(Default)]
struct Halts(Mutex<Vec<Halt>>);

#[async_trait]
impl Host for Halts {
    async fn write_state(&self, _: &str, _: Bytes) -> Result<StateFile, Failure> {
        unreachable!()
    }

    async fn read_state(&self, _: &StateFile) -> Result<Bytes, Failure> {
        unreachable!()
    }

    async fn connect(&self, _: &str) -> Result<Vec<Option<TcpStream>>, Halt> {
        unreachable!()
    }

    fn hold(&self, _: &str, _: Option<Hold>) {}

    fn warn(&self, _: Option<Hold>) {}

    fn halt(&self, halt: Halt) {
        self.0.lock().unwrap().push(halt);
    }

    fn register(&self, _: Box<dyn Collector>) {}
}

/// Two inputs, standing for two workers, into an operator that fails on 0 and one that needs order.
struct Rig {
    worker: Worker,
    inputs: [InputHandleVec<Time, u32>; 2],
    gate: Rc<Gate>,
    halts: Arc<Halts>,
    applied: Rc<RefCell<Vec<u32>>>,
    probe: timely::dataflow::ProbeHandle<Time>,
}

impl Rig {
    fn new() -> Self {
        use timely::dataflow::operators::{Concat, Probe};
        let (halts, applied) = (Arc::new(Halts::default()), Rc::new(RefCell::new(Vec::new())));
        let alarm = Alarm::new(halts.clone());
        let (mut worker, gate) = (network::join(vec![None], 0, &alarm).unwrap(), Gate::new(alarm));
        let (mut inputs, probe) = ([InputHandleVec::new(), InputHandleVec::new()], Default::default());
        worker.dataflow(|scope| {
            let both = inputs[0].to_stream(scope).concat(inputs[1].to_stream(scope));
            let checked =
                gate.each(both, Pipeline, |item| if item == 0 { Err(crashed("zero")) } else { Ok(vec![item]) });
            let applied = applied.clone();
            gate.in_order(checked.probe_with(&probe), move |epochs, _| {
                applied.borrow_mut().extend(epochs.into_values().flatten());
                Ok(Vec::<()>::new())
            });
        });
        Self { worker, inputs, gate, halts, applied, probe }
    }

    /// Sends `item` from one input, which then goes on to `next`. Returns all that has been applied.
    fn send(&mut self, input: usize, item: u32, next: Time) -> Vec<u32> {
        self.inputs[input].send(item);
        self.inputs[input].advance_to(next);
        self.settle()
    }

    fn settle(&mut self) -> Vec<u32> {
        (0..10).for_each(|_| _ = self.worker.step());
        self.applied.borrow().clone()
    }
}

#[test]
fn a_fast_peers_epochs_wait_for_the_slow_one() {
    let mut rig = Rig::new();
    assert!(rig.send(0, 1, 1).is_empty());
    assert!(rig.send(0, 3, 2).is_empty());
    assert_eq!(rig.send(1, 2, 2), [1, 2, 3]);
}

#[test]
fn the_next_round_waits_until_the_state_is_saved() {
    let (mut rig, second) = (Rig::new(), next_round(0));
    for (input, item, next) in [(0, 1, second), (1, 2, second), (0, 3, second + 1), (1, 4, second + 1)] {
        rig.send(input, item, next);
    }
    assert_eq!(rig.settle(), [1, 2]);
    rig.gate.open_next_round();
    assert_eq!(rig.settle(), [1, 2, 3, 4]);
}

#[test]
fn an_epoch_that_lost_a_row_never_completes() {
    let mut rig = Rig::new();
    rig.send(0, 1, 1);
    assert!(rig.send(1, 0, 1).is_empty());
    assert!(rig.probe.less_equal(&0));
    assert_eq!(*rig.halts.0.lock().unwrap(), [Halt::Failed(crashed("zero"))]);
}

#[test]
fn a_closed_socket_is_a_lost_peer() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let halts = Arc::new(Halts::default());
    let _worker = network::join(vec![None, Some(socket)], 0, &Alarm::new(halts.clone())).unwrap();
    drop(listener.accept().unwrap());
    let began = std::time::Instant::now();
    while halts.0.lock().unwrap().is_empty() && began.elapsed().as_secs() < 60 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert_eq!(*halts.0.lock().unwrap(), [Halt::PeerLost]);
}
