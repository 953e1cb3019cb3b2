//! Counts single routes, for a change that leaves most of a LID's routes alone.

use weft_fabric::SwitchId;
use weft_mad::Lid;

use super::{Sign, traffic};
use crate::Problem;
use crate::change::{self, LidSet};
use crate::channels::Channel;
use crate::routes::load_counts::{Inputs, LoadCounts};

/// Following one route costs about as much as counting this many entries from scratch on all cores.
const ENTRIES_PER_ROUTE: usize = 32;
/// This many routes are quick to follow on any fabric.
const FEW: usize = 1 << 14;

/// The route from a switch to a LID.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub lid: Lid,
    pub source: SwitchId,
}

/// The routes that run into a changed entry, and all routes from a switch whose offered traffic has changed.
/// Omits the `skipped` LIDs. `None` if counting from scratch is less work.
pub(super) fn differing(problem: &Problem, before: &Inputs, after: &Inputs, skipped: &LidSet) -> Option<Vec<Route>> {
    let Inputs { channels, tables, .. } = before;
    let lids = LidSet::from_iter(before.lids().filter(|&lid| !skipped.contains(lid)));
    let most = FEW.max(lids.iter().count() * channels.switch_count() / ENTRIES_PER_ROUTE);
    let touched = change::touched_entries((channels, tables), (&after.channels, &after.tables))?;
    let touched = touched.filter(|&(_, lid)| lids.contains(lid)).map(|(source, lid)| Route { lid, source });
    let mut touched = at_most(most, problem.progress.until_cancelled(touched))?;
    problem.stop_if_cancelled().ok()?;
    touched.sort_unstable();

    let mut routes = Vec::new();
    let mut last_listed = vec![None; channels.switch_count()];
    while let Some(route @ Route { lid, source }) = touched.pop() {
        problem.stop_if_cancelled().ok()?;
        problem.progress.advance();
        if last_listed[source.index()] != Some(lid) {
            last_listed[source.index()] = Some(lid);
            let is_taken = |&ingress: &Channel| tables.port(channels.from(ingress), lid) == channels.port[ingress];
            let ingresses = channels.entering(source).filter(is_taken);
            touched.extend(ingresses.map(|ingress| Route { lid, source: channels.from(ingress) }));
            if routes.len() >= most {
                return None;
            }
            routes.push(route);
        }
    }
    let changed_sources = channels.switches().filter(|it| before.senders[it.index()] != after.senders[it.index()]);
    let changed_sources = changed_sources.flat_map(|source| lids.iter().map(move |lid| Route { lid, source }));
    let mut routes = at_most(most, routes.into_iter().chain(changed_sources))?;
    routes.sort_unstable();
    routes.dedup();
    Some(routes)
}

fn at_most(most: usize, routes: impl Iterator<Item = Route>) -> Option<Vec<Route>> {
    Some(Vec::from_iter(routes.take(most + 1))).filter(|routes| routes.len() <= most)
}

impl LoadCounts {
    /// Counts the first turn of each route, and the traffic of its source if the route arrives.
    pub(super) fn count_routes(&mut self, problem: &Problem, routes: &[Route], sign: Sign) {
        let Inputs { channels, tables, senders, .. } = &self.inputs;
        let mut path = Vec::new();
        for &Route { lid, source } in problem.progress.until_cancelled(routes) {
            problem.progress.advance();
            let Some((target, class)) = self.inputs.target(lid) else { continue };
            let mut walk = channels.walk(tables, source, lid);
            let first = walk.next();
            let second = walk.next();
            if let Some((from, to)) = first.zip(second) {
                sign.apply(&mut self.turns[channels.turn(from, to)], 1);
            }
            path.clear();
            path.extend(first.into_iter().chain(second).chain(walk).take_while(|&it| channels.from(it) != target));
            if path.last().map_or(source == target && first.is_none(), |&last| channels.to[last] == target) {
                let sent = senders[source.index()].by_kind(class.weights());
                for &channel in &path {
                    traffic::add(&mut self.loads[channel], sent, sign);
                }
            } else {
                sign.apply(&mut self.unreached[lid.index()], 1);
            }
        }
    }
}
