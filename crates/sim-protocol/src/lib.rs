//! The protocol between a served simulator and its clients, over a Unix stream socket.
//!
//! A client sends a [`Request`] and waits for its [`Reply`]. After a successful [`Request::Open`] the connection is the
//! program's device file: the server sends [`Slot`]s on it, and calls on that file use other connections.
//!
//! Both ends are built together and run on one machine, so numbers are in native byte order.

mod connection;
mod host;
mod reply;
mod request;
mod slot;

pub use connection::{Connection, socket};
pub use host::Host;
pub use reply::Reply;
pub use request::{FileId, MAX_REQUEST_BYTES, MalformedRequest, Request};
pub use slot::Slot;

/// The environment variable with the path of the server's socket.
pub const SOCKET_VARIABLE: &str = "WEFT_SIM_SOCKET";
/// The environment variable with the [`Host`] that a program runs on.
pub const HOST_VARIABLE: &str = "WEFT_SIM_HOST";
/// The environment variable with the folder for what an SM on that host would write to `/var`.
pub const FOLDER_VARIABLE: &str = "WEFT_SIM_FOLDER";
/// The environment variables with the state folder and the dump folder of OpenSM and weftsm.
pub const SM_FOLDER_VARIABLES: [&str; 2] = ["OSM_CACHE_DIR", "OSM_TMP_DIR"];
/// A file that exists only for a program on a simulated host.
pub const MARKER_FILE: &str = "/sys/class/infiniband_simulator";
