//! `weft metrics`.

use weft_api::commands::metrics::{MetricsRequest, MetricsTextRequest};

use super::connection::DaemonOptions;
use super::{Failure, print};

/// Print the daemon's metrics in Prometheus's text format
///
/// With --metrics_listen, the daemon serves the same over HTTP.
#[derive(clap::Args)]
pub(crate) struct MetricsArguments {
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(MetricsArguments { connection }: &MetricsArguments) -> Result<(), Failure> {
    if connection.json {
        connection.pass_on(MetricsRequest {})
    } else {
        print(&connection.ask(&MetricsTextRequest {})?)
    }
}
