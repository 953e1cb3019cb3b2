//! One path for the operator: the record that a host would get and the hops that its packets take, or why there is none.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::sa::{ComponentMask, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Gid, Method, Moment, PKey, TransactionId};

use super::drops::Drops;
use super::walk::follow;
use super::{PathFinder, Side, ends};
use crate::context::Context;
use crate::registry::Registry;
use crate::subnet::{EndPort, Subnet};

#[derive(Clone, Debug)]
pub struct Trace {
    /// The ports that a packet leaves by, as far as it comes.
    pub exits: Vec<PortRef>,
    pub outcome: Result<PathRecord, NoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoPath {
    /// No port here has the GID, and no router leads to it. With the words that the log would have.
    Elsewhere(String),
    NoSharedPartition,
    /// In each of these partitions, which are all that the two share.
    BothLimited(Vec<PKey>),
    NoRoute,
    /// What in the QoS configuration rules it out.
    Policy(String),
}

pub fn trace(
    subnet: &Subnet,
    settings: &Settings,
    registry: &Registry,
    source: EndPort,
    destination: Gid,
    pkey: Option<PKey>,
) -> Trace {
    let (mut template, mut exits) = (PathRecord::default(), Vec::new());
    let mask = ComponentMask::of(pkey.map(|_| PathComponent::PKey));
    let context = Context {
        subnet,
        settings,
        now: Moment::START,
        from: Address::directed(),
        requester: source,
        is_trusted: false,
        header: SaHeader::request::<PathRecord>(Method::Get, TransactionId(0), mask),
        data: template.set_pkey(pkey.unwrap_or_default()).bytes(),
        readings: None,
    };
    let outcome = find(&context, registry, destination, pkey, &mut exits);
    Trace { exits, outcome }
}

fn find(
    context: &Context<'_>,
    registry: &Registry,
    gid: Gid,
    pkey: Option<PKey>,
    exits: &mut Vec<PortRef>,
) -> Result<PathRecord, NoPath> {
    let (subnet, source) = (context.subnet, context.requester);
    if let Some(destination) = registry.find_port(subnet, gid.guid()).filter(|_| subnet.is_local(gid)) {
        check_partitions(subnet, source, destination, pkey)?;
    }
    let end = |side, gid| {
        let found = ends(context, registry, side, Some(gid), None);
        found.map_err(|refusal| NoPath::Elsewhere(refusal.cause))?.pop().ok_or(NoPath::NoRoute)
    };
    let (from, to) = (end(Side::Source, subnet.gid(source.guid))?, end(Side::Destination, gid)?);
    check_partitions(subnet, source, to.port, pkey)?;

    let finder = PathFinder::new(context, context.query()).map_err(|refusal| NoPath::Policy(refusal.cause))?;
    let path = finder.between(from, to).next();
    let dlid = path.map_or(to.port.lid(), |path| path.dlid());
    let arrives = follow(subnet, &Drops::default(), source, to.port, dlid, |exit| exits.push(exit)).is_some();
    path.ok_or_else(|| match finder.obstacle() {
        Some(obstacle) => NoPath::Policy(obstacle.to_string()),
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
