//! Holds the verifier and the order of writes against checks by brute force.

mod brute_force;
mod fabrics;
mod flaws;
#[allow(dead_code)]
#[path = "../engines/subnet.rs"]
mod subnet;
mod transitions;
