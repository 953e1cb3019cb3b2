//! Finds and reads the files of a configuration, each within its limit and however it was saved.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::{ConfigError, Source};

/// Where Debian and Red Hat keep the files.
pub(crate) const DEFAULT_FOLDERS: [&str; 2] = ["/etc/opensm", "/etc/rdma"];

/// The size of the largest opensm.conf that is read.
pub const MAX_CONF_BYTES: usize = 1 << 20;
/// The same for each of the other files, which may list every port of a subnet many times.
pub const MAX_POLICY_BYTES: usize = 16 << 20;

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    text: String,
    /// It has neither a byte-order mark nor carriage returns, which OpenSM takes for text.
    pub(crate) is_plain: bool,
}

impl TextFile {
    pub(crate) fn read(path: &Path, limit: usize) -> Result<Self, ConfigError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
        Self::decode(path, &bytes, limit)
    }

    /// UTF-8, or UTF-16 after its byte-order mark. A byte that is neither becomes U+FFFD, which is harmless in a
    /// comment and invalid in a value.
    pub(crate) fn decode(path: &Path, bytes: &[u8], limit: usize) -> Result<Self, ConfigError> {
        if bytes.len() > limit {
            return Err(ConfigError::TooLarge { path: path.into(), limit });
        }
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
        };
        let text = match bytes {
            [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
            [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        };
        let is_plain = !text.contains(['\r', BYTE_ORDER_MARK]);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        match text.lines().position(|line| line.contains('\0')) {
            Some(index) => Err(ConfigError::NotText { path: path.into(), line: index + 1 }),
            None => Ok(Self { path: path.into(), text, is_plain }),
        }
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source { path: &self.path, text: self.text.trim_start_matches(BYTE_ORDER_MARK) }
    }

    pub(crate) fn with_byte_order_mark(&self) -> &str {
        &self.text
    }
}

/// Reads the files that need not exist.
pub(crate) struct FileFinder<'a> {
    pub(crate) default_folders: &'a [&'a Path],
    /// The host's files describe a real fabric, and name the real log.
    pub(crate) is_simulation: bool,
    /// The files of the configuration in force, which must not go missing.
    pub(crate) in_force: &'a [PathBuf],
    pub(crate) found: Vec<PathBuf>,
}

impl FileFinder<'_> {
    pub(crate) fn default_paths(&self, name: &str) -> Vec<PathBuf> {
        self.default_folders.iter().map(|folder| folder.join(name)).collect()
    }

    /// The first of these default paths that has a file.
    pub(crate) fn read_default(&mut self, paths: &[PathBuf], limit: usize) -> Result<Option<TextFile>, ConfigError> {
        let paths = if self.is_simulation { &[] } else { paths };
        paths.iter().find_map(|path| self.read(path, limit).transpose()).transpose()
    }

    pub(crate) fn read(&mut self, path: &Path, limit: usize) -> Result<Option<TextFile>, ConfigError> {
        match TextFile::read(path, limit) {
            Err(ConfigError::Unreadable { path, cause }) if cause.kind() == ErrorKind::NotFound => {
                if self.in_force.contains(&path) { Err(ConfigError::Vanished { path }) } else { Ok(None) }
            }
            result => {
                self.found.push(path.into());
                result.map(Some)
            }
        }
    }
}
