//! Writes whole lines to a descriptor that may accept them in parts, or fail halfway.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::line::Line;
use super::sink::{BLOCKED_WAIT, Output};

/// Where the output stands within a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Position {
    #[default]
    LineStart,
    /// This many bytes of the present line are written.
    Within(usize),
    /// An earlier line was cut short, and must be ended first.
    AfterFragment,
}

impl Position {
    /// Writes the rest of a line, under the rules of [`Output::write`].
    pub(super) fn write_line(&mut self, fd: BorrowedFd<'_>, line: &[u8]) -> io::Result<()> {
        let result = self.advance(line, |bytes| Ok(rustix::io::retry_on_intr(|| rustix::io::write(fd, bytes))?));
        if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            // The result of the poll is ignored, because the next write reports any error.
            let timeout = Timespec::try_from(BLOCKED_WAIT).ok();
            let _ = rustix::event::poll(&mut [PollFd::new(&fd, PollFlags::OUT)], timeout.as_ref());
        }
        result
    }

    fn advance(&mut self, line: &[u8], mut write: impl FnMut(&[u8]) -> io::Result<usize>) -> io::Result<()> {
        let mut write =
            |bytes| write(bytes).and_then(|n| if n > 0 { Ok(n) } else { Err(io::ErrorKind::WriteZero.into()) });
        loop {
            let step = match *self {
                Self::AfterFragment => write(b"\n").map(|_| Self::LineStart),
                Self::LineStart => write(line).map(Self::Within),
                Self::Within(done) if done < line.len() => write(&line[done..]).map(|count| Self::Within(done + count)),
                Self::Within(_) => {
                    *self = Self::LineStart;
                    return Ok(());
                }
            };
            *self = step.inspect_err(|error| {
                if error.kind() != io::ErrorKind::WouldBlock {
                    self.abandon_line();
                }
            })?;
        }
    }

    pub(super) fn abandon_line(&mut self) {
        if let Self::Within(_) = self {
            *self = Self::AfterFragment;
        }
    }
}

/// Standard output or standard error. It bypasses the standard library's lock, which a blocked write would hold.
pub(super) struct Stream<F> {
    fd: F,
    spell: fn(&Line) -> String,
    position: Position,
}

impl<F> Stream<F> {
    pub(super) fn new(fd: F, spell: fn(&Line) -> String) -> Self {
        Self { fd, spell, position: Position::LineStart }
    }
}

impl<F: AsFd + Send> Output for Stream<F> {
    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.position.write_line(self.fd.as_fd(), (self.spell)(line).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use io::ErrorKind::{StorageFull, WouldBlock};

    use super::*;

    /// The output after writing each line to a descriptor that accepts the given number of bytes and then fails.
    fn output_of(attempts: &[(&str, usize, io::ErrorKind)]) -> String {
        let mut position = Position::default();
        let mut output = Vec::new();
        for &(line, mut room, failure) in attempts {
            let _ = position.advance(line.as_bytes(), |bytes| {
                let count = bytes.len().min(room);
                room -= count;
                output.extend(&bytes[..count]);
                if count == 0 { Err(failure.into()) } else { Ok(count) }
            });
        }
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn a_line_cut_short_is_ended_before_the_next() {
        let attempts = [("first\n", 3, StorageFull), ("second\n", 0, StorageFull), ("third\n", 99, StorageFull)];
        assert_eq!(output_of(&attempts), "fir\nthird\n");
    }

    #[test]
    fn a_line_lost_whole_leaves_no_trace() {
        assert_eq!(output_of(&[("first\n", 0, StorageFull), ("second\n", 99, StorageFull)]), "second\n");
    }

    #[test]
    fn a_blocked_line_goes_on_where_it_stopped() {
        let attempts = [("first\n", 3, WouldBlock), ("first\n", 99, WouldBlock), ("second\n", 99, WouldBlock)];
        assert_eq!(output_of(&attempts), "first\nsecond\n");
    }
}
