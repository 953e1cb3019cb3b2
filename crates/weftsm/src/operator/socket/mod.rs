//! The control socket, through which `weft` talks to the daemon. Each instance has one, named by its port's GUID.

mod caller;
mod client;
mod place;
mod protocol;
mod server;

pub use caller::{Caller, Handler};
pub use client::{Client, ClientError, Interim};
pub use place::{SIMULATION_PREFIX, chosen_folder, folder, instances, simulation_folders};
pub use protocol::{Refusal, RefusalKind, Request};
pub use server::ControlSocket;
