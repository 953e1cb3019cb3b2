//! Serves the metrics over HTTP: one request for each connection, of bounded size and time.

use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use tracing::info;
use weft_api::socket_lines::{Input, SocketLines};

use crate::handle::Handle;
use crate::servers::acceptor::{Acceptor, Slots};
use crate::service_faults::{Service, ServiceFaults};

const MAX_CLIENTS: usize = 8;
const LONGEST_LINE: usize = 4096;
const MAX_LINES: usize = 64;
/// The time allowed for the whole request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PATH: &str = "/metrics";

/// The running HTTP endpoint. Dropping it closes the TCP port.
pub(crate) struct MetricsEndpoint {
    _acceptor: Acceptor,
}

struct Response {
    status: &'static str,
    body: String,
}

impl MetricsEndpoint {
    /// A failure is only logged, because the SM can run without the endpoint.
    pub(crate) fn open(address: SocketAddr, daemon: Handle, faults: &ServiceFaults) -> Option<Self> {
        let what = format!("Running without the metrics endpoint on {address}");
        faults.note(Service::Metrics, what, listen(address, daemon)).map(|acceptor| Self { _acceptor: acceptor })
    }
}

fn listen(address: SocketAddr, daemon: Handle) -> io::Result<Acceptor> {
    let listener = TcpListener::bind(address)?;
    info!("The metrics are at http://{}{PATH}", listener.local_addr()?);
    let slots = Slots::new(MAX_CLIENTS);
    Acceptor::start("metrics", listener.into(), move |client| {
        let daemon = daemon.clone();
        if let Some(client) = slots.serve(client, move |client, _| serve_client(client, &daemon)) {
            let full = Response::new("503 Service Unavailable", format!("There are {MAX_CLIENTS} clients already"));
            _ = full.send(&client, true);
        }
    })
}

fn serve_client(client: &File, daemon: &Handle) -> io::Result<()> {
    let request_line = match read_request(client)? {
        Ok(line) => line,
        Err(refusal) => return refusal.send(client, true),
    };
    let words: Vec<&str> = request_line.split_ascii_whitespace().collect();
    let response = match words[..] {
        [method, target, "HTTP/1.0" | "HTTP/1.1"] => respond(method, target, daemon),
        _ => Response::new("400 Bad Request", "This is no request of HTTP/1"),
    };
    response.send(client, words.first() != Some(&"HEAD"))
}

/// Returns the first line. The headers are read only because closing with unread input resets the connection.
fn read_request(client: &File) -> io::Result<Result<String, Response>> {
    let start = Instant::now();
    let mut lines = SocketLines::new(client, LONGEST_LINE);
    let mut first = None;
    for _ in 0..MAX_LINES {
        match lines.next(REQUEST_TIMEOUT.saturating_sub(start.elapsed()))? {
            Input::Line(line) if line.trim_ascii().is_empty() => return Ok(Ok(first.unwrap_or_default())),
            Input::Line(line) => _ = first.get_or_insert_with(|| String::from_utf8_lossy(&line).into_owned()),
            Input::End => return Ok(Err(Response::new("400 Bad Request", "The request lacks its end"))),
            Input::Timeout => return Ok(Err(Response::new("408 Request Timeout", "The request took too long"))),
            Input::TooLong => break,
        }
    }
    let limits = format!("A request has {MAX_LINES} lines of {LONGEST_LINE} bytes at most");
    Ok(Err(Response::new("431 Request Header Fields Too Large", limits)))
}

fn respond(method: &str, target: &str, daemon: &Handle) -> Response {
    match (method, target.split('?').next()) {
        ("GET" | "HEAD", Some(PATH)) => match daemon.view() {
            Ok(view) => Response {
                status: "200 OK",
                body: weft_reports::metrics::collect(&view.inputs_for_metrics()).to_string(),
            },
            Err(cause) => Response::new("503 Service Unavailable", cause),
        },
        ("GET" | "HEAD", _) => Response::new("404 Not Found", format!("The metrics are at {PATH}")),
        _ => Response::new("405 Method Not Allowed", "Only GET and HEAD are allowed"),
    }
}

impl Response {
    fn new(status: &'static str, line: impl ToString) -> Self {
        Self { status, body: line.to_string() + "\n" }
    }

    fn send(&self, mut client: &File, has_body: bool) -> io::Result<()> {
        let Self { status, body } = self;
        let message = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
             X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
            body.len(),
            if has_body { body } else { "" }
        );
        client.write_all(message.as_bytes())
    }
}
