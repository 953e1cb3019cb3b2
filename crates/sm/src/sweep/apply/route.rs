//! Puts the routing problem to the configured engines.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::{error, info, warn};
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph};
use weft_mad::{Guid, Lid, LidRange, PortNum, PortState};
use weft_routing::{
    Destination, DestinationKind, Engine, Options, Problem, Progress, Rebalancing, Routes, RoutingError,
};

use crate::lids::{LidManager, LidSet};
use crate::sweep::known::Known;
use crate::sweep::wire::Wire;
use crate::{Configuration, Host};

const DEFAULT_ENGINE: Engine = Engine::MinHop;

/// Where a host's port is, or last was.
#[derive(Clone, Copy, Debug)]
struct Attachment {
    lids: LidRange,
    switch: Guid,
    port: PortNum,
    kind: DestinationKind,
}

/// Everything that the routes depend on.
#[derive(Debug, PartialEq, Eq)]
pub struct Inputs {
    pub graph: SwitchGraph,
    pub top: Lid,
    lanes: u8,
    destinations: Vec<Destination>,
    options: Options,
    rebalancing: Rebalancing,
}

impl Inputs {
    /// Whether the two differ at most in their hosts.
    fn has_shape_of(&self, other: &Self) -> bool {
        (self.graph.guids(), &self.options) == (other.graph.guids(), &other.options)
            && self.graph.switches().all(|switch| self.graph.trunks(switch) == other.graph.trunks(switch))
    }
}

#[derive(Debug, Default)]
pub struct Router {
    /// A host that is away keeps its routes up to its last switch, so that its reboot costs two table writes.
    attachments: BTreeMap<Guid, Attachment>,
    last: Option<(Arc<Inputs>, Arc<Routes>, Engine)>,
    is_outdated: bool,
    /// What the log has said about the choice of engine.
    explanation: Vec<String>,
}

impl Router {
    pub fn inputs(
        &mut self,
        known: &Known,
        lids: &LidManager,
        configuration: &Configuration,
        limit: Lid,
    ) -> Arc<Inputs> {
        let graph = SwitchGraph::new(&known.topology);
        let destinations = self.destinations(known, lids, &graph, limit);
        let highest = destinations.iter().map(|destination| destination.lids.last()).max().unwrap_or_default();
        // Lowering the top would cost a write to every switch, and gain nothing.
        let last = self.last.as_ref().map(|(inputs, ..)| inputs);
        let former_top = last.map_or_else(|| found_top(known), |last| last.top).max(known.tables.contents.top());
        let top = highest.max(former_top.min(limit));
        let options = configuration.routing.with_roots_on(&known.topology);
        let lanes = super::lanes::trunk_lanes(known);
        let mut inputs = Inputs { graph, top, lanes, destinations, options, rebalancing: Rebalancing::Allowed };
        // The routes that a term begins with carry traffic, so they stay until the switches or trunks change.
        let is_as_found = |last: &Arc<Inputs>| last.rebalancing == Rebalancing::Deferred && last.has_shape_of(&inputs);
        if last.is_none_or(is_as_found) && !has_new_trunk(known, &inputs.graph) {
            inputs.rebalancing = Rebalancing::Deferred;
        }
        Arc::new(inputs)
    }

    /// Blocks have been read from the switches. Routes that were made without them would replace what they hold.
    pub fn note_reading(&mut self) {
        self.is_outdated |= self.last.as_ref().is_some_and(|(inputs, ..)| inputs.rebalancing == Rebalancing::Deferred);
    }

    /// `None` if no engine can route the fabric.
    pub async fn tables(
        &mut self,
        wire: &Wire<'_, impl Host>,
        inputs: &Arc<Inputs>,
        previous: &ForwardingTables,
    ) -> Option<(ForwardingTables, Engine)> {
        if self.is_outdated || self.last.as_ref().is_none_or(|(routed, ..)| routed != inputs) {
            self.is_outdated = true;

            let (shared, previous) = (inputs.clone(), Routes { tables: previous.clone(), ..(*self.routes()).clone() });
            let attempts = wire.compute(move |progress| attempt_engines(&shared, &previous, progress)).await;
            self.explain(inputs, &attempts);
            let (engine, routes) = attempts.into_iter().next_back()?;
            self.last = Some((inputs.clone(), Arc::new(routes.ok()?), engine));
            self.is_outdated = false;
        }
        self.last.as_ref().map(|(_, routes, engine)| (routes.tables.clone(), *engine))
    }

    /// The last that were planned. Empty before the first.
    pub fn routes(&self) -> Arc<Routes> {
        self.last.as_ref().map(|(_, routes, _)| routes.clone()).unwrap_or_default()
    }

    fn destinations(&mut self, known: &Known, lids: &LidManager, graph: &SwitchGraph, limit: Lid) -> Vec<Destination> {
        let topology = &known.topology;
        let mut destinations = Vec::new();
        let mut taken = LidSet::default();
        for port in topology.end_ports() {
            let guid = topology.port(port).guid;
            let Some(lids) = lids.lids_of(guid) else { continue };
            let Some(destination) = Destination::of(topology, graph, port, lids) else { continue };
            if destination.kind != DestinationKind::Switch {
                let Destination { switch, exit: port, kind, .. } = destination;
                self.attachments.insert(guid, Attachment { lids, switch: graph.guids()[switch.index()], port, kind });
            }
            taken.claim(lids);
            destinations.push(destination);
        }
        self.attachments.retain(|&guid, &mut Attachment { lids, switch, port, kind }| {
            if known.find_port(guid).is_some() {
                return true;
            }
            let is_free = lids.last() <= limit && taken.claim(lids);
            if let Some(switch) = graph.find(switch).filter(|_| is_free) {
                let exit =
                    if carries_unmanaged_traffic(known, graph.node(switch).port(port)) { port } else { PortNum::NONE };
                destinations.push(Destination { guid, lids, switch, exit, kind });
            }
            is_free
        });
        destinations.sort_by_key(|destination| destination.lids);
        destinations
    }

    /// Says which engine is used and why, whenever that changes.
    fn explain(&mut self, inputs: &Inputs, attempts: &[(Engine, Result<Routes, RoutingError>)]) {
        let lines_of = |(engine, outcome): &(Engine, Result<Routes, RoutingError>)| match outcome {
            Err(error) => vec![format!("{engine} cannot route this fabric: {error}")],
            Ok(routes) => {
                let reason = match inputs.options.engines.as_slice() {
                    [] => "the default, since no engine is configured",
                    [first, ..] if first == engine => "as configured",
                    _ => "the engines before it failed",
                };
                [format!("Routing with {engine}: {reason}")].into_iter().chain(routes.remarks.clone()).collect()
            }
        };
        for attempt in attempts {
            for line in lines_of(attempt).into_iter().filter(|line| !self.explanation.contains(line)) {
                match attempt {
                    (_, Ok(_)) => info!("{line}"),
                    (DEFAULT_ENGINE, Err(_)) => error!(code = "8106", "{line}"),
                    (_, Err(_)) => warn!("{line}"),
                }
            }
        }
        self.explanation = attempts.iter().flat_map(lines_of).collect();
    }
}

/// Ends with the first engine that succeeds.
fn attempt_engines(
    inputs: &Inputs,
    previous: &Routes,
    progress: &Progress,
) -> Vec<(Engine, Result<Routes, RoutingError>)> {
    let Inputs { graph, top, destinations, options, rebalancing, .. } = inputs;
    let problem = Problem {
        graph,
        destinations,
        top: *top,
        lanes: inputs.lanes,
        previous,
        options,
        rebalancing: *rebalancing,
        progress,
    };
    let mut attempts: Vec<(Engine, Result<Routes, RoutingError>)> = Vec::new();
    for &engine in inputs.options.engines.iter().chain([&DEFAULT_ENGINE]) {
        if attempts.iter().all(|(tried, outcome)| *tried != engine && outcome.is_err()) {
            attempts.push((engine, weft_routing::route(engine, &problem)));
        }
    }
    attempts
}

/// The lowest among the running switches, so that one with a wild top does not enlarge every table.
fn found_top(known: &Known) -> Lid {
    let running = known.topology.switches().filter(|&(switch, _)| known.is_running(switch));
    running.map(|(_, switch)| switch.switch_info.linear_fdb_top()).min().unwrap_or_default()
}

fn has_new_trunk(known: &Known, graph: &SwitchGraph) -> bool {
    let ports = |switch| graph.trunks(switch).iter().map(move |trunk| graph.node(switch).port(trunk.port));
    graph.switches().flat_map(ports).any(|port| known.info(port).state() != PortState::Active)
}

/// A host whose management agent hangs may still be doing useful work.
fn carries_unmanaged_traffic(known: &Known, gate: PortRef) -> bool {
    known.topology.node(gate.node).has_port(gate.number)
        && known.topology.peer(gate).is_none()
        && known.info(gate).state() == PortState::Active
}
