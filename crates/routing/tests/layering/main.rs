//! The engines that layer routes onto VLs.

mod checker;
mod properties;
mod shapes;
#[allow(dead_code)]
#[path = "../engines/subnet.rs"]
mod subnet;
