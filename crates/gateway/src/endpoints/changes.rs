//! The endpoints that change a partition. Each takes effect through one [`PartitionRequest`], so it is atomic.

use weft_api::client::ClientError;
use weft_api::commands::partition::{
    Membership, NewMembers, PartitionAction, PartitionOutcome, PartitionRequest, PartitionSettings,
};
use weft_api::protocol::RefusalKind;
use weft_mad::Guid;
use weft_text::counted;

use super::Upstream;
use super::bodies::{Creation, Members, Qos, Removal};
use super::values::Key;
use crate::rejection::Rejection;

/// How often [`add_without_ipoib`] tries to create a partition that others create and delete meanwhile.
const MAX_CREATION_ATTEMPTS: usize = 4;
const NO_CHANGE: &str = "no change";

pub(crate) enum Change {
    AddMembers(Members),
    ReplaceMembers(Members),
    Remove(Removal),
    Create(Creation),
    SetQos(Qos),
    Delete(Key),
}

type Outcome = Result<PartitionOutcome, ClientError>;

impl Change {
    /// Returns a summary for the log.
    pub(crate) fn make(self, upstream: &Upstream) -> Result<String, Rejection> {
        // A removal from an unknown partition succeeds, so that a client can repeat it.
        let if_it_exists = |request| match upstream.ask(&request) {
            outcome if is_refused_as(&outcome, RefusalKind::BadName) => Ok(None),
            outcome => outcome.map(Some),
        };
        let outcome = match self {
            Self::AddMembers(members) if members.guids.0.is_empty() => if_it_exists(change(members.pkey))?,
            Self::AddMembers(members) if members.ip_over_ib == Some(false) => {
                Some(add_without_ipoib(&members, upstream)?)
            }
            Self::AddMembers(members) => Some(upstream.ask(&addition(&members))?),
            Self::ReplaceMembers(members) => {
                let request = PartitionRequest { replaces_members: true, deletes_if_empty: true, ..addition(&members) };
                Some(upstream.ask(&request)?)
            }
            Self::Remove(Removal { pkey, guids }) => {
                let remove = Vec::from_iter(guids.0.iter().map(Guid::to_string));
                if_it_exists(PartitionRequest { deletes_if_empty: !remove.is_empty(), remove, ..change(pkey) })?
            }
            Self::Create(Creation { pkey, index0, ip_over_ib }) => {
                let settings = PartitionSettings { ipoib: ip_over_ib, index0, ..Default::default() };
                Some(upstream.ask(&PartitionRequest { settings, ..PartitionRequest::new(creation(pkey)) })?)
            }
            Self::SetQos(Qos { pkey, mtu_limit, service_level: sl, rate_limit: rate_gbps }) => {
                let mtu_bytes = mtu_limit.map(|kibibytes| kibibytes * 1024);
                let settings = PartitionSettings { mtu_bytes, sl, rate_gbps, ..Default::default() };
                Some(upstream.ask(&PartitionRequest { settings, ..change(pkey) })?)
            }
            Self::Delete(pkey) => {
                if_it_exists(PartitionRequest::new(PartitionAction::Delete { partition: pkey.to_string() }))?
            }
        };
        Ok(outcome.map_or(NO_CHANGE.into(), summary))
    }
}

fn change(pkey: Key) -> PartitionRequest {
    PartitionRequest::new(PartitionAction::Change { partition: pkey.to_string() })
}

fn creation(pkey: Key) -> PartitionAction {
    PartitionAction::Create { name: pkey.name(), pkey: pkey.0 }
}

fn addition(members: &Members) -> PartitionRequest {
    let &Members { pkey, index0, ip_over_ib, .. } = members;
    let guids = members.guids.0.iter();
    let add = match &members.memberships {
        None => {
            vec![NewMembers { ports: guids.map(Guid::to_string).collect(), membership: members.membership, index0 }]
        }
        Some(each) => Vec::from([Membership::Full, Membership::Limited].map(|wanted| {
            let chosen = guids.clone().zip(each).filter(|(_, membership)| **membership == wanted);
            NewMembers { ports: chosen.map(|(guid, _)| guid.to_string()).collect(), membership: Some(wanted), index0 }
        })),
    };
    let settings = PartitionSettings { ipoib: ip_over_ib, ..Default::default() };
    let action = PartitionAction::CreateOrChange { name: pkey.name(), pkey: pkey.0 };
    PartitionRequest { settings, add, ..PartitionRequest::new(action) }
}

/// A new partition gets no IPoIB, but an existing one keeps it for the members that use it. No single request says
/// that, so this tries both. The daemon refuses the one that does not apply, and a refusal changes nothing.
fn add_without_ipoib(members: &Members, upstream: &Upstream) -> Outcome {
    let to_new = PartitionRequest { action: creation(members.pkey), ..addition(members) };
    let to_existing = PartitionRequest { add: to_new.add.clone(), ..change(members.pkey) };
    let mut attempts = 0;
    loop {
        let changed = upstream.ask(&to_existing);
        if !is_refused_as(&changed, RefusalKind::BadName) {
            return changed;
        }
        let created = upstream.ask(&to_new);
        attempts += 1;
        if !is_refused_as(&created, RefusalKind::Exists) || attempts == MAX_CREATION_ATTEMPTS {
            return created;
        }
    }
}

fn is_refused_as(outcome: &Outcome, kind: RefusalKind) -> bool {
    matches!(outcome, Err(ClientError::Refused(refusal)) if refusal.kind == kind)
}

fn summary(outcome: PartitionOutcome) -> String {
    let PartitionOutcome { name, pkey, added, removed, .. } = &outcome;
    let verb = if outcome.deleted { "deleted" } else { "set" };
    let (added, removed) = (counted(added.len(), "port"), removed.len());
    let change = format!("{verb} partition {name} ({pkey}): {added} added, {removed} removed");
    let mut parts = vec![if outcome.changed { change } else { NO_CHANGE.into() }];
    parts.extend(outcome.warnings.iter().map(|warning| format!("warning: {warning}")));
    let behind = outcome.standbys.iter().filter(|standby| !standby.has_change);
    parts.extend(behind.map(|standby| format!("warning: the standby on {} does not have it", standby.port)));
    parts.join("; ")
}
