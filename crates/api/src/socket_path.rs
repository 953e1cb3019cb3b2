//! Where the control sockets are. The daemon and `weft` follow the same rule.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::geteuid;
use weft_mad::Guid;

const USUAL_FOLDER: &str = "/run/weftsm";
/// The prefix of the temporary folder that `--simulate` creates.
pub const SIMULATION_PREFIX: &str = "weftsm-";
/// A connection waits only if the listener's queue is full.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// The folder that the environment names for sockets. A simulation uses no other folder outside its own.
pub fn chosen_folder() -> Option<PathBuf> {
    folder_in("WEFTSM_SOCKET_DIR")
}

/// The socket folder. An instance with its own state folder, as under `weft sim run`, keeps its socket there.
pub fn folder() -> PathBuf {
    // systemd lists a unit's folders between colons.
    let of_unit = || std::env::split_paths(&folder_in("RUNTIME_DIRECTORY")?).next();
    chosen_folder().or_else(|| folder_in("OSM_CACHE_DIR")).or_else(of_unit).unwrap_or(USUAL_FOLDER.into())
}

/// The folders of this user's `--simulate` runs, unless the environment names a folder.
pub fn simulation_folders() -> Vec<PathBuf> {
    if folder() != Path::new(USUAL_FOLDER) {
        return Vec::new();
    }
    let is_simulation = |entry: &std::fs::DirEntry| {
        entry.file_name().as_bytes().starts_with(SIMULATION_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw())
    };
    let entries = std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.filter(is_simulation).map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// The folder that an environment variable names, unless the variable is empty.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub fn path_of(folder: &Path, port: Guid) -> PathBuf {
    folder.join(format!("{port}.sock"))
}

/// The ports that have a socket in `folder`, live or stale, in order.
pub fn instances(folder: &Path) -> io::Result<Vec<Guid>> {
    let entries = match std::fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let port_of = |entry: std::fs::DirEntry| {
        let port = Guid(weft_text::parse_hex(entry.file_name().to_str()?.strip_suffix(".sock")?)?);
        (path_of(folder, port) == entry.path()).then_some(port)
    };
    let mut ports: Vec<Guid> = entries.flatten().filter_map(port_of).collect();
    ports.sort();
    Ok(ports)
}

pub fn connect(path: &Path) -> io::Result<OwnedFd> {
    let address = SocketAddrUnix::new(path).map_err(|_| {
        io::Error::other(format!("the path has {} bytes, too many for a socket", path.as_os_str().as_bytes().len()))
    })?;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&socket, Timeout::Send, Some(CONNECT_TIMEOUT))?;
    net::connect(&socket, &address)?;
    Ok(socket)
}
