//! Splits work among the cores. No result may depend on the split, so that every machine computes the same routes.

use rayon::prelude::*;

/// Each chunk keeps sums of its own, which take some MiB on a full subnet.
const MAX_CHUNKS: usize = 16;
/// For fewer LFT entries than this, waking another thread is not worth it.
const MIN_CHUNK_ENTRIES: usize = 50_000;

/// Splits `items` into one or more chunks, and returns the results of `work` on them in order.
pub(crate) fn in_chunks<I: Sync, T: Send>(items: &[I], entries_each: usize, work: impl Fn(&[I]) -> T + Sync) -> Vec<T> {
    match items.len() * entries_each / MIN_CHUNK_ENTRIES {
        0 | 1 => vec![work(items)],
        worthwhile => {
            let chunks = worthwhile.min(MAX_CHUNKS).min(rayon::current_num_threads());
            items.par_chunks(items.len().div_ceil(chunks)).map(&work).collect()
        }
    }
}

/// Calls `work` with each item and its index.
pub(crate) fn for_each<I: Send>(items: &mut [I], entries_each: usize, work: impl Fn(usize, &mut I) + Sync) {
    if items.len() * entries_each < 2 * MIN_CHUNK_ENTRIES {
        for (index, item) in items.iter_mut().enumerate() {
            work(index, item);
        }
    } else {
        items.par_iter_mut().enumerate().for_each(|(index, item)| work(index, item));
    }
}
