//! Chooses the local port to manage.

use weft_mad::Guid;
use weft_mad::transport::{LinkLayer, LocalPort};

use crate::StartError;

/// The port to manage from. A multi-plane HCA has QP0 and QP1 on different devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChosenPort {
    pub smi: LocalPort,
    pub gsi: LocalPort,
}

impl ChosenPort {
    pub(crate) fn find(ports: &[LocalPort], guid: Guid) -> Option<Self> {
        let named = ports.iter().filter(|port| port.guid == guid && port.link_layer == LinkLayer::InfiniBand);
        let smi = named.clone().filter(|port| port.has_smi).min_by_key(|port| !port.state.is_up())?;
        let gsi = if smi.has_gsi { smi } else { named.clone().find(|port| port.has_gsi)? };
        Some(Self { smi: smi.clone(), gsi: gsi.clone() })
    }

    /// The port with the `wanted` GUID, or else the first InfiniBand port with a link, or else the first without.
    pub(crate) fn choose(ports: &[LocalPort], wanted: Option<Guid>) -> Result<Self, StartError> {
        let usable = usable(ports);
        let Some(default) = usable.iter().min_by_key(|port| !port.smi.state.is_up()) else {
            let found = match ports {
                [] => "the host has no RDMA device".into(),
                _ => format!("a subnet manager cannot use {}", list(ports)),
            };
            return Err(StartError::NoHardware(found));
        };
        let Some(guid) = wanted else { return Ok(default.clone()) };
        Self::find(ports, guid).ok_or_else(|| {
            let cause = match ports.iter().find(|port| port.guid == guid) {
                Some(port) => format!("a subnet manager cannot use {}", list([port])),
                None => format!("no local port has the GUID {guid}"),
            };
            StartError::PortChoice(format!("{cause}; the choices for -g are {}", list(usable.iter().map(|it| &it.smi))))
        })
    }

    /// The other ports with a link, which may lead to subnets that nobody manages.
    pub(crate) fn others(&self, ports: &[LocalPort]) -> Vec<LocalPort> {
        let others = usable(ports).into_iter().map(|port| port.smi);
        others.filter(|port| port.guid != self.smi.guid && port.state.is_up()).collect()
    }
}

fn usable(ports: &[LocalPort]) -> Vec<ChosenPort> {
    let mut usable = Vec::new();
    for port in ports.iter().filter_map(|port| ChosenPort::find(ports, port.guid)) {
        if !usable.contains(&port) {
            usable.push(port);
        }
    }
    usable
}

fn list<'a>(ports: impl IntoIterator<Item = &'a LocalPort>) -> String {
    let describe = |port: &LocalPort| match port.link_layer {
        LinkLayer::Ethernet => format!("{port}, which is Ethernet"),
        LinkLayer::InfiniBand if !port.has_smi => format!("{port}, which has no QP0"),
        LinkLayer::InfiniBand => format!("{port}, which is {}", port.state),
    };
    ports.into_iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use weft_mad::{PortNum, PortState};

    use super::*;

    fn port(device: &str, guid: u64, link_layer: LinkLayer, state: PortState) -> LocalPort {
        let has_smi = link_layer == LinkLayer::InfiniBand;
        LocalPort {
            device: device.into(),
            number: PortNum(1),
            guid: Guid(guid),
            link_layer,
            state,
            has_smi,
            has_gsi: true,
        }
    }

    fn host() -> [LocalPort; 4] {
        [
            port("roce0", 1, LinkLayer::Ethernet, PortState::Active),
            port("ib0", 2, LinkLayer::InfiniBand, PortState::Down),
            port("ib1", 3, LinkLayer::InfiniBand, PortState::Init),
            port("ib2", 4, LinkLayer::InfiniBand, PortState::Active),
        ]
    }

    #[test]
    fn the_first_infiniband_port_with_a_link_is_chosen_and_the_others_are_named() {
        let chosen = ChosenPort::choose(&host(), None).unwrap();
        assert_eq!(chosen.smi.device, "ib1");
        assert_eq!(chosen.others(&host()), host()[3..]);
    }

    #[test]
    fn without_a_link_the_first_infiniband_port_is_chosen() {
        assert_eq!(ChosenPort::choose(&host()[..2], None).unwrap().smi.device, "ib0");
    }

    #[test]
    fn a_wrong_guid_is_refused_with_the_cause_and_the_choices() {
        let message = |guid| ChosenPort::choose(&host(), Some(Guid(guid))).unwrap_err().to_string();
        assert!(
            message(9).starts_with("no local port has the GUID 0x0000000000000009; the choices for -g are ib0 port 1")
        );
        assert!(message(1).contains("roce0 port 1 (GUID 0x0000000000000001), which is Ethernet"));
    }

    #[test]
    fn a_host_with_only_ethernet_is_pointed_to_the_simulator() {
        assert!(ChosenPort::choose(&host()[..1], None).unwrap_err().to_string().contains("--simulate"));
    }

    #[test]
    fn the_queue_pairs_of_one_port_may_be_on_two_devices() {
        let main = LocalPort { has_smi: false, ..port("mlx5_0", 7, LinkLayer::InfiniBand, PortState::Init) };
        let plane = LocalPort { has_gsi: false, ..port("smi0", 7, LinkLayer::InfiniBand, PortState::Init) };
        let chosen = ChosenPort::choose(&[main.clone(), plane.clone()], None).unwrap();
        assert_eq!(chosen, ChosenPort { smi: plane, gsi: main });
    }
}
