//! Judges a set of tables by following them. It shares no logic with the engines.

mod cycle;
mod flaw;
mod turns;
mod walk;

use weft_fabric::ForwardingTables;
use weft_mad::Lid;

use crate::channels::Channels;
use crate::{Destination, DestinationKind, Problem, Routes};
pub use flaw::{Cycle, Flaw, SwitchPort, Traffic};
use turns::Turns;
use walk::Walk;

/// One bit for each virtual lane.
type Lanes = u16;

/// Also that of multicast.
const FIRST_LANE: Lanes = 1;

/// Checks that every LID is reached from every switch, that no packet loops, and that no credit loop can form.
///
/// A credit loop is reported only if there is no other flaw. Time grows with switches times LIDs.
pub fn verify(problem: &Problem, routes: &Routes) -> Result<(), Flaw> {
    let channels = Channels::new(problem.graph);
    let tables = routes.tables.reshaped(problem.graph, problem.top);
    let verifier = Verifier { problem, routes, channels: &channels, tables };

    let unicast = verifier.follow(Traffic::Switches)?;
    let mut all = unicast.clone();
    all.add_tree(&routes.tree);
    let Err(with_multicast) = verifier.check(&all, Traffic::Multicast) else { return Ok(()) };
    if let Err(with_switches) = verifier.check(&unicast, Traffic::Switches) {
        verifier.check(&verifier.follow(Traffic::Adapters)?, Traffic::Adapters)?;
        return Err(with_switches);
    }
    Err(with_multicast)
}

struct Verifier<'a> {
    problem: &'a Problem<'a>,
    routes: &'a Routes,
    channels: &'a Channels,
    tables: ForwardingTables,
}

impl<'a> Verifier<'a> {
    /// Checks the routes to each LID, and gathers the turns of those that are part of `traffic`.
    fn follow(&self, traffic: Traffic) -> Result<Turns<'a>, Flaw> {
        let Problem { graph, progress, .. } = *self.problem;
        let (mut turns, mut walk) = (Turns::new(self.channels), Walk::new(graph, self.channels));
        let (mut lanes, adapters) = (vec![0; graph.switch_count()], self.adapter_lids());
        let owners = self.owners()?;
        for block in self.tables.blocks() {
            progress.advance();
            walk.read(self.tables.row(block));
            for lid in block.lids().filter(|&lid| lid.is_unicast() && lid <= self.tables.top()) {
                let owner = owners[lid.index()];
                walk.check(lid, owner)?;
                match owner {
                    Some(_) if traffic > Traffic::Adapters => self.routes.levels.lanes_towards(lid, &mut lanes),
                    Some(owner) if owner.kind != DestinationKind::Switch => self.lanes_from(&adapters, lid, &mut lanes),
                    _ => continue,
                }
                walk.carry(lid, &lanes);
            }
            walk.note_turns(&mut turns);
        }
        Ok(turns)
    }

    /// For each switch, the lanes on which its `sources` send to `lid`.
    fn lanes_from(&self, sources: &[Vec<Lid>], lid: Lid, lanes: &mut [Lanes]) {
        let levels = &self.routes.levels;
        for (lanes, sources) in lanes.iter_mut().zip(sources) {
            let sources = sources.iter().take(if levels.is_plain() { 1 } else { usize::MAX });
            *lanes = sources.fold(0, |lanes, &source| lanes | 1 << levels.level(source, lid).0);
        }
    }

    /// By switch.
    fn adapter_lids(&self) -> Vec<Vec<Lid>> {
        let mut lids = vec![Vec::new(); self.problem.graph.switch_count()];
        for adapter in self.problem.destinations.iter().filter(|it| it.kind != DestinationKind::Switch) {
            if let Some(lids) = lids.get_mut(adapter.switch.index()) {
                lids.extend(adapter.lids.lids());
            }
        }
        lids
    }

    /// By LID. No switch has a route to a LID above the top.
    fn owners(&self) -> Result<Vec<Option<&'a Destination>>, Flaw> {
        let mut owners = vec![None; self.tables.top().index() + 1];
        for destination in self.problem.destinations {
            for lid in destination.lids.lids() {
                let switch = self.problem.graph.guids().first().copied().unwrap_or_default();
                *owners.get_mut(lid.index()).ok_or(Flaw::Hole { switch, lid })? = Some(destination);
            }
        }
        Ok(owners)
    }

    fn check(&self, turns: &Turns, traffic: Traffic) -> Result<(), Flaw> {
        for lane in turns.lanes() {
            if let Some(channels) = cycle::find(self.channels, &lane, self.problem.progress) {
                let cycle = Cycle::of(self.problem.graph, self.channels, channels);
                return Err(Flaw::CreditLoop { lane: lane.number, traffic, cycle });
            }
        }
        Ok(())
    }
}
