//! A worker's life, from opening its ports to its last report.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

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

use super::{
    admin, attempt::Attempt, board::Board, control, crashed, memory, peers::Peers, pulse, settings::Settings, watchdog,
    workload::Launcher,
};

/// Leaves room for the exit within a pod's default grace period of 30 s.
const LAST_ROUND: Duration = Duration::from_secs(20);
/// How long an ended worker waits for a driver that is between two polls, and for its peers.
const LINGER: Duration = Duration::from_millis(300);

/// Runs on the supervisor's thread, and the work on `work`.
pub(super) async fn run(
    settings: Settings,
    work: Handle,
    pipelines: Option<Arc<dyn Launcher>>,
) -> Result<Report, Failure> {
    let board = Arc::new(Board::new(settings.identity.clone()));
    // Before the address is known to anybody: until now, SIGTERM would end the process unreported.
    let signals = answer_signals(board.clone(), settings.address_file.is_some());
    tokio::spawn(board.clone().guard(signals.map_err(|error| crashed(format!("cannot handle signals: {error}")))?));
    let ports = Ports::bind(settings.listen, settings.admin_listen).await?;
    if let Some(file) = &settings.address_file {
        let written = ports.control.local_addr().and_then(|address| announce(file, address));
        written.map_err(|error| crashed(format!("cannot write {}: {error}", file.display())))?;
    }
    if let Some(limit) = settings.memory_limit {
        tokio::spawn(memory::watch(board.clone(), limit));
    }
    Ok(serve(board, ports, work, pipelines).await)
}

pub(super) struct Ports {
    pub control: TcpListener,
    pub data: TcpListener,
    pub admin: Option<TcpListener>,
}

impl Ports {
    pub async fn bind(control: SocketAddr, admin: Option<SocketAddr>) -> Result<Self, Failure> {
        let bind = async |address: SocketAddr| {
            TcpListener::bind(address).await.map_err(|error| crashed(format!("cannot listen on {address}: {error}")))
        };
        let admin = match admin {
            Some(address) => Some(bind(address).await?),
            None => None,
        };
        Ok(Self { control: bind(control).await?, data: bind(SocketAddr::new(control.ip(), 0)).await?, admin })
    }
}

fn announce(file: &Path, address: SocketAddr) -> io::Result<()> {
    let draft = file.with_added_extension("tmp");
    std::fs::write(&draft, address.to_string())?;
    std::fs::rename(draft, file)
}

fn answer_signals(board: Arc<Board>, local: bool) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            // Ctrl-C is meant for `streamjob run`, which answers it with a stop order.
            _ = interrupt.recv(), if !local => {}
        }
        info!("asked to terminate");
        board.terminate();
        sleep(LAST_ROUND).await;
        warn!("no time left for a last checkpoint");
        board.end(Ending::Terminated);
    })
}

/// Serves the ports until the worker has ended and has said so.
pub(super) async fn serve(
    board: Arc<Board>,
    ports: Ports,
    work: Handle,
    pipelines: Option<Arc<dyn Launcher>>,
) -> Report {
    board.update(|report| report.data_port = ports.data.local_addr().map_or(0, |address| address.port()));
    let peers = Arc::new(Peers::new(board.clone()));
    let (beating, mut all_told) = mpsc::channel::<()>(1);
    tokio::spawn(board.clone().guard(peers.clone().listen(ports.data, beating.downgrade())));
    if let Some(listener) = ports.admin {
        tokio::spawn(axum::serve(listener, admin::router(board.clone())).into_future());
    }
    let (delivered, closing) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let control = axum::serve(ports.control, control::router(board.clone(), delivered.clone()));
    let control = tokio::spawn(control.with_graceful_shutdown(closing.clone().notified_owned()).into_future());

    tokio::select! {
        biased;
        () = board.ended() => {}
        () = board.clone().guard(oversee(&board, peers, work, pipelines)) => board.ended().await,
    }

    timeout(LINGER, delivered.notified()).await.ok();
    closing.notify_one();
    drop(beating);
    timeout(LINGER, async { tokio::join!(control, all_told.recv()) }).await.ok();
    board.report.borrow().clone()
}

async fn oversee(board: &Arc<Board>, peers: Arc<Peers>, work: Handle, pipelines: Option<Arc<dyn Launcher>>) {
    let order = board.ordered().await;
    let neighbours = if order.check_only { Ok(Vec::new()) } else { pulse::meet(board, &peers, &order).await };
    let neighbours = match neighbours {
        Ok(neighbours) => neighbours,
        Err(ending) => return board.end(ending),
    };
    let attempt = Attempt { board: board.clone(), peers, order: order.clone() };
    work.spawn(board.clone().guard(attempt.run(pipelines)));
    let stalls = async {
        if board.identity.worker == 0 {
            board.end(watchdog::watch(board).await);
        }
    };
    tokio::join!(pulse::listen(board, &order, neighbours), stalls, board.pauses.tick());
}
