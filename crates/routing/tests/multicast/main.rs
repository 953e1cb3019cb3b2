//! Holds multicast routing to its promises, through the public interface.

mod fabric;
mod properties;
mod roots;
mod tables;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}
