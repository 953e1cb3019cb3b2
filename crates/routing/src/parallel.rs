//! Shares work among the cores. No result may depend on how it is shared, so that every machine makes the same routes.

use rayon::prelude::*;

/// Each share keeps sums of its own, of some MiB on a full subnet.
const MOST_SHARES: usize = 16;
/// For fewer entries of the tables than this, waking another thread is not worth it.
const SMALLEST_SHARE: usize = 50_000;

/// What `work` makes of each of some runs of `items`, in their order. There is one at least.
pub fn in_shares<I: Sync, T: Send>(items: &[I], entries_each: usize, work: impl Fn(&[I]) -> T + Sync) -> Vec<T> {
    match items.len() * entries_each / SMALLEST_SHARE {
        0 | 1 => vec![work(items)],
        worthwhile => {
            let shares = worthwhile.min(MOST_SHARES).min(rayon::current_num_threads());
            items.par_chunks(items.len().div_ceil(shares)).map(&work).collect()
        }
    }
}

/// Gives `work` each item and its index.
pub fn for_each<I: Send>(items: &mut [I], entries_each: usize, work: impl Fn(usize, &mut I) + Sync) {
    if items.len() * entries_each < 2 * SMALLEST_SHARE {
        items.iter_mut().enumerate().for_each(|(index, item)| work(index, item));
    } else {
        items.par_iter_mut().enumerate().for_each(|(index, item)| work(index, item));
    }
}
