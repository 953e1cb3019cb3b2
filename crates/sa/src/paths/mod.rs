//! The path records between two ports.

mod ends;
mod walk;

use weft_mad::sa::{Lifetime, PathComponent as Component, PathRecord, Rate, Selector};
use weft_mad::{Lid, Mtu, PKey, ServiceLevel, Status};

use crate::context::Context;
use crate::query::Query;
use crate::refusal::Refusal;
pub use ends::{End, Side, ends, named_end};
use walk::walk;

/// Paths whose LIDs differ at both ends are the most likely to differ on the way.
const PREFERRED: u8 = 0;
const OTHER: u8 = 2;

/// What a request asks of each path, apart from its ends.
pub struct PathFinder<'a> {
    context: &'a Context<'a>,
    query: Query<PathRecord>,
}

impl<'a> PathFinder<'a> {
    pub fn new(context: &'a Context<'a>, query: Query<PathRecord>) -> Result<Self, Refusal> {
        query.check_codes()?;
        if query.has(Component::ServiceIdHigh) != query.has(Component::ServiceIdLow) {
            return Err(Refusal::new(Status::INSUFFICIENT_COMPONENTS, "the request has half of a ServiceID"));
        }
        Ok(Self { context, query })
    }

    /// One for each pair of LIDs, the preferred ones first.
    pub fn between(&self, source: End, destination: End) -> impl Iterator<Item = PathRecord> {
        let pkey = self.pkey(source, destination);
        let matched = source.lids().zip(destination.lids()).map(|lids| (lids, PREFERRED));
        let crossed = (0..).zip(source.lids()).flat_map(move |(rank, slid)| {
            let others = (0..).zip(destination.lids()).filter(move |&(other, _)| other != rank);
            others.map(move |(_, dlid): (usize, Lid)| ((slid, dlid), OTHER))
        });
        matched.chain(crossed).map_while(move |pair| Some((pair, pkey?))).filter_map(
            move |((lids, preference), pkey)| {
                let mut path = self.path(source, destination, lids)?;
                let is_wanted =
                    self.query.given(Component::Preference, PathRecord::preference).is_none_or(|it| it == preference);
                is_wanted.then(|| *path.set_pkey(pkey).set_preference(preference))
            },
        )
    }

    /// A requested key is returned as it came: IPoIB sets the membership bit even where it is a limited member.
    fn pkey(&self, source: End, destination: End) -> Option<PKey> {
        let subnet = self.context.subnet;
        let mut usable = subnet.usable_pkeys(source.port, subnet.pkeys(destination.port));
        match self.query.given(Component::PKey, PathRecord::pkey) {
            _ if self.query.given(Component::RawTraffic, PathRecord::raw_traffic) == Some(true) => {
                subnet.can_see(source.port, destination.port).then_some(PKey(0))
            }
            Some(asked) => usable.any(|key| key.partition() == asked.partition()).then_some(asked),
            None => usable.next(),
        }
    }

    /// Where routes are layered, any level but the pair's own could close a credit loop, and so has no path.
    fn service_level(&self, slid: Lid, dlid: Lid) -> Option<ServiceLevel> {
        let levels = &self.context.subnet.snapshot.routes.levels;
        let own = levels.level(slid, dlid);
        let asked = self.query.given(Component::ServiceLevel, PathRecord::service_level).unwrap_or(own);
        (asked == own || !levels.is_layered()).then_some(asked)
    }

    fn path(&self, source: End, destination: End, (slid, dlid): (Lid, Lid)) -> Option<PathRecord> {
        let (Context { subnet, settings, .. }, query) = (self.context, &self.query);
        let level = self.service_level(slid, dlid)?;
        let forward = walk(subnet, source.port, destination.port, dlid)?;
        let back = walk(subnet, destination.port, source.port, slid);
        if back.is_none() && query.given(Component::Reversible, PathRecord::reversible) == Some(true) {
            return None;
        }
        // A connection has one MTU for both ways, and the way back may take other trunks.
        let largest = back.map_or(forward.mtu, |back| back.mtu.min(forward.mtu));
        let mtu = Mtu::all().rev().find(|&mtu| mtu <= largest && query.accepts(Component::Mtu, mtu.0))?;

        let is_accepted = |rate: Rate| query.accepts(Component::Rate, rate.0);
        let fastest = match query.selector(Component::Rate) {
            Some(Selector::LessThan) => Rate::all().rev().find(|&rate| rate <= forward.rate && is_accepted(rate))?,
            _ => forward.rate,
        };
        let can_report = |rate| self.context.can_report(rate, &[source.port, destination.port]);
        let rate = Some(fastest.lowered_to(can_report)).filter(|&rate| is_accepted(rate))?;

        let longest = if source.port == destination.port { 0 } else { settings.subnet_timeout };
        let lifetime = (0..=longest).rev().find(|&code| query.accepts(Component::Lifetime, code))?;

        let mut path = PathRecord::default();
        path.set_sgid(source.gid)
            .set_dgid(destination.gid)
            .set_slid(slid)
            .set_dlid(dlid)
            .set_reversible(back.is_some());
        path.set_service_level(level);
        Some(*set_limits(&mut path, mtu, rate, Lifetime(lifetime)))
    }
}

pub fn set_limits(path: &mut PathRecord, mtu: Mtu, rate: Rate, lifetime: Lifetime) -> &mut PathRecord {
    path.set_mtu_selector(Selector::Exactly).set_mtu(mtu).set_rate_selector(Selector::Exactly).set_rate(rate);
    path.set_lifetime_selector(Selector::Exactly).set_lifetime(lifetime)
}
