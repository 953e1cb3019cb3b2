//! Verifies a set of LFTs by following their routes, with code that is independent of the engines.

mod cycle;
mod flaw;
mod turns;
mod walk;

use std::sync::Arc;

pub use flaw::{Cycle, Flaw, Traffic};
use walk::Walk;
use weft_fabric::{Lfts, SwitchGraph};
use weft_mad::{BlockNum, Lid};

use crate::change::LidSet;
use crate::channels::Channels;
use crate::parallel::in_chunks;
use crate::routes::verified::{Owner, TurnsByVl, VerifiedState, VlMask};
use crate::{Destination, DestinationKind, Problem, Progress, Routes};

/// VL 0, which also carries multicast.
const VL0: VlMask = 1;

/// Checks that every destination is reached from every switch, that no packet loops, and that no credit loop can form.
///
/// A LID above the top of the tables is a hole. A credit loop is reported only if there is no other flaw. Time grows
/// with switches times LIDs.
pub fn verify(graph: &SwitchGraph, destinations: &[Destination], routes: &Routes) -> Result<(), Flaw> {
    let progress = Progress::default();
    Verifier::new(graph, destinations, routes.tables.top(), routes, &progress)?.check_all().map(drop)
}

/// Gives the result of [`verify`], but follows only the LIDs that have changed since `earlier`.
///
/// The turns of those LIDs are added to the earlier ones. A turn that is no longer made can cause a false alarm, so
/// after any flaw all LIDs are verified again.
pub(crate) fn verify_since(
    problem: &Problem,
    routes: &Routes,
    earlier: Option<&VerifiedState>,
) -> Result<VerifiedState, Flaw> {
    let verifier = Verifier::new(problem.graph, problem.destinations, problem.top, routes, problem.progress)?;
    let turns = match earlier.and_then(|earlier| verifier.check_changes(earlier)) {
        Some(turns) => turns,
        None => verifier.check_all()?,
    };
    Ok(VerifiedState { tables: verifier.tables, owners: verifier.owners, path_sls: routes.path_sls.clone(), turns })
}

/// The owner of each LID. A LID above `top` is a hole, since no switch has a route to it.
fn owners(graph: &SwitchGraph, destinations: &[Destination], top: Lid) -> Result<Vec<Option<Owner>>, Flaw> {
    let mut owners = vec![None; top.index() + 1];
    for destination in destinations {
        let owner = Owner { switch: destination.switch, egress: destination.egress, kind: destination.kind };
        for lid in destination.lids.lids() {
            let switch = graph.guids().first().copied().unwrap_or_default();
            *owners.get_mut(lid.index()).ok_or(Flaw::Hole { switch, lid })? = Some(owner);
        }
    }
    Ok(owners)
}

struct Verifier<'a> {
    graph: &'a SwitchGraph,
    destinations: &'a [Destination],
    progress: &'a Progress,
    routes: &'a Routes,
    channels: Arc<Channels>,
    tables: Lfts,
    owners: Vec<Option<Owner>>,
}

impl<'a> Verifier<'a> {
    fn new(
        graph: &'a SwitchGraph,
        destinations: &'a [Destination],
        top: Lid,
        routes: &'a Routes,
        progress: &'a Progress,
    ) -> Result<Self, Flaw> {
        Ok(Self {
            graph,
            destinations,
            progress,
            routes,
            channels: Arc::new(Channels::new(graph)),
            tables: routes.tables.reshaped(graph, top),
            owners: owners(graph, destinations, top)?,
        })
    }

    /// Checks all LIDs, and returns the turns of the unicast routes.
    fn check_all(&self) -> Result<TurnsByVl, Flaw> {
        let lids = Vec::from_iter(self.lids());
        let unicast = self.follow(&lids, Traffic::Switches)?;
        let Err(with_multicast) = self.check_with_tree(&unicast) else { return Ok(unicast) };
        if let Err(with_switches) = self.check(&unicast, Traffic::Switches) {
            self.check(&self.follow(&lids, Traffic::Hcas)?, Traffic::Hcas)?;
            return Err(with_switches);
        }
        Err(with_multicast)
    }

    /// Checks only the LIDs that have changed. `None` unless that shows the routes to be free of flaws.
    fn check_changes(&self, earlier: &VerifiedState) -> Option<TurnsByVl> {
        let touched = LidSet::touched((&earlier.turns.channels, &earlier.tables), (&self.channels, &self.tables))?;
        if earlier.path_sls != self.routes.path_sls {
            return None;
        }
        let has_changed =
            |&lid: &Lid| touched.contains(lid) || earlier.owners.get(lid.index()) != self.owners.get(lid.index());
        let mut unicast = self.follow(&Vec::from_iter(self.lids().filter(has_changed)), Traffic::Switches).ok()?;
        unicast.add_all(&earlier.turns);
        self.check_with_tree(&unicast).is_ok().then_some(unicast)
    }

    fn lids(&self) -> impl Iterator<Item = Lid> {
        (0..=self.tables.top().0).map(Lid).filter(|lid| lid.is_unicast())
    }

    /// Checks the routes to `lids`, which must be sorted, and gathers the turns of those that are part of `traffic`.
    fn follow(&self, lids: &[Lid], traffic: Traffic) -> Result<TurnsByVl, Flaw> {
        let chunks = in_chunks(lids, self.graph.switch_count(), |lids| self.follow_chunk(lids, traffic));
        chunks.into_iter().try_fold(TurnsByVl::new(self.channels.clone()), |all, chunk| Ok(all.merge(chunk?)))
    }

    fn follow_chunk(&self, lids: &[Lid], traffic: Traffic) -> Result<TurnsByVl, Flaw> {
        let Self { graph, progress, .. } = *self;
        let mut turns = TurnsByVl::new(self.channels.clone());
        let mut walk = Walk::new(graph, &self.channels);
        let mut vls = vec![0; graph.switch_count()];
        let hcas = self.hca_lids();
        for lids in lids.chunk_by(|&one, &other| BlockNum::of(one) == BlockNum::of(other)) {
            walk.read(self.tables.row(BlockNum::of(lids[0])), lids);
            for &lid in lids {
                if progress.is_cancelled() {
                    return Ok(turns);
                }
                progress.advance();
                let owner = self.owners[lid.index()];
                walk.check(lid, owner)?;
                match owner {
                    Some(_) if traffic > Traffic::Hcas => self.routes.path_sls.vls_towards(lid, &mut vls),
                    Some(owner) if owner.kind != DestinationKind::Switch => self.vls_from(&hcas, lid, &mut vls),
                    _ => continue,
                }
                walk.carry(lid, &vls);
            }
            walk.note_turns(lids, &mut turns);
        }
        Ok(turns)
    }

    /// For each switch, the VLs on which its `sources` send to `lid`.
    fn vls_from(&self, sources: &[Vec<Lid>], lid: Lid, vls: &mut [VlMask]) {
        let path_sls = &self.routes.path_sls;
        for (vls, sources) in vls.iter_mut().zip(sources) {
            let sources = sources.iter().take(if path_sls.is_sl0_only() { 1 } else { usize::MAX });
            *vls = sources.fold(0, |vls, &source| vls | 1 << path_sls.sl(source, lid).0);
        }
    }

    /// For each switch, the LIDs of its HCA ports.
    fn hca_lids(&self) -> Vec<Vec<Lid>> {
        let mut lids = vec![Vec::new(); self.graph.switch_count()];
        for hca in self.destinations.iter().filter(|it| it.kind != DestinationKind::Switch) {
            if let Some(lids) = lids.get_mut(hca.switch.index()) {
                lids.extend(hca.lids.lids());
            }
        }
        lids
    }

    fn check_with_tree(&self, unicast: &TurnsByVl) -> Result<(), Flaw> {
        let mut all = unicast.clone();
        all.add_tree(&self.routes.tree);
        self.check(&all, Traffic::Multicast)
    }

    fn check(&self, turns: &TurnsByVl, traffic: Traffic) -> Result<(), Flaw> {
        for vl in self.progress.until_cancelled(turns.vls()) {
            if let Some(channels) = cycle::find(&self.channels, &vl, self.progress) {
                let cycle = Cycle::of(self.graph, &self.channels, channels);
                return Err(Flaw::CreditLoop { vl: vl.number, traffic, cycle });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
