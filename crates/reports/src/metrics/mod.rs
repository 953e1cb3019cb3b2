//! The metrics, for `weft metrics` and the HTTP endpoint. `docs/reference/metrics.md` is generated from them.

mod ports;
mod sm;

use weft_api::exposition::Exposition;

use crate::status::StatusInputs;

/// Each source declares all its metrics in every role, and omits the samples that it does not know.
const SOURCES: &[fn(&StatusInputs, &mut Exposition)] =
    &[sm::of_role, sm::of_replicas, sm::of_subnet, sm::of_findings, sm::of_sweeps, sm::of_traffic, ports::of_counters];

pub fn collect(inputs: &StatusInputs) -> Exposition {
    let mut exposition = Exposition::default();
    for source in SOURCES {
        source(inputs, &mut exposition);
    }
    exposition
}

#[cfg(test)]
mod tests {
    use weft_mad::Guid;

    use super::*;
    use crate::status::DaemonState;

    const INTRODUCTION: &str = "# Metrics

<!-- Generated from crates/reports/src/metrics by `UPDATE_EXPECT=1 cargo test -p weft-reports`. -->

A metric has no sample while the SM does not know its value: only a master counts nodes, and an SM whose port is away has
no sweeps. Counters restart with the process. All but `weftsm_reloads_total` also restart when the port returns.

Only a master with `--perfmgr` has samples for `weftsm_perfmgr_*` and `weftsm_port_*`. Each port that has had a link adds
six series.

";

    #[test]
    fn the_manual_lists_the_metrics_that_the_code_declares() {
        let daemon = DaemonState {
            configuration: Default::default(),
            is_sweeping: true,
            port_guid: Guid(1),
            device: String::new(),
            absence: None,
            reloads: Default::default(),
            file_faults: Vec::new(),
            service_faults: Vec::new(),
        };
        let table =
            collect(&StatusInputs { daemon, sm: None, subnet: None, counters: None, findings: None }).to_markdown();
        expect_test::expect_file!["../../../../docs/reference/metrics.md"].assert_eq(&format!("{INTRODUCTION}{table}"));
    }
}
