//! Why ISLs get excluded from routing: the operator's drain requests, the file of drains, flaps and link errors.

pub mod file;
mod flaps;
mod request;

pub use flaps::FlapDetector;
pub use request::{DrainAction, DrainRefusal, DrainRequest, DrainStage};
