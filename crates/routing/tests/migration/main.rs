//! Holds the steps of migrations against a check by brute force.

#[allow(dead_code)]
#[path = "../verify/brute_force.rs"]
mod brute_force;
mod changes;
mod checker;
#[allow(dead_code)]
#[path = "../verify/fabrics.rs"]
mod fabrics;
mod properties;
#[allow(dead_code)]
#[path = "../engines/subnet.rs"]
mod subnet;
