//! The part of the spanning tree that one group uses.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use weft_fabric::{MulticastTree, PortSet, SwitchId};
use weft_mad::{Guid, PortNum};

use super::SpanningTree;

/// Where a member of a group is attached. Every member may send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    /// A node GUID.
    pub switch: Guid,
    /// Port 0 is the switch itself.
    pub port: PortNum,
    /// False for a send-only member.
    pub receives: bool,
}

#[derive(Clone, Copy, Default)]
struct Count {
    members: usize,
    receivers: usize,
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.members += other.members;
        self.receivers += other.receivers;
    }
}

/// The members on and below a switch, and its exits so far.
#[derive(Default)]
struct Branch {
    count: Count,
    exits: PortSet,
}

impl SpanningTree {
    /// The least entries with which a packet from any member reaches every other that receives, once. A receiver has
    /// its own port even if it is alone. Members on switches that the tree does not know are skipped.
    ///
    /// Only the switches between the members are visited.
    pub fn prune(&self, members: impl IntoIterator<Item = Member>) -> MulticastTree {
        let mut totals_by_root = BTreeMap::<SwitchId, Count>::new();
        let mut by_depth = BTreeMap::<(u16, SwitchId), Branch>::new();
        for member in members {
            let Some(switch) = self.find(member.switch) else { continue };
            let (place, count) = (self.place(switch), Count { members: 1, receivers: member.receives.into() });
            *totals_by_root.entry(place.root).or_default() += count;
            let branch = by_depth.entry((place.depth, switch)).or_default();
            branch.count += count;
            if member.receives {
                branch.exits.insert(member.port);
            }
        }

        // A trunk gets an entry in each direction that leads from a member to a receiver.
        let mut entries = Vec::new();
        while let Some(((depth, switch), Branch { count, mut exits })) = by_depth.pop_last() {
            let place = self.place(switch);
            let total = totals_by_root[&place.root];
            if let Some(uplink) = place.uplink.filter(|_| count.members < total.members) {
                let parent = by_depth.entry((depth - 1, uplink.parent)).or_default();
                parent.count += count;
                if count.receivers > 0 {
                    parent.exits.insert(uplink.parent_port);
                }
                if count.receivers < total.receivers {
                    exits.insert(uplink.port);
                }
            }
            entries.push((self.guid(switch), exits));
        }
        entries.into_iter().collect()
    }
}
