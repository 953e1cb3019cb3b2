//! The P_Key, SL and QoS level that the partitions and the QoS policy give to a pair of ports.

use std::fmt;

use weft_config::qos_policy::{PathRequest, QosLevel, RuleSet};
use weft_mad::sa::{PathComponent as Component, PathRecord};
use weft_mad::{PKey, Sl};

use crate::request::context::Context;
use crate::request::matching::Query;
use crate::subnet::{EndPort, QosRules};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PathQos<'a> {
    pub pkey: PKey,
    /// A routing engine that assigns SLs overrides this.
    pub service_level: Sl,
    pub qos_level: Option<&'a QosLevel>,
}

/// Why the QoS configuration allows no path.
#[derive(Clone, Copy, Debug)]
pub(crate) enum QosDenial {
    PKey,
    WrongSl { asked: Sl, given: Sl },
    Dropped(Sl),
}

impl fmt::Display for QosDenial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PKey => f.write_str("its level in the QoS policy allows none of the P_Keys that it could use"),
            Self::WrongSl { asked, given } => write!(f, "it asks for SL {asked}, and the QoS policy gives SL {given}"),
            Self::Dropped(sl) => {
                write!(f, "an SL-to-VL table on the route maps its SL {sl} to VL15, which drops it")
            }
        }
    }
}

/// Finds the [`PathQos`] of each pair of ports in one request.
pub(crate) struct QosResolver<'a> {
    context: &'a Context<'a>,
    /// The QoS policy's rules, and the subset that the request can match.
    rules: Option<(&'a QosRules, RuleSet)>,
    pkey: Option<PKey>,
    is_raw: bool,
}

impl<'a> QosResolver<'a> {
    pub(crate) fn new(context: &'a Context<'a>, query: &Query<PathRecord>) -> Self {
        let request = PathRequest {
            service_id: query.given(Component::ServiceIdLow, PathRecord::service_id),
            qos_class: query.given(Component::QosClass, PathRecord::qos_class),
            pkey: query.given(Component::PKey, PathRecord::pkey),
        };
        let rules = if context.settings.qos { context.subnet.rules() } else { None };
        let is_raw = query.given(Component::RawTraffic, PathRecord::raw_traffic) == Some(true);
        let rules = rules.map(|rules| (rules, rules.matcher.rules_for_request(request)));
        Self { context, rules, pkey: request.pkey, is_raw }
    }

    /// The error is `None` if the ports share no usable partition, whatever the QoS policy says.
    pub(crate) fn between(&self, source: EndPort, destination: EndPort) -> Result<PathQos<'a>, Option<QosDenial>> {
        let Context { subnet, settings, .. } = self.context;
        let qos_level =
            self.rules.as_ref().and_then(|(rules, request)| rules.qos_level(subnet, request, source, destination));
        let usable = || subnet.usable_pkeys(source, subnet.pkeys(destination));
        let pkey = match (self.pkey, qos_level.filter(|level| level.limits_pkeys())) {
            _ if self.is_raw => preferred(usable()).or((source == destination).then_some(PKey(0))).ok_or(None)?,
            // Echo the P_Key unchanged: IPoIB sets the membership bit even on a port that is a limited member.
            (Some(asked), limit) => {
                usable().find(|key| key.partition() == asked.partition()).ok_or(None)?;
                limit.is_none_or(|limit| limit.allows(asked)).then_some(asked).ok_or(QosDenial::PKey)?
            }
            (None, Some(limit)) => {
                let allowed = usable().filter(|&key| limit.allows(key));
                PKey(allowed.map(PKey::partition).min().ok_or(QosDenial::PKey)?)
            }
            (None, None) => preferred(usable()).ok_or(None)?,
        };
        let of_partition = || settings.qos.then(|| subnet.snapshot.partitions().sl(pkey)).flatten();
        let service_level = qos_level.map(|level| level.sl).or_else(of_partition).unwrap_or_default();
        Ok(PathQos { pkey: if self.is_raw { PKey(0) } else { pkey }, service_level, qos_level })
    }
}

/// Chooses the P_Key that OpenSM would on a little-endian host, by low byte first, so that a pair of ports keeps its
/// partition and SL when we take over. The default partition comes last.
fn preferred(keys: impl Iterator<Item = PKey>) -> Option<PKey> {
    keys.min_by_key(|key| (key.partition().swap_bytes(), !key.is_full()))
}
