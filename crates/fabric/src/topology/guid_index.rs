//! An index from GUID to node ID, sorted by GUID, in pages that clones share.

use std::sync::Arc;

use weft_mad::Guid;

use super::NodeId;

const LONGEST_PAGE: usize = 256;

/// No page is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct GuidIndex(Vec<Arc<Vec<(Guid, NodeId)>>>);

impl GuidIndex {
    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|page| page.len()).sum()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().flat_map(|page| page.iter()).map(|&(_, id)| id)
    }

    pub(super) fn get(&self, guid: Guid) -> Option<NodeId> {
        let page = self.0.get(self.page_of(guid))?;
        page.binary_search_by_key(&guid, |&(guid, _)| guid).ok().map(|at| page[at].1)
    }

    /// The GUID must be new.
    pub(super) fn insert(&mut self, guid: Guid, id: NodeId) {
        let number = self.page_of(guid);
        let Some(page) = self.0.get_mut(number).map(Arc::make_mut) else {
            return self.0.push(Arc::new(vec![(guid, id)]));
        };
        page.insert(page.partition_point(|&(other, _)| other < guid), (guid, id));
        if page.len() >= LONGEST_PAGE {
            let upper = page.split_off(LONGEST_PAGE / 2);
            self.0.insert(number + 1, Arc::new(upper));
        }
    }

    pub(super) fn remove(&mut self, guid: Guid) {
        let number = self.page_of(guid);
        let Some(page) = self.0.get_mut(number).map(Arc::make_mut) else { return };
        page.retain(|&(other, _)| other != guid);
        if page.is_empty() {
            self.0.remove(number);
        }
    }

    fn page_of(&self, guid: Guid) -> usize {
        self.0.partition_point(|page| page[0].0 <= guid).saturating_sub(1)
    }
}
