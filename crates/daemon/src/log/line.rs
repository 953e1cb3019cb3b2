//! One line of the log, in OpenSM's format.

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use weft_config::LogMask;
use weft_text::escape;

#[derive(Clone)]
pub(super) struct Line {
    time: Timestamp,
    thread: i32,
    kind: LogMask,
    pub(super) syslog_level: i32,
    /// Holds nothing that could end the line or steer a terminal.
    text: String,
}

impl Line {
    pub(super) fn now(kind: LogMask, text: &str) -> Self {
        let thread = rustix::thread::gettid().as_raw_nonzero().get();
        Self { time: Timestamp::now(), thread, kind, syslog_level: libc::LOG_INFO, text: escape(text) }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn local_time(&self) -> Zoned {
        self.time.to_zoned(TimeZone::system())
    }

    /// `Mar 07 09:05:01 000042 [1A2B] 0x02 -> SUBNET UP`
    pub(super) fn in_full(&self) -> String {
        self.in_full_at(&self.local_time())
    }

    fn in_full_at(&self, time: &Zoned) -> String {
        let time = time.strftime("%b %d %H:%M:%S %6f");
        format!("{time} [{:04X}] {:#04x} -> {}\n", self.thread, self.kind.bits(), self.text)
    }

    pub(super) fn text_only(&self) -> String {
        format!("{}\n", self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_format_of_opensm() {
        let line = Line { thread: 0xa2b, ..Line::now(LogMask::INFO, "SUBNET UP") };
        let time = jiff::civil::date(2024, 3, 7).at(9, 5, 1, 42_999).to_zoned(TimeZone::UTC).unwrap();
        assert_eq!(line.in_full_at(&time), "Mar 07 09:05:01 000042 [0A2B] 0x02 -> SUBNET UP\n");
    }

    #[test]
    fn only_what_could_forge_a_line_is_escaped() {
        assert_eq!(escape("a\nb\r\0\x1b[2J\u{85}\u{2028}\u{202e}"), r"a\nb\r\u{0}\u{1b}[2J\u{85}\u{2028}\u{202e}");
        assert_eq!(escape(r#"nœud "7" \ 'x'"#), r#"nœud "7" \ 'x'"#);
    }
}
