//! The local syslog socket.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use super::line::Line;
use super::sink::{BLOCKED_WAIT, Output};
use crate::program_name::ProgramName;

pub(super) struct Syslog {
    /// Never connected, so that a syslog daemon that starts late or restarts is found.
    socket: UnixDatagram,
    path: PathBuf,
    tag: &'static str,
}

impl Syslog {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(BLOCKED_WAIT))?;
        Ok(Self { socket, path: path.to_owned(), tag: ProgramName::of_this_process().syslog_tag() })
    }
}

impl Output for Syslog {
    fn write(&mut self, line: &Line) -> io::Result<()> {
        let time = line.local_time().strftime("%b %e %H:%M:%S");
        let priority = libc::LOG_USER | line.syslog_level;
        let message = format!("<{priority}>{time} {}[{}]: {}", self.tag, std::process::id(), line.text());
        match self.socket.send_to(message.as_bytes(), &self.path) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(io::ErrorKind::WouldBlock.into()),
            result => result.map(drop),
        }
    }
}
