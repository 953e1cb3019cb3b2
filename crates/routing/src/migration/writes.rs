//! Leads the routes to each LID through the stages, and gives each write its step.

use std::collections::BTreeMap;

use weft_mad::{BlockNum, Lid, PortNum};

use super::PacketLoss;
use super::columns::Columns;
use super::detour::Detour;
use super::stages::Stage;
use super::steps::ColumnWrites;
use super::turns::ChannelOrder;
use super::usage::{MadeBy, TurnUsage};
use crate::channels::{Channel, Channels};
use crate::parallel::in_chunks;
use crate::search::column::Column;

/// The place of a step in the migration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum When {
    /// Clears the held entries that deliver no packet, since they follow no order.
    First,
    InStage {
        stage: usize,
        round: u16,
    },
    /// Writes the planned entries that deliver no packet.
    Last,
}

pub(super) struct Writes {
    pub by_step: BTreeMap<When, Vec<ColumnWrites>>,
    pub loss: PacketLoss,
}

impl Writes {
    /// One step for all changes, if there are any. The last step is always the planned tables, so it needs no list.
    pub(super) fn at_once(columns: &Columns) -> Self {
        let step = columns.changed.iter().next().map(|_| (When::InStage { stage: 0, round: 0 }, Vec::new()));
        Self { by_step: step.into_iter().collect(), loss: PacketLoss::None }
    }

    pub(super) fn plan(columns: &Columns, usage: &TurnUsage, stages: &[Stage]) -> Self {
        let &Columns { channels, held_tables, progress, .. } = columns;
        let held = usage.turns(MadeBy::Held);
        let refused =
            Vec::from_iter(held.iter().filter(|&(from, to)| stages.iter().any(|it| !it.order.allows(from, to))));
        let takes = |lid, channel| held_tables.port(channels.from(channel), lid) == channels.port[channel];
        let must_move =
            |lid| columns.changed.contains(lid) || refused.iter().any(|&(from, to)| takes(lid, from) && takes(lid, to));
        let chunks = in_chunks(&columns.lids(), channels.switch_count(), |lids| {
            let mut writes = Self { by_step: BTreeMap::new(), loss: PacketLoss::None };
            for &lid in progress.until_cancelled(lids) {
                progress.advance();
                if must_move(lid) {
                    writes.add_lid(columns, usage, stages, lid);
                }
            }
            writes
        });
        chunks.into_iter().reduce(Self::merge).expect("there is at least one chunk")
    }

    fn add_lid(&mut self, columns: &Columns, usage: &TurnUsage, stages: &[Stage], lid: Lid) {
        let channels = columns.channels;
        let held = columns.held(lid);
        let planned = columns.planned(lid);
        self.add_undelivering(columns, lid, &held, &planned);

        let follows = |stage: &Stage, column: &Column| stage.order.allows_column(channels, &column.egresses);
        let last = stages.len() - 1;
        let final_move = stages[..last].iter().rposition(|stage| !follows(stage, &planned)).map_or(0, |at| at + 1);
        let mut detoured = None;
        for (number, pair) in stages.windows(2).enumerate().take(final_move) {
            let present = detoured.as_ref().unwrap_or(&held);
            if follows(&pair[1], present) {
                continue;
            }
            let orders = [&pair[0].order, &pair[1].order];
            let detour = Detour { channels, usage, orders, escape: pair[0].escape.as_ref(), rotation: lid.index() };
            let next = detour.routes_like(if 2 * number + 1 < last { &held } else { &planned });
            if !next.is_complete() {
                self.loss = PacketLoss::Some;
            }
            self.add_move(channels, lid, (number, &pair[0].order), present, &next);
            detoured = Some(next);
        }
        let present = detoured.as_ref().unwrap_or(&held);
        self.add_move(channels, lid, (final_move, &stages[final_move].order), present, &planned);
    }

    /// Adds the writes that the columns do not show: of entries that deliver no packet, and of the last hop.
    fn add_undelivering(&mut self, columns: &Columns, lid: Lid, held: &Column, planned: &Column) {
        let Columns { channels, held_tables, planned_tables, .. } = columns;
        let last_hop = columns.owner(lid).map(|owner| owner.switch).filter(|&target| {
            [held_tables, planned_tables].iter().all(|it| channels.at_port(target, it.port(target, lid)).is_none())
        });
        let count = channels.switch_count();
        for (when, tables, column) in [(When::First, held_tables, held), (When::Last, planned_tables, planned)] {
            if column.is_complete() && last_hop.is_some() {
                continue;
            }
            let ports = tables.row(BlockNum::of(lid)).column(lid, |switch, port| (switch, port));
            let undelivering = ports.into_iter().filter(|&(switch, port)| {
                port != PortNum::NONE && column.egresses[switch.index()].is_none() && Some(switch) != last_hop
            });
            let writes =
                undelivering.map(|(switch, port)| (switch, if when == When::First { PortNum::NONE } else { port }));
            self.add(when, ColumnWrites::of(lid, count, writes));
        }
        let changed_hop = last_hop.filter(|&it| held_tables.port(it, lid) != planned_tables.port(it, lid));
        let write = changed_hop.map(|target| (target, planned_tables.port(target, lid)));
        self.add(When::InStage { stage: 0, round: 0 }, ColumnWrites::of(lid, count, write));
    }

    /// Adds the writes from `old` to `new`, which must both follow the order of the stage.
    fn add_move(
        &mut self,
        channels: &Channels,
        lid: Lid,
        (stage, order): (usize, &ChannelOrder),
        old: &Column,
        new: &Column,
    ) {
        let rounds = rounds(channels, order, old, new);
        let mut changing =
            Vec::from_iter(channels.switches().filter(|it| old.egresses[it.index()] != new.egresses[it.index()]));
        changing.sort_by_key(|switch| rounds[switch.index()]);
        for switches in changing.chunk_by(|one, other| rounds[one.index()] == rounds[other.index()]) {
            let port = |egress: Option<Channel>| egress.map_or(PortNum::NONE, |it| channels.port[it]);
            let writes = switches.iter().map(|&switch| (switch, port(new.egresses[switch.index()])));
            let when = When::InStage { stage, round: rounds[switches[0].index()] };
            self.add(when, ColumnWrites::of(lid, channels.switch_count(), writes));
        }
    }

    fn add(&mut self, when: When, writes: Option<ColumnWrites>) {
        if let Some(writes) = writes {
            self.by_step.entry(when).or_default().push(writes);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for (when, writes) in other.by_step {
            self.by_step.entry(when).or_default().extend(writes);
        }
        if other.loss == PacketLoss::Some {
            self.loss = PacketLoss::Some;
        }
        self
    }
}

/// For each switch, the first round in which its entry may change, so that every mix follows `order` and has no hole.
///
/// A new egress waits for the next switch if it cannot turn onto that switch's old egress. It also waits for each
/// switch whose old egress cannot turn onto it. These waits form no cycle: an egress that gets later in the order waits
/// only for others that get later still, and one that gets earlier waits for those, or for one that was earlier before.
fn rounds(channels: &Channels, order: &ChannelOrder, old: &Column, new: &Column) -> Vec<u16> {
    let blocked_at = |egress: Option<Channel>, onward: &Column| {
        let egress = egress?;
        let next = channels.to[egress];
        let passes = next == new.target || onward.egresses[next.index()].is_some_and(|it| order.allows(egress, it));
        (!passes).then_some(next.index())
    };
    let mut waits = Vec::new();
    for (switch, (&from, &to)) in
        old.egresses.iter().zip(&new.egresses).enumerate().filter(|(_, (from, to))| from != to)
    {
        waits.extend(blocked_at(to, old).map(|next| (switch, next)));
        waits.extend(blocked_at(from, new).map(|next| (next, switch)));
    }
    let mut rounds = vec![0; channels.switch_count()];
    // No chain of waits is longer than there are switches.
    for _ in channels.switches() {
        let mut is_settled = true;
        for &(waiting, awaited) in &waits {
            if rounds[waiting] <= rounds[awaited] {
                rounds[waiting] = rounds[awaited] + 1;
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    rounds
}
