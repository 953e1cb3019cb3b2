//! `cargo bench -p weft-microbench --features criterion`

#[path = "../../compare/src/subnet.rs"]
mod subnet;

mod paths;
mod routing;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().warm_up_time(Duration::from_secs(1)).configure_from_args();
    routing::measure(&mut criterion);
    paths::measure(&mut criterion);
    criterion.final_summary();
}
