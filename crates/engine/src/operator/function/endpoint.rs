//! The user's process, and HTTP to it on localhost.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::Child,
    time::{Duration, Instant},
};

use reqwest::{Client, RequestBuilder, header::CONTENT_TYPE, redirect};
use streamjob_api as api;
use streamjob_api::{Companion, Failure, Reason, protocol::env::FUNCTION_PORT};
use streamjob_batch::shorten;
use streamjob_worker::{crashed, process, workload::Context};

const MAX_REPLY_BYTES: usize = 64 << 20;
/// How long a function may take to listen, unless its timeout is longer.
const START_TIME: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
/// Shorter than any common server keeps a connection, so that none is closed under a call.
const KEEP_ALIVE: Duration = Duration::from_millis(500);

/// Why a call has no reply. Each text completes a sentence that begins with the function's name.
pub enum CallError {
    /// It crashed or hung during the call.
    Died(Reason, String),
    /// It was dead before the call.
    Gone(String),
    Oversized(String),
}

pub struct Endpoint {
    address: SocketAddr,
    client: Client,
    timeout: api::Duration,
    /// Under `streamjob run`. In a pod the kubelet owns the process.
    child: Option<Child>,
}

/// At the prompt of `streamjob sql`, each query starts its functions anew.
impl Drop for Endpoint {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

impl Endpoint {
    pub async fn start(companion: &Companion, timeout: api::Duration, context: &Context) -> Result<Self, Failure> {
        let (step, mut address) = (&companion.step, SocketAddr::from((Ipv4Addr::LOCALHOST, companion.port)));
        let mut child = None;
        if context.order.site.local {
            address =
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|free| free.local_addr()).map_err(crashed)?;
            let mut command = process::command(&companion.program, context)?;
            // Standard output may be a sink.
            command.env(FUNCTION_PORT, address.port().to_string()).stdout(std::io::stderr());
            child = Some(command.spawn().map_err(|error| {
                let what = format!("function `{step}`: cannot run {}: {error}", command.get_program().display());
                match error.kind() {
                    std::io::ErrorKind::NotFound | std::io::ErrorKind::PermissionDenied => {
                        Failure::new(Reason::InvalidSpec, format!("{what}. Correct its `command`."))
                    }
                    _ => crashed(what),
                }
            })?);
        }
        // Without a list of its own the client would need the system's certificates, though it speaks no TLS.
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        let client = client.pool_idle_timeout(KEEP_ALIVE).timeout(timeout.std()).build().map_err(crashed)?;
        let mut endpoint = Self { address, client, timeout, child };

        let (began, patience) = (Instant::now(), START_TIME.max(timeout.std()));
        // A connection to a free local port can be given that same port, and so reach itself.
        while !tokio::net::TcpStream::connect(address)
            .await
            .is_ok_and(|socket| socket.local_addr().ok() != Some(address))
        {
            if let Some(exit) = endpoint.exit() {
                return Err(crashed(format_args!(
                    "function `{step}` ended ({exit}) before it listened on {FUNCTION_PORT}"
                )));
            }
            if began.elapsed() > patience {
                let message =
                    format!("function `{step}` did not listen on {address}, its {FUNCTION_PORT}, within {patience:?}");
                return Err(Failure::new(Reason::Unresponsive, message));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(endpoint)
    }

    fn exit(&mut self) -> Option<std::process::ExitStatus> {
        self.child.as_mut()?.try_wait().ok()?
    }

    pub async fn call(&mut self, request: Vec<u8>) -> Result<Vec<u8>, CallError> {
        let post = self.client.post(format!("http://{}/", self.address)).header(CONTENT_TYPE, "application/json");
        // In a task of its own, so that the time of other operators does not count against the timeout.
        let exchanged = tokio::spawn(Self::exchange(post.body(request))).await;
        let error = match exchanged.map_err(|error| CallError::Gone(format!("could not be called: {error}")))? {
            Ok(outcome) => return outcome,
            Err(error) if error.is_timeout() => {
                return Err(CallError::Died(Reason::Unresponsive, format!("did not answer within {}", self.timeout)));
            }
            Err(error) => error,
        };
        // A process closes its sockets a moment before its exit can be seen.
        tokio::time::sleep(POLL).await;
        let exit = self.exit().map(|exit| format!("ended ({exit})"));
        Err(if error.is_connect() {
            CallError::Gone(exit.unwrap_or_else(|| "no longer listens".into()))
        } else {
            CallError::Died(Reason::Crashed, exit.unwrap_or_else(|| "closed the connection without a reply".into()))
        })
    }

    async fn exchange(request: RequestBuilder) -> reqwest::Result<Result<Vec<u8>, CallError>> {
        let (mut response, mut body) = (request.send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Ok(Err(CallError::Oversized(format!("it is longer than {} MiB", MAX_REPLY_BYTES >> 20))));
            }
            body.extend_from_slice(&chunk);
        }
        if response.status().is_success() {
            return Ok(Ok(body));
        }
        let text = String::from_utf8_lossy(&body).split_whitespace().take(40).collect::<Vec<_>>().join(" ");
        Ok(Err(CallError::Died(Reason::Crashed, format!("answered {}: {:?}", response.status(), shorten(&text)))))
    }
}
