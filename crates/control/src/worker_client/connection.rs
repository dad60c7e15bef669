//! The connection for one worker's long poll. The operator keeps thousands, and `reqwest`'s buffers and queues take
//! 35 KiB for each, so this implements only the HTTP that a worker's response needs.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// An HTTP status and a body.
type Response = (u16, Vec<u8>);

pub struct Connection {
    address: SocketAddr,
    token: String,
    /// Set only between a complete response and the next request, so that a late response is never taken for a new
    /// one.
    idle: Option<TcpStream>,
}

impl Connection {
    pub fn new(address: SocketAddr, token: String) -> Self {
        Self { address, token, idle: None }
    }

    pub async fn get(&mut self, path: &str) -> io::Result<Response> {
        // A proxy may close an idle connection while the worker is well, so only a failure of a new one counts.
        if let Some(stream) = self.idle.take()
            && let Ok(answer) = self.exchange(stream, path).await
        {
            return Ok(answer);
        }
        self.exchange(TcpStream::connect(self.address).await?, path).await
    }

    async fn exchange(&mut self, mut stream: TcpStream, path: &str) -> io::Result<Response> {
        let Self { address, token, .. } = self;
        let request = format!("GET {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        let mut received = Vec::with_capacity(1024);
        while received.len() < MAX_RESPONSE_BYTES {
            if stream.read_buf(&mut received).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if let Some(answer) = parse_complete(&received)? {
                self.idle = Some(stream);
                return Ok(answer);
            }
        }
        Err(ErrorKind::InvalidData.into())
    }
}

fn parse_complete(received: &[u8]) -> io::Result<Option<Response>> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(received).map_err(io::Error::other)? else { return Ok(None) };
    let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse::<usize>().ok());
    let body = received[start..].get(..length.ok_or(ErrorKind::InvalidData)?);
    Ok(head.code.zip(body.map(Vec::from)))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::{net::TcpListener, time::timeout};

    use super::*;

    const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";

    async fn listening() -> (TcpListener, Connection) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connection = Connection::new(listener.local_addr().unwrap(), "token".into());
        (listener, connection)
    }

    async fn answer(stream: &mut TcpStream, text: &str) {
        assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        stream.write_all(text.as_bytes()).await.unwrap();
    }

    #[test]
    fn an_answer_counts_only_once_it_is_whole() {
        for end in 0..OK.len() {
            assert_eq!(parse_complete(&OK.as_bytes()[..end]).unwrap(), None);
        }
        assert_eq!(parse_complete(OK.as_bytes()).unwrap(), Some((200, b"{}".into())));
        assert!(parse_complete(b"HTTP/1.1 200 OK\r\n\r\n{}").is_err());
        assert!(parse_complete(b"SSH-2.0\r\n").is_err());
    }

    #[tokio::test]
    async fn a_connection_is_reused_and_only_a_failed_new_one_is_an_error() {
        let (listener, mut connection) = listening().await;
        let worker = tokio::spawn(async move {
            for _ in 0..2 {
                let mut stream = listener.accept().await.unwrap().0;
                answer(&mut stream, OK).await;
                answer(&mut stream, OK).await;
            }
        });
        for _ in 0..4 {
            assert_eq!(connection.get("/").await.unwrap(), (200, b"{}".into()));
        }
        worker.await.unwrap();
        assert_eq!(connection.get("/").await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    }

    #[tokio::test]
    async fn a_late_answer_is_not_taken_for_the_next() {
        let (listener, mut connection) = listening().await;
        let mut first = tokio::join!(connection.get("/"), async {
            let mut stream = listener.accept().await.unwrap().0;
            answer(&mut stream, OK).await;
            stream
        })
        .1;
        assert!(timeout(Duration::from_millis(10), connection.get("/")).await.is_err());
        answer(&mut first, "HTTP/1.1 500 Late\r\ncontent-length: 0\r\n\r\n").await;
        tokio::spawn(async move { answer(&mut listener.accept().await.unwrap().0, OK).await });
        assert_eq!(connection.get("/").await.unwrap().0, 200);
    }
}
