//! The LFT entries of all switches for one LID. Reading and writing them stays within one row of the tables.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::channels::{Channel, Channels};

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// The last switch on the routes.
    pub target: SwitchId,
    /// Each switch's egress. `None` where there is no route yet, and at the target.
    pub egresses: Vec<Option<Channel>>,
    /// The switches whose routes reach the target, each after the one that it leads to.
    pub arriving: Vec<SwitchId>,
}

impl Column {
    pub(crate) fn empty(channels: &Channels, target: SwitchId) -> Self {
        Self { target, egresses: vec![None; channels.switch_count()], arriving: Vec::new() }
    }

    pub(crate) fn read(tables: &Lfts, channels: &Channels, target: SwitchId, lid: Lid) -> Self {
        Self::read_filtered(tables, channels, target, lid, |_| true)
    }

    /// Reads the entries for `lid`, without those that `may_stay` rejects.
    pub(crate) fn read_filtered(
        tables: &Lfts,
        channels: &Channels,
        target: SwitchId,
        lid: Lid,
        may_stay: impl Fn(Channel) -> bool,
    ) -> Self {
        let egress = |switch, port| channels.at_port(switch, port).filter(|&egress| may_stay(egress));
        let mut egresses = tables.row(BlockNum::of(lid)).column(lid, egress);
        egresses[target.index()] = None;
        Self::of(channels, target, egresses)
    }

    pub(crate) fn of(channels: &Channels, target: SwitchId, egresses: Vec<Option<Channel>>) -> Self {
        let mut column = Self { target, egresses, arriving: Vec::new() };
        column.follow(channels);
        column
    }

    /// `last_hop` is the entry at the target.
    pub(crate) fn write(&self, tables: &mut Lfts, channels: &Channels, lid: Lid, last_hop: PortNum) {
        let mut ports =
            Vec::from_iter(self.egresses.iter().map(|egress| egress.map_or(PortNum::NONE, |it| channels.port[it])));
        ports[self.target.index()] = last_hop;
        tables.set_column(lid, &ports);
    }

    /// Whether every switch reaches the target.
    pub(crate) fn is_complete(&self) -> bool {
        self.arriving.len() + 1 == self.egresses.len()
    }

    /// The arriving switches with their egress channels, nearest first.
    #[inline]
    pub(crate) fn routes(&self) -> impl DoubleEndedIterator<Item = (SwitchId, Channel)> + Clone {
        self.arriving
            .iter()
            .map(|&switch| (switch, self.egresses[switch.index()].expect("an arriving switch has an egress")))
    }

    /// The channels of the route that starts with `first`. The route must not loop.
    #[inline]
    pub(crate) fn route(&self, channels: &Channels, first: Channel) -> impl Iterator<Item = Channel> {
        std::iter::successors(Some(first), |&channel| self.egresses[channels.to[channel].index()])
    }

    /// Whether the switch that `egress` leaves could use it without forming a forwarding loop.
    pub(crate) fn leads_away(&self, channels: &Channels, egress: Channel) -> bool {
        self.route(channels, egress).all(|on| channels.to[on] != channels.from(egress))
    }

    /// The turns that the arriving routes make.
    #[inline]
    pub(crate) fn turns(&self, channels: &Channels) -> impl Iterator<Item = (Channel, Channel)> {
        self.routes().filter_map(|(_, egress)| Some((egress, self.egresses[channels.to[egress].index()]?)))
    }

    /// For each switch, whether it arrives or is the target.
    pub(crate) fn arrivals(&self) -> Vec<bool> {
        let mut arrives = vec![false; self.egresses.len()];
        for switch in self.arriving.iter().chain([&self.target]) {
            arrives[switch.index()] = true;
        }
        arrives
    }

    /// Removes from `arriving` the switches that `is_cut` names, and those that route through them. `egresses` is kept.
    pub(crate) fn cut(&mut self, channels: &Channels, mut is_cut: impl FnMut(SwitchId, &[Option<Channel>]) -> bool) {
        let egresses = &self.egresses;
        let mut arrives = vec![false; self.egresses.len()];
        arrives[self.target.index()] = true;
        self.arriving.retain(|&switch| {
            let leads_on = egresses[switch.index()].is_some_and(|egress| arrives[channels.to[egress].index()]);
            arrives[switch.index()] = leads_on && !is_cut(switch, egresses);
            arrives[switch.index()]
        });
    }

    /// Recomputes `arriving` from `egresses`.
    pub(crate) fn follow(&mut self, channels: &Channels) {
        #[derive(Clone, Copy, PartialEq)]
        enum Status {
            Unknown,
            Arrives,
            Lost,
        }
        // A switch without an egress leads to itself.
        let leads_to =
            |(at, egress): (usize, &Option<Channel>)| egress.map_or(SwitchId(at as u16), |it| channels.to[it]);
        let next = Vec::from_iter(self.egresses.iter().enumerate().map(leads_to));
        let mut statuses = vec![Status::Unknown; next.len()];
        let mut trail = Vec::new();
        statuses[self.target.index()] = Status::Arrives;
        let mut arriving = Vec::with_capacity(next.len());
        for (start, &first) in next.iter().enumerate() {
            let mut at = SwitchId(start as u16);
            if (statuses[start], statuses[first.index()]) == (Status::Unknown, Status::Arrives) {
                statuses[start] = Status::Arrives;
                arriving.push(at);
                continue;
            }
            // Mark the switches as lost until the walk reaches the target. The mark also ends a walk that loops.
            while statuses[at.index()] == Status::Unknown {
                statuses[at.index()] = Status::Lost;
                trail.push(at);
                at = next[at.index()];
            }
            let arrives = statuses[at.index()] == Status::Arrives;
            while let Some(switch) = trail.pop() {
                if arrives {
                    statuses[switch.index()] = Status::Arrives;
                    arriving.push(switch);
                }
            }
        }
        self.arriving = arriving;
    }
}

/// For each switch, the channel that its LFT entry for `lid` selects.
#[inline]
pub(crate) fn egresses(tables: &Lfts, channels: &Channels, lid: Lid) -> Vec<Option<Channel>> {
    tables.row(BlockNum::of(lid)).column(lid, |switch, port| channels.at_port(switch, port))
}
