//! `perfmgr`, with OpenSM's labels.

use std::io::{self, Write};

use weft_perfmgr::window;

use crate::view::View;

pub(super) fn write_status(out: &mut impl Write, view: &View) -> io::Result<()> {
    let settings = &view.state.configuration.settings;
    let outstanding = view.counters.as_ref().and_then(|counters| counters.outstanding());
    let truth = |is_true: bool| if is_true { "TRUE" } else { "FALSE" };
    writeln!(out, "Performance Manager status:")?;
    [
        ("state", if view.counters.is_some() { "Enabled" } else { "Disabled" }),
        ("sweep state", if outstanding.is_some() { "Active" } else { "Sleeping" }),
        ("sweep time", &format!("{}s", settings.perfmgr_sweep_time_s.as_secs())),
        ("outstanding queries/max", &format!("{}/{}", outstanding.unwrap_or(0), window(settings))),
        ("remove missing nodes from DB", truth(settings.perfmgr_rm_nodes)),
        ("query ClassPortInfo", truth(settings.perfmgr_query_cpi)),
    ]
    .iter()
    .try_for_each(|(label, value)| writeln!(out, "{label:28} : {value}"))
}

pub(super) fn sweep(out: &mut impl Write, view: &View) -> io::Result<()> {
    match (&view.counters, view.observer.snapshot()) {
        (None, _) => writeln!(out, "The performance manager is off; start weftsm with --perfmgr"),
        (Some(_), None) => writeln!(out, "Only a master reads the counters"),
        (Some(counters), Some(_)) => {
            counters.request_round();
            writeln!(out, "sweep initiated...")
        }
    }
}
