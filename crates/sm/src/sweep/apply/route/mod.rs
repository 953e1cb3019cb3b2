//! Puts the routing problem to the configured engines.

mod attachments;
mod explanation;

use std::sync::Arc;

use weft_fabric::{ForwardingTables, SwitchGraph};
use weft_mad::{Lid, PortNum, PortState};
use weft_routing::{Destination, Engine, Options, Problem, Progress, Rebalancing, Routes};

use self::attachments::Attachments;
use self::explanation::Explanation;
use crate::lids::LidManager;
use crate::sweep::known::Known;
use crate::sweep::wire::Wire;
use crate::{Configuration, Host};

/// Everything that the routes depend on.
#[derive(Debug, PartialEq, Eq)]
pub struct Inputs {
    pub graph: SwitchGraph,
    pub top: Lid,
    lanes: u8,
    destinations: Vec<Destination>,
    /// As configured, and with the roots as they are found on this fabric.
    named: Options,
    options: Options,
    rebalancing: Rebalancing,
}

impl Inputs {
    fn problem<'a>(&'a self, previous: &'a Routes, progress: &'a Progress) -> Problem<'a> {
        let &Self { ref graph, top, lanes, ref destinations, ref options, rebalancing, .. } = self;
        Problem { graph, destinations, top, lanes, previous, options, rebalancing, progress }
    }

    /// Whether the two differ at most in which hosts are away. That changes only the last entry of their routes.
    fn has_ports_of(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Destination, &Destination)| {
            *one == Destination { exit: one.exit, ..*other }
                && (one.exit == other.exit || one.exit.max(other.exit) == PortNum::NONE)
        };
        (self.top, self.lanes, self.rebalancing, self.destinations.len())
            == (other.top, other.lanes, other.rebalancing, other.destinations.len())
            && self.has_shape_of(other)
            && self.destinations.iter().zip(&other.destinations).all(is_same)
    }

    /// Whether the two differ at most in their hosts.
    fn has_shape_of(&self, other: &Self) -> bool {
        (self.graph.guids(), &self.options) == (other.graph.guids(), &other.options)
            && self.graph.switches().all(|switch| self.graph.trunks(switch) == other.graph.trunks(switch))
    }
}

#[derive(Debug, Default)]
pub struct Router {
    attachments: Attachments,
    last: Option<(Arc<Inputs>, Arc<Routes>, Engine)>,
    is_outdated: bool,
    /// The switches hold routes that the last routing has not seen.
    has_found_more: bool,
    ignores_found: bool,
    explanation: Explanation,
}

impl Router {
    /// The routes on the fabric are of no use to a master that gives out all LIDs anew.
    pub fn starting_afresh() -> Self {
        Self { ignores_found: true, ..Self::default() }
    }
    pub fn inputs(
        &mut self,
        known: &Known,
        lids: &LidManager,
        configuration: &Configuration,
        limit: Lid,
    ) -> Arc<Inputs> {
        let graph = SwitchGraph::new(&known.topology);
        let destinations = self.attachments.destinations(known, lids, &graph, limit);
        let highest = destinations.iter().map(|destination| destination.lids.last()).max().unwrap_or_default();
        // Lowering the top would cost a write to every switch, and gain nothing.
        let last = self.last.as_ref().map(|(inputs, ..)| inputs);
        let former_top = last.map_or_else(|| found_top(known), |last| last.top).max(known.tables.contents.top());
        let top = highest.max(former_top.min(limit));
        let options = configuration.routing.with_roots_on(&known.topology);
        let lanes = super::lanes::trunk_lanes(known);
        let named = configuration.routing.clone();
        let mut inputs = Inputs { graph, top, lanes, destinations, named, options, rebalancing: Rebalancing::Allowed };
        // The routes that a term begins with carry traffic, so they stay until the switches or trunks change.
        let is_as_found = |last: &Arc<Inputs>| last.rebalancing == Rebalancing::Deferred && last.has_shape_of(&inputs);
        if last.is_none_or(is_as_found) && !has_new_trunk(known, &inputs.graph) {
            inputs.rebalancing = Rebalancing::Deferred;
        }
        Arc::new(inputs)
    }

    /// Blocks have been read from the switches. Routes that were made without them would replace what they hold.
    pub fn note_reading(&mut self) {
        self.has_found_more |=
            self.last.as_ref().is_some_and(|(inputs, ..)| inputs.rebalancing == Rebalancing::Deferred);
    }

    /// `None` if no engine can route the fabric.
    pub async fn tables(
        &mut self,
        wire: &Wire<'_, impl Host>,
        inputs: &Arc<Inputs>,
        known: &Known,
    ) -> Option<(ForwardingTables, Engine)> {
        self.is_outdated |= self.has_found_more;
        match &mut self.last {
            Some((routed, ..)) if !self.is_outdated && routed == inputs => {}
            Some((routed, routes, _)) if !self.is_outdated && routed.has_ports_of(inputs) => {
                let tables = &mut Arc::make_mut(routes).tables;
                for (_, port) in routed.destinations.iter().zip(&inputs.destinations).filter(|(old, new)| old != new) {
                    port.lids.lids().for_each(|lid| tables.set_port(port.switch, lid, port.exit));
                }
                *routed = inputs.clone();
            }
            _ => {
                self.is_outdated = true;
                let (shared, previous) = (inputs.clone(), self.previous(inputs, known));
                let attempts =
                    wire.compute(move |progress| weft_routing::plan(&shared.problem(&previous, progress))).await;
                self.explanation.update(&inputs.options.engines, &attempts);
                let attempt = attempts.last()?;
                self.last = Some((inputs.clone(), Arc::new(attempt.outcome.routes()?.clone()), attempt.engine));
                (self.is_outdated, self.has_found_more) = (false, false);
            }
        }
        self.last.as_ref().map(|(_, routes, engine)| (routes.tables.clone(), *engine))
    }

    /// What the engine starts from: the switches' tables, unless the administrator has asked for other routes.
    fn previous(&self, inputs: &Inputs, known: &Known) -> Routes {
        let (tables, multicast) = (known.tables.contents.clone(), &known.tables.multicast);
        let Some((routed, routes, engine)) = &self.last else {
            let mut tree = multicast.spanning_tree.clone().unwrap_or_default();
            if let Some(found) = multicast.contents.largest_tree() {
                tree = tree.with_trunks_of(&inputs.graph, found);
            }
            return Routes {
                tables: if self.ignores_found { Default::default() } else { tables },
                tree,
                ..Routes::default()
            };
        };
        if routed.options.engines != inputs.options.engines || !routed.named.agree_for(&inputs.named, *engine) {
            Routes { tree: routes.tree.clone(), ..Routes::default() }
        } else {
            Routes { tables, basis: routes.basis.clone().filter(|_| !self.has_found_more), ..Routes::clone(routes) }
        }
    }

    /// The last that were planned. Empty before the first.
    pub fn routes(&self) -> Arc<Routes> {
        self.last.as_ref().map(|(_, routes, _)| routes.clone()).unwrap_or_default()
    }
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
