//! Answers GetMulti(MultiPathRecord) with the PathRecords between two lists of GIDs.

use parking_lot::RwLock;
use weft_mad::sa::{MultiPathComponent as Component, MultiPathRecord, Record};
use weft_mad::{Gid, Status};

use super::ends::{PathEnd, Side, end_of_gid};
use super::finder::PathFinder;
use crate::refusal::Refusal;
use crate::registry::Registry;
use crate::request::context::Context;
use crate::request::matching::Query;
use crate::request::reply::{self, HandlerResult};

const MOST_PATHS: u8 = 127;

pub(crate) fn query(context: &Context<'_>, registry: &RwLock<Registry>) -> HandlerResult {
    let query = context.query::<MultiPathRecord>();
    query.require([Component::SgidCount, Component::DgidCount])?;
    let (template, mask) = query.template.as_path_query(context.header.mask());
    let finder = PathFinder::new(context, Query::new(template, mask))?;

    let sgid_count = usize::from(query.template.sgid_count());
    let dgid_count = usize::from(query.template.dgid_count());
    let (gids, _) = context.data.get(MultiPathRecord::SIZE..).unwrap_or_default().as_chunks();
    if sgid_count == 0 || dgid_count == 0 || gids.len() < sgid_count + dgid_count {
        return Err(Refusal::invalid("it lacks the GIDs of one end"));
    }
    let resolve = |side, gids: &[[u8; 16]]| -> Result<Vec<PathEnd>, Refusal> {
        let registry = registry.read();
        let ends = gids.iter().map(|&gid| end_of_gid(context, &registry, side, Gid(gid)));
        ends.collect::<Result<_, _>>().map_err(|refusal| Refusal { status: Status::INVALID_GID, ..refusal })
    };
    let sources = resolve(Side::Source, &gids[..sgid_count])?;
    let destinations = resolve(Side::Destination, &gids[sgid_count..][..dgid_count])?;

    // Pairs that share neither port come first, and each pair's best path before any pair's second.
    let pairs = (0..dgid_count).flat_map(|shift| (0..sgid_count).map(move |at| (at, (at + shift) % dgid_count)));
    let mut of_pairs: Vec<_> = pairs.map(|(from, to)| finder.between(sources[from], destinations[to])).collect();
    let rounds = std::iter::from_fn(|| {
        let round: Vec<_> = of_pairs.iter_mut().filter_map(Iterator::next).take(MOST_PATHS.into()).collect();
        (!round.is_empty()).then_some(round)
    });
    let wanted = query.given(Component::PathCount, MultiPathRecord::path_count).unwrap_or(MOST_PATHS);
    reply::answer(context, PathEnd::lid_pairs(&sources, &destinations), rounds.flatten().take(wanted.into()))
}
