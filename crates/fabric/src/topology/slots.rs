//! Stores the nodes by ID, in chunks that clones share. Each chunk records when its nodes last changed.

use std::sync::Arc;

use super::{Node, NodeId};

const CHUNK: usize = 64;

/// A point in the history of one topology. The default is before its first node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u64);

#[derive(Clone, Debug)]
struct Chunk {
    nodes: [Option<Arc<Node>>; CHUNK],
    changed: [Revision; CHUNK],
}

#[derive(Clone, Debug, Default)]
pub(super) struct Slots {
    /// Each chunk with the revision of its last change.
    chunks: Vec<(Arc<Chunk>, Revision)>,
    count: usize,
    free: Vec<NodeId>,
    revision: Revision,
}

impl Slots {
    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn revision(&self) -> Revision {
        self.revision
    }

    pub(super) fn insert(&mut self, node: Node) -> NodeId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            NodeId(self.count as u32 - 1)
        });
        if self.chunks.len() * CHUNK < self.count {
            let empty = Chunk { nodes: [const { None }; CHUNK], changed: [Revision::default(); CHUNK] };
            self.chunks.push((Arc::new(empty), self.revision));
        }
        *self.change(id) = Some(Arc::new(node));
        id
    }

    pub(super) fn remove(&mut self, id: NodeId) {
        *self.change(id) = None;
        self.free.push(id);
    }

    #[inline]
    pub(super) fn get(&self, id: NodeId) -> Option<&Node> {
        self.chunks.get(id.index() / CHUNK)?.0.nodes[id.index() % CHUNK].as_deref()
    }

    pub(super) fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.change(id).as_mut().map(Arc::make_mut)
    }

    pub(super) fn changed_since(&self, earlier: Revision) -> impl Iterator<Item = NodeId> {
        let chunks = self.chunks.iter().enumerate().filter(move |(_, (_, changed))| *changed > earlier);
        chunks.flat_map(move |(at, (chunk, _))| ids(at).filter(move |id| chunk.changed[id.index() % CHUNK] > earlier))
    }

    pub(super) fn unshared(&self, other: &Self) -> impl Iterator<Item = NodeId> {
        let chunk = |slots: &Self, at: usize| slots.chunks.get(at).map(|(chunk, _)| Arc::as_ptr(chunk));
        let node = |slots: &Self, id| slots.get(id).map(std::ptr::from_ref);
        let chunks =
            (0..self.chunks.len().max(other.chunks.len())).filter(move |&at| chunk(self, at) != chunk(other, at));
        chunks.flat_map(ids).filter(move |&id| node(self, id) != node(other, id))
    }

    pub(super) fn change(&mut self, id: NodeId) -> &mut Option<Arc<Node>> {
        self.revision.0 += 1;
        let (chunk, changed) = &mut self.chunks[id.index() / CHUNK];
        let chunk = Arc::make_mut(chunk);
        *changed = self.revision;
        chunk.changed[id.index() % CHUNK] = self.revision;
        &mut chunk.nodes[id.index() % CHUNK]
    }
}

fn ids(chunk: usize) -> impl Iterator<Item = NodeId> {
    (chunk * CHUNK..(chunk + 1) * CHUNK).map(|index| NodeId(index as u32))
}
