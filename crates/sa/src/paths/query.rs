//! Answers a path query: Get or GetTable of PathRecord.

use parking_lot::RwLockReadGuard;
use weft_mad::sa::{PathComponent as Component, PathRecord, Record, SaAttribute, SaHeader};
use weft_mad::{Gid, Lid, Method, Scope, Status};

use super::ends::{PathEnd, Side, ends};
use super::finder::{PathFinder, set_limits};
use crate::limits::INLINE_LID_PAIRS;
use crate::refusal::{LogTopic, Refusal};
use crate::registry::Registry;
use crate::request::context::Context;
use crate::request::matching::Query;
use crate::request::reply::{self, HandlerResult};
use crate::subnet::Subnet;

pub(crate) fn query(context: &Context<'_>, registry: RwLockReadGuard<'_, Registry>) -> HandlerResult {
    let query = context.query::<PathRecord>();
    let finder = PathFinder::new(context, query)?;
    let sgid = query.given(Component::Sgid, PathRecord::sgid);
    let slid = query.given(Component::Slid, PathRecord::slid);
    let dgid = query.given(Component::Dgid, PathRecord::dgid);
    let dlid = query.given(Component::Dlid, PathRecord::dlid);
    if let Some(mgid) = dgid.filter(|dgid| dgid.is_multicast()) {
        return to_group(context, &registry, query, mgid);
    }
    let sources = ends(context, &registry, Side::Source, sgid, slid)?;
    let destinations = ends(context, &registry, Side::Destination, dgid, dlid)?;
    drop(registry);

    // A Get returns one path, even if the LMC or a wildcard gives more.
    let (per_pair, in_all) = match (context.method(), query.given(Component::PathCount, PathRecord::path_count)) {
        (Method::Get, _) => (1, 1),
        (_, count) => (count.map_or(usize::MAX, usize::from), usize::MAX),
    };
    let pairs = sources.iter().flat_map(|&source| destinations.iter().map(move |&destination| (source, destination)));
    let paths = pairs.flat_map(|(source, destination)| finder.between(source, destination).take(per_pair));
    let answer = reply::answer(context, PathEnd::lid_pairs(&sources, &destinations), paths.take(in_all));
    answer.map_err(|refusal| match (finder.denial(), &destinations[..]) {
        (Some(denial), [first, ..]) if refusal.status == Status::NO_RECORDS && (dgid.is_some() || dlid.is_some()) => {
            Refusal::no_records(denial.to_string()).logged_as(LogTopic::Path { dgid: first.gid })
        }
        _ => refusal,
    })
}

/// Whether this is a path query that names both ends, and so has few pairs of LIDs to walk.
pub(crate) fn is_small_query(header: &SaHeader, data: &[u8], subnet: &Subnet, registry: &Registry) -> bool {
    let is_query = matches!(header.common().method(), Method::Get | Method::GetTable);
    if !is_query || header.attribute() != SaAttribute::PathRecord {
        return false;
    }
    let query = Query::new(PathRecord::from_bytes(data), header.mask());
    let choices = |gid: Component, lid: Option<Lid>| match (query.has(gid), lid) {
        (true, Some(_)) => 1,
        (true, None) => subnet.snapshot.lmc.lid_count().into(),
        (false, Some(lid)) => 1 + subnet.by_lid(lid).map_or(0, |port| registry.aliases.of_port(port.guid).count()),
        (false, None) => usize::MAX,
    };
    let sources = choices(Component::Sgid, query.given(Component::Slid, PathRecord::slid));
    sources.saturating_mul(choices(Component::Dgid, query.given(Component::Dlid, PathRecord::dlid))) <= INLINE_LID_PAIRS
}

/// Answers a query whose DGID is an MGID. If the request names a source, that must be a member of the group.
fn to_group(context: &Context<'_>, registry: &Registry, mut query: Query<PathRecord>, mgid: Gid) -> HandlerResult {
    let group =
        registry.groups.get(mgid).filter(|group| context.subnet.is_member(context.requester, group.record.pkey()));
    let group = group.ok_or_else(|| Refusal::no_records(format!("there is no group {mgid}")))?;
    let sgid = query.take(Component::Sgid, PathRecord::sgid);
    let slid = query.take(Component::Slid, PathRecord::slid);
    let mut path = PathRecord::default();
    if sgid.is_some() || slid.is_some() {
        let sources = ends(context, registry, Side::Source, sgid, slid)?;
        let source = sources.into_iter().find(|source| group.members.contains_key(&source.gid.guid()));
        let source = source.ok_or_else(|| Refusal::no_records(format!("its source is not in {mgid}")))?;
        path.set_sgid(source.gid).set_slid(slid.unwrap_or(source.port.lid()));
    }
    let group = &group.record;
    path.set_dgid(mgid).set_dlid(group.mlid()).set_pkey(group.pkey()).set_path_count(1);
    path.set_service_level(group.service_level())
        .set_traffic_class(group.traffic_class())
        .set_flow_label(group.flow_label());
    path.set_hop_limit(if mgid.scope() == Scope::LINK_LOCAL { group.hop_limit() } else { u8::MAX });
    set_limits(&mut path, group.mtu(), group.rate(), group.lifetime());
    reply::select(context, &query, 1, [path].into_iter())
}
