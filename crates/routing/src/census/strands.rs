//! Counts single routes, for a change that leaves most of a LID's routes alone.

use weft_fabric::SwitchId;
use weft_mad::Lid;

use super::{Census, Sign, Subject, traffic};
use crate::Problem;
use crate::change::{self, Columns};
use crate::channels::Channel;

/// Following one route costs about as much as counting this many entries afresh on all cores.
const ENTRIES_PER_STRAND: usize = 32;
/// This many are quick to follow on any fabric.
const FEW: usize = 1 << 14;

/// The route from a switch to a LID.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strand {
    pub lid: Lid,
    pub source: SwitchId,
}

/// The routes that run into an entry which differs, and those of the switches whose ports send differently.
/// The `spared` LIDs are left out. `None` if counting all afresh is less work.
pub fn differing(problem: &Problem, before: &Subject, after: &Subject, spared: &Columns) -> Option<Vec<Strand>> {
    let Subject { channels, tables, .. } = before;
    let lids = Columns::from_iter(before.lids().filter(|&lid| !spared.contains(lid)));
    let most = FEW.max(lids.iter().count() * channels.switch_count() / ENTRIES_PER_STRAND);
    let touched = change::touched_entries((channels, tables), (&after.channels, &after.tables))?;
    let touched = touched.filter(|&(_, lid)| lids.contains(lid)).map(|(source, lid)| Strand { lid, source });
    let mut touched = at_most(most, touched)?;
    touched.sort_unstable();

    let (mut strands, mut last_listed) = (Vec::new(), vec![None; channels.switch_count()]);
    while let Some(strand @ Strand { lid, source }) = touched.pop() {
        problem.progress.advance();
        if last_listed[source.index()].replace(lid) != Some(lid) {
            let is_taken = |&inlet: &Channel| tables.port(channels.from(inlet), lid) == channels.port[inlet];
            let inlets = channels.entering(source).filter(is_taken);
            touched.extend(inlets.map(|inlet| Strand { lid, source: channels.from(inlet) }));
            strands.push((strands.len() < most).then_some(strand)?);
        }
    }
    let resent = channels.switches().filter(|it| before.senders[it.index()] != after.senders[it.index()]);
    let resent = resent.flat_map(|source| lids.iter().map(move |lid| Strand { lid, source }));
    let mut strands = at_most(most, strands.into_iter().chain(resent))?;
    strands.sort_unstable();
    strands.dedup();
    Some(strands)
}

fn at_most(most: usize, strands: impl Iterator<Item = Strand>) -> Option<Vec<Strand>> {
    Some(Vec::from_iter(strands.take(most + 1))).filter(|strands| strands.len() <= most)
}

impl Census {
    /// Each strand counts with its first turn, and with its source's traffic if it arrives.
    pub(super) fn count_strands(&mut self, problem: &Problem, strands: &[Strand], sign: Sign) {
        let (Subject { channels, tables, senders, .. }, mut route) = (&self.subject, Vec::new());
        for &Strand { lid, source } in strands {
            problem.progress.advance();
            let Some((target, class)) = self.subject.target(lid) else { continue };
            let mut walk = channels.walk(tables, source, lid);
            let (first, second) = (walk.next(), walk.next());
            if let Some((from, to)) = first.zip(second) {
                sign.apply(&mut self.turns[channels.turn(from, to)], 1);
            }
            route.clear();
            route.extend(first.into_iter().chain(second).chain(walk).take_while(|&it| channels.from(it) != target));
            if route.last().map_or(source == target && first.is_none(), |&last| channels.to[last] == target) {
                let sent = senders[source.index()].by_account(class.weights());
                route.iter().for_each(|&channel| traffic::add(&mut self.loads[channel], sent, sign));
            } else {
                sign.apply(&mut self.astray[lid.index()], 1);
            }
        }
    }
}
