//! Counts the nodes that have each name, to find the names that are shared.

use std::borrow::Cow;
use std::collections::HashMap;

use weft_fabric::{Node, Topology};
use weft_mad::{NodeDescription, Payload};

use super::Names;

#[derive(Clone, Default)]
pub struct NameCounts(HashMap<Payload, usize>);

impl NameCounts {
    /// Updates the counts from `old` to `new`, looking only at the nodes that the two do not share.
    pub fn follow(&mut self, old: &Topology, new: &Topology) {
        for id in new.unshared_nodes(old) {
            if let Some(node) = new.get(id) {
                *self.0.entry(key(node)).or_default() += 1;
            }
            let Some(name) = old.get(id).map(key) else { continue };
            if let Some(count @ 2..) = self.0.remove(&name) {
                self.0.insert(name, count - 1);
            }
        }
    }

    /// The counts are those of the last topology that was given to [`Self::follow`].
    pub fn names<'a>(&'a self, topology: &'a Topology) -> Names<'a> {
        Names { topology, name_counts: Cow::Borrowed(self) }
    }

    pub(super) fn is_shared(&self, node: &Node) -> bool {
        self.0.get(&key(node)).is_some_and(|&count| count > 1)
    }
}

/// The node's short name without surrounding blanks, and without any bytes after its terminating NUL.
fn key(node: &Node) -> Payload {
    let name = node.name().short_name();
    let text = name.bytes().trim_ascii();
    let mut key = NodeDescription::default().0;
    key[..text.len()].copy_from_slice(text);
    key
}
