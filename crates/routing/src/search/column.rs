//! The entries of all switches for one LID. Reading and writing them stays within one row of the tables.

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::channels::{Channel, Channels};

#[derive(Clone, Debug)]
pub struct Column {
    pub target: SwitchId,
    /// `None` where there is no route yet, and at the target.
    pub exits: Vec<Option<Channel>>,
    /// The switches whose routes reach the target, each after the one that it leads to.
    pub arriving: Vec<SwitchId>,
}

impl Column {
    pub fn empty(channels: &Channels, target: SwitchId) -> Self {
        Self { target, exits: vec![None; channels.switch_count()], arriving: Vec::new() }
    }

    /// Without the entries that `may_stay` rejects.
    pub fn read(
        tables: &ForwardingTables,
        channels: &Channels,
        target: SwitchId,
        lid: Lid,
        may_stay: impl Fn(Channel) -> bool,
    ) -> Self {
        let exit = |switch, port| channels.at_port(switch, port).filter(|&exit| may_stay(exit));
        let mut exits = tables.row(BlockNum::of(lid)).column(lid, exit);
        exits[target.index()] = None;
        Self::of(channels, target, exits)
    }

    pub fn of(channels: &Channels, target: SwitchId, exits: Vec<Option<Channel>>) -> Self {
        let mut column = Self { target, exits, arriving: Vec::new() };
        column.follow(channels);
        column
    }

    /// `last_hop` is the entry at the target.
    pub fn write(&self, tables: &mut ForwardingTables, channels: &Channels, lid: Lid, last_hop: PortNum) {
        let mut ports =
            Vec::from_iter(self.exits.iter().map(|exit| exit.map_or(PortNum::NONE, |it| channels.port[it])));
        ports[self.target.index()] = last_hop;
        tables.set_column(lid, &ports);
    }

    pub fn is_whole(&self) -> bool {
        self.arriving.len() + 1 == self.exits.len()
    }

    /// The arriving switches with their exits, nearest first.
    #[inline]
    pub fn routes(&self) -> impl DoubleEndedIterator<Item = (SwitchId, Channel)> + Clone {
        self.arriving.iter().map(|&switch| (switch, self.exits[switch.index()].expect("it arrives by its exit")))
    }

    /// The channels from `first` on, which must not lead into a loop.
    #[inline]
    pub fn route(&self, channels: &Channels, first: Channel) -> impl Iterator<Item = Channel> {
        std::iter::successors(Some(first), |&channel| self.exits[channels.to[channel].index()])
    }

    /// Whether the switch before `exit` could take it without making a loop.
    pub fn leads_away(&self, channels: &Channels, exit: Channel) -> bool {
        self.route(channels, exit).all(|on| channels.to[on] != channels.from(exit))
    }

    /// The turns that the arriving routes make.
    #[inline]
    pub fn turns(&self, channels: &Channels) -> impl Iterator<Item = (Channel, Channel)> {
        self.routes().filter_map(|(_, exit)| Some((exit, self.exits[channels.to[exit].index()]?)))
    }

    /// For each switch, whether it arrives or is the target.
    pub fn arrivals(&self) -> Vec<bool> {
        let mut arrives = vec![false; self.exits.len()];
        self.arriving.iter().chain([&self.target]).for_each(|switch| arrives[switch.index()] = true);
        arrives
    }

    /// Takes the switches that `is_cut` names, and those behind them, off the list of the arriving. Their exits stay.
    pub fn cut(&mut self, channels: &Channels, mut is_cut: impl FnMut(SwitchId, &[Option<Channel>]) -> bool) {
        let (exits, mut arrives) = (&self.exits, vec![false; self.exits.len()]);
        arrives[self.target.index()] = true;
        self.arriving.retain(|&switch| {
            let leads_on = exits[switch.index()].is_some_and(|exit| arrives[channels.to[exit].index()]);
            arrives[switch.index()] = leads_on && !is_cut(switch, exits);
            arrives[switch.index()]
        });
    }

    /// Finds out afresh which switches arrive.
    pub fn follow(&mut self, channels: &Channels) {
        #[derive(Clone, Copy, PartialEq)]
        enum Fate {
            Unknown,
            Arrives,
            Lost,
        }
        // A switch without an exit leads to itself.
        let leads_to = |(at, exit): (usize, &Option<Channel>)| exit.map_or(SwitchId(at as u16), |it| channels.to[it]);
        let next = Vec::from_iter(self.exits.iter().enumerate().map(leads_to));
        let (mut fates, mut trail) = (vec![Fate::Unknown; next.len()], Vec::new());
        fates[self.target.index()] = Fate::Arrives;
        let mut arriving = Vec::with_capacity(next.len());
        for (start, &first) in next.iter().enumerate() {
            let mut at = SwitchId(start as u16);
            if (fates[start], fates[first.index()]) == (Fate::Unknown, Fate::Arrives) {
                fates[start] = Fate::Arrives;
                arriving.push(at);
                continue;
            }
            // A trail counts as lost until it has arrived, which also ends one that loops.
            while fates[at.index()] == Fate::Unknown {
                fates[at.index()] = Fate::Lost;
                trail.push(at);
                at = next[at.index()];
            }
            let arrives = fates[at.index()] == Fate::Arrives;
            while let Some(switch) = trail.pop() {
                if arrives {
                    fates[switch.index()] = Fate::Arrives;
                    arriving.push(switch);
                }
            }
        }
        self.arriving = arriving;
    }
}

/// For each switch, the trunk that its entry for `lid` names.
#[inline]
pub fn exits(tables: &ForwardingTables, channels: &Channels, lid: Lid) -> Vec<Option<Channel>> {
    tables.row(BlockNum::of(lid)).column(lid, |switch, port| channels.at_port(switch, port))
}
