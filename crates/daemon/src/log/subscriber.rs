//! Turns `tracing` events into lines and hands them to the sinks. Spans are ignored.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::field::{Field, Visit};
use tracing::subscriber::{Interest, NoSubscriber};
use tracing::{Dispatch, Event, Level, Metadata, Subscriber, span};
use weft_config::LogMask;

use super::settings::LogSettings;
use super::sink::Sink;

/// The target of the lines that repeat `weft events`.
const EVENT_TARGET: &str = "event";

pub(super) struct Sinks {
    pub destination: Sink,
    /// Standard output, which takes only system lines.
    pub echo: Option<Sink>,
    /// Takes system lines and events, whatever the mask.
    pub syslog: Option<Sink>,
}

impl Sinks {
    pub(super) fn flush(&self, timeout: Duration) {
        let start = Instant::now();
        for sink in std::iter::once(&self.destination).chain(&self.echo).chain(&self.syslog) {
            sink.flush(timeout.saturating_sub(start.elapsed()));
        }
    }
}

pub(super) struct LogSubscriber {
    settings: Arc<LogSettings>,
    sinks: Arc<Sinks>,
    /// While only one dispatch exists, `tracing` lets the first thread that reaches a call site decide for all threads
    /// whether the site is enabled. A thread without a log would then mute the site for the threads that have one.
    _second_dispatch: Dispatch,
}

impl LogSubscriber {
    pub(super) fn new(settings: Arc<LogSettings>, sinks: Arc<Sinks>) -> Self {
        Self { settings, sinks, _second_dispatch: Dispatch::new(NoSubscriber::new()) }
    }

    pub(super) fn flush(&self, timeout: Duration) {
        self.sinks.flush(timeout);
    }
}

impl Subscriber for LogSubscriber {
    /// The answer must not be cached, since the mask can change.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        !metadata.is_span() && (self.settings.admits(kind(metadata)) || metadata.target() == EVENT_TARGET)
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let metadata = event.metadata();
        let kind = kind(metadata);
        let mut line = self.settings.line(kind, &[fields.code, fields.message, fields.others].concat());
        line.syslog_level = syslog_level(metadata);
        let Sinks { destination, echo, syslog } = &*self.sinks;
        let is_system = kind == LogMask::SYSTEM;
        let is_for_syslog = is_system || metadata.target() == EVENT_TARGET;
        for sink in echo.iter().filter(|_| is_system).chain(syslog.iter().filter(|_| is_for_syslog)) {
            sink.push(line.clone());
        }
        if self.settings.admits(kind) {
            destination.push(line);
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn kind(metadata: &Metadata<'_>) -> LogMask {
    match (metadata.target(), *metadata.level()) {
        ("system", _) => LogMask::SYSTEM,
        ("routing", _) => LogMask::ROUTING,
        ("frames", _) => LogMask::FRAMES,
        (_, Level::ERROR | Level::WARN) => LogMask::ERROR,
        (_, Level::INFO) => LogMask::INFO,
        (_, Level::DEBUG) => LogMask::VERBOSE,
        (_, Level::TRACE) => LogMask::DEBUG,
    }
}

fn syslog_level(metadata: &Metadata<'_>) -> i32 {
    match (metadata.target(), *metadata.level()) {
        (EVENT_TARGET, Level::ERROR) => libc::LOG_CRIT,
        (_, Level::ERROR) => libc::LOG_ERR,
        (_, Level::WARN) => libc::LOG_WARNING,
        _ => libc::LOG_INFO,
    }
}

/// The parts of `ERR 3113: message name=value`.
#[derive(Default)]
struct Fields {
    code: String,
    message: String,
    others: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // If a value fails to print, keep the rest of the line.
        let _ = match field.name() {
            "code" => write!(self.code, "ERR {value:?}: "),
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.others, " {name}={value:?}"),
        };
    }
}
