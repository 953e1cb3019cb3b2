//! Chooses the exits for one LID: at each switch the way that starts the least loaded path.

use super::loads::{Congestion, Loads};
use super::siblings::Siblings;
use super::ways::{Way, Ways};
use crate::channels::{Channel, Exits, PerChannel};

/// Which entries may change, besides those that are missing.
#[derive(Clone, Copy)]
pub enum Freedom<'a> {
    None,
    /// An entry may move to a way that fewer of the port's other LIDs take.
    AwayFromSiblings,
    /// An entry may move to a less loaded path that crosses one of these channels. The caller checks the relief.
    Towards {
        channels: &'a PerChannel<bool>,
        least_relief: Congestion,
    },
}

/// `loads` and `siblings` must leave out this LID.
pub fn choose(ways: &Ways, loads: &Loads, siblings: &Siblings, freedom: Freedom, exits: &mut Exits) {
    // A copy without the look-ups is faster, and nearly every fabric has LMC 0.
    if siblings.is_empty() {
        choose_by(ways, loads, |_| (), freedom, exits);
    } else {
        choose_by(ways, loads, |channel| siblings.crowding(channel), freedom, exits);
    }
}

fn choose_by<C: Ord>(ways: &Ways, loads: &Loads, crowding: impl Fn(Channel) -> C, freedom: Freedom, exits: &mut Exits) {
    let mut path_costs = vec![0_u64; exits.len()];
    let mut path_is_wanted = vec![false; exits.len()];
    let mut filled_onto_idle = vec![false; exits.len()];
    for &switch in ways.sources() {
        let merit = |way: &&Way| (crowding(way.channel), path_cost(loads, &path_costs, way));
        let is_wanted = |way: &&Way| matches!(freedom, Freedom::Towards { channels, .. } if channels[way.channel] || path_is_wanted[way.to.index()]);
        let options = ways.of(switch).iter();
        let present = exits[switch.index()].map(|channel| ways.way(channel));
        let chosen = match (&present, freedom) {
            (None, _) => options.min_by_key(merit),
            (Some(_), Freedom::None) => None,
            (Some(present), Freedom::AwayFromSiblings) => {
                options.filter(|way| crowding(way.channel) < crowding(present.channel)).min_by_key(merit)
            }
            (Some(present), Freedom::Towards { .. }) => {
                options.filter(is_wanted).min_by_key(merit).filter(|way| merit(way) < merit(&present))
            }
        };
        let chosen = chosen.or(present.as_ref()).expect("every switch has a way to the target");
        (path_costs[switch.index()], path_is_wanted[switch.index()]) =
            (path_cost(loads, &path_costs, chosen), is_wanted(&chosen));
        filled_onto_idle[switch.index()] = present.is_none() && loads.cost(chosen.channel) == 0;
        exits[switch.index()] = Some(chosen.channel);
    }

    // Entries that no host uses add no load, so they would all win the same tie, and crowd the hosts that come later.
    // The used ones keep their neighbour: that all switches break ties alike is what balances a whole tree exactly.
    if filled_onto_idle.contains(&true) {
        let mut used = loads.senders();
        for &switch in ways.sources().iter().rev() {
            let (exit, is_used) = (&mut exits[switch.index()], used[switch.index()]);
            let neighbour = ways.way(exit.expect("every source has chosen")).to;
            used[neighbour.index()] |= is_used;
            if filled_onto_idle[switch.index()] {
                let options = ways.of(switch).iter().filter(|way| !is_used || way.to == neighbour);
                let merit = |way: &&Way| {
                    (crowding(way.channel), path_cost(loads, &path_costs, way), loads.latent_cost(way.channel))
                };
                *exit = options.min_by_key(merit).map(|way| way.channel);
            }
        }
    }
}

#[inline]
fn path_cost(loads: &Loads, path_costs: &[u64], way: &Way) -> u64 {
    loads.cost(way.channel).saturating_add(path_costs[way.to.index()])
}
