//! The changes and faults that a test can inject into the fabric. Each takes effect at once.

use std::time::Duration;

use weft_fabric::{Node, NodeId, PortRef};
use weft_mad::pm::Counter;
use weft_mad::{LinkRate, LocalChanges, NodeDescription, PKey, PortInfo, PortNum};

use super::Simulator;
use crate::hardware::Hardware;
use crate::{Behaviour, Delivery, Faults, PmaConfig, VPortRef, Verdict};

impl Simulator {
    /// By default, nodes show extended speeds only if the PortInfo modifier has bit 31. Few real nodes hide them so,
    /// and OpenSM up to 3.3.24 would take every link for QDR.
    pub fn always_show_extended_speeds(&mut self) {
        self.hardware.always_shows_extended_speeds = true;
    }

    /// By default, an SA agent has at most 16 requests in flight. Older kernels have no such limit.
    pub fn lift_sa_request_limit(&mut self) {
        self.kernel.lacks_flow_control = true;
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.faults = faults;
    }

    /// `tap` sees each request before an SMA handles it, and may drop or refuse it. SMInfo and traps bypass the tap.
    pub fn set_tap(&mut self, tap: impl FnMut(&Delivery) -> Verdict + Send + 'static) {
        self.tap = Some(Box::new(tap));
    }

    pub fn unplug(&mut self, port: PortRef) {
        self.change_hardware(|hardware| hardware.unplug(port));
    }

    /// Puts back the cable that was pulled from `port`, or from its far end.
    pub fn plug(&mut self, port: PortRef) {
        self.change_hardware(|hardware| hardware.plug(port));
    }

    /// Pulls any cables from the two ports and joins them, at the lower of the rates that they last ran at.
    pub fn connect(&mut self, one: PortRef, other: PortRef) {
        self.change_hardware(|hardware| hardware.connect(one, other));
    }

    /// The node loses all that an SM wrote, and its open descriptors fail. Unloading a driver does the same.
    pub fn power_off(&mut self, node: NodeId) {
        self.kernel.remove_device(node, &mut self.events);
        self.traps.forget_node(node, &mut self.events);
        self.change_hardware(|hardware| hardware.power_off(node));
    }

    pub fn power_on(&mut self, node: NodeId) {
        self.change_hardware(|hardware| hardware.power_on(node));
    }

    pub fn reboot(&mut self, node: NodeId) {
        self.power_off(node);
        self.power_on(node);
    }

    /// Puts a new device in the node's place, with the same cables and description and with other GUIDs.
    pub fn replace(&mut self, node: NodeId) {
        self.power_off(node);
        self.hardware.renew_guids(node);
        self.power_on(node);
    }

    /// The link at `port` goes down, and trains at this rate from now on.
    pub fn set_link_rate(&mut self, port: PortRef, rate: LinkRate) {
        self.change_hardware(|hardware| hardware.retrain(port, rate));
    }

    pub fn set_description(&mut self, node: NodeId, description: NodeDescription) {
        self.change_hardware(|hardware| {
            hardware.topology.node_mut(node).description = description;
            for port in hardware.end_ports(node) {
                hardware.report_local_change(port, LocalChanges::NODE_DESCRIPTION);
            }
        });
    }

    pub fn set_behaviour(&mut self, node: NodeId, behaviour: Behaviour) {
        self.hardware.device_mut(node).behaviour = behaviour;
    }

    /// For `duration`, or until power-off, the node answers every Get and Set on QP0 with "busy", and applies none.
    /// The node still forwards directed-route SMPs.
    pub fn set_busy(&mut self, node: NodeId, duration: Duration) {
        self.hardware.device_mut(node).busy_until = self.now() + duration;
    }

    /// `node` reports the node and port GUIDs of `victim`. Pass `node` as the victim to end this.
    pub fn impersonate(&mut self, node: NodeId, victim: NodeId) {
        self.hardware.device_mut(node).impersonates = Some(victim);
    }

    /// Changes a node without a trap. Capabilities survive a reboot. The GUID, type and port count must stay.
    pub fn edit_node(&mut self, id: NodeId, edit: impl FnOnce(&mut Node)) {
        let node = self.hardware.topology.node_mut(id);
        let was_enhanced = node.switch_info.enhanced_port0();
        edit(node);
        if node.switch_info.enhanced_port0() != was_enhanced {
            self.hardware.start_port0(id);
        }
        self.hardware.keep_within_capabilities(id);
    }

    /// Like [`Self::edit_node`], for one port.
    pub fn edit_port(&mut self, port: PortRef, edit: impl FnOnce(&mut PortInfo)) {
        edit(self.hardware.info_mut(port));
        self.hardware.keep_within_capabilities(port.node);
        self.change_hardware(|hardware| hardware.update_vport_states(port));
    }

    /// Replaces the port's P_Key table, as an SM would. Keys beyond the table's capacity are ignored.
    pub fn set_pkeys(&mut self, at: impl Into<VPortRef>, keys: &[PKey]) {
        self.hardware.set_pkeys(at.into(), keys.into());
    }

    /// The port supports FDR10 until it reboots.
    pub fn support_fdr10(&mut self, port: PortRef, is_enabled: bool) {
        self.hardware.memory_mut(port).enables_fdr10 = Some(is_enabled);
    }

    /// The port's node reports errors on its link, with trap 129.
    pub fn report_link_errors(&mut self, port: PortRef) {
        self.change_hardware(|hardware| hardware.report_link_errors(port));
    }

    pub fn set_pma_config(&mut self, node: NodeId, agent: PmaConfig) {
        self.hardware.device_mut(node).pma_config = agent;
    }

    /// Adds `events` to a port counter. On its own, a port increments only LinkDownedCounter.
    pub fn count(&mut self, port: PortRef, counter: Counter, events: u64) {
        self.hardware.count(port, counter, events);
    }

    /// Clears a port counter, as a tool on another host would.
    pub fn clear_count(&mut self, port: PortRef, counter: Counter) {
        self.hardware.clear_count(port, counter);
    }

    /// Replaces the SL-to-VL table for packets from `ingress` to `egress`, as an SM would.
    pub fn set_sl_to_vl(&mut self, ingress: PortNum, egress: PortRef, map: [u8; 8]) {
        self.hardware.set_sl_to_vl(ingress, egress, map);
    }

    /// Applies a change, and raises the traps that it causes.
    pub(super) fn change_hardware<R>(&mut self, event: impl FnOnce(&mut Hardware) -> R) -> R {
        let result = event(&mut self.hardware);
        self.raise_traps();
        result
    }
}
