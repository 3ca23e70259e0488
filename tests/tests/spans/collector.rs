//! An OTLP endpoint on loopback that answers only when it is told to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use flate2::read::GzDecoder;
use mergegate_tests::harness::wait_for;
use serde_json::Value;

pub struct Collector(TcpListener);

pub struct Export {
    pub request_line: String,
    pub headers: BTreeMap<String, String>,
    body: Vec<u8>,
    stream: TcpStream,
}

impl Collector {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub fn was_called(&self) -> bool {
        self.0.accept().is_ok()
    }

    pub fn next(&self) -> Export {
        let (stream, _) = wait_for("an export", || self.0.accept().ok());
        let mut reader = BufReader::new(&stream);
        let mut lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let request_line = lines.next().unwrap();
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        Export { request_line, headers, body, stream }
    }
}

impl Export {
    pub fn answer(&mut self, status: &str) {
        write!(self.stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
    }

    /// Whether the sender has not hung up.
    pub fn is_waiting(&self) -> bool {
        self.stream.set_nonblocking(true).unwrap();
        self.stream.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    }

    /// Its one entry of `resourceSpans`.
    pub fn json(&self) -> Value {
        let json: serde_json::Result<Value> = match self.headers.get("content-encoding") {
            Some(_) => serde_json::from_reader(GzDecoder::new(&self.body[..])),
            None => serde_json::from_slice(&self.body),
        };
        json.unwrap()["resourceSpans"][0].take()
    }

    pub fn spans(&self) -> Vec<Value> {
        self.json()["scopeSpans"][0]["spans"].as_array().unwrap().clone()
    }
}

/// An attribute of an exported span or resource.
pub fn attribute(holder: &Value, key: &str) -> Option<Value> {
    let pair = holder["attributes"].as_array()?.iter().rfind(|pair| pair["key"] == key)?;
    pair["value"].as_object()?.values().next().cloned()
}
