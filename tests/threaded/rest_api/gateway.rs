//! A running `weft api serve`, and an HTTP client that sends exactly the bytes that a test gives it.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::{Log, Process, Sandbox, TIMEOUT, start_weft_at};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

pub(super) const PASSWORD: &str = "s3:cr#t";
pub(super) const TOKEN: &str = "Zq7vT0kenOfTheTest";
/// `admin:` and [`PASSWORD`].
pub(super) const LOGIN: &str = "Authorization: Basic YWRtaW46czM6Y3IjdA==\r\n";
pub(super) const PKEYS: &str = "/ufmRest/resources/pkeys";

pub(super) struct Gateway {
    pub process: Process,
    pub log: Log,
    pub address: String,
    pub sandbox: Sandbox,
}

pub(super) struct Connection(pub BufReader<TcpStream>);

#[derive(Debug)]
pub(super) struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Sandbox {
    pub(super) fn write_private(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.write(name, contents);
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        path
    }

    /// Returns the paths of a new certificate for 127.0.0.1 and of its key.
    pub(super) fn make_certificate(&self, name: &str) -> [String; 2] {
        let [certificate, key] = ["crt", "key"].map(|suffix| self.write_private(&format!("{name}.{suffix}"), ""));
        let words = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test";
        let mut openssl = Command::new("openssl");
        openssl.args(words.split(' ')).args(["-addext", "subjectAltName=IP:127.0.0.1"]);
        Process::start(openssl.args(["-out", &certificate, "-keyout", &key])).finish().success();
        [certificate, key]
    }
}

impl ThreadedFabric {
    /// The host's port GUID as the API writes it.
    pub(super) fn api_guid(&self, host: &str) -> String {
        format!("{:016x}", self.port_guid(host, 1).0)
    }
}

impl Gateway {
    pub(super) fn beside(daemon: &TestDaemon) -> Self {
        Self::start(&daemon.socket_folder, &[])
    }

    pub(super) fn without_daemon(flags: &[&str]) -> Self {
        Self::start(Sandbox::new().root(), flags)
    }

    pub(super) fn start(socket_folder: &Path, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let credentials = sandbox.write_private("credentials", format!("admin:{PASSWORD}\n{TOKEN}\n"));
        let arguments = ["api", "serve", "--listen", "0", "--credentials", &credentials];
        let process = start_weft_at(socket_folder, arguments.iter().chain(flags));
        let log = process.stderr();
        log.wait_for_line(" for 1 password and 1 token\n", 1);
        let address = log.text().split_once("://").unwrap().1.split_once(' ').unwrap().0.to_owned();
        Self { process, log, address, sandbox }
    }

    pub(super) fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Connection(BufReader::new(stream))
    }

    #[track_caller]
    pub(super) fn send(&self, bytes: impl AsRef<[u8]>) -> Answer {
        self.connect().send(bytes).answer()
    }

    #[track_caller]
    pub(super) fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "")
    }

    #[track_caller]
    pub(super) fn call(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        self.send(request(method, path, LOGIN, body))
    }

    /// Asserts a clean exit, and that the log holds no credential.
    #[track_caller]
    pub(super) fn stop(self) {
        let log = self.log.text();
        assert!([PASSWORD, TOKEN, "YWRtaW46"].iter().all(|secret| !log.contains(secret)), "{log}");
        self.process.stop();
    }
}

/// Each of `headers` ends in CRLF.
pub(super) fn request(method: &str, path: &str, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!("{method} {path} HTTP/1.1\r\nHost: sm\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

impl Connection {
    #[track_caller]
    pub(super) fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    #[track_caller]
    pub(super) fn answer(&mut self) -> Answer {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        Answer { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() }
    }

    #[track_caller]
    pub(super) fn wait_until_closed(&mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }
}

impl Answer {
    /// Asserts status 200, and returns the body.
    #[track_caller]
    pub(super) fn ok(self) -> String {
        assert!(self.status == 200 && self.head.contains("content-type: application/json\r\n"), "{self:?}");
        self.body
    }

    #[track_caller]
    pub(super) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_refused(&self, status: u16, cause: &str) {
        let body: Value = serde_json::from_str(&self.body).unwrap();
        let has_cause = body["error"].as_str().is_some_and(|error| error.contains(cause));
        assert!(self.status == status && has_cause, "expected {status} and {cause:?} in {self:?}");
    }
}
