//! Lists the degraded conditions that the SM knows of without examining each link.

use std::time::Duration;

use weft_api::degradation::{Degradation, DegradationKind};
use weft_election::Blocker;
use weft_mad::SmState;
use weft_sm::fabric_policy::DifferenceOutcome;
use weft_sm::{Health, OtherSm, Overview};
use weft_subnet::excluded::{ExclusionReason, NamedPort, find_switch_port};
use weft_subnet::{FailedLink, Snapshot};

use super::{StatusInputs, name_of};
use crate::naming::Names;
use crate::silent::Silence;

/// How long a dropped SA request counts as a degradation.
const RECENT: Duration = Duration::from_secs(60);
/// A sweep is reported once it has both this many passes and this age: a large fabric needs time, but few passes.
const MANY_PASSES: u32 = 10;
const LONG: Duration = Duration::from_secs(10);

#[derive(Default)]
struct List(Vec<Degradation>);

impl StatusInputs {
    /// The most severe first. The cause of a refused reload is omitted, because it may quote a private file.
    pub fn degradations(&self, names: Option<&Names<'_>>) -> Vec<Degradation> {
        use DegradationKind::*;
        let daemon = &self.daemon;
        let mut list = List::default();
        match (&self.sm, &daemon.absence) {
            (Some(sm), _) => {
                list.add_of_own_state(&sm.overview);
                list.add_of_others(&sm.overview, names);
                list.add_of_sweeps(&sm.overview);
                for difference in &sm.overview.policy_differences {
                    let kind = if difference.outcome == DifferenceOutcome::MKeyNotStored {
                        MKeyNotStored
                    } else {
                        PolicyDiffers
                    };
                    list.add(kind, &difference.message);
                }
                let age = sm.sa_statistics.last_drop.map(|last| sm.overview.now - last);
                if let Some(age) = age.filter(|&age| age < RECENT) {
                    list.add(SaDrops, format!("The SA has dropped requests under load, last {} s ago", age.as_secs()));
                }
            }
            (None, Some(cause)) => list.add(PortAway, format!("The port is away: {cause}")),
            (None, None) => list.add(Stuck, "The SM does not answer; its watchdog ends it if that lasts"),
        }
        if let Some((subnet, names)) = self.subnet.as_ref().zip(names) {
            list.add_of_links(subnet, names);
        }
        for (kind, faults) in [(FileFault, &daemon.file_faults), (ServiceOff, &daemon.service_faults)] {
            for fault in faults {
                list.add(kind, fault);
            }
        }
        if daemon.reloads.refusal.is_some() {
            list.add(ReloadRefused, "The last reload was refused, so the files are not in force");
        }
        let settings = &daemon.configuration.settings;
        if !daemon.is_sweeping {
            list.add(SweepsOff, "Sweeps are turned off, until `sweep on` at the console");
        } else if settings.sweep_interval.is_none() && !settings.sweep_on_trap {
            list.add(SweepsOff, "Sweeps are turned off: sweep_interval is 0, and sweep_on_trap is FALSE");
        }
        list.0.sort_by_key(|degradation| degradation.kind);
        list.0
    }
}

impl List {
    fn add(&mut self, kind: DegradationKind, message: impl Into<String>) {
        self.0.push(Degradation { kind, message: message.into() });
    }

    fn add_of_own_state(&mut self, overview: &Overview) {
        use DegradationKind::*;
        match overview.health {
            Health::Healthy => {}
            Health::OwnPortFailing => self.add(Stuck, "Every sweep fails on the SM's own port"),
            Health::NoProgress => {
                self.add(Stuck, format!("The sweep makes no progress while {}", overview.sweeps.phase.activity()));
            }
            Health::Stalled => self.add(Stuck, "The SM has stalled, and is about to exit"),
        }
        if overview.is_m_key_hidden {
            self.add(MKeyHidden, "The port hides its M_Key from every key that this SM holds; check m_key");
        }
        match (overview.state, overview.port_fault) {
            (SmState::NotActive, _) => self.add(NotActive, "This SM is not active, and would not take over"),
            (_, Some(fault)) => self.add(PortDown, format!("The port {fault}")),
            (SmState::Master, _) if !overview.is_subnet_up => self.add(NotUp, "The first sweep has not ended"),
            (SmState::Master, _) => {}
            _ if overview.master.is_some() => {}
            _ if overview.blocker.is_some() => self.add(NoMaster, "There seems to be a master, but it does not answer"),
            _ => self.add(NoMaster, "No master is known"),
        }
    }

    fn add_of_others(&mut self, overview: &Overview, names: Option<&Names<'_>>) {
        use DegradationKind::*;
        let is_master = overview.state == SmState::Master;
        if is_master && overview.blocker == Some(Blocker::HiddenMaster) {
            self.add(SecondMaster, "Another master seems to be on a node that cannot be read");
        }
        if overview.has_lost_last_standby {
            self.add(
                NoStandby,
                "The last standby has gone, so no SM would take over. `weft forget --standby` accepts that",
            );
        }
        for OtherSm { port, state, status, .. } in &overview.others {
            let name = name_of(port, names);
            let leads = *state == Some(SmState::Master) && status.is_responsive;
            let is_second = is_master || overview.master.is_some_and(|master| master != port.guid);
            if is_second && (leads || overview.blocker == Some(Blocker::OtherMaster(port.guid))) {
                self.add(SecondMaster, format!("A second master is on {name}"));
            }
            if status.is_allowed && !status.is_responsive {
                self.add(ManagerSilent, format!("The SM on {name} does not respond"));
            } else if status.is_allowed && !status.shares_key {
                self.add(ManagerKey, format!("The SM on {name} has another SM_Key"));
            }
        }
    }

    fn add_of_sweeps(&mut self, overview: &Overview) {
        use DegradationKind::*;
        let current = overview.sweeps.current.as_ref();
        if let Some(sweep) = current.filter(|sweep| sweep.passes >= MANY_PASSES && sweep.duration() >= LONG) {
            let passes = sweep.passes;
            let seconds = sweep.duration().as_secs();
            self.add(SweepUnfinished, format!("A sweep still has work left after {passes} passes in {seconds} s"));
        }
        let Some(routing) = &overview.routing else { return };
        let failures = routing.failures.join(". ");
        match routing.engine {
            None => self.add(NoRoutes, format!("{}. {failures}", routing.reason)),
            Some(engine) if !failures.is_empty() => {
                self.add(FallbackEngine, format!("Routing with {engine} as a fallback. {failures}"));
            }
            Some(_) => {}
        }
        if let Some(flaw) = &routing.credit_loop {
            self.add(CreditLoop, flaw);
        }
    }

    fn add_of_links(&mut self, subnet: &Snapshot, names: &Names<'_>) {
        for (message, _) in Silence::of(subnet).faults(names) {
            self.add(DegradationKind::NodeSilent, message);
        }
        let left_out = subnet.failed_links.iter().filter(|link| link.is_left_out(&subnet.topology));
        for FailedLink { egress_port, remote_name, cause } in left_out {
            let remote_name = remote_name.map_or("the node".into(), |it| it.to_string());
            let egress_port = names.port(*egress_port);
            self.add(DegradationKind::LinkLeftOut, format!("Left out: {remote_name} behind {egress_port} {cause}"));
        }
        let name = |at| find_switch_port(&subnet.topology, at).map(|port| names.port(port));
        for isl in subnet.excluded_links.isls.iter().filter(|isl| matches!(isl.reason, ExclusionReason::HeldDown(_))) {
            if let [Some(one), Some(other)] = isl.ends.map(name) {
                self.add(DegradationKind::TrunkHeldDown, format!("The ISL {one} <-> {other} is {isl}"));
            }
        }
        // A drained switch may be switched off, and is then called by its last known name.
        let node = |port: NamedPort| {
            name(port.key)
                .map_or_else(|| port.name.short_name().to_string(), |it| weft_api::names::short_name(&it.node))
        };
        for drain in subnet.excluded_links.drains.values() {
            let ends: Vec<String> = drain.ends().map(|end| format!("{}:{}", node(end), end.key.number)).collect();
            let (kind, what) = match &ends[..] {
                _ if drain.is_switch_drain() => ("switch", node(drain.port)),
                [only] if drain.is_disabled => ("port", only.clone()),
                _ => ("cable", ends.join(" <-> ")),
            };
            let state = match name(drain.port.key) {
                _ if !drain.is_disabled => "drained",
                Some(_) => "disabled",
                None => "to stay disabled, but that switch is absent",
            };
            self.add(DegradationKind::Drained, format!("The {kind} {what} is {state}"));
        }
    }
}
