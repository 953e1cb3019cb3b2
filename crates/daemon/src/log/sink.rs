//! A queue, and the thread that empties it into one output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use weft_config::LogMask;

use super::line::Line;
use super::queue::Queue;
use super::settings::LogSettings;

/// How long a blocked output waits before its thread checks for other requests, such as a reopen.
pub(super) const BLOCKED_WAIT: Duration = Duration::from_millis(100);
/// How often the report of lost lines is retried while nothing else is logged.
const REPORT_RETRY: Duration = Duration::from_secs(1);

pub(super) trait Output: Send {
    /// After `WouldBlock`, the sink calls this again with the same line. Any other error loses the line.
    fn write(&mut self, line: &Line) -> io::Result<()>;

    /// The error's text goes into the log.
    fn reopen(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// On drop, the thread writes what it can and ends. The drop does not wait for that.
pub(super) struct Sink(Arc<Queue>);

impl Sink {
    pub(super) fn start(
        name: &str,
        output: Box<dyn Output>,
        settings: Arc<LogSettings>,
        capacity: usize,
    ) -> io::Result<Self> {
        let queue = Arc::new(Queue::new(capacity));
        let writer = Writer { queue: Arc::clone(&queue), output, settings, loss: None };
        std::thread::Builder::new().name(name.to_owned()).spawn(|| writer.run())?;
        Ok(Self(queue))
    }

    pub(super) fn push(&self, line: Line) {
        self.0.push(line);
    }

    pub(super) fn reopen(&self) {
        self.0.request_reopen();
    }

    pub(super) fn flush(&self, timeout: Duration) {
        self.0.wait_until_idle(timeout);
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.0.close();
    }
}

struct Loss {
    lines: u64,
    first_cause: String,
}

struct Writer {
    queue: Arc<Queue>,
    output: Box<dyn Output>,
    settings: Arc<LogSettings>,
    /// Lost lines that the log has not reported yet.
    loss: Option<Loss>,
}

impl Writer {
    fn run(mut self) {
        while let Some(work) = self.queue.next(if self.loss.is_some() { REPORT_RETRY } else { Duration::MAX }) {
            self.reopen_if_asked();
            if work.dropped > 0 {
                self.lose(work.dropped, "the output did not keep up");
            }
            let reported = self.report_loss();
            if let Some(line) = work.line
                && let Err(error) = reported.and_then(|()| self.deliver(&line))
            {
                self.lose(1, &error.to_string());
            }
        }
    }

    fn lose(&mut self, lines: u64, cause: &str) {
        self.loss.get_or_insert_with(|| Loss { lines: 0, first_cause: cause.to_owned() }).lines += lines;
    }

    fn report_loss(&mut self) -> io::Result<()> {
        if let Some(Loss { lines, first_cause }) = &self.loss {
            let noun = if *lines == 1 { "line" } else { "lines" };
            self.deliver(&self.settings.line(LogMask::ERROR, &format!("Lost {lines} log {noun}: {first_cause}")))?;
            self.loss = None;
        }
        Ok(())
    }

    fn deliver(&mut self, line: &Line) -> io::Result<()> {
        loop {
            match self.output.write(line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !self.queue.is_closed() => {
                    self.reopen_if_asked();
                }
                result => return result,
            }
        }
    }

    fn reopen_if_asked(&mut self) {
        if self.queue.take_reopen_request()
            && let Err(error) = self.output.reopen()
        {
            self.queue.push(self.settings.line(LogMask::ERROR, &error.to_string()));
        }
    }
}
