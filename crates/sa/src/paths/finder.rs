//! Builds the PathRecords between two ends, with the SL, MTU, rate and lifetime that the request may have.

use std::cell::Cell;

use weft_config::qos_policy::QosLevel;
use weft_mad::sa::{Lifetime, PathComponent as Component, PathRecord, Rate, Selector};
use weft_mad::{Lid, Mtu, Sl, Status};

use super::dropped_sls::DroppedSls;
use super::ends::PathEnd;
use super::lft_walk::{Route, walk};
use super::qos::{PathQos, QosDenial, QosResolver};
use crate::refusal::Refusal;
use crate::request::context::Context;
use crate::request::matching::Query;
use crate::subnet::{Capacity, EndPort};

/// The values of Preference. Paths whose LIDs differ at both ends are the most likely to take different routes.
const PREFERRED: u8 = 0;
const OTHER: u8 = 2;

/// Finds the paths that meet one request, for any pair of ends.
pub(crate) struct PathFinder<'a> {
    context: &'a Context<'a>,
    query: Query<PathRecord>,
    qos_resolver: QosResolver<'a>,
    dropped_sls: DroppedSls,
    denial: Cell<Option<QosDenial>>,
}

impl<'a> PathFinder<'a> {
    pub(crate) fn new(context: &'a Context<'a>, query: Query<PathRecord>) -> Result<Self, Refusal> {
        query.check_codes()?;
        if query.has(Component::ServiceIdHigh) != query.has(Component::ServiceIdLow) {
            return Err(Refusal::new(Status::INSUFFICIENT_COMPONENTS, "the request has half of a ServiceID"));
        }
        let dropped_sls = if context.settings.qos { DroppedSls::new(context.settings) } else { DroppedSls::default() };
        Ok(Self {
            context,
            query,
            qos_resolver: QosResolver::new(context, &query),
            dropped_sls,
            denial: Cell::new(None),
        })
    }

    /// One path for each pair of LIDs, the preferred ones first.
    pub(crate) fn between(&self, source: PathEnd, destination: PathEnd) -> impl Iterator<Item = PathRecord> {
        let (qos, back) = match self.qos_resolver.between(source.port, destination.port) {
            Ok(qos) => (Some(qos), self.qos_resolver.between(destination.port, source.port).ok()),
            Err(denial) => {
                self.denial.set(denial);
                (None, None)
            }
        };
        let matched = source.lids().zip(destination.lids()).map(|lids| (lids, PREFERRED));
        let crossed = (0..).zip(source.lids()).flat_map(move |(rank, slid)| {
            let others = (0..).zip(destination.lids()).filter(move |&(other, _)| other != rank);
            others.map(move |(_, dlid): (usize, Lid)| ((slid, dlid), OTHER))
        });
        let wanted = self.query.given(Component::Preference, PathRecord::preference);
        let pairs = matched.chain(crossed).map_while(move |pair| Some((pair, qos?)));
        pairs.filter_map(move |((lids, preference), qos)| {
            let mut path = self.path(source, destination, lids, qos, back)?;
            wanted.is_none_or(|it| it == preference).then(|| *path.set_preference(preference))
        })
    }

    /// Why the last pair that the QoS configuration ruled out has no path.
    pub(crate) fn denial(&self) -> Option<QosDenial> {
        self.denial.get()
    }

    fn path(
        &self,
        source: PathEnd,
        destination: PathEnd,
        (slid, dlid): (Lid, Lid),
        qos: PathQos<'_>,
        return_qos: Option<PathQos<'_>>,
    ) -> Option<PathRecord> {
        let subnet = self.context.subnet;
        let ports = [source.port, destination.port];
        let forward = walk(subnet, &self.dropped_sls, source.port, destination.port, dlid)?;
        let routed = (subnet.routed_lid(source.port, slid), subnet.routed_lid(destination.port, dlid));
        let sl = match self.service_level(routed, qos, forward) {
            Ok(sl) => sl,
            Err(denial) => {
                self.denial.set(denial);
                return None;
            }
        };
        let back = walk(subnet, &self.dropped_sls, destination.port, source.port, slid);
        // A connection has one MTU for both directions, and the return route may take other ISLs.
        let mtu = back.map_or(forward.capacity.mtu, |back| back.capacity.mtu.min(forward.capacity.mtu));
        let capacity = Capacity { mtu, ..forward.capacity };
        let (mtu, rate, lifetime) = self.limits(ports, capacity, qos.qos_level)?;

        // The policy may give the return path another QoS level, which must meet the request too.
        let is_reversible = back.zip(return_qos).is_some_and(|(back, other)| {
            self.service_level((routed.1, routed.0), other, back).is_ok()
                && (other.qos_level == qos.qos_level || self.limits(ports, capacity, other.qos_level).is_some())
        });
        if !is_reversible && self.query.given(Component::Reversible, PathRecord::reversible) == Some(true) {
            return None;
        }
        let mut path = PathRecord::default();
        path.set_sgid(source.gid).set_dgid(destination.gid).set_slid(slid).set_dlid(dlid);
        path.set_reversible(is_reversible).set_pkey(qos.pkey).set_service_level(sl);
        // Linux adds a GRH, which a virtual port needs, only if the HopLimit is above 0.
        let local_limit =
            if ports.iter().any(|port| port.is_virtual()) { self.context.settings.virt_default_hop_limit } else { 0 };
        path.set_hop_limit(if subnet.is_local(destination.gid) { local_limit } else { u8::MAX });
        Some(*set_limits(&mut path, mtu, rate, lifetime))
    }

    /// If the routing engine assigns SLs, any SL but the pair's own could close a credit loop, and so has no path.
    fn service_level(&self, (slid, dlid): (Lid, Lid), qos: PathQos<'_>, route: Route) -> Result<Sl, Option<QosDenial>> {
        let levels = &self.context.subnet.snapshot.routes.path_sls;
        let asked = self.query.given(Component::ServiceLevel, PathRecord::service_level);
        if levels.is_layered() {
            return Some(levels.sl(slid, dlid)).filter(|&own| asked.is_none_or(|asked| asked == own)).ok_or(None);
        }
        let sl = asked.unwrap_or(qos.service_level);
        if qos.qos_level.is_some() && sl != qos.service_level {
            Err(Some(QosDenial::WrongSl { asked: sl, given: qos.service_level }))
        } else if route.dropped.contains(sl) {
            Err(Some(QosDenial::Dropped(sl)))
        } else {
            Ok(sl)
        }
    }

    /// The highest MTU, rate and lifetime that the links, the QoS policy and the request allow.
    fn limits(
        &self,
        ports: [EndPort; 2],
        links: Capacity,
        qos_level: Option<&QosLevel>,
    ) -> Option<(Mtu, Rate, Lifetime)> {
        let query = &self.query;
        let most = links.within(Capacity {
            mtu: qos_level.and_then(|level| level.mtu_limit).unwrap_or(links.mtu),
            rate: qos_level.and_then(|level| level.rate_limit).unwrap_or(links.rate),
        });
        let mtu = Mtu::all().rev().find(|&mtu| mtu <= most.mtu && query.accepts(Component::Mtu, mtu.0))?;

        let is_accepted = |rate: Rate| query.accepts(Component::Rate, rate.0);
        let fastest = match query.selector(Component::Rate) {
            Some(Selector::LessThan) => Rate::all().rev().find(|&rate| rate <= most.rate && is_accepted(rate))?,
            _ => most.rate,
        };
        let rate =
            Some(fastest.lowered_to(|rate| self.context.can_report(rate, &ports))).filter(|&it| is_accepted(it))?;

        let longest = match qos_level.and_then(|level| level.lifetime) {
            _ if ports[0] == ports[1] => 0,
            Some(lifetime) => lifetime.0,
            None => self.context.settings.subnet_timeout,
        };
        let lifetime = (0..=longest).rev().find(|&code| query.accepts(Component::Lifetime, code))?;
        Some((mtu, rate, Lifetime(lifetime)))
    }
}

pub(crate) fn set_limits(path: &mut PathRecord, mtu: Mtu, rate: Rate, lifetime: Lifetime) -> &mut PathRecord {
    path.set_mtu_selector(Selector::Exactly).set_mtu(mtu).set_rate_selector(Selector::Exactly).set_rate(rate);
    path.set_lifetime_selector(Selector::Exactly).set_lifetime(lifetime)
}
