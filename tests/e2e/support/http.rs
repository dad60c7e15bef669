//! Just enough blocking HTTP for a test to send, read and change messages, with one exchange to a connection.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use serde_json::Value;

/// Their names are in lower case.
pub type Headers = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(method: &str, target: &str, body: &str) -> Self {
        let headers = Headers::from([("content-length".into(), body.len().to_string())]);
        Self { method: method.into(), target: target.into(), headers, body: body.into() }
    }

    pub fn read(client: &TcpStream) -> io::Result<Self> {
        let mut client = BufReader::new(client);
        let ([method, target], headers) = read_head(&mut client)?;
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        client.read_exact(&mut body)?;
        Ok(Self { method, target, headers, body })
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn send(&self, server: SocketAddr) -> io::Result<Reply> {
        let server = TcpStream::connect(server)?;
        // In HTTP/1.0 the reply does not come in chunks.
        write(&server, &format!("{} {} HTTP/1.0", self.method, self.target), &self.headers, &self.body)?;
        let mut server = BufReader::new(server);
        let (([_, status], headers), mut body) = (read_head(&mut server)?, Vec::new());
        let length = headers.get("content-length").map_or(u64::MAX, |length| length.parse().unwrap());
        server.take(if self.method == "HEAD" { 0 } else { length }).read_to_end(&mut body)?;
        Ok(Reply { status: status.parse().unwrap(), headers, body })
    }
}

impl Reply {
    pub fn new(status: u16, body: &Value) -> Self {
        let headers = Headers::from([("content-type".into(), "application/json".into())]);
        Self { status, headers, body: body.to_string().into() }
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn write(&self, client: &TcpStream) -> io::Result<()> {
        write(client, &format!("HTTP/1.1 {} ", self.status), &self.headers, &self.body)
    }
}

/// The first two words, and the headers.
fn read_head(stream: &mut impl BufRead) -> io::Result<([String; 2], Headers)> {
    let mut lines = stream.lines();
    let mut next = || lines.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
    let (first, mut headers) = (next()?, Headers::new());
    while let Some((name, value)) = next()?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().into());
    }
    headers.remove("connection");
    Ok(([0, 1].map(|index| first.split(' ').nth(index).unwrap_or_default().into()), headers))
}

fn write(mut stream: &TcpStream, first: &str, headers: &Headers, body: &[u8]) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(&[format!("{first}\r\n{headers}connection: close\r\n\r\n").as_bytes(), body].concat())
}
