//! The path records between two ports.

mod drops;
mod ends;
mod grant;
mod rules;
mod trace;
mod walk;

use std::cell::Cell;

use drops::Drops;
pub use ends::{End, Side, ends, named_end};
use grant::{Grant, Grants, Obstacle};
pub use rules::Rules;
pub use trace::{NoPath, Trace, trace};
use walk::{Way, walk};
use weft_config::qos_policy::Terms;
use weft_mad::sa::{Lifetime, PathComponent as Component, PathRecord, Rate, Selector};
use weft_mad::{Lid, Mtu, ServiceLevel, Status};

use crate::context::Context;
use crate::query::Query;
use crate::refusal::Refusal;
use crate::subnet::{Capacity, EndPort};

/// Paths whose LIDs differ at both ends are the most likely to differ on the way.
const PREFERRED: u8 = 0;
const OTHER: u8 = 2;

/// What a request asks of each path, apart from its ends.
pub struct PathFinder<'a> {
    context: &'a Context<'a>,
    query: Query<PathRecord>,
    grants: Grants<'a>,
    drops: Drops,
    obstacle: Cell<Option<Obstacle>>,
}

impl<'a> PathFinder<'a> {
    pub fn new(context: &'a Context<'a>, query: Query<PathRecord>) -> Result<Self, Refusal> {
        query.check_codes()?;
        if query.has(Component::ServiceIdHigh) != query.has(Component::ServiceIdLow) {
            return Err(Refusal::new(Status::INSUFFICIENT_COMPONENTS, "the request has half of a ServiceID"));
        }
        let drops = if context.settings.qos { Drops::new(context.settings) } else { Drops::default() };
        Ok(Self { context, query, grants: Grants::new(context, &query), drops, obstacle: Cell::new(None) })
    }

    /// One for each pair of LIDs, the preferred ones first.
    pub fn between(&self, source: End, destination: End) -> impl Iterator<Item = PathRecord> {
        let grant = self.grants.between(source.port, destination.port);
        let grant = grant.inspect_err(|&obstacle| self.obstacle.set(obstacle)).ok();
        let back = grant.and_then(|_| self.grants.between(destination.port, source.port).ok());
        let matched = source.lids().zip(destination.lids()).map(|lids| (lids, PREFERRED));
        let crossed = (0..).zip(source.lids()).flat_map(move |(rank, slid)| {
            let others = (0..).zip(destination.lids()).filter(move |&(other, _)| other != rank);
            others.map(move |(_, dlid): (usize, Lid)| ((slid, dlid), OTHER))
        });
        let wanted = self.query.given(Component::Preference, PathRecord::preference);
        let pairs = matched.chain(crossed).map_while(move |pair| Some((pair, grant?)));
        pairs.filter_map(move |((lids, preference), grant)| {
            let mut path = self.path(source, destination, lids, grant, back)?;
            wanted.is_none_or(|it| it == preference).then(|| *path.set_preference(preference))
        })
    }

    /// Why the last pair that the QoS configuration ruled out has no path.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle.get()
    }

    fn path(
        &self,
        source: End,
        destination: End,
        (slid, dlid): (Lid, Lid),
        grant: Grant<'_>,
        grant_back: Option<Grant<'_>>,
    ) -> Option<PathRecord> {
        let (subnet, ports) = (self.context.subnet, [source.port, destination.port]);
        let forward = walk(subnet, &self.drops, source.port, destination.port, dlid)?;
        let level = self.service_level((slid, dlid), grant, forward);
        let level = level.inspect_err(|&obstacle| self.obstacle.set(obstacle)).ok()?;
        let back = walk(subnet, &self.drops, destination.port, source.port, slid);
        // A connection has one MTU for both ways, and the way back may take other trunks.
        let mtu = back.map_or(forward.capacity.mtu, |back| back.capacity.mtu.min(forward.capacity.mtu));
        let capacity = Capacity { mtu, ..forward.capacity };
        let (mtu, rate, lifetime) = self.limits(ports, capacity, grant.terms)?;

        // The policy may give the way back other terms, which must meet the request too.
        let is_reversible = back.zip(grant_back).is_some_and(|(back, other)| {
            self.service_level((dlid, slid), other, back).is_ok()
                && (other.terms == grant.terms || self.limits(ports, capacity, other.terms).is_some())
        });
        if !is_reversible && self.query.given(Component::Reversible, PathRecord::reversible) == Some(true) {
            return None;
        }
        let mut path = PathRecord::default();
        path.set_sgid(source.gid).set_dgid(destination.gid).set_slid(slid).set_dlid(dlid);
        path.set_reversible(is_reversible).set_pkey(grant.pkey).set_service_level(level);
        path.set_hop_limit(if subnet.is_local(destination.gid) { 0 } else { u8::MAX });
        Some(*set_limits(&mut path, mtu, rate, lifetime))
    }

    /// Where routes are layered, any level but the pair's own could close a credit loop, and so has no path.
    fn service_level(
        &self,
        (slid, dlid): (Lid, Lid),
        grant: Grant<'_>,
        way: Way,
    ) -> Result<ServiceLevel, Option<Obstacle>> {
        let levels = &self.context.subnet.snapshot.routes.path_sls;
        let asked = self.query.given(Component::ServiceLevel, PathRecord::service_level);
        if levels.is_layered() {
            return Some(levels.sl(slid, dlid)).filter(|&own| asked.is_none_or(|asked| asked == own)).ok_or(None);
        }
        let level = asked.unwrap_or(grant.service_level);
        if grant.terms.is_some() && level != grant.service_level {
            Err(Some(Obstacle::Level { asked: level, given: grant.service_level }))
        } else if way.dropped.contains(level) {
            Err(Some(Obstacle::Dropped(level)))
        } else {
            Ok(level)
        }
    }

    /// The most that the links, the policy and the request allow.
    fn limits(&self, ports: [EndPort; 2], links: Capacity, terms: Option<&Terms>) -> Option<(Mtu, Rate, Lifetime)> {
        let query = &self.query;
        let most = links.within(Capacity {
            mtu: terms.and_then(|terms| terms.mtu_limit).unwrap_or(links.mtu),
            rate: terms.and_then(|terms| terms.rate_limit).unwrap_or(links.rate),
        });
        let mtu = Mtu::all().rev().find(|&mtu| mtu <= most.mtu && query.accepts(Component::Mtu, mtu.0))?;

        let is_accepted = |rate: Rate| query.accepts(Component::Rate, rate.0);
        let fastest = match query.selector(Component::Rate) {
            Some(Selector::LessThan) => Rate::all().rev().find(|&rate| rate <= most.rate && is_accepted(rate))?,
            _ => most.rate,
        };
        let rate =
            Some(fastest.lowered_to(|rate| self.context.can_report(rate, &ports))).filter(|&it| is_accepted(it))?;

        let longest = match terms.and_then(|terms| terms.lifetime) {
            _ if ports[0] == ports[1] => 0,
            Some(lifetime) => lifetime.0,
            None => self.context.settings.subnet_timeout,
        };
        let lifetime = (0..=longest).rev().find(|&code| query.accepts(Component::Lifetime, code))?;
        Some((mtu, rate, Lifetime(lifetime)))
    }
}

pub fn set_limits(path: &mut PathRecord, mtu: Mtu, rate: Rate, lifetime: Lifetime) -> &mut PathRecord {
    path.set_mtu_selector(Selector::Exactly).set_mtu(mtu).set_rate_selector(Selector::Exactly).set_rate(rate);
    path.set_lifetime_selector(Selector::Exactly).set_lifetime(lifetime)
}
