//! The control socket, through which `weft` talks to the daemon. Each instance has one, named by its port's GUID.

mod client;
mod place;
mod protocol;
mod server;

pub use client::{Client, ClientError};
pub use place::{chosen_folder, folder, instances};
pub use protocol::{Reloaded, Request};
pub use server::ControlSocket;
