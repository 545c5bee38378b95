//! A client with no manners, for what an HTTP library would not do.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{Ask, Proxy};

pub(crate) struct Socket(TcpStream);

impl Socket {
    pub(crate) fn sending(proxy: &Proxy, text: &str) -> Self {
        let mut stream = TcpStream::connect(proxy.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Self(stream)
    }

    pub(crate) fn posting(proxy: &Proxy, path: &str, body: &str) -> Self {
        let length = body.len();
        Self::sending(
            proxy,
            &format!("POST {path} HTTP/1.1\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"),
        )
    }

    pub(crate) fn asking(proxy: &Proxy, ask: &Ask) -> Self {
        Self::posting(proxy, ask.path(), &ask.body().to_string())
    }

    pub(crate) fn read_until(&mut self, text: &str) {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let mut byte = [0];
            self.0.read_exact(&mut byte).expect(text);
            seen.extend(byte);
        }
    }

    /// All that comes until the proxy closes the connection.
    pub(crate) fn read_to_end(mut self) -> String {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
