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
        let mut exits = Vec::from_iter(exits(tables, channels, lid).map(|exit| exit.filter(|&exit| may_stay(exit))));
        exits[target.index()] = None;
        let mut column = Self { target, exits, arriving: Vec::new() };
        column.follow(channels);
        column
    }

    /// `last_hop` is the entry at the target.
    pub fn write(&self, tables: &mut ForwardingTables, channels: &Channels, lid: Lid, last_hop: PortNum) {
        let ports = self.exits.iter().enumerate().map(|(switch, exit)| match exit {
            Some(channel) => channels.port[*channel],
            None if switch == self.target.index() => last_hop,
            None => PortNum::NONE,
        });
        let block_number = BlockNum::of(lid);
        if !tables.row(block_number).iter().map(|block| block.port(lid)).eq(ports.clone()) {
            tables.row_mut(block_number).iter_mut().zip(ports).for_each(|(block, port)| block.set_port(lid, port));
        }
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
        let (mut fates, mut trail) = (vec![Fate::Unknown; self.exits.len()], Vec::new());
        fates[self.target.index()] = Fate::Arrives;
        self.arriving = Vec::with_capacity(self.exits.len());
        for mut at in channels.switches() {
            // A trail counts as lost until it has arrived, which also ends one that loops.
            while fates[at.index()] == Fate::Unknown {
                fates[at.index()] = Fate::Lost;
                let Some(exit) = self.exits[at.index()] else { break };
                trail.push(at);
                at = channels.to[exit];
            }
            let arrives = fates[at.index()] == Fate::Arrives;
            while let Some(switch) = trail.pop() {
                if arrives {
                    fates[switch.index()] = Fate::Arrives;
                    self.arriving.push(switch);
                }
            }
        }
    }
}

/// For each switch, the trunk that its entry for `lid` names.
#[inline]
pub fn exits(tables: &ForwardingTables, channels: &Channels, lid: Lid) -> impl Iterator<Item = Option<Channel>> {
    let blocks = channels.switches().zip(tables.row(BlockNum::of(lid)));
    blocks.map(move |(switch, block)| channels.at_port(switch, block.port(lid)))
}
