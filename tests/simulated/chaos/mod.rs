//! Random faults and events, and then a demand that the subnet recovers. `WEFTSM_SEEDS=FIRST..END` runs other seeds.

mod fabric;
mod managers;
mod views;

use std::ops::Range;
use std::time::Duration;

const HOST_TICK: Duration = Duration::from_millis(250);
/// Within the retries of one request, within an Active link's grace period, and beyond both.
const BUSY_TIMES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(3), Duration::from_secs(20)];

fn seeds(usual_count: u64) -> Range<u64> {
    let named = std::env::var("WEFTSM_SEEDS").unwrap_or(format!("0..{usual_count}"));
    let (first, end) = named.split_once("..").expect("WEFTSM_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn try_each_seed(usual_count: u64, run: fn(u64) -> Result<(), String>) {
    let failures: Vec<(u64, String)> = seeds(usual_count)
        .filter_map(|seed| Some((seed, std::panic::catch_unwind(|| run(seed)).unwrap_or(Err("a panic".into())).err()?)))
        .collect();
    if let Some((first, fault)) = failures.first() {
        failures.iter().for_each(|(seed, fault)| println!("seed {seed}: {}", fault.lines().next().unwrap_or_default()));
        panic!("{} seeds failed. WEFTSM_SEEDS={first}..{} replays the first: {fault}", failures.len(), first + 1);
    }
}
