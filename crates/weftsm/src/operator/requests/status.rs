//! `status`: what this manager is doing and why, in any role.

use serde::{Deserialize, Serialize};
use weft_election::Make;
use weft_mad::Moment;
use weft_sm::{Depth, ManagerPort, OtherManager, RoutingVerdict, SweepRecord};

use crate::operator::figures::{Degradation, DegradationKind, Figures, Role, name_of};
use crate::operator::naming::{GuidText, Names, PortName, natural_key};
use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Status {}

/// What is `None` is not known in this role, or not yet.
#[derive(Serialize, Deserialize)]
pub struct StatusReport {
    pub release: String,
    /// The local port, as the kernel calls it.
    pub device: String,
    pub port_guid: GuidText,
    pub port: Option<PortName>,
    pub lid: Option<u16>,
    pub role: Role,
    pub reason: String,
    pub role_age_seconds: Option<f64>,
    pub priority: u8,
    pub standing_aside: bool,
    pub other_managers: Vec<ManagerEntry>,
    pub routing: Option<RoutingEntry>,
    pub current_sweep: Option<SweepEntry>,
    pub last_sweep: Option<SweepEntry>,
    pub last_heavy_sweep: Option<SweepEntry>,
    pub outstanding_mads: Option<usize>,
    pub degraded: Vec<Degradation>,
}

#[derive(Serialize, Deserialize)]
pub struct ManagerEntry {
    pub port: PortName,
    pub port_guid: GuidText,
    pub lid: Option<u16>,
    /// These three are as it last answered.
    pub role: Role,
    pub priority: Option<u8>,
    pub is_weftsm: bool,
    pub answering: bool,
    pub allowed: bool,
    pub standing_aside: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RoutingEntry {
    pub engine: Option<String>,
    pub reason: String,
    pub remarks: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct SweepEntry {
    pub kind: String,
    pub cause: String,
    /// Since it began.
    pub age_seconds: f64,
    pub duration_seconds: f64,
    pub passes: u32,
    /// Only of a sweep that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    pub phases: Vec<PhaseEntry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct PhaseEntry {
    pub phase: String,
    pub seconds: f64,
}

impl Request for Status {
    const COMMAND: &'static str = "status";
    type Answer = StatusReport;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<StatusReport, Refusal> {
        let figures = Figures::take(caller.view()?);
        let mut report = StatusReport::of(&figures);
        // It may quote a file that others cannot read.
        if let Some(cause) = figures.view.reloads.refusal.as_ref().filter(|_| caller.is_owner()) {
            let refusals = report.degraded.iter_mut().filter(|it| it.kind == DegradationKind::ReloadRefused);
            refusals.for_each(|it| it.message += &format!(": {cause}"));
        }
        Ok(report)
    }
}

impl StatusReport {
    fn of(figures: &Figures) -> Self {
        let (view, overview, names) = (&figures.view, figures.overview(), figures.names());
        let (names, own_port) = (names.as_ref(), overview.and_then(|it| it.own_port));
        let others = overview.iter().flat_map(|it| &it.others).map(|other| ManagerEntry::of(other, names));
        let mut other_managers: Vec<ManagerEntry> = others.collect();
        other_managers.sort_by_cached_key(|it| (it.role != Role::Master, natural_key(&it.port.node)));
        let unseen = || match view.absence {
            Some(_) => format!("Waiting for the port with GUID {} to return", view.port_guid),
            None => "The manager is stuck".into(),
        };
        let current_sweep = overview.and_then(|it| {
            let phase = Some(it.sweeps.phase.name().into());
            Some(SweepEntry { phase, ..SweepEntry::of(it.sweeps.current.as_ref()?, it.now) })
        });
        Self {
            release: env!("CARGO_PKG_VERSION").into(),
            device: view.device.clone(),
            port_guid: GuidText(view.port_guid),
            port: own_port.map(|port| name_of(&port, names)),
            lid: own_port.as_ref().and_then(lid_of),
            role: figures.role(),
            reason: overview.map_or_else(unseen, |it| it.reason.clone()),
            role_age_seconds: overview.map(|it| (it.now - it.since).as_secs_f64()),
            priority: view.configuration.settings.sm_priority.0,
            standing_aside: overview.is_some_and(|it| it.is_aside),
            other_managers,
            routing: overview.and_then(|it| it.routing.clone()).map(RoutingEntry::of),
            current_sweep,
            last_sweep: overview.and_then(|it| Some(SweepEntry::of(it.sweeps.last()?, it.now))),
            last_heavy_sweep: overview
                .and_then(|it| Some(SweepEntry::of(&it.sweeps.ended.get(&Depth::Heavy)?.last, it.now))),
            outstanding_mads: overview.map(|it| it.outstanding),
            degraded: figures.degradations(names),
        }
    }
}

impl ManagerEntry {
    pub fn of(OtherManager { port, state, priority, standing }: &OtherManager, names: Option<&Names<'_>>) -> Self {
        Self {
            port: name_of(port, names),
            port_guid: GuidText(port.guid),
            lid: lid_of(port),
            role: Role::of(*state),
            priority: priority.map(|priority| priority.0),
            is_weftsm: standing.make == Some(Make::Weftsm),
            answering: state.is_some() && standing.is_responsive,
            allowed: standing.is_allowed,
            standing_aside: standing.is_aside,
        }
    }
}

impl RoutingEntry {
    fn of(RoutingVerdict { engine, reason, remarks, .. }: RoutingVerdict) -> Self {
        Self { engine: engine.map(|engine| engine.to_string()), reason: reason.into(), remarks }
    }
}

impl SweepEntry {
    pub fn of(sweep: &SweepRecord, now: Moment) -> Self {
        let phases = sweep
            .phases
            .iter()
            .map(|(phase, time)| PhaseEntry { phase: phase.name().into(), seconds: time.as_secs_f64() });
        Self {
            kind: sweep.depth.name().into(),
            cause: sweep.cause.into(),
            age_seconds: (now - sweep.began).as_secs_f64(),
            duration_seconds: sweep.duration().as_secs_f64(),
            passes: sweep.passes,
            phase: None,
            phases: phases.collect(),
        }
    }
}

fn lid_of(port: &ManagerPort) -> Option<u16> {
    port.lid.is_unicast().then_some(port.lid.0)
}
