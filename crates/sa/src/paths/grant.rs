//! The P_Key and the service level that the partitions and the QoS policy give to a pair of ports.

use std::fmt;

use weft_config::qos_policy::{PathRequest, RuleSet, Terms};
use weft_mad::sa::{PathComponent as Component, PathRecord};
use weft_mad::{PKey, ServiceLevel};

use super::rules::Rules;
use crate::context::Context;
use crate::query::Query;
use crate::subnet::EndPort;

#[derive(Clone, Copy, Debug)]
pub struct Grant<'a> {
    pub pkey: PKey,
    /// Unless the routes dictate another.
    pub service_level: ServiceLevel,
    pub terms: Option<&'a Terms>,
}

/// Why the administrator's configuration leaves no path.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    PKey,
    Level { asked: ServiceLevel, given: ServiceLevel },
    Dropped(ServiceLevel),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PKey => f.write_str("its level in the QoS policy allows none of the P_Keys that it could use"),
            Self::Level { asked, given } => write!(f, "it asks for SL {asked}, and the QoS policy gives SL {given}"),
            Self::Dropped(level) => {
                write!(f, "an SL-to-VL table on the way maps its SL {level} to VL15, which drops it")
            }
        }
    }
}

/// Those of one request.
pub struct Grants<'a> {
    context: &'a Context<'a>,
    /// With those of them that the request can match.
    rules: Option<(&'a Rules, RuleSet)>,
    pkey: Option<PKey>,
    is_raw: bool,
}

impl<'a> Grants<'a> {
    pub fn new(context: &'a Context<'a>, query: &Query<PathRecord>) -> Self {
        let request = PathRequest {
            service_id: query.given(Component::ServiceIdLow, PathRecord::service_id),
            qos_class: query.given(Component::QosClass, PathRecord::qos_class),
            pkey: query.given(Component::PKey, PathRecord::pkey),
        };
        let rules = context.subnet.rules().filter(|_| context.settings.qos);
        let is_raw = query.given(Component::RawTraffic, PathRecord::raw_traffic) == Some(true);
        let rules = rules.map(|rules| (rules, rules.matcher.rules_for_request(request)));
        Self { context, rules, pkey: request.pkey, is_raw }
    }

    /// The error is `None` where the ports have no partition to use, whatever the QoS policy says.
    pub fn between(&self, source: EndPort, destination: EndPort) -> Result<Grant<'a>, Option<Obstacle>> {
        let Context { subnet, settings, .. } = self.context;
        let terms = self.rules.as_ref().and_then(|(rules, request)| rules.terms(subnet, request, source, destination));
        let usable = || subnet.usable_pkeys(source, subnet.pkeys(destination));
        let pkey = match (self.pkey, terms.filter(|terms| terms.limits_pkeys())) {
            _ if self.is_raw => preferred(usable()).or((source == destination).then_some(PKey(0))).ok_or(None)?,
            // It is returned as it came: IPoIB sets the membership bit even where it is a limited member.
            (Some(asked), limit) => {
                usable().find(|key| key.partition() == asked.partition()).ok_or(None)?;
                limit.is_none_or(|limit| limit.allows(asked)).then_some(asked).ok_or(Obstacle::PKey)?
            }
            (None, Some(limit)) => {
                let allowed = usable().filter(|&key| limit.allows(key));
                PKey(allowed.map(PKey::partition).min().ok_or(Obstacle::PKey)?)
            }
            (None, None) => preferred(usable()).ok_or(None)?,
        };
        let of_partition = || settings.qos.then(|| subnet.snapshot.policy.partitions.service_level(pkey)).flatten();
        let service_level = terms.map(|terms| terms.service_level).or_else(of_partition).unwrap_or_default();
        Ok(Grant { pkey: if self.is_raw { PKey(0) } else { pkey }, service_level, terms })
    }
}

/// In the order of OpenSM on a little-endian host, low byte first, so that a pair keeps its partition and its SL when
/// we take over. The default partition comes last.
fn preferred(keys: impl Iterator<Item = PKey>) -> Option<PKey> {
    keys.min_by_key(|key| (key.partition().swap_bytes(), !key.is_full()))
}
