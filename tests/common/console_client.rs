//! A connection to a daemon's loopback console.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use super::TIMEOUT;

/// With port 0, the kernel picks a free port.
pub(crate) const FLAGS: [&str; 2] = ["--console=loopback", "--console-port=0"];
pub(crate) const LISTENING: &str = "Console listening on port ";
pub(crate) const PROMPT: &str = "OpenSM $ ";

pub(crate) struct ConsoleClient(pub TcpStream);

impl ConsoleClient {
    /// Connects to the port that the daemon's log names, and reads nothing yet.
    pub(crate) fn connect(log: &str) -> Self {
        let port = log.split_once(LISTENING).unwrap().1.lines().next().unwrap().parse().unwrap();
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(stream)
    }

    pub(crate) fn at_prompt(log: &str) -> Self {
        let mut client = Self::connect(log);
        assert_eq!(client.read_until(PROMPT), "");
        client
    }

    pub(crate) fn ask(&mut self, line: &str) -> String {
        self.0.write_all(format!("{line}\r\n").as_bytes()).unwrap();
        self.read_until(PROMPT)
    }

    /// Returns the text that comes before `end`, or before the connection closes.
    pub(crate) fn read_until(&mut self, end: &str) -> String {
        let mut text = Vec::new();
        let mut byte = [0];
        while !text.ends_with(end.as_bytes()) {
            match self.0.read(&mut byte).map_err(|cause| cause.kind()) {
                Ok(0) | Err(std::io::ErrorKind::ConnectionReset) => break,
                outcome => text.extend(outcome.map(|_| byte).unwrap()),
            }
        }
        String::from_utf8(text).unwrap().trim_end_matches(end).into()
    }
}
