//! `weft metrics`.

use weft_api::commands::metrics::Metrics;

use super::Failure;
use super::asking::Asking;

/// Print the daemon's metrics in Prometheus's text format
///
/// With --metrics_listen, the daemon serves the same over HTTP.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    asking: Asking,
}

pub fn run(Arguments { asking }: &Arguments) -> Result<(), Failure> {
    asking.show(&asking.ask(&Metrics {})?, ToString::to_string)
}
