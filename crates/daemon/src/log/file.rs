//! A log at a path: a regular file, a FIFO or a device.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weft_config::LogMask;

use super::line::Line;
use super::settings::LogSettings;
use super::sink::{BLOCKED_WAIT, Output};
use super::stream::Position;

pub(super) struct LogFile {
    path: PathBuf,
    settings: Arc<LogSettings>,
    /// `None` while the path is a FIFO without a reader.
    open: Option<OpenFile>,
}

impl LogFile {
    pub(super) fn open(path: &Path, erase: bool, settings: Arc<LogSettings>) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), settings, open: OpenFile::at(path, erase)? })
    }
}

impl Output for LogFile {
    fn write(&mut self, line: &Line) -> io::Result<()> {
        if self.open.is_none() {
            self.open = OpenFile::at(&self.path, false)?;
        }
        let Some(open) = &mut self.open else {
            std::thread::sleep(BLOCKED_WAIT);
            return Err(io::ErrorKind::WouldBlock.into());
        };
        match open.append(&line.in_full(), &self.settings) {
            // The FIFO's reader left. The line waits for the next one.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.open = None;
                std::thread::sleep(BLOCKED_WAIT);
                Err(io::ErrorKind::WouldBlock.into())
            }
            result => result,
        }
    }

    fn reopen(&mut self) -> io::Result<()> {
        let mut reopened = OpenFile::at(&self.path, false).map_err(|error| {
            io::Error::other(format!("Cannot reopen {}, so the log goes on here: {error}", self.path.display()))
        })?;
        // A pipe cannot tell whether its last line was cut short, so carry that over from the old descriptor.
        if let (Some(old), Some(new)) = (&self.open, &mut reopened)
            && new.regular.is_none()
        {
            new.position = old.position;
            new.position.abandon_line();
        }
        self.open = reopened;
        Ok(())
    }
}

struct OpenFile {
    file: File,
    position: Position,
    regular: Option<RegularFile>,
}

struct RegularFile {
    /// A second descriptor for reading, which may fail: logging itself needs only the right to append.
    reader: io::Result<File>,
    /// `FILE.1`, beside the file itself if the path is a link.
    backup: PathBuf,
}

impl OpenFile {
    fn at(path: &Path, erase: bool) -> io::Result<Option<Self>> {
        // In append mode, writes follow a truncation by logrotate. A fixed offset would leave a hole.
        let file = match options().append(true).create(true).open(path) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) && fs::metadata(path)?.file_type().is_fifo() => {
                return Ok(None);
            }
            result => result?,
        };
        if !file.metadata()?.is_file() {
            return Ok(Some(Self { file, position: Position::LineStart, regular: None }));
        }
        if erase {
            file.set_len(0)?;
        }
        let reader = options().read(true).open(path);
        let cut_short = reader.as_ref().ok().and_then(last_byte).is_some_and(|byte| byte != b'\n');
        let position = if cut_short { Position::AfterFragment } else { Position::LineStart };
        let backup = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()).with_added_extension("1");
        Ok(Some(Self { file, position, regular: Some(RegularFile { reader, backup }) }))
    }

    fn append(&mut self, line: &str, settings: &LogSettings) -> io::Result<()> {
        if let Some(regular) = &mut self.regular {
            // Ask for the size each time, because other programs may truncate the file or append to it.
            let size = self.file.metadata()?.len();
            if size == 0 {
                self.position = Position::LineStart;
            } else if settings.max_size().is_some_and(|limit| size + line.len() as u64 > limit) {
                // Copying and truncating, unlike renaming, keeps `tail -f` attached and the file's owner unchanged.
                let saved = regular.save();
                self.file.set_len(0)?;
                self.position = Position::LineStart;
                if let Err(error) = saved {
                    let backup = regular.backup.display();
                    let text = format!("The log was emptied at its size limit, without a copy in {backup}: {error}");
                    let notice = settings.line(LogMask::ERROR, &text).in_full();
                    self.position.write_line(self.file.as_fd(), notice.as_bytes())?;
                }
            }
        }
        self.position.write_line(self.file.as_fd(), line.as_bytes())
    }
}

impl RegularFile {
    fn save(&mut self) -> io::Result<()> {
        let reader = self.reader.as_mut().map_err(|error| io::Error::from(error.kind()))?;
        match fs::remove_file(&self.backup) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let mode = reader.metadata()?.permissions().mode();
        let mut backup = options().write(true).create_new(true).mode(mode).open(&self.backup)?;
        reader.rewind()?;
        io::copy(reader, &mut backup).map(drop)
    }
}

/// Options that neither wait for the other end of a FIFO nor acquire a controlling terminal.
fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

fn last_byte(file: &File) -> Option<u8> {
    let mut byte = [0];
    file.read_exact_at(&mut byte, file.metadata().ok()?.len().checked_sub(1)?).ok()?;
    Some(byte[0])
}
