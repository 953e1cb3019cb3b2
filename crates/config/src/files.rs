//! Finds and reads the files of a configuration, each within its size limit.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::{ConfigError, Source};

/// Where Debian and Red Hat keep the files.
pub(crate) const DEFAULT_FOLDERS: [&str; 2] = ["/etc/opensm", "/etc/rdma"];

/// The size of the largest opensm.conf that is read.
pub const MAX_CONF_BYTES: usize = 1 << 20;
/// The size of the largest policy file, which may list every port of a subnet many times.
pub const MAX_POLICY_BYTES: usize = 16 << 20;

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    text: String,
    /// OpenSM reads the mark as part of the first word.
    pub(crate) starts_with_byte_order_mark: bool,
    /// True if the file has neither a byte-order mark nor carriage returns, both of which OpenSM misreads.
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

    pub(crate) fn decode(path: &Path, bytes: &[u8], limit: usize) -> Result<Self, ConfigError> {
        if bytes.len() > limit {
            return Err(ConfigError::TooLarge { path: path.into(), limit });
        }
        let text = weft_text::decode(bytes);
        // Decoding drops the mark, and so changes the first byte.
        let starts_with_byte_order_mark = bytes.first() != text.as_bytes().first();
        let is_plain = !starts_with_byte_order_mark && !text.contains(['\r', BYTE_ORDER_MARK]);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        match text.lines().position(|line| line.contains('\0')) {
            Some(index) => Err(ConfigError::NotText { path: path.into(), line: index + 1 }),
            None => Ok(Self { path: path.into(), text, starts_with_byte_order_mark, is_plain }),
        }
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source { path: &self.path, text: &self.text }
    }
}

/// Reads the files that need not exist.
pub(crate) struct FileFinder<'a> {
    pub(crate) default_folders: &'a [&'a Path],
    /// A simulation skips the default folders: their files describe a real fabric and name the real log.
    pub(crate) is_simulation: bool,
    /// The files of the configuration in force, which must not go missing.
    pub(crate) in_force: &'a [PathBuf],
    pub(crate) found: Vec<PathBuf>,
}

impl FileFinder<'_> {
    pub(crate) fn default_paths(&self, name: &str) -> Vec<PathBuf> {
        self.default_folders.iter().map(|folder| folder.join(name)).collect()
    }

    /// Reads the first of `paths` that exists.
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
