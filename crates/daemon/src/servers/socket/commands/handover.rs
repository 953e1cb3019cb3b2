//! `handover`: the master gives the subnet to a standby, and stands aside.

use tracing::info;
use weft_api::commands::handover::{HandedOver, HandoverRequest};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_election::{HandoverError, Ineligibility};
use weft_fabric::Topology;
use weft_mad::{Guid, NodeInfo, NodeType, PortNum, SmState};
use weft_reports::naming::{Named, Names};
use weft_reports::status::name_of;
use weft_reports::status::report::sm_entry;
use weft_sm::{Overview, SmPort};
use weft_text::{counted, listed};

use super::Command;
use super::poller::{MasterPoller, sm_unreachable};
use crate::servers::socket::caller::Caller;

/// The most SMs that a message lists. By mistake, every host of a cluster may run one.
const SMS_LISTED: usize = 10;

impl Command for HandoverRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let poller = MasterPoller::master(caller)?;
        // A master that cannot route has no snapshot, and must still be able to hand over.
        let subnet = poller.observer.snapshot();
        let names = subnet.as_ref().map(|subnet| Names::new(&subnet.topology));
        let named = self.manager.map(|text| find_sm(&text, names.as_ref(), &poller.first)).transpose()?;
        let name = |guid: Guid| {
            let other = poller.first.others.iter().find(|other| other.port.guid == guid);
            other.map_or(guid.to_string(), |other| name_of(&other.port, names.as_ref()).to_string())
        };
        let drains = subnet.as_ref().map_or(0, |subnet| subnet.excluded_links.drains.len());
        let lacks_replica = poller.observer.ask(|control, now| {
            control.choose_successor(named).ok().filter(|successor| !control.standbys_in_step(now).contains(successor))
        });
        if let Some(successor) = lacks_replica.flatten().filter(|_| drains > 0 && !self.despite_drains) {
            return Err(RefusalKind::Refused.because(format_args!(
                "`weft drain` lists {}, and {} has no replica that has them; give --despite-drains to hand over all \
                 the same",
                counted(drains, "drain"),
                name(successor)
            )));
        }

        caller.log_order("hand the subnet over");
        let successor = poller.observer.step_aside(named).ok_or_else(sm_unreachable)?.map_err(|obstacle| {
            let cause = explain(obstacle, name);
            info!("Not handing over: {cause}");
            RefusalKind::Refused.because(cause)
        })?;
        let outcome = |seen: &Overview| match seen.others.iter().find(|other| Some(other.port.guid) == seen.master) {
            Some(master) if master.port.guid == successor => Ok(Some(sm_entry(master, names.as_ref()))),
            Some(master) => {
                Err(RefusalKind::NotMaster.because(format!("{} has taken the subnet instead", name(master.port.guid))))
            }
            None if seen.state == SmState::Standby => Ok(None),
            None => Err(RefusalKind::Refused.because(format!("the handover has failed. {}", seen.reason))),
        };
        poller
            .until(outcome, |_| format!("Waiting for {} to lead", name(successor)))
            .map(|master| HandedOver { master })
    }
}

/// Finds the port GUID of the SM that `text` names. Of a host's ports, only those with an SM count.
fn find_sm(text: &str, names: Option<&Names<'_>>, seen: &Overview) -> Result<Guid, Refusal> {
    let sms = topology_of_sms(seen);
    let named_in = names.map_or(&sms, |names| names.topology);
    let ports = Names::new(named_in).find(text)?.into_iter().flat_map(|named| match named {
        Named::Node(node) => named_in.end_ports_of(node).collect(),
        Named::Port(port) => vec![named_in.end_port_of(port)],
    });
    let guids: Vec<Guid> = ports.map(|port| named_in.port(port).guid).collect();
    let (found, rest): (Vec<_>, Vec<_>) = seen.others.iter().map(|it| it.port).partition(|it| guids.contains(&it.guid));
    let list = |ports: &[_]| listed(&Vec::from_iter(ports.iter().map(|it| name_of(it, names))), SMS_LISTED);
    let cause = match found[..] {
        [only] => return Ok(only.guid),
        [] if rest.is_empty() => format!("no other SM runs on {text:?}, or anywhere in the subnet"),
        [] => format!("no other SM runs on {text:?}; the others are on {}", list(&rest)),
        _ => format!("{text:?} may be any of {}", list(&found)),
    };
    Err(RefusalKind::BadName.because(cause))
}

/// A topology with one node for each other SM's port, so that a master without a snapshot can look up their names.
fn topology_of_sms(seen: &Overview) -> Topology {
    let mut topology = Topology::default();
    for SmPort { guid, lid, node_name, .. } in seen.others.iter().map(|other| other.port) {
        let mut info = NodeInfo::default();
        if let Some(id) = topology.add_node(*info.set_node_type(NodeType::Switch).set_node_guid(guid)) {
            topology.node_mut(id).description = node_name;
            let port = topology.port_mut(id.port(PortNum::MANAGEMENT));
            port.guid = guid;
            port.info.set_lid(lid);
        }
    }
    topology
}

fn explain(obstacle: HandoverError, name: impl Fn(Guid) -> String) -> String {
    let describe = |(guid, unfitness): (Guid, Ineligibility)| {
        let fault = match unfitness {
            Ineligibility::NotAllowed => "is not in allowed_sm_guids".into(),
            Ineligibility::OtherKey => "has another SM_Key".into(),
            Ineligibility::NotResponding => "does not respond".into(),
            Ineligibility::NotStandby => "is not a standby".into(),
            Ineligibility::OutrankedBy(better) => {
                format!("would pass the subnet on to {}, which outranks it", name(better))
            }
            Ineligibility::WouldHandBack => {
                "is no weftsm, and would hand the subnet straight back unless its priority is above 0".into()
            }
        };
        format!("{} {fault}", name(guid))
    };
    match obstacle {
        HandoverError::NotMaster => "this SM is no longer master".into(),
        HandoverError::SecondMaster => "a second master has yet to step down".into(),
        HandoverError::UnknownSm(guid) => format!("the SM on {} has gone", name(guid)),
        HandoverError::NoneEligible(all) if all.is_empty() => "no other SM is known".into(),
        HandoverError::NoneEligible(all) => {
            format!("no standby is fit: {}", listed(&Vec::from_iter(all.into_iter().map(describe)), SMS_LISTED))
        }
    }
}
