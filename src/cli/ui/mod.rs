//! The web page's server. A [`backend::Backend`] gives it jobs, events and logs, and it works out the rest.

mod action;
pub mod backend;
pub mod bad_records;
mod cluster;
mod detail;
pub mod error;
mod graph;
mod guard;
mod history;
pub mod local;
mod routes;
pub mod summary;
mod timeline;

use std::{net::Ipv4Addr, sync::Arc};

use tokio::net::TcpListener;

use self::{backend::Backend, cluster::ClusterBackend, guard::Token, history::Histories, routes::Server};
use super::{
    error::Error,
    kubectl::ConnectionOptions,
    output::{print, print_stderr},
};

#[derive(clap::Args)]
#[command(mut_arg("namespace", |it| it.help("List this namespace alone [default: all, or else the context's]")))]
pub struct Arguments {
    #[command(flatten)]
    connection: ConnectionOptions,
    /// The port to listen on, at 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

/// `kubectl streamjob ui`. It starts even if the cluster does not answer, which the page then shows.
pub async fn ui(Arguments { mut connection, port }: Arguments) -> Result<(), Error> {
    connection.names_context = true;
    let backend = ClusterBackend::new(connection.connect().await?, connection.namespace.is_some());
    let address = serve(Arc::new(backend), port.unwrap_or(0)).await?;
    print(&format!("{address}\n"))?;
    print_stderr("Open this address in a browser. Whoever has it acts with your permissions. Ctrl-C stops the server.");
    tokio::signal::ctrl_c().await.map_err(Error::other)
}

/// Serves the page in the background until the process ends, and returns its address. Port 0 is a free one.
pub async fn serve(backend: Arc<dyn Backend>, port: u16) -> Result<String, Error> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| Error::Other(format!("cannot listen on 127.0.0.1:{port}: {error}. Choose another port")))?;
    let token = Token::random()?;
    let address = format!("http://{}/{}/", listener.local_addr().map_err(Error::other)?, token.as_str());
    let server = Arc::new(Server { backend, histories: Histories::default() });
    let router = guard::protect(routes::router(server.clone(), &token), token);
    tokio::spawn(async move { server.histories.sample_regularly(&*server.backend).await });
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(address)
}
