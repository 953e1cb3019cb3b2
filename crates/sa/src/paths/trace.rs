//! Traces one path for the operator: the record that a host would get and its hops, or why there is no path.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::sa::{ComponentMask, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Gid, Method, Moment, PKey, TransactionId};

use super::dropped_sls::DroppedSls;
use super::ends::{Side, ends};
use super::finder::PathFinder;
use super::lft_walk::follow;
use crate::registry::Registry;
use crate::request::context::Context;
use crate::subnet::{EndPort, Subnet};

#[derive(Clone, Debug)]
pub struct PathTrace {
    /// The egress port of each hop, as far as a packet gets.
    pub egress_ports: Vec<PortRef>,
    pub outcome: Result<PathRecord, NoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoPath {
    /// No port here has the GID, and no router leads to it. Holds the cause as the log would give it.
    UnknownGid(String),
    NoSharedPartition,
    /// Both ports are limited members of every partition that they share. Holds those partitions.
    BothLimited(Vec<PKey>),
    NoRoute,
    /// The QoS configuration rules the path out, for this reason.
    Policy(String),
}

pub(crate) fn trace(
    subnet: &Subnet,
    settings: &Settings,
    registry: &Registry,
    source: EndPort,
    destination: Gid,
    pkey: Option<PKey>,
) -> PathTrace {
    let mut template = PathRecord::default();
    let mut egress_ports = Vec::new();
    let mask = ComponentMask::of(pkey.map(|_| PathComponent::PKey));
    let context = Context {
        subnet,
        settings,
        now: Moment::START,
        from: Address::directed(),
        requester: source,
        is_trusted: false,
        is_from_alias: false,
        header: SaHeader::request::<PathRecord>(Method::Get, TransactionId(0), mask),
        data: template.set_pkey(pkey.unwrap_or_default()).bytes(),
        readings: None,
    };
    let outcome = find(&context, registry, destination, pkey, &mut egress_ports);
    PathTrace { egress_ports, outcome }
}

fn find(
    context: &Context<'_>,
    registry: &Registry,
    gid: Gid,
    pkey: Option<PKey>,
    egress_ports: &mut Vec<PortRef>,
) -> Result<PathRecord, NoPath> {
    let subnet = context.subnet;
    let source = context.requester;
    if subnet.is_local(gid)
        && let Some(destination) = registry.find_port(subnet, gid.guid())
    {
        check_partitions(subnet, source, destination, pkey)?;
    }
    let end = |side, gid| {
        let found = ends(context, registry, side, Some(gid), None);
        found.map_err(|refusal| NoPath::UnknownGid(refusal.cause))?.pop().ok_or(NoPath::NoRoute)
    };
    let from = end(Side::Source, subnet.gid(source.guid))?;
    let to = end(Side::Destination, gid)?;
    check_partitions(subnet, source, to.port, pkey)?;

    let finder = PathFinder::new(context, context.query()).map_err(|refusal| NoPath::Policy(refusal.cause))?;
    let path = finder.between(from, to).next();
    let dlid = path.map_or(to.port.lid(), |path| path.dlid());
    let arrives =
        follow(subnet, &DroppedSls::default(), source, to.port, dlid, |egress| egress_ports.push(egress)).is_some();
    path.ok_or_else(|| match finder.denial() {
        Some(denial) => NoPath::Policy(denial.to_string()),
        None if arrives => NoPath::Policy("no MTU, rate or P_Key suits both the links and the policy".into()),
        None => NoPath::NoRoute,
    })
}

fn check_partitions(subnet: &Subnet, source: EndPort, destination: EndPort, asked: Option<PKey>) -> Result<(), NoPath> {
    let is_asked = |key: &PKey| asked.is_none_or(|asked| asked.partition() == key.partition());
    if subnet.usable_pkeys(source, subnet.pkeys(destination)).any(|key| is_asked(&key)) {
        return Ok(());
    }
    let own = subnet.pkeys(source).iter().copied().filter(is_asked);
    let shared: Vec<PKey> = own.filter(|&key| subnet.is_member(destination, key)).collect();
    Err(if shared.is_empty() { NoPath::NoSharedPartition } else { NoPath::BothLimited(shared) })
}
