//! `handover`: the master gives the subnet to a standby, and stands aside.

use serde::{Deserialize, Serialize};
use tracing::info;
use weft_mad::{Guid, SmState};
use weft_sm::Overview;
use weft_sm::election::{Obstacle, Unfitness};

use super::status::ManagerEntry;
use super::watching::{Watching, unreachable_manager};
use crate::operator::figures::name_of;
use crate::operator::naming::{Named, Names};
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

/// Every host of a cluster may run a manager by mistake.
const MANAGERS_LISTED: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub manager: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct HandedOver {
    pub master: ManagerEntry,
}

impl Request for Handover {
    const COMMAND: &'static str = "handover";
    type Answer = HandedOver;

    fn changes_anything(&self) -> bool {
        true
    }

    fn answer(self, caller: &Caller<'_>) -> Result<HandedOver, Refusal> {
        let watching = Watching::master(caller)?;
        // A master that cannot route has no snapshot, and is one that the operator wants to be rid of.
        let subnet = watching.observer.snapshot();
        let names = subnet.as_ref().map(|subnet| Names::new(&subnet.topology));
        let named =
            self.manager.map(|text| find_manager(&text, &Names::new(&caller.subnet()?.topology), &watching.first));
        let named = named.transpose()?;
        let name = |guid: Guid| {
            let other = watching.first.others.iter().find(|other| other.port.guid == guid);
            other.map_or(guid.to_string(), |other| name_of(&other.port, names.as_ref()).to_string())
        };

        info!(target: "system", "From {}: hand the subnet over", caller.asker);
        let heir = watching.observer.step_aside(named).ok_or_else(unreachable_manager)?.map_err(|obstacle| {
            let cause = explain(obstacle, name);
            info!("Not handing over: {cause}");
            RefusalKind::Refused.because(cause)
        })?;
        let outcome = |seen: &Overview| match seen.others.iter().find(|other| Some(other.port.guid) == seen.master) {
            Some(master) if master.port.guid == heir => Ok(Some(ManagerEntry::of(master, names.as_ref()))),
            Some(master) => {
                Err(RefusalKind::NotMaster.because(format!("{} has taken the subnet instead", name(master.port.guid))))
            }
            None if seen.state == SmState::Standby => Ok(None),
            None => Err(RefusalKind::Refused.because(format!("the handover has failed. {}", seen.reason))),
        };
        watching.until(outcome, |_| format!("Waiting for {} to lead", name(heir))).map(|master| HandedOver { master })
    }
}

/// A host may have several ports, of which only those with a manager count.
fn find_manager(text: &str, names: &Names<'_>, seen: &Overview) -> Result<Guid, Refusal> {
    let topology = names.topology;
    let ports = names.find(text)?.into_iter().flat_map(|named| match named {
        Named::Node(node) => topology.end_ports_of(node).collect(),
        Named::Port(port) => vec![topology.end_port_of(port)],
    });
    let guids: Vec<Guid> = ports.map(|port| topology.port(port).guid).collect();
    let (found, rest): (Vec<_>, Vec<_>) = seen.others.iter().map(|it| it.port).partition(|it| guids.contains(&it.guid));
    let list = |ports: &[_]| listed(ports.iter().map(|port| name_of(port, Some(names)).to_string()), ", ");
    let cause = match found[..] {
        [only] => return Ok(only.guid),
        [] if rest.is_empty() => format!("no other manager runs on {text:?}, or anywhere in the subnet"),
        [] => format!("no other manager runs on {text:?}; the others are on {}", list(&rest)),
        _ => format!("{text:?} may be any of {}", list(&found)),
    };
    Err(RefusalKind::BadName.because(cause))
}

fn explain(obstacle: Obstacle, name: impl Fn(Guid) -> String) -> String {
    let describe = |(guid, unfitness): (Guid, Unfitness)| {
        let fault = match unfitness {
            Unfitness::NotAllowed => "is not in allowed_sm_guids".into(),
            Unfitness::OtherKey => "has another SM_Key".into(),
            Unfitness::Silent => "shows no life".into(),
            Unfitness::NotStandby => "is not a standby".into(),
            Unfitness::OutrankedBy(better) => {
                format!("would pass the subnet on to {}, which outranks it", name(better))
            }
            Unfitness::WouldHandBack => {
                "is no weftsm, and would hand the subnet straight back unless its priority is above 0".into()
            }
        };
        format!("{} {fault}", name(guid))
    };
    match obstacle {
        Obstacle::NotMaster => "this manager is no longer master".into(),
        Obstacle::SecondMaster => "a second master has yet to step down".into(),
        Obstacle::Unknown(guid) => format!("the manager on {} has gone", name(guid)),
        Obstacle::Unfit(all) if all.is_empty() => "no other manager is known".into(),
        Obstacle::Unfit(all) => format!("no standby is fit: {}", listed(all.into_iter().map(describe), "; ")),
    }
}

fn listed(mut items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let mut shown: Vec<String> = items.by_ref().take(MANAGERS_LISTED).collect();
    shown.extend((items.len() > 0).then(|| format!("and {} more", items.len())));
    shown.join(separator)
}
