//! A bare HTTP/1.1 connection. A library client, built for debugging, would add more latency than is being measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::server::headers;
use super::workload::path;
use crate::support::net::connect;

pub(super) struct Connection {
    stream: BufReader<TcpStream>,
    headers: String,
}

impl Connection {
    pub(super) fn open(port: u16) -> Result<Self> {
        let stream = connect(port)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let headers = format!("Host: 127.0.0.1\r\n{}\r\n\r\n", headers().join("\r\n"));
        Ok(Self { stream: BufReader::with_capacity(16 * 1024, stream), headers })
    }

    pub(super) fn send(&mut self, application: usize) -> Result<()> {
        let request = format!("GET {} HTTP/1.1\r\n{}", path(application), self.headers);
        Ok(self.stream.get_mut().write_all(request.as_bytes())?)
    }

    /// The body of the next response, which must be a 200.
    pub(super) fn receive(&mut self) -> Result<Vec<u8>> {
        let status = self.line()?;
        ensure!(status.starts_with("HTTP/1.1 200"), "the answer is `{status}`");
        let mut length = None;
        while let Some((name, value)) = self.line()?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.parse()?);
            }
        }
        let mut body = Vec::new();
        match length {
            Some(length) => self.append(&mut body, length)?,
            // Spring sends a large body in chunks.
            None => loop {
                let length = usize::from_str_radix(&self.line()?, 16).context("no length and no chunks")?;
                self.append(&mut body, length)?;
                self.line()?;
                if length == 0 {
                    break;
                }
            },
        }
        Ok(body)
    }

    fn append(&mut self, body: &mut Vec<u8>, length: usize) -> Result<()> {
        let start = body.len();
        body.resize(start + length, 0);
        Ok(self.stream.read_exact(&mut body[start..])?)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        Ok(line.trim_end().to_owned())
    }
}
