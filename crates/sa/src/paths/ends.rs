//! Resolves a request's SGID, DGID, SLID and DLID to ports, or explains why no port has the GID.

use weft_mad::{Gid, Guid, Lid};

use crate::refusal::{LogTopic, Refusal};
use crate::registry::Registry;
use crate::request::context::Context;
use crate::subnet::{EndPort, Subnet};

const FOREIGN: &str = "it has the prefix of another subnet";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Source,
    Destination,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PathEnd {
    pub port: EndPort,
    /// The GID of the port, of one of its aliases, or of a port in another subnet that this router port leads to.
    pub gid: Gid,
    /// The LID that the request names, if it names one.
    lid: Option<Lid>,
}

impl PathEnd {
    pub(crate) fn lids(self) -> impl ExactSizeIterator<Item = Lid> {
        let (first, last) = self.lid.map_or((self.port.lid(), self.port.lids.last()), |lid| (lid, lid));
        (first.0..=last.0).map(Lid)
    }

    /// Every pair of LIDs may have to be walked before one matches, so all of them count as the size of a query.
    pub(crate) fn lid_pairs(sources: &[Self], destinations: &[Self]) -> usize {
        let lid_count = |ends: &[Self]| ends.iter().map(|end| end.lids().len()).sum::<usize>();
        lid_count(sources).saturating_mul(lid_count(destinations))
    }
}

/// The ends that match `gid` and `lid`, among the ports that share a partition with the requester.
pub(crate) fn ends(
    context: &Context<'_>,
    registry: &Registry,
    side: Side,
    gid: Option<Gid>,
    lid: Option<Lid>,
) -> Result<Vec<PathEnd>, Refusal> {
    let subnet = context.subnet;
    if let Some(lid) = lid.filter(|&lid| subnet.by_lid(lid).is_none()) {
        return Err(Refusal::no_records(format!("no port has LID {lid}")));
    }
    let Some(gid) = gid else {
        let with_aliases = |port: EndPort| {
            let guids = [port.guid].into_iter().chain(registry.aliases.of_port(port.guid));
            guids.map(move |guid| PathEnd { port, gid: subnet.gid(guid), lid })
        };
        return Ok(context.visible_endpoints(lid).into_iter().flat_map(with_aliases).collect());
    };
    let end = match side {
        Side::Destination if !subnet.is_local(gid) => PathEnd { port: router_to(context, gid)?, gid, lid: None },
        _ => end_of_gid(context, registry, side, gid)?,
    };
    match lid {
        Some(lid) if !end.port.lids.contains(lid) => {
            Err(Refusal::invalid(format!("LID {lid} does not belong to {gid}")))
        }
        _ => Ok(vec![PathEnd { lid, ..end }]),
    }
}

pub(crate) fn end_of_gid(context: &Context<'_>, registry: &Registry, side: Side, gid: Gid) -> Result<PathEnd, Refusal> {
    let subnet = context.subnet;
    let refuse = |cause: String| match side {
        Side::Source => Refusal::no_records(format!("its SGID {gid}: {cause}")),
        Side::Destination => Refusal::no_records(cause).logged_as(LogTopic::Path { dgid: gid }),
    };
    match registry.find_port(subnet, gid.guid()) {
        _ if !subnet.is_local(gid) => Err(refuse(FOREIGN.into())),
        Some(port) if !context.can_see(port) => Err(refuse(format!("no partition joins it to {}", subnet.name(port)))),
        // The SGID is echoed unchanged. The DGID gets the subnet's prefix, even in place of the link-local one.
        Some(port) => {
            Ok(PathEnd { port, gid: if side == Side::Source { gid } else { subnet.gid(gid.guid()) }, lid: None })
        }
        None if registry.has_departed(gid.guid()) => {
            Err(Refusal::no_records(format!("the port with GID {gid} has left")))
        }
        None => Err(refuse(explain_unknown_guid(subnet, gid.guid()))),
    }
}

/// The router of the first matching prefix route, among the routers that are present and share a partition with the
/// requester.
fn router_to(context: &Context<'_>, gid: Gid) -> Result<EndPort, Refusal> {
    let usable = Vec::from_iter(context.subnet.routers().iter().copied().filter(|&router| context.can_see(router)));
    let mut routes = context.subnet.snapshot.policy.prefix_routes.routers_to(gid.prefix()).peekable();
    let remark =
        if routes.peek().is_some() { ", and no router that its prefix routes name can be reached" } else { "" };
    let found = routes.find_map(|named| usable.iter().find(|router| named.is_none_or(|guid| guid == router.guid)));
    found
        .copied()
        .ok_or_else(|| Refusal::no_records(format!("{FOREIGN}{remark}")).logged_as(LogTopic::Path { dgid: gid }))
}

/// Explains a GUID that no port here has. The usual cause is a host that bonds ports in two fabrics, and asks each
/// fabric for the GIDs of the other.
fn explain_unknown_guid(subnet: &Subnet, guid: Guid) -> String {
    let conclusion =
        "Unless it is down, it is in another subnet that uses the same prefix, and no path can join the two";
    let neighbours = [guid.0.checked_sub(1), guid.0.checked_add(1)].into_iter().flatten();
    let sibling = neighbours
        .filter_map(|it| subnet.by_guid(Guid(it)).filter(|port| !port.is_virtual()))
        .find_map(|port| subnet.topology().unlinked_sibling(port.at, guid));
    match sibling.map(|port| subnet.topology().name(port)) {
        Some(name) => format!("that looks like {name}, which is not cabled to this subnet. {conclusion}"),
        None => format!("no port with that GID has been seen here. {conclusion}"),
    }
}
