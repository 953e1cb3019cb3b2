//! A copy of the main thread's state, with handles for reading the state of the other threads.

use std::sync::Arc;
use std::time::Duration;

use weft_api::finding::Finding;
use weft_config::Invocation;
use weft_perfmgr::CounterReport;
use weft_reports::check::{self, Evidence};
use weft_reports::status::{DaemonState, StatusInputs};
use weft_sm::sweep_query::SparePortReport;
use weft_sm::{Configuration, Overview};
use weft_subnet::Snapshot;

use crate::events::Events;
use crate::session::counters::CounterReader;
use crate::session::observer::Observer;

/// How often a scrape has the HCAs' other ports read. A reading counts for twice as long.
const SPARE_PORTS_INTERVAL: Duration = Duration::from_secs(300);

pub(crate) struct View {
    pub state: DaemonState,
    pub invocation: Arc<Invocation>,
    /// `None` without `perfmgr`.
    pub counters: Option<Arc<CounterReader>>,
    pub observer: Observer,
    pub events: Events,
}

impl View {
    /// Without the findings.
    pub(crate) fn inputs(&self) -> StatusInputs {
        let counters = self.counters.as_ref().map(|counters| {
            let report = counters.report();
            let age = counters.now() - report.ended_at;
            (report, age)
        });
        let mut daemon = self.state.clone();
        daemon.service_faults.extend(self.observer.service_faults());
        StatusInputs { daemon, sm: self.observer.observe(), subnet: self.observer.snapshot(), counters, findings: None }
    }

    /// A master's configuration in force, or else the files.
    pub(crate) fn configuration_in_force(&self) -> Arc<Configuration> {
        let of_master = self.observer.ask(|control, _| control.configuration_in_force()).flatten();
        of_master.unwrap_or_else(|| self.state.configuration.clone())
    }

    /// Sends no MAD, and does not wait for the sweep.
    pub(crate) fn inputs_with_findings(&self) -> StatusInputs {
        let inputs = self.inputs();
        let spare_ports = self.observer.last_spare_ports(2 * SPARE_PORTS_INTERVAL).unwrap_or_default();
        let findings = match &inputs.subnet {
            Some(subnet) => Some(check::of_subnet(subnet, &self.evidence(subnet, spare_ports))),
            None => self.own_port_finding().map(|finding| vec![finding]),
        };
        StatusInputs { findings, ..inputs }
    }

    /// Also keeps the reading of the HCAs' other ports fresh for later scrapes.
    pub(crate) fn inputs_for_metrics(&self) -> StatusInputs {
        let is_due = self.observer.last_spare_ports(SPARE_PORTS_INTERVAL).is_none();
        if is_due && self.observer.snapshot().is_some_and(|subnet| check::has_spare_ports(&subnet.topology)) {
            self.observer.read_spare_ports(drop);
        }
        self.inputs_with_findings()
    }

    pub(crate) fn evidence(&self, subnet: &Snapshot, spare_ports: SparePortReport) -> Evidence {
        let mut evidence = Evidence { cabling: self.events.cabling_of(subnet), spare_ports, ..Evidence::default() };
        // A standby may have these from an earlier term.
        if self.observer.snapshot().is_some()
            && let Some((seen, sa)) = self.observer.observe().zip(self.observer.subnet_admin())
        {
            evidence.counters = self.current_counters();
            evidence.unknown_gids = sa.requested_unknown_gids(seen.overview.now);
            evidence.refused_registrations = sa.refused_registrations(seen.overview.now);
            evidence.groups_without_mlid = sa.groups_without_mlid();
            evidence.unhealthy_ports = seen.overview.unhealthy_ports;
        }
        evidence
    }

    /// `None` unless this SM is master, and has read the counters.
    pub(crate) fn current_counters(&self) -> Option<Arc<CounterReport>> {
        self.observer.snapshot()?;
        Some(self.counters.as_ref()?.report()).filter(|report| report.round > 0)
    }

    /// `None` unless the SM's own port leads nowhere.
    pub(crate) fn own_port_finding(&self) -> Option<Finding> {
        let Overview { port_fault, own_port_key, .. } = self.observer.observe()?.overview;
        Some(check::of_own_port(&self.events.cabling(), own_port_key, port_fault?))
    }
}
