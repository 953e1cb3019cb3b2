//! The bounds on what clients send. `docs/reference/rest-api.md` states each of them.

use std::num::NonZeroU32;
use std::time::Duration;

/// Below the usual limit of 1,024 descriptors.
pub(crate) const MAX_CONNECTIONS: usize = 900;
/// Requests with a valid credential that are being read, queued or answered.
pub(crate) const MAX_REQUESTS: usize = 768;
/// One of the daemon's 8 places stays free for the operator's commands.
pub(crate) const MAX_AT_DAEMON: usize = 7;
/// For changes and for queries, so that neither kind waits behind a burst of the other.
pub(crate) const MAX_OF_ONE_KIND: usize = MAX_AT_DAEMON - 1;

/// The request line and the headers. Within it, hyper allows a URL of 65,534 bytes and 100 headers.
pub(crate) const MAX_HEAD_BYTES: usize = 80 << 10;
pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;
/// At 21 bytes each, these fit the control socket's request of 1 MiB.
pub(crate) const MAX_GUIDS: usize = 32_768;

pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(1000).unwrap();
/// A client that has been quiet may send this long's worth of requests at once.
pub(crate) const BURST: Duration = Duration::from_secs(5);
/// Log lines per second for the refusals that a client can cause at any rate.
pub(crate) const LIMITED_LOG_RATE: NonZeroU32 = NonZeroU32::new(10).unwrap();

pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Also ends an idle connection. It is no multiple of 5 s, so that it does not coincide with a client's poll.
pub(crate) const HEAD_TIMEOUT: Duration = Duration::from_secs(12);
/// By this time after its head, a request must have its body and a place at the daemon.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(7);
/// Counts from the head too. Clients give up after 10 s.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(9);
/// Ends a connection whose client does not read its answers.
pub(crate) const CONNECTION_LIFETIME: Duration = Duration::from_secs(600);
/// The time that a closing connection has for its last request.
pub(crate) const CLOSING_TIMEOUT: Duration = Duration::from_secs(10);
/// How long input is discarded after the last answer.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
