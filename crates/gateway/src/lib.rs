//! The P_Key REST API that ib-kubernetes and the bare-metal managers speak. The gateway keeps no partitions: it turns
//! each HTTP request into a request on the daemon's control socket.
//!
//! ```text
//! server ──► connection ──► exchange ──► endpoints ──► control socket
//! accepts,   TLS, HTTP      credential,  parses, asks
//! signals                   body, queue  and answers
//! ```
//!
//! One thread serves all connections. Each request to the daemon blocks a thread of tokio's pool.

mod connection;
mod endpoints;
mod exchange;
mod limits;
mod log;
mod rate;
mod rejection;
mod secrets;
mod server;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

pub use limits::DEFAULT_RATE;
pub use secrets::FileError;
use weft_api::daemon::Daemon;

pub struct Options {
    pub address: SocketAddr,
    pub credentials: PathBuf,
    pub tls: Option<TlsFiles>,
    /// Requests per second, for each credential.
    pub rate: NonZeroU32,
    pub find_daemon: Box<FindDaemon>,
}

/// Finds the daemon within the time given, or says why there is none. Each request calls it anew.
pub type FindDaemon = dyn Fn(Duration) -> Result<Daemon, String> + Send + Sync;

pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0} is not a loopback address, so it needs TLS: give --tls-cert and --tls-key")]
    NeedsTls(SocketAddr),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot start: {0}")]
    Runtime(#[from] io::Error),
}

/// Serves until SIGINT or SIGTERM.
pub fn serve(options: Options) -> Result<(), StartError> {
    if options.tls.is_none() && !options.address.ip().to_canonical().is_loopback() {
        return Err(StartError::NeedsTls(options.address));
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(server::run(options))
}
