//! `weft forget`.

use weft_api::commands::forget::{ForgetRequest, Forgettable, Forgotten};
use weft_text::{counted, escape, listed};

use super::Failure;
use super::connection::DaemonOptions;
use super::standbys::receipts;

const CABLES_LISTED: usize = 5;

/// Accept that something missing has gone for good, or that a link has been repaired
///
/// `weft check` reports a missing node or cable until it returns or is forgotten, and a link's errors for an hour.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub(crate) struct ForgetArguments {
    /// A node, with all that lay behind it, or one cable as NAME:PORT
    #[arg(group = "what")]
    name: Option<String>,
    /// Forget that this master has had a standby
    #[arg(long, group = "what")]
    standby: bool,
    /// Forget all that is missing, the standby, and all links' errors
    #[arg(long, group = "what")]
    all: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(ForgetArguments { name, all, connection, .. }: ForgetArguments) -> Result<(), Failure> {
    let what = name.map_or(if all { Forgettable::All } else { Forgettable::Standby }, Forgettable::Named);
    connection.show(&connection.ask(&ForgetRequest { what })?, text)
}

fn text(Forgotten { cables, ports_with_errors, standby, standbys }: &Forgotten) -> String {
    let mut lines = Vec::new();
    if !cables.is_empty() {
        let list = escape(&listed(cables, CABLES_LISTED));
        lines.push(format!("Forgot {}: {list}", counted(cables.len(), "missing cable")));
        lines.extend(receipts(standbys, "this change"));
    }
    lines.extend(
        (*ports_with_errors > 0).then(|| format!("Forgot the errors of {}", counted(*ports_with_errors, "port"))),
    );
    lines.extend(standby.then(|| "Forgot the lost standby".into()));
    if lines.is_empty() { "There was nothing to forget.\n".into() } else { lines.join("\n") + "\n" }
}
