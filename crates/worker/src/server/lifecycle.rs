//! Runs a worker from the opening of its ports to its last report.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use streamjob_api::{
    Failure,
    protocol::{Ending, Report},
};
use tokio::{
    net::TcpListener,
    runtime::Handle,
    signal::unix::{SignalKind, signal},
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};
use tracing::{info, warn};

use super::{admin, control, memory, settings::Settings, supervised, work};
use crate::{
    attempt::Attempt,
    capabilities, crashed,
    peers::{Peers, monitor},
    state::WorkerState,
    workload::Launcher,
};

/// How long the last checkpoint may take after SIGTERM. It leaves room for the exit
/// within a pod's default grace period of 30 s.
const LAST_CHECKPOINT: Duration = Duration::from_secs(20);
/// How long an ended worker waits for a driver that is between two polls, and for its peers.
pub(crate) const LINGER: Duration = Duration::from_millis(300);

/// Runs on the server's thread, and the work on `work`.
pub(crate) async fn run(
    settings: Settings,
    work: Handle,
    pipelines: Option<Arc<dyn Launcher>>,
) -> Result<Report, Failure> {
    let state = Arc::new(WorkerState::new(settings.identity.clone()));
    // Handle signals before the address is announced. Without a handler, SIGTERM leaves no report.
    let signals = answer_signals(state.clone(), settings.address_file.is_some());
    tokio::spawn(
        state.clone().catch_panic(signals.map_err(|error| crashed(format!("cannot handle signals: {error}")))?),
    );
    let ports = Ports::open(&settings).await?;
    if let Some(limit) = settings.memory_limit {
        tokio::spawn(memory::watch(state.clone(), limit));
    }
    Ok(serve(state, ports, work, pipelines).await)
}

/// Where orders come from.
pub(crate) enum Control {
    Port(TcpListener),
    Supervisor(supervised::Supervisor),
}

pub(crate) struct Ports {
    pub control: Control,
    pub data: TcpListener,
    pub admin: Option<TcpListener>,
}

impl Ports {
    async fn open(settings: &Settings) -> Result<Self, Failure> {
        let admin = OptionFuture::from(settings.admin_listen.map(bind)).await.transpose()?;
        let control = if settings.has_supervisor {
            Control::Supervisor(supervised::connect().map_err(|error| crashed(format!("no supervisor: {error}")))?)
        } else {
            let listener = bind(settings.listen).await?;
            announce(settings.address_file.as_deref(), &listener)?;
            Control::Port(listener)
        };
        Ok(Self { control, data: bind(SocketAddr::new(settings.listen.ip(), 0)).await?, admin })
    }
}

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).await.map_err(|error| crashed(format!("cannot listen on {address}: {error}")))
}

/// Writes the address of the control port to `file`, if there is one.
pub(crate) fn announce(file: Option<&Path>, control: &TcpListener) -> Result<(), Failure> {
    let Some(file) = file else { return Ok(()) };
    let draft = file.with_added_extension("tmp");
    let written = control.local_addr().and_then(|address| std::fs::write(&draft, address.to_string()));
    let renamed = written.and_then(|()| std::fs::rename(draft, file));
    renamed.map_err(|error| crashed(format!("cannot write {}: {error}", file.display())))
}

fn answer_signals(state: Arc<WorkerState>, local: bool) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            // Ctrl-C is meant for `streamjob run`, which answers it with a stop order.
            _ = interrupt.recv(), if !local => {}
        }
        info!("asked to terminate");
        state.terminate();
        sleep(LAST_CHECKPOINT).await;
        warn!("no time left for a last checkpoint");
        state.end(Ending::Terminated);
    })
}

/// Serves the ports until the worker has ended and has said so.
pub(crate) async fn serve(
    state: Arc<WorkerState>,
    ports: Ports,
    work: Handle,
    pipelines: Option<Arc<dyn Launcher>>,
) -> Report {
    state.update(|report| report.data_port = ports.data.local_addr().map_or(0, |address| address.port()));
    let peers = Arc::new(Peers::new(state.clone()));
    // Each task that sends heartbeats holds a sender, so the channel closes once all have sent the ending.
    let (sending, mut all_sent) = mpsc::channel::<()>(1);
    tokio::spawn(state.clone().catch_panic(peers.clone().listen(ports.data, sending.downgrade())));
    admin::register_report(&state);
    if let Some(listener) = ports.admin {
        tokio::spawn(axum::serve(listener, admin::router(state.clone())).into_future());
    }
    let (delivered, closing) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let control = match ports.control {
        Control::Port(listener) => {
            let server = axum::serve(listener, control::router(state.clone(), delivered.clone()));
            let server = server.with_graceful_shutdown(closing.clone().notified_owned());
            tokio::spawn(async { drop(server.await) })
        }
        Control::Supervisor(supervisor) => {
            // A supervisor keeps the last report for the driver.
            delivered.notify_one();
            tokio::spawn(supervised::serve(state.clone(), supervisor))
        }
    };

    tokio::select! {
        biased;
        () = state.ended() => {}
        () = state.clone().catch_panic(run_order(&state, peers, work, pipelines)) => state.ended().await,
    }

    timeout(LINGER, delivered.notified()).await.ok();
    closing.notify_one();
    drop(sending);
    timeout(LINGER, async { tokio::join!(control, all_sent.recv()) }).await.ok();
    state.report.borrow().clone()
}

async fn run_order(state: &Arc<WorkerState>, peers: Arc<Peers>, work: Handle, pipelines: Option<Arc<dyn Launcher>>) {
    let order = state.ordered().await;
    let me = state.identity.worker;
    let neighbours = match order.check_only {
        true => Vec::new(),
        false => capabilities(&order.spec).neighbours(order.spec.workers(), me).collect(),
    };
    let neighbours = match monitor::connect(&peers, &order, neighbours).await {
        Ok(neighbours) => neighbours,
        Err(ending) => return state.end(ending),
    };
    let attempt = Attempt { state: state.clone(), peers, order: order.clone() };
    work.spawn(state.clone().catch_panic(work::run(attempt, pipelines)));
    let stalls = async {
        if me == 0 {
            state.end(state.watchdog.until_stalled(|| state.heartbeat.borrow().held).await);
        }
    };
    tokio::join!(monitor::listen(state, &order, neighbours), stalls, state.pauses.tick());
}
