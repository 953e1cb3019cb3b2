//! Counts the turns of the held routes, of the planned routes, and of their mixes, in one pass over the LIDs.

use weft_mad::Lid;

use super::columns::Columns;
use super::turns::TurnSet;
use crate::DestinationKind;
use crate::channels::{Channel, Channels, PerChannel, PerTurn, Turn};
use crate::parallel::in_chunks;

/// Which routes make a turn.
#[derive(Clone, Copy)]
pub(super) enum MadeBy {
    Held = 1,
    Planned = 2,
    /// A held entry that leads to a planned one, or the reverse.
    Mix = 4,
}

#[derive(Clone, Copy, Default)]
struct Use {
    /// A mask of [`MadeBy`].
    makers: u8,
    /// How many held and planned columns of hosts have the turn.
    weight: u16,
}

pub(super) struct TurnUsage<'a> {
    channels: &'a Channels,
    uses: PerTurn<Use>,
    is_egress: PerChannel<bool>,
    /// Whether every LID that changes is reached from every switch, both before and after.
    pub are_changes_complete: bool,
}

impl<'a> TurnUsage<'a> {
    pub(super) fn count(columns: &Columns<'a>) -> Self {
        let channels = columns.channels;
        let chunks = in_chunks(&columns.lids(), channels.switch_count(), |lids| {
            let uses = channels.each_turn(Use::default());
            let mut usage = Self { channels, uses, is_egress: channels.each(false), are_changes_complete: true };
            for &lid in columns.progress.until_cancelled(lids) {
                columns.progress.advance();
                usage.add_lid(columns, lid);
            }
            usage
        });
        chunks.into_iter().reduce(Self::merge).expect("there is at least one chunk")
    }

    pub(super) fn turns(&self, maker: MadeBy) -> TurnSet<'a> {
        TurnSet::new(self.channels, self.uses.values().map(|it| it.makers & maker as u8 != 0).collect())
    }

    pub(super) fn weight(&self, turn: Turn) -> u16 {
        self.uses[turn].weight
    }

    /// Whether a held or a planned route crosses the channel's ISL. Any other ISL may be drained or held down.
    #[inline]
    pub(super) fn is_in_use(&self, channel: Channel) -> bool {
        self.is_egress[channel] || self.is_egress[self.channels.reverse[channel]]
    }

    fn add_lid(&mut self, columns: &Columns, lid: Lid) {
        let weight = u16::from(columns.owner(lid).is_some_and(|owner| owner.kind == DestinationKind::Host));
        let held = columns.held(lid);
        if !columns.changed.contains(lid) {
            let both = Use { makers: MadeBy::Held as u8 | MadeBy::Planned as u8, weight: 2 * weight };
            for &from in held.egresses.iter().flatten() {
                self.add(from, held.egresses[self.channels.to[from].index()], both);
            }
            return;
        }
        let planned = columns.planned(lid);
        self.are_changes_complete &= held.is_complete() && planned.is_complete();
        for (own, other, maker) in [(&held, &planned, MadeBy::Held), (&planned, &held, MadeBy::Planned)] {
            for &from in own.egresses.iter().flatten() {
                let next = self.channels.to[from].index();
                self.add(from, own.egresses[next], Use { makers: maker as u8, weight });
                if other.egresses[next] != own.egresses[next] {
                    self.add(from, other.egresses[next], Use { makers: MadeBy::Mix as u8, weight: 0 });
                }
            }
        }
    }

    #[inline]
    fn add(&mut self, from: Channel, to: Option<Channel>, more: Use) {
        self.is_egress[from] = true;
        if let Some(to) = to {
            let total = &mut self.uses[self.channels.turn(from, to)];
            *total = total.plus(more);
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            channels: self.channels,
            uses: self.uses.values().zip(other.uses.values()).map(|(ours, &theirs)| ours.plus(theirs)).collect(),
            is_egress: self.channels.all().map(|it| self.is_egress[it] || other.is_egress[it]).collect(),
            are_changes_complete: self.are_changes_complete && other.are_changes_complete,
        }
    }
}

impl Use {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self { makers: self.makers | other.makers, weight: self.weight.saturating_add(other.weight) }
    }
}
