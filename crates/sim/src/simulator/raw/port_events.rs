//! Tells the driver of a raw HCA how its ports have changed, with the events that mlx4 and mlx5 would raise.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Guid, PKey, PortState};

use crate::Simulator;
use crate::raw_frames::{PortEvent, PortView, ToDriver};

impl Simulator {
    pub(super) fn report_port_changes(&mut self, node: NodeId) {
        for port in self.hardware.end_ports(node) {
            let view = self.view(port);
            let is_reregistered = self.hardware.reregistered.remove(&port);
            let Some(hca) = self.raw_hcas.get_mut(&node) else { return };
            let former = hca.views.insert(port.number, view.clone());
            if is_reregistered || former.as_ref() != Some(&view) {
                let mut events = former.map(|former| events(&former, &view)).unwrap_or_default();
                events.extend(is_reregistered.then_some(PortEvent::ClientReregister));
                hca.output.push(ToDriver::Port(Box::new(view), events));
            }
        }
    }

    fn view(&self, port: PortRef) -> PortView {
        let node = self.topology().node(port.node);
        let info = *self.hardware.info(port);
        let mut pkeys = self.hardware.pkeys(port).to_vec();
        pkeys.resize(self.hardware.pkey_capacity(port.into()), PKey(0));
        let mut guids = Vec::from_iter(self.hardware.guid_slots(port));
        guids.resize(info.guid_cap().into(), Guid(0));
        PortView {
            number: port.number,
            info,
            node_guid: node.guid(),
            description: node.description,
            port_count: node.info.port_count(),
            pkeys,
            guids,
        }
    }
}

fn events(before: &PortView, after: &PortView) -> Vec<PortEvent> {
    let [was_active, is_active] = [before, after].map(|view| view.info.state() == PortState::Active);
    let events = [
        (PortEvent::Active, is_active && !was_active),
        (PortEvent::Error, was_active && !is_active),
        (PortEvent::LidChange, before.info.lid() != after.info.lid()),
        (PortEvent::PKeyChange, before.pkeys != after.pkeys),
        (
            PortEvent::GidChange,
            before.guids != after.guids || before.info.subnet_prefix() != after.info.subnet_prefix(),
        ),
    ];
    events.into_iter().filter_map(|(event, has_happened)| has_happened.then_some(event)).collect()
}
