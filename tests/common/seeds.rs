//! Runs a randomized test for a range of seeds. `WEFTSM_SEEDS=FIRST..END` replaces the default range.

use std::ops::Range;

/// The number of tests that [`sharded_test`] defines.
const SHARDS: u64 = 4;

/// Defines a module `$name` of four tests, which can run in parallel. Each calls `$run` for a quarter of the seeds.
macro_rules! sharded_test {
    ($name:ident, $default_count:expr, $run:ident) => {
        mod $name {
            $crate::seeds::sharded_test!(@shards $default_count, $run, shard_0 0, shard_1 1, shard_2 2, shard_3 3);
        }
    };
    (@shards $default_count:expr, $run:ident, $($test:ident $shard:literal),*) => {$(
        #[test]
        fn $test() {
            $crate::seeds::run_shard($shard, $default_count, super::$run);
        }
    )*};
}
pub(crate) use sharded_test;

/// A shard's seeds are consecutive. The tests choose their fabric by `seed % n`, so each shard gets the same mix.
fn seeds_of_shard(shard: u64, default_count: u64) -> Range<u64> {
    let range = std::env::var("WEFTSM_SEEDS").unwrap_or(format!("0..{default_count}"));
    let (first, end) = range.split_once("..").expect("WEFTSM_SEEDS is FIRST..END");
    let first: u64 = first.parse().unwrap();
    let count = end.parse::<u64>().unwrap().saturating_sub(first);
    first + count * shard / SHARDS..first + count * (shard + 1) / SHARDS
}

/// Runs every seed of the shard, even after a failure, and then reports all that failed.
pub(crate) fn run_shard(shard: u64, default_count: u64, run: fn(u64) -> Result<(), String>) {
    let mut failures = Vec::new();
    for seed in seeds_of_shard(shard, default_count) {
        let outcome = std::panic::catch_unwind(|| run(seed)).unwrap_or(Err("a panic".into()));
        if let Err(fault) = outcome {
            failures.push((seed, fault));
        }
    }
    for (seed, fault) in &failures {
        println!("seed {seed}: {}", fault.lines().next().unwrap_or_default());
    }
    if let Some((first, fault)) = failures.first() {
        panic!("{} seeds failed. WEFTSM_SEEDS={first}..{} replays the first: {fault}", failures.len(), first + 1);
    }
}
