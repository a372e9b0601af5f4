//! Just enough of an HTTP client, which can also misbehave.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Instant,
};

use serde_json::{Value, json};

use super::wait::PATIENCE;

#[derive(Clone, Copy)]
pub struct Client {
    pub address: SocketAddr,
    pub key: Option<&'static str>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// The polls of an open stream. It ends when the server ends the stream.
pub struct Lines {
    /// That of the last line that has been read.
    pub cursor: String,
    lines: std::io::Lines<BufReader<TcpStream>>,
}

impl Iterator for Lines {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let started = Instant::now();
        loop {
            let line: Value = serde_json::from_str(&self.lines.next()?.unwrap()).unwrap();
            self.cursor = line["cursor"].as_str().unwrap().into();
            if line.get("id").is_some() {
                return Some(line);
            }
            assert!(started.elapsed() < PATIENCE, "the stream has only cursors");
        }
    }
}

impl Client {
    pub fn connect(self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends a request's head, with these further header lines.
    pub fn begin(self, method_and_path: &str, headers: &str) -> TcpStream {
        let key =
            self.key.map(|key| format!("authorization: Bearer {key}\r\n")).unwrap_or_default();
        let head = format!("{method_and_path} HTTP/1.1\r\nhost: test\r\n{key}{headers}\r\n");
        let mut stream = self.connect();
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    /// Starts a query, and waits until the server asks for its body of this length.
    pub fn begin_query(self, len: usize) -> TcpStream {
        let headers = format!("content-length: {len}\r\nexpect: 100-continue\r\n");
        let stream = self.begin("POST /graphql", &headers);
        assert_eq!(Reply::read(&stream).status, 100);
        stream
    }

    pub fn get(self, path: &str) -> Reply {
        Reply::read(&self.begin(&format!("GET {path}"), ""))
    }

    /// Opens `/stream` with this query string, and waits for its first cursor.
    pub fn stream(self, query: &str) -> Lines {
        // HTTP/1.0 has no chunks to take apart.
        let key =
            self.key.map(|key| format!("authorization: Bearer {key}\r\n")).unwrap_or_default();
        let mut stream = self.connect();
        write!(stream, "GET /stream?{query} HTTP/1.0\r\n{key}\r\n").unwrap();
        let mut lines = BufReader::new(stream).lines();
        let head =
            Vec::from_iter(lines.by_ref().map(Result::unwrap).take_while(|it| !it.is_empty()));
        assert!(head[0].contains(" 200 "), "{head:?}");
        let first: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!(Vec::from_iter(first.as_object().unwrap().keys()), ["cursor"]);
        Lines { cursor: first["cursor"].as_str().unwrap().into(), lines }
    }

    pub fn post(self, body: &str) -> Reply {
        let mut stream =
            self.begin("POST /graphql", &format!("content-length: {}\r\n", body.len()));
        stream.write_all(body.as_bytes()).unwrap();
        Reply::read(&stream)
    }

    pub fn query(self, query: &str) -> Reply {
        self.query_with(query, json!({}))
    }

    pub fn query_with(self, query: &str, variables: Value) -> Reply {
        self.post(&json!({"query": query, "variables": variables}).to_string())
    }
}

impl Reply {
    pub fn read(stream: &TcpStream) -> Self {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert!(stream.read_line(&mut head).unwrap() > 0, "closed after {head:?}");
        }
        let mut reply = Self { status: head[9..12].parse().unwrap(), head, body: String::new() };
        if reply.header("transfer-encoding") == Some("chunked") {
            reply.body = read_chunks(&mut stream).expect("the whole body");
            return reply;
        }
        let len = reply.header("content-length").map_or(0, |len| len.parse().unwrap());
        stream.take(len).read_to_string(&mut reply.body).unwrap();
        reply
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The data of an answer that has no errors.
    #[track_caller]
    pub fn data(&self) -> Value {
        assert!(self.status == 200 && self.json().get("errors").is_none(), "{self:?}");
        self.json()["data"].take()
    }

    /// Asserts an answer without data, whose first error has this text in it.
    #[track_caller]
    pub fn is_error(&self, status: u16, text: &str) {
        let json = self.json();
        let has_text = json["errors"][0]["message"].as_str().is_some_and(|it| it.contains(text));
        assert!(self.status == status && json["data"].is_null() && has_text, "{text}: {self:?}");
    }
}

/// Reads a chunked body. Returns `None` if the connection ends before the last chunk.
pub fn read_chunks(stream: &mut impl BufRead) -> Option<String> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        stream.read_line(&mut line).ok()?;
        let len = usize::from_str_radix(line.trim_end(), 16).ok()?;
        let mut chunk = vec![0; len + "\r\n".len()];
        stream.read_exact(&mut chunk).ok()?;
        if len == 0 {
            return Some(String::from_utf8(body).unwrap());
        }
        body.extend(&chunk[..len]);
    }
}

/// One field of each item of a list. The field may be a path, such as `device/id`.
pub fn column(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item.pointer(&format!("/{field}")).unwrap().clone()).collect()
}
