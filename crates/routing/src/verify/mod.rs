//! Judges a set of tables by following them. It shares no logic for that with the engines.

mod cycle;
mod flaw;
mod turns;
mod walk;

use std::sync::Arc;

pub use flaw::{Cycle, Flaw, Traffic};
use turns::Turns;
use walk::Walk;
use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::change::Columns;
use crate::channels::Channels;
use crate::parallel::in_shares;
use crate::{DestinationKind, Problem, Routes, ServiceLevels};

/// One bit for each virtual lane.
type Lanes = u16;

/// Also that of multicast.
const FIRST_LANE: Lanes = 1;

/// Checks that every LID is reached from every switch, that no packet loops, and that no credit loop can form.
///
/// A credit loop is reported only if there is no other flaw. Time grows with switches times LIDs.
pub fn verify(problem: &Problem, routes: &Routes) -> Result<(), Flaw> {
    verify_since(problem, routes, None).map(drop)
}

/// Tables that were found sound, with all that the verdict rested on.
pub struct Proof {
    tables: ForwardingTables,
    owners: Vec<Option<Owner>>,
    levels: ServiceLevels,
    /// Those of the unicast routes, and perhaps some that only earlier routes made.
    turns: Turns,
}

/// Gives the verdict of [`verify`], but follows only the LIDs that are not as they were in an `earlier` proof.
///
/// Their turns are added to the earlier ones. Whatever goes wrong, which a turn that is no longer made can cause, is
/// judged afresh from all LIDs.
pub fn verify_since(problem: &Problem, routes: &Routes, earlier: Option<&Proof>) -> Result<Proof, Flaw> {
    let verifier = Verifier {
        problem,
        routes,
        channels: Arc::new(Channels::new(problem.graph)),
        tables: routes.tables.reshaped(problem.graph, problem.top),
        owners: owners(problem)?,
    };
    let turns = earlier.and_then(|earlier| verifier.judge_changes(earlier)).map_or_else(|| verifier.judge_all(), Ok)?;
    Ok(Proof { tables: verifier.tables, owners: verifier.owners, levels: routes.levels.clone(), turns })
}

/// Where the packets for a LID must leave the fabric.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Owner {
    switch: SwitchId,
    exit: PortNum,
    kind: DestinationKind,
}

/// By LID. No switch has a route to a LID above the top.
fn owners(problem: &Problem) -> Result<Vec<Option<Owner>>, Flaw> {
    let mut owners = vec![None; problem.top.index() + 1];
    for destination in problem.destinations {
        let owner = Owner { switch: destination.switch, exit: destination.exit, kind: destination.kind };
        for lid in destination.lids.lids() {
            let switch = problem.graph.guids().first().copied().unwrap_or_default();
            *owners.get_mut(lid.index()).ok_or(Flaw::Hole { switch, lid })? = Some(owner);
        }
    }
    Ok(owners)
}

struct Verifier<'a> {
    problem: &'a Problem<'a>,
    routes: &'a Routes,
    channels: Arc<Channels>,
    tables: ForwardingTables,
    owners: Vec<Option<Owner>>,
}

impl Verifier<'_> {
    /// Returns the turns of the unicast routes.
    fn judge_all(&self) -> Result<Turns, Flaw> {
        let lids = Vec::from_iter(self.lids());
        let unicast = self.follow(&lids, Traffic::Switches)?;
        let Err(with_multicast) = self.check_with_tree(&unicast) else { return Ok(unicast) };
        if let Err(with_switches) = self.check(&unicast, Traffic::Switches) {
            self.check(&self.follow(&lids, Traffic::Adapters)?, Traffic::Adapters)?;
            return Err(with_switches);
        }
        Err(with_multicast)
    }

    /// `None` unless that shows the routes to be sound.
    fn judge_changes(&self, earlier: &Proof) -> Option<Turns> {
        let touched = Columns::touched((&earlier.turns.channels, &earlier.tables), (&self.channels, &self.tables));
        let touched = touched.filter(|_| earlier.levels == self.routes.levels)?;
        let has_changed =
            |&lid: &Lid| touched.contains(lid) || earlier.owners.get(lid.index()) != self.owners.get(lid.index());
        let mut unicast = self.follow(&Vec::from_iter(self.lids().filter(has_changed)), Traffic::Switches).ok()?;
        unicast.add_all(&earlier.turns);
        self.check_with_tree(&unicast).is_ok().then_some(unicast)
    }

    fn lids(&self) -> impl Iterator<Item = Lid> {
        (0..=self.tables.top().0).map(Lid).filter(|lid| lid.is_unicast())
    }

    /// Checks the routes to the `lids`, which rise, and gathers the turns of those that are part of `traffic`.
    fn follow(&self, lids: &[Lid], traffic: Traffic) -> Result<Turns, Flaw> {
        let shares = in_shares(lids, self.problem.graph.switch_count(), |lids| self.follow_share(lids, traffic));
        shares.into_iter().try_fold(Turns::new(self.channels.clone()), |all, share| Ok(all.unite(share?)))
    }

    fn follow_share(&self, lids: &[Lid], traffic: Traffic) -> Result<Turns, Flaw> {
        let Problem { graph, progress, .. } = *self.problem;
        let (mut turns, mut walk) = (Turns::new(self.channels.clone()), Walk::new(graph, &self.channels));
        let (mut lanes, adapters) = (vec![0; graph.switch_count()], self.adapter_lids());
        for lids in lids.chunk_by(|&one, &other| BlockNum::of(one) == BlockNum::of(other)) {
            walk.read(self.tables.row(BlockNum::of(lids[0])), lids);
            for &lid in lids {
                progress.advance();
                let owner = self.owners[lid.index()];
                walk.check(lid, owner)?;
                match owner {
                    Some(_) if traffic > Traffic::Adapters => self.routes.levels.lanes_towards(lid, &mut lanes),
                    Some(owner) if owner.kind != DestinationKind::Switch => self.lanes_from(&adapters, lid, &mut lanes),
                    _ => continue,
                }
                walk.carry(lid, &lanes);
            }
            walk.note_turns(lids, &mut turns);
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

    fn check_with_tree(&self, unicast: &Turns) -> Result<(), Flaw> {
        let mut all = unicast.clone();
        all.add_tree(&self.routes.tree);
        self.check(&all, Traffic::Multicast)
    }

    fn check(&self, turns: &Turns, traffic: Traffic) -> Result<(), Flaw> {
        for lane in turns.lanes() {
            if let Some(channels) = cycle::find(&self.channels, &lane, self.problem.progress) {
                let cycle = Cycle::of(self.problem.graph, &self.channels, channels);
                return Err(Flaw::CreditLoop { lane: lane.number, traffic, cycle });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
