//! Why a server did not start, or did not do what the operator asked.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("a simulator is already serving {}; stop it, or choose another socket with --socket", .0.display())]
    AlreadyServed(PathBuf),
    #[error("{} exists and is not a socket", .0.display())]
    NotASocket(PathBuf),
    #[error("{} is too long for a socket; the limit is 107 bytes", .0.display())]
    PathTooLong(PathBuf),
    #[error("{} must be a folder that is yours and that nobody else can open", .0.display())]
    NotPrivate(PathBuf),
    #[error(
        "no simulator is serving {}; start one with `weft sim serve FABRIC`, or name its socket with --socket",
        .0.display()
    )]
    NoServer(PathBuf),
    #[error("the simulator at {} is another user's", .0.display())]
    OtherUser(PathBuf),
    #[error("the simulator at {} hung up; it has stopped, or is another version of weft", .0.display())]
    HungUp(PathBuf),
    #[error("{0}")]
    Refused(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

impl ServeError {
    pub(super) fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::File { path: path.into(), cause: cause.into() }
    }
}
