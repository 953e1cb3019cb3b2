//! The log, in OpenSM's format, as a `tracing` subscriber.
//!
//! ```text
//! event -> subscriber -+-> queue -> thread -> the destination
//!                      +-> queue -> thread -> standard output   (system lines)
//!                      +-> queue -> thread -> syslog            (system lines and events)
//! ```
//!
//! A thread that logs only adds to a queue, so a blocked output stalls neither that thread nor another output.

mod file;
mod line;
mod queue;
mod settings;
mod sink;
mod stream;
mod subscriber;
mod syslog;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use file::LogFile;
use line::Line;
use settings::LogSettings;
use sink::{Output, Sink};
use stream::Stream;
use subscriber::{LogSubscriber, Sinks};
use syslog::Syslog;
use tracing::Dispatch;
use weft_config::LogMask;

const SYSLOG_SOCKET: &str = "/dev/log";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    File(PathBuf),
    Stdout,
    Stderr,
}

impl Destination {
    /// `-`, `stdout` and `stderr` name streams. A file of such a name is `./stdout`.
    pub fn from_path(path: impl AsRef<Path>) -> Self {
        match path.as_ref().to_str() {
            Some("-" | "stdout") => Self::Stdout,
            Some("stderr") => Self::Stderr,
            _ => Self::File(path.as_ref().to_owned()),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }
}

#[derive(Clone, Debug)]
pub struct LogOptions {
    pub destination: Destination,
    /// System lines are logged whatever the mask.
    pub mask: LogMask,
    /// Empties the file at the start.
    pub erase: bool,
    /// In bytes. A regular file that would outgrow it is moved to `FILE.1`. Zero is no limit.
    pub max_size: Option<u64>,
    pub prefix: Option<String>,
    /// Prints the text of system lines on standard output too, unless that is the destination.
    pub echo_system: bool,
    /// Sends system lines and events to syslog too.
    pub syslog: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot open the log file {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("cannot start the log: {0}")]
    Start(io::Error),
}

/// A running log. Its threads end when the last clone and the last dispatch are dropped.
#[derive(Clone)]
pub struct Log {
    settings: Arc<LogSettings>,
    sinks: Arc<Sinks>,
    dispatch: Dispatch,
}

impl Log {
    pub fn start(options: LogOptions) -> Result<Self, LogError> {
        Self::start_with_syslog_at(options, Path::new(SYSLOG_SOCKET))
    }

    fn start_with_syslog_at(options: LogOptions, socket: &Path) -> Result<Self, LogError> {
        let settings = Arc::new(LogSettings::default());
        settings.set(options.mask, options.max_size, options.prefix);
        let start = |name, output: Box<dyn Output>| {
            Sink::start(name, output, Arc::clone(&settings), queue::CAPACITY).map_err(LogError::Start)
        };

        let destination: Box<dyn Output> = match &options.destination {
            Destination::Stdout => Box::new(Stream::new(rustix::stdio::stdout(), Line::in_full)),
            Destination::Stderr => Box::new(Stream::new(rustix::stdio::stderr(), Line::in_full)),
            Destination::File(path) => Box::new(
                LogFile::open(path, options.erase, Arc::clone(&settings))
                    .map_err(|cause| LogError::Open { path: path.clone(), cause })?,
            ),
        };
        let mut sinks = Sinks { destination: start("log", destination)?, echo: None, syslog: None };
        if options.echo_system && options.destination != Destination::Stdout {
            sinks.echo = Some(start("log-echo", Box::new(Stream::new(rustix::stdio::stdout(), Line::text_only)))?);
        }
        if options.syslog {
            sinks.syslog = Some(start("log-syslog", Box::new(Syslog::new(socket).map_err(LogError::Start)?))?);
        }

        let sinks = Arc::new(sinks);
        let dispatch = Dispatch::new(LogSubscriber::new(Arc::clone(&settings), Arc::clone(&sinks)));
        Ok(Self { settings, sinks, dispatch })
    }

    /// The `tracing` dispatch, which the caller installs globally or on each thread that logs.
    pub fn dispatch(&self) -> Dispatch {
        self.dispatch.clone()
    }

    /// Makes the log's thread reopen the file now. If that fails, the old file stays in use.
    pub fn reopen(&self) {
        self.sinks.destination.reopen();
    }

    pub fn reconfigure(&self, mask: LogMask, max_size: Option<u64>, prefix: Option<String>) {
        self.settings.set(mask, max_size, prefix);
    }

    /// Waits up to `timeout` for the outputs to write all queued lines. Call it before an exit, which does not wait.
    pub fn flush(&self, timeout: Duration) {
        self.sinks.flush(timeout);
    }
}

/// [`Log::flush`] for the log that this thread's events go to, if there is one.
pub(crate) fn flush_current(timeout: Duration) {
    tracing::dispatcher::get_default(|dispatch| {
        if let Some(subscriber) = dispatch.downcast_ref::<LogSubscriber>() {
            subscriber.flush(timeout);
        }
    });
}
