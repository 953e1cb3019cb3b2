//! Reads lines from a socket, a pipe or a terminal, with a bound on their length and on the wait.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const CHUNK_SIZE: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    /// A line without its line feed. The last line needs none.
    Line(Vec<u8>),
    /// Returned as soon as a line passes the limit. The rest of that line is skipped.
    TooLong,
    /// No whole line came in time. A partial line is kept for the next call.
    Timeout,
    End,
}

pub struct SocketLines<'a> {
    source: &'a File,
    longest: usize,
    pending: Vec<u8>,
    is_skipping: bool,
}

impl<'a> SocketLines<'a> {
    pub fn new(source: &'a File, longest: usize) -> Self {
        Self { source, longest, pending: Vec::new(), is_skipping: false }
    }

    /// `timeout` covers the whole line, so a trickle of bytes does not prolong it.
    pub fn next(&mut self, timeout: Duration) -> io::Result<Input> {
        let start = Instant::now();
        let mut searched = 0;
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.pending[searched..]) {
                let rest = self.pending.split_off(searched + offset + 1);
                let mut line = std::mem::replace(&mut self.pending, rest);
                line.pop();
                searched = 0;
                if std::mem::take(&mut self.is_skipping) {
                    continue;
                }
                return Ok(if line.len() > self.longest { Input::TooLong } else { Input::Line(line) });
            }
            if self.is_skipping || self.pending.len() > self.longest {
                self.pending.clear();
                if !std::mem::replace(&mut self.is_skipping, true) {
                    return Ok(Input::TooLong);
                }
            }
            searched = self.pending.len();
            let Some(left) = timeout.checked_sub(start.elapsed()) else { return Ok(Input::Timeout) };
            match self.read_more(left) {
                Ok(0) if self.pending.is_empty() => return Ok(Input::End),
                Ok(0) => return Ok(Input::Line(std::mem::take(&mut self.pending))),
                Err(cause) if !matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Err(cause);
                }
                _ => {}
            }
        }
    }

    fn read_more(&mut self, timeout: Duration) -> io::Result<usize> {
        let timeout = Timespec::try_from(timeout).ok();
        if poll(&mut [PollFd::new(self.source, PollFlags::IN)], timeout.as_ref())? == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let mut chunk = [0; CHUNK_SIZE];
        let count = self.source.read(&mut chunk)?;
        self.pending.extend(&chunk[..count]);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn lines_survive_pauses_and_a_long_one_costs_only_itself() {
        let (reader, mut writer) = io::pipe().unwrap();
        let source = File::from(OwnedFd::from(reader));
        let mut lines = SocketLines::new(&source, 4);
        let line = |text: &str| Input::Line(text.into());

        writer.write_all(b"four\nfive!\nha").unwrap();
        assert_eq!([(); 2].map(|()| lines.next(Duration::MAX).unwrap()), [line("four"), Input::TooLong]);
        assert_eq!(lines.next(Duration::from_millis(1)).unwrap(), Input::Timeout);
        writer.write_all(&[b"lf\n", &[b'x'; 10_000][..], b"\nlast"].concat()).unwrap();
        drop(writer);
        let rest = [(); 4].map(|()| lines.next(Duration::MAX).unwrap());
        assert_eq!(rest, [line("half"), Input::TooLong, line("last"), Input::End]);
    }
}
