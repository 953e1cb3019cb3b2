//! Who has sent a request, and whether that port may ask this.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::sa::{PathComponent, PathRecord, SaAttribute};
use weft_mad::{Gid, Guid, Lid, Method, NodeType, RateLimit};

use crate::refusal::Refusal;
use crate::request::context::Context;
use crate::subnet::{EndPort, Subnet};

/// `sa_rate_threshold` counts the requests in this time.
const RATE_PERIOD: Duration = Duration::from_millis(100);
/// Beyond this many ports, those that have been quiet are forgotten.
const MAX_RATED_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// The source GID of a request's GRH.
#[derive(Clone, Copy)]
pub(super) struct SourceGid {
    pub gid: Gid,
    /// The port that has the GID as an alias.
    pub alias_owner: Option<Guid>,
}

/// The endpoint that has sent a request from a LID of `owner`. `None` if the source GID is not that of any.
///
/// A switch checks no source GID, so a host can write any. The LID says which physical port has sent it.
pub(super) fn sender(subnet: &Subnet, owner: EndPort, source: Option<SourceGid>) -> Option<EndPort> {
    let Some(SourceGid { gid, alias_owner }) = source else { return Some(owner) };
    if !subnet.is_local(gid) {
        return (subnet.node(owner).info.node_type() == NodeType::Router).then_some(owner);
    }
    let may_use_lid = |named: &EndPort| named.at == owner.at && (!owner.is_virtual() || named.lid() == owner.lid());
    subnet.by_guid(gid.guid()).filter(may_use_lid).or((alias_owner == Some(owner.guid)).then_some(owner))
}

/// Applies the enhanced trust model, if it is on.
pub(super) fn check_trust_model(context: &Context<'_>) -> Result<(), Refusal> {
    use SaAttribute::{ClassPortInfo, GuidInfoRecord, InformInfo, McMemberRecord, ServiceRecord};
    let settings = context.settings;
    if !settings.sa_enhanced_trust_model {
        return Ok(());
    }
    let is_change = matches!(context.method(), Method::Set | Method::Delete);
    let is_from_vf = context.requester.is_virtual() || context.is_from_alias;
    let is_open = match context.header.attribute() {
        GuidInfoRecord if is_change && is_from_vf && !settings.sa_etm_allow_guidinfo_rec_by_vf => {
            return Err(Refusal::denied("sa_etm_allow_guidinfo_rec_by_vf forbids that to a virtual function"));
        }
        GuidInfoRecord => settings.sa_etm_allow_untrusted_guidinfo_rec && names_own_lid(context),
        ClassPortInfo | McMemberRecord | ServiceRecord | InformInfo => true,
        SaAttribute::PathRecord => names_both_ends(context),
        _ => false,
    };
    if is_open || context.is_trusted {
        Ok(())
    } else {
        Err(Refusal::denied("sa_enhanced_trust_model allows that only with the SA_Key"))
    }
}

/// A table of all ports' GUIDs would show what the trust model hides.
fn names_own_lid(context: &Context<'_>) -> bool {
    use weft_mad::sa::{GuidInfoComponent, GuidInfoRecord};
    let lid = context.query::<GuidInfoRecord>().given(GuidInfoComponent::Lid, GuidInfoRecord::lid);
    lid.is_some_and(|lid| context.requester.lids.contains(lid))
}

fn names_both_ends(context: &Context<'_>) -> bool {
    use PathComponent::{Dgid, Dlid, Sgid, Slid};
    let query = context.query::<PathRecord>();
    let has_any = |components: [PathComponent; 2]| components.into_iter().any(|component| query.has(component));
    has_any([Sgid, Slid]) && has_any([Dgid, Dlid]) || query.given(Dgid, PathRecord::dgid).is_some_and(Gid::is_multicast)
}

/// Applies `sa_rate_threshold`.
#[derive(Debug, Default)]
pub(super) struct RequestRates(BTreeMap<Guid, RateLimit>);

impl RequestRates {
    pub(super) fn charge(&mut self, context: &Context<'_>, threshold: u32) -> Result<(), Refusal> {
        if self.0.len() >= MAX_RATED_PORTS {
            self.0.retain(|_, rate| !rate.allows(Duration::ZERO, context.now));
        }
        let rate = self.0.entry(context.requester.guid).or_default();
        let cost = RATE_PERIOD / threshold;
        if !rate.allows(RATE_PERIOD - cost, context.now) {
            return Err(Refusal::no_resources(format!(
                "it has sent more than {threshold} requests in 100 ms, and gets no answer"
            )));
        }
        rate.charge(cost, context.now);
        Ok(())
    }
}
