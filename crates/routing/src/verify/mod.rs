//! Judges a set of tables by following them. It shares no logic with the engines.

mod cycle;
mod flaw;
mod turns;
mod walk;

use weft_fabric::ForwardingTables;
use weft_mad::{BlockNum, Lid};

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
        let Problem { graph, destinations, progress, .. } = *self.problem;
        let takes_part = |port: &Destination| traffic > Traffic::Adapters || port.kind != DestinationKind::Switch;
        let mut sends = vec![traffic > Traffic::Adapters; graph.switch_count()];
        for port in destinations.iter().filter(|port| takes_part(port) && port.switch.index() < graph.switch_count()) {
            sends[port.switch.index()] = true;
        }

        let (mut turns, mut walk) = (Turns::new(self.channels), Walk::new(graph, self.channels));
        let mut lanes = vec![0; graph.switch_count()];
        for (lid, owner) in (0..=u16::MAX).map(Lid).zip(self.owners()).skip(1) {
            progress.advance();
            walk.read(lid, (lid <= self.tables.top()).then(|| self.tables.row(BlockNum::of(lid))), owner)?;
            if owner.is_some_and(takes_part) {
                self.routes.levels.lanes_towards(lid, &mut lanes);
                let senders = graph.switches().zip(&lanes).filter(|(switch, _)| sends[switch.index()]);
                walk.carry(senders.map(|(switch, &lanes)| (switch, lanes)), &mut turns);
            }
        }
        Ok(turns)
    }

    /// By LID, up to the top or the highest that is in use.
    fn owners(&self) -> Vec<Option<&'a Destination>> {
        let Problem { destinations, top, .. } = *self.problem;
        let highest = destinations.iter().map(|destination| destination.lids.last()).fold(top, Lid::max);
        let mut owners = vec![None; highest.index() + 1];
        for destination in destinations {
            destination.lids.lids().for_each(|lid| owners[lid.index()] = Some(destination));
        }
        owners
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
