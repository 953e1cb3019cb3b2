//! Tests that run the built programs `weftsm` and `weft`. Each module uses another kind of fabric.

#[path = "../common/mod.rs"]
#[allow(dead_code, reason = "tests/threaded uses the rest")]
mod common;

mod ibsim;
mod served;
mod standalone;
