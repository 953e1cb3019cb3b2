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

/// The members on and below a switch, and its egress ports so far.
#[derive(Default)]
struct Branch {
    count: Count,
    egresses: PortSet,
}

impl SpanningTree {
    /// The fewest MFT entries that deliver one copy of a packet from any member to every other member that receives. A
    /// receiver's port gets an entry even if it is the only member. Members on switches outside the tree are skipped.
    ///
    /// Only the switches between the members are visited.
    pub fn prune(&self, members: impl IntoIterator<Item = Member>) -> MulticastTree {
        let mut totals_by_root = BTreeMap::<SwitchId, Count>::new();
        let mut by_depth = BTreeMap::<(u16, SwitchId), Branch>::new();
        for member in members {
            let Some(switch) = self.find(member.switch) else { continue };
            let node = self.node(switch);
            let count = Count { members: 1, receivers: member.receives.into() };
            *totals_by_root.entry(node.root).or_default() += count;
            let branch = by_depth.entry((node.depth, switch)).or_default();
            branch.count += count;
            if member.receives {
                branch.egresses.insert(member.port);
            }
        }

        // An ISL gets an entry in each direction that leads from a member to a receiver.
        let mut entries = Vec::new();
        while let Some(((depth, switch), Branch { count, mut egresses })) = by_depth.pop_last() {
            let node = self.node(switch);
            let total = totals_by_root[&node.root];
            if count.members < total.members
                && let Some(uplink) = node.uplink
            {
                let parent = by_depth.entry((depth - 1, uplink.parent)).or_default();
                parent.count += count;
                if count.receivers > 0 {
                    parent.egresses.insert(uplink.parent_port);
                }
                if count.receivers < total.receivers {
                    egresses.insert(uplink.port);
                }
            }
            entries.push((self.guid(switch), egresses));
        }
        entries.into_iter().collect()
    }
}
