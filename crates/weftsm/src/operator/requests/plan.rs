//! `plan`: what a reload would change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weft_fabric::{PortRef, SwitchGraph};
use weft_mad::PKey;
use weft_routing::changed_entries;
use weft_sm::forecast::{FieldChange, Forecast, PKeyChange, PortChange, Rerouting};
use weft_sm::inquiry::Inquiry;

use crate::Configured;
use crate::operator::naming::{Names, NodeName, PortName, natural_key};
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

#[derive(Serialize, Deserialize)]
pub struct Plan {}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    /// As `reload` would give them.
    pub changes: Vec<String>,
    pub notices: Vec<String>,
    /// Between the fabric and the files as this SM last loaded them.
    #[serde(default)]
    pub differences: Vec<DifferencePlan>,
    /// `None` unless this manager is the master.
    pub fabric: Option<FabricPlan>,
}

#[derive(Serialize, Deserialize)]
pub struct DifferencePlan {
    pub part: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct FabricPlan {
    pub ports: Vec<PortPlan>,
    pub pkeys: Vec<PKeyPlan>,
    /// `None` if nothing changes that the routes depend on.
    pub routes: Option<RoutePlan>,
}

#[derive(Serialize, Deserialize)]
pub struct PortPlan {
    #[serde(flatten)]
    pub port: PortName,
    pub fields: Vec<FieldPlan>,
    pub restarts_link: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FieldPlan {
    pub name: String,
    /// Both are `None` for a key or a table.
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PKeyPlan {
    #[serde(flatten)]
    pub port: PortName,
    /// With the bit for full membership, so a change of that is a loss and a gain.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// These get another index, which breaks the connections that use the old one.
    pub moved: Vec<String>,
    pub no_room_for: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct RoutePlan {
    /// `None` if no engine can route the fabric.
    pub engine: Option<String>,
    pub warnings: Vec<String>,
    pub changed_entries: usize,
    pub changed_lids: usize,
    pub switches: Vec<SwitchPlan>,
}

#[derive(Serialize, Deserialize)]
pub struct SwitchPlan {
    #[serde(flatten)]
    pub switch: NodeName,
    pub changed_entries: usize,
}

impl Request for Plan {
    const COMMAND: &'static str = "plan";
    type Answer = Planned;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<Planned, Refusal> {
        if !caller.is_owner() {
            return Err(
                RefusalKind::Forbidden.because("only root and the daemon's own user may see what its files hold")
            );
        }
        let view = caller.view()?;
        caller.progress("Reading the files");
        let (Configured { configuration, notices }, changes) =
            Configured::reload(&view.invocation, &view.configuration)
                .map_err(|cause| RefusalKind::Refused.because(format_args!("a reload would be refused: {cause}")))?;
        let differences = view.observer.observe().into_iter().flat_map(|seen| seen.overview.policy_differences);
        let differences =
            differences.map(|it| DifferencePlan { part: it.part.name().into(), message: it.message }).collect();
        if caller.subnet().is_err() {
            return Ok(Planned { changes, notices, differences, fabric: None });
        }
        caller.progress("Waiting for the sweep");
        let Forecast { topology, mut ports, mut pkeys, rerouting } =
            caller.inquire(|recipient| Inquiry::Reload(Arc::new(configuration), recipient))?;
        let names = &Names::new(&topology);
        let order = |port: PortRef| (natural_key(&names.name(port.node)), port.number);
        ports.sort_by_cached_key(|change| order(change.port));
        pkeys.sort_by_cached_key(|change| order(change.port));
        caller.progress("Routing");
        let fabric = FabricPlan {
            ports: ports.into_iter().map(|change| PortPlan::of(change, names)).collect(),
            pkeys: pkeys.iter().map(|change| PKeyPlan::of(change, names)).collect(),
            routes: rerouting.map(|rerouting| RoutePlan::of(&rerouting, names)),
        };
        Ok(Planned { changes, notices, differences, fabric: Some(fabric) })
    }
}

impl PortPlan {
    fn of(PortChange { port, fields, restarts_link }: PortChange, names: &Names<'_>) -> Self {
        let fields = fields.into_iter().map(|FieldChange { name, values }| {
            let (from, to) = values.unzip();
            FieldPlan { name: name.into(), from, to }
        });
        Self { port: names.port(port), fields: fields.collect(), restarts_link }
    }
}

impl PKeyPlan {
    fn of(PKeyChange { port, before, after, left_out }: &PKeyChange, names: &Names<'_>) -> Self {
        let indexes = |table: &[PKey]| -> BTreeMap<PKey, usize> {
            table.iter().copied().zip(0..).filter(|(key, _)| key.partition() != 0).collect()
        };
        let (before, after) = (&indexes(before), &indexes(after));
        let only_in = |one: &BTreeMap<PKey, usize>, other: &BTreeMap<PKey, usize>| {
            one.keys().filter(|key| !other.contains_key(key)).map(ToString::to_string).collect()
        };
        let moved = before.iter().filter(|&(key, index)| after.get(key).is_some_and(|new| new != index));
        Self {
            port: names.port(*port),
            gained: only_in(after, before),
            lost: only_in(before, after),
            moved: moved.map(|(key, _)| key.to_string()).collect(),
            no_room_for: left_out.map(|key| key.to_string()),
        }
    }
}

impl RoutePlan {
    fn of(rerouting: &Rerouting, names: &Names<'_>) -> Self {
        let (verdict, routes) = rerouting.compute();
        let (graph, mut lids, mut by_switch) = (SwitchGraph::new(names.topology), BTreeSet::new(), BTreeMap::new());
        if let Some(routes) = routes {
            let [old, new] = [&rerouting.tables, &routes.tables].map(|it| it.reshaped(&graph, routes.tables.top()));
            for (switch, lid) in changed_entries(&old, &new) {
                lids.insert(lid);
                *by_switch.entry(graph.node(switch)).or_default() += 1;
            }
        }
        let mut switches = Vec::from_iter(by_switch.keys().copied());
        names.sort(&mut switches);
        let switch = |id| SwitchPlan { switch: names.node(id), changed_entries: by_switch[&id] };
        let no_routes = verdict.engine.is_none().then(|| verdict.reason.into());
        Self {
            engine: verdict.engine.map(|engine| engine.to_string()),
            warnings: verdict.failures.into_iter().chain(verdict.credit_loop).chain(no_routes).collect(),
            changed_entries: by_switch.values().sum(),
            changed_lids: lids.len(),
            switches: switches.into_iter().map(switch).collect(),
        }
    }
}
