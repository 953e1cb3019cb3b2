//! `weft metrics`.

use weft_api::commands::metrics::MetricsRequest;

use super::Failure;
use super::connection::DaemonOptions;

/// Print the daemon's metrics in Prometheus's text format
///
/// With --metrics_listen, the daemon serves the same over HTTP.
#[derive(clap::Args)]
pub(crate) struct MetricsArguments {
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(MetricsArguments { connection }: &MetricsArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&MetricsRequest {})?, ToString::to_string)
}
