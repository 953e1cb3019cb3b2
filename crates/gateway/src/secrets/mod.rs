//! Reads the credentials, and the certificate with its key. No error quotes any of these files.

mod credentials;
mod tls;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(crate) use credentials::{Account, Credentials};
use tokio_rustls::TlsAcceptor;

use crate::Options;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// SIGHUP replaces all of these, or none.
pub(crate) struct Secrets {
    pub credentials: Credentials,
    pub tls: Option<TlsAcceptor>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Private,
    Public,
}

impl Secrets {
    pub(crate) fn load(options: &Options) -> Result<Self, FileError> {
        let credentials = read(&options.credentials, Access::Private, Credentials::parse)?;
        Ok(Self { credentials, tls: options.tls.as_ref().map(tls::load).transpose()? })
    }
}

fn read<T>(path: &Path, access: Access, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, FileError> {
    let parsed = read_bytes(path, access).and_then(|bytes| parse(&weft_text::decode(&bytes)));
    parsed.map_err(|cause| FileError { path: path.into(), cause })
}

fn read_bytes(path: &Path, access: Access) -> Result<Vec<u8>, String> {
    let metadata = fs::metadata(path).map_err(|cause| cause.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(format!("it must be a regular file of up to {} MiB", MAX_FILE_BYTES >> 20));
    }
    let mode = metadata.permissions().mode() & 0o777;
    if access == Access::Private && mode & 0o077 != 0 {
        return Err(format!("it must be private, but its mode is {mode:03o}; run chmod 600 on it"));
    }
    fs::read(path).map_err(|cause| cause.to_string())
}
