//! `groups`: the multicast groups and their members.

use std::collections::BTreeMap;

use weft_api::commands::groups::{GroupEntry, GroupList, GroupsRequest, Member};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::{Endpoint, Topology};
use weft_mad::{Gid, Guid, Lid};
use weft_sa::GroupListing;
use weft_text::natural_key;

use crate::naming::{Address, Names};

pub fn list(topology: &Topology, mut groups: Vec<GroupListing>, request: &GroupsRequest) -> Result<GroupList, Refusal> {
    let names = Names::new(topology);
    let ports: BTreeMap<Guid, Endpoint<'_>> = topology.endpoints().map(|it| (it.guid, it)).collect();
    match request.name.as_deref().map(|text| (text, Address::parse(text))) {
        Some((_, Some(Address::Gid(mgid)))) if mgid.is_multicast() => groups = vec![find(groups, mgid)?],
        Some((_, Some(Address::Lid(mlid)))) if mlid >= Lid::MIN_MULTICAST => {
            groups.retain(|group| group.record.mlid() == mlid);
        }
        Some((text, _)) => {
            let is_named = names.find_endpoints(text)?;
            groups
                .retain(|group| group.members.iter().any(|(guid, _)| ports.get(guid).is_some_and(|&it| is_named(it))));
        }
        None => {}
    }
    Ok(GroupList { groups: groups.iter().map(|group| describe(group, &names, &ports)).collect() })
}

fn find(groups: Vec<GroupListing>, mgid: Gid) -> Result<GroupListing, Refusal> {
    match groups.into_iter().min_by_key(|group| group.record.mgid().bits() ^ mgid.bits()) {
        Some(group) if group.record.mgid() == mgid => Ok(group),
        nearest => {
            let hint = nearest.map(|group| format!("; the nearest is {}", group.record.mgid())).unwrap_or_default();
            Err(RefusalKind::BadName.because(format_args!("there is no group {mgid}{hint}")))
        }
    }
}

fn describe(group: &GroupListing, names: &Names<'_>, ports: &BTreeMap<Guid, Endpoint<'_>>) -> GroupEntry {
    let members = group.members.iter().filter_map(|(guid, state)| {
        Some(Member { port: names.endpoint(*ports.get(guid)?), receives: state.receives() })
    });
    let record = &group.record;
    let mut members = Vec::from_iter(members);
    members.sort_by_cached_key(|member| natural_key(&member.port.to_string()));
    GroupEntry {
        mgid: record.mgid().to_string(),
        mlid: record.mlid().0,
        pkey: record.pkey().to_string(),
        qkey: record.q_key().to_string(),
        mtu_bytes: record.mtu().bytes(),
        megabits_per_second: record.rate().megabits(),
        sl: record.service_level().0,
        is_permanent: group.is_permanent,
        members,
    }
}
