//! The server's socket, and the folder beside it. Only their owner has access to either.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::net::{self, SocketAddrUnix};
use rustix::process::geteuid;
use weft_sim_protocol::{Host, socket};

use super::ServeError;

const MAX_PATH_LENGTH: usize = 107;
/// The kernel lowers the backlog to its own limit.
const BACKLOG: i32 = 4096;

/// The path is absolute, because programs change their working folder.
#[derive(Clone, Debug)]
pub struct SocketPath(PathBuf);

impl SocketPath {
    pub fn new(path: &Path) -> Result<Self, ServeError> {
        let path = std::path::absolute(path).map_err(ServeError::at(path))?;
        if path.as_os_str().len() > MAX_PATH_LENGTH { Err(ServeError::PathTooLong(path)) } else { Ok(Self(path)) }
    }

    /// The default path, in a private folder of this user's. Creates the folder.
    pub fn default_for_user() -> Result<Self, ServeError> {
        // After `su`, the variable may still name the former user's folder.
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|folder| is_private(folder));
        let folder = match runtime {
            Some(runtime) => runtime.join("weft"),
            None => std::env::temp_dir().join(format!("weft-{}", geteuid().as_raw())),
        };
        create_private(&folder)?;
        Self::new(&folder.join("sim"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the folder for what programs on `host` would keep in /var. The folder outlasts the server.
    pub fn host_folder(&self, host: Host) -> Result<PathBuf, ServeError> {
        let folder = self.folder().join(format!("{:#018x}", host.node_guid));
        fs::create_dir_all(&folder).map_err(ServeError::at(&folder))?;
        Ok(folder)
    }

    fn folder(&self) -> PathBuf {
        self.0.with_added_extension("d")
    }
}

fn is_private(folder: &Path) -> bool {
    let is_closed = |status: fs::Metadata| status.uid() == geteuid().as_raw() && status.mode() & 0o077 == 0;
    fs::symlink_metadata(folder).is_ok_and(|status| status.is_dir() && is_closed(status))
}

fn create_private(folder: &Path) -> Result<(), ServeError> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(ServeError::at(folder)(cause)),
        _ if is_private(folder) => Ok(()),
        _ => Err(ServeError::NotPrivate(folder.into())),
    }
}

/// Removes the socket and the sysfs trees when dropped.
pub(crate) struct Listener {
    pub socket: OwnedFd,
    path: SocketPath,
    /// Keeps two servers that start at once from each removing the other's socket as stale.
    _lock: File,
}

impl Listener {
    pub(crate) fn bind(socket_path: SocketPath) -> Result<Self, ServeError> {
        let path = socket_path.path();
        let folder = socket_path.folder();
        let failed = ServeError::at::<Errno>(path);
        let address = SocketAddrUnix::new(path).map_err(&failed)?;
        match fs::symlink_metadata(path) {
            Ok(status) if !status.file_type().is_socket() => return Err(ServeError::NotASocket(path.into())),
            _ => create_private(&folder)?,
        }
        let lock = File::open(&folder).map_err(ServeError::at(&folder))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(ServeError::AlreadyServed(path.into())),
            Err(TryLockError::Error(cause)) => return Err(ServeError::at(&folder)(cause)),
        }
        let new_socket = || socket().and_then(|socket| rustix::io::ioctl_fionbio(&socket, true).map(|()| socket));
        match new_socket().and_then(|probe| net::connect(probe, &address)) {
            Ok(()) | Err(Errno::AGAIN) => return Err(ServeError::AlreadyServed(path.into())),
            Err(Errno::CONNREFUSED) => fs::remove_file(path).map_err(ServeError::at(path))?,
            Err(_) => {}
        }

        let socket = new_socket().map_err(&failed)?;
        net::bind(&socket, &address).map_err(&failed)?;
        let listener = Self { socket, path: socket_path.clone(), _lock: lock };
        _ = fs::remove_dir_all(listener.sysfs_folder());
        // Nobody can connect before `listen`.
        fs::set_permissions(path, Permissions::from_mode(0o600)).map_err(ServeError::at(path))?;
        net::listen(&listener.socket, BACKLOG).map_err(&failed)?;
        Ok(listener)
    }

    pub(crate) fn path(&self) -> &Path {
        self.path.path()
    }

    pub(crate) fn sysfs_folder(&self) -> PathBuf {
        self.path.folder().join("sysfs")
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        _ = fs::remove_file(self.path());
        _ = fs::remove_dir_all(self.sysfs_folder());
        // Only empty folders are removed: dumps and LID caches stay for the operator.
        for host in fs::read_dir(self.path.folder()).into_iter().flatten().flatten() {
            _ = fs::remove_dir(host.path());
        }
        _ = fs::remove_dir(self.path.folder());
    }
}
