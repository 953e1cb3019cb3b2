//! One request: its credential, its body, its wait for the daemon, its answer and its line in the log.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, Response, StatusCode};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use crate::Options;
use crate::endpoints::{Operation, Upstream};
use crate::limits::{ANSWER_TIMEOUT, MAX_AT_DAEMON, MAX_BODY_BYTES, MAX_OF_ONE_KIND, MAX_REQUESTS, START_TIMEOUT};
use crate::log::{self, LimitedLog, shortened};
use crate::rejection::Rejection;
use crate::secrets::{Account, Secrets};

/// What all connections share.
pub(crate) struct Gateway {
    options: Options,
    secrets: Mutex<Arc<Secrets>>,
    pub limited_log: LimitedLog,
    requests: Semaphore,
    queries: Semaphore,
    changes: Semaphore,
    at_daemon: Semaphore,
}

pub(crate) struct Peer {
    pub address: SocketAddr,
    /// The connection has carried a valid credential.
    pub is_known: AtomicBool,
}

enum Success {
    Json(String),
    /// What the change did, for the log.
    Changed(String),
}

impl Gateway {
    pub(crate) fn new(options: Options, secrets: Secrets) -> Self {
        Self {
            options,
            secrets: Mutex::new(Arc::new(secrets)),
            limited_log: LimitedLog::default(),
            requests: Semaphore::new(MAX_REQUESTS),
            queries: Semaphore::new(MAX_OF_ONE_KIND),
            changes: Semaphore::new(MAX_OF_ONE_KIND),
            at_daemon: Semaphore::new(MAX_AT_DAEMON),
        }
    }

    pub(crate) fn secrets(&self) -> Arc<Secrets> {
        self.secrets.lock().clone()
    }

    pub(crate) fn reload(&self) {
        match Secrets::load(&self.options) {
            Ok(secrets) => {
                let summary = secrets.credentials.to_string();
                *self.secrets.lock() = Arc::new(secrets);
                log::line(format_args!("Reloaded {summary}"));
            }
            Err(cause) => log::line(format_args!("The reload has changed nothing: {cause}")),
        }
    }

    pub(crate) async fn answer(self: &Arc<Self>, request: Request<Incoming>, peer: &Peer) -> Response<String> {
        let secrets = self.secrets();
        let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let account = authorization.and_then(|value| secrets.credentials.find(value));
        // The log omits the query, where a client might have put a credential.
        let what = shortened(&format!("{} {}", request.method(), request.uri().path()));
        let who = account.map_or(peer.address.to_string(), |account| format!("{} ({account})", peer.address));

        let outcome = match account {
            None => Err(Rejection::new(StatusCode::UNAUTHORIZED, "the credential is wrong or missing")),
            Some(account) => {
                peer.is_known.store(true, Ordering::Relaxed);
                self.carry_out(request, account).await
            }
        };
        match outcome {
            Ok(Success::Json(json)) => response(StatusCode::OK, json),
            Ok(Success::Changed(summary)) => {
                log::line(format_args!("{who} {what}: 200 {summary}"));
                response(StatusCode::OK, "{}".into())
            }
            Err(rejection) => {
                let line = format!("{who} {what}: {} {}", rejection.status.as_u16(), rejection.message);
                match rejection.status {
                    StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS => self.limited_log.line(line),
                    _ => log::line(line),
                }
                refusal(rejection)
            }
        }
    }

    async fn carry_out(self: &Arc<Self>, request: Request<Incoming>, account: &Account) -> Result<Success, Rejection> {
        let arrival = Instant::now();
        let rate = self.options.rate;
        let is_admitted = account.requests.lock().admit(rate, arrival);
        if !is_admitted {
            let message = format!("this credential is past its limit of {rate} per second");
            return Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        refuse_browser(request.headers())?;
        let full = |_| Rejection::unavailable(format_args!("{MAX_REQUESTS} requests are waiting already"));
        let _in_progress = self.requests.try_acquire().map_err(full)?;

        let (head, body) = request.into_parts();
        let operation = Operation::parse(&head.method, &head.uri, &read_body(body, arrival).await?)?;
        let of_kind = if matches!(operation, Operation::Query(_)) { &self.queries } else { &self.changes };
        let places = async { (of_kind.acquire().await, self.at_daemon.acquire().await) };
        let Ok(_places) = timeout_at((arrival + START_TIMEOUT).into(), places).await else {
            let seconds = START_TIMEOUT.as_secs();
            return Err(Rejection::unavailable(format_args!(
                "the daemon was busy for {seconds} s; nothing has changed"
            )));
        };
        let gateway = self.clone();
        let work = tokio::task::spawn_blocking(move || {
            let upstream = Upstream::find(&gateway.options.find_daemon, arrival + ANSWER_TIMEOUT)?;
            match operation {
                Operation::Query(query) => query.answer(&upstream).map(Success::Json),
                Operation::Change(change) => change.make(&upstream).map(Success::Changed),
            }
        });
        work.await.map_err(|cause| Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?
    }
}

/// A browser adds a stored credential to the requests of any page. It marks those that could change something with
/// `Origin`. An old one does not mark a form, but only a form of type `text/plain` can hold JSON.
fn refuse_browser(headers: &HeaderMap) -> Result<(), Rejection> {
    if headers.contains_key(header::ORIGIN) {
        return Err(Rejection::new(StatusCode::FORBIDDEN, "a request from a web page, with Origin, is not served"));
    }
    let content_type = headers.get(header::CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
    if content_type.is_some_and(|name| name.starts_with(b"text/plain")) {
        return Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the Content-Type must be application/json"));
    }
    Ok(())
}

async fn read_body(body: Incoming, arrival: Instant) -> Result<Bytes, Rejection> {
    let too_long = || {
        Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the body is longer than {MAX_BODY_BYTES} bytes"))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_long());
    }
    match timeout_at((arrival + START_TIMEOUT).into(), Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_long()),
        Ok(Err(cause)) => Err(Rejection::bad_request(cause)),
        Err(_) => {
            let message = format!("the body did not come within {} s", START_TIMEOUT.as_secs());
            Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message))
        }
    }
}

fn response(status: StatusCode, json: String) -> Response<String> {
    let mut response = Response::new(json);
    *response.status_mut() = status;
    response.headers_mut().extend([
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

fn refusal(Rejection { status, message, allow }: Rejection) -> Response<String> {
    let mut response = response(status, json!({ "error": message }).to_string());
    let mut add = |name, value| _ = response.headers_mut().insert(name, HeaderValue::from_static(value));
    match status {
        StatusCode::UNAUTHORIZED => {
            add(header::WWW_AUTHENTICATE, "Basic realm=\"weftsm\", charset=\"UTF-8\"");
            add(header::CONNECTION, "close");
        }
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => add(header::RETRY_AFTER, "1"),
        _ => {}
    }
    if let Some(methods) = allow {
        add(header::ALLOW, methods);
    }
    response
}
