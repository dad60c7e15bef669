//! Takes orders from a supervisor and reports to it, in place of the control port and the admin port.

use std::{
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::Arc,
};

use streamjob_api::protocol::Ending;
use tokio::time::sleep;

use super::admin;
use crate::{
    crashed,
    peers::monitor::{LONGEST_PERIOD, heartbeat_period},
    state::WorkerState,
    supervisor::link::{Link, ToSupervisor, ToWorker},
};

pub(crate) type Supervisor = Link<ToSupervisor, ToWorker>;

pub(crate) fn connect() -> io::Result<Supervisor> {
    Link::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?))
}

/// Returns once the last report is sent.
pub(crate) async fn serve(state: Arc<WorkerState>, mut supervisor: Supervisor) {
    let mut reports = state.report.subscribe();
    loop {
        let report = Box::new(reports.borrow_and_update().clone());
        let is_last = report.ending.is_some();
        supervisor.send(&ToSupervisor::Report(report));
        if is_last {
            return supervisor.flush().await;
        }
        let gap = state.order.borrow().as_ref().map_or(LONGEST_PERIOD, |order| heartbeat_period(order));
        tokio::select! {
            message = supervisor.receive() => match message {
                Some(ToWorker::Start(order)) => state.start(*order),
                Some(ToWorker::Stop(order)) => state.stop(order),
                Some(ToWorker::Scrape) => supervisor.send(&ToSupervisor::Metrics(admin::page(&state).unwrap_or_default())),
                None => state.end(Ending::Failed(crashed("the worker has lost its supervisor"))),
            },
            _ = reports.changed() => {}
            () = sleep(gap) => {}
        }
    }
}
