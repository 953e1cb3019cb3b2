//! The `Simulator` type: its clock, and the state that a test can inspect.

mod delivery;
mod host;
mod injection;
mod journal;
mod raw;
mod traps;
mod umad;
mod vports;

use std::collections::BTreeMap;
use std::time::Duration;

pub use journal::ExecutedSmp;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use raw::RawHca;
use traps::Traps;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Guid, Lid, Moment, PKey, PortNum};

use crate::events::{Event, EventQueue};
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::{Counters, Delivery, Faults, Verdict, checker};

type Tap = Box<dyn FnMut(&Delivery) -> Verdict + Send>;

/// Nodes and ports have the IDs of the topology that the simulator was made from. An unknown ID panics.
pub struct Simulator {
    events: EventQueue,
    hardware: Hardware,
    kernel: Kernel,
    /// The HCAs whose host is a real kernel.
    raw_hcas: BTreeMap<NodeId, RawHca>,
    traps: Traps,
    faults: Faults,
    tap: Option<Tap>,
    /// `None` until a test asks for it.
    journal: Option<Vec<ExecutedSmp>>,
    random: Pcg64Mcg,
    counters: Counters,
}

impl Simulator {
    /// A fabric that no SM has configured: every link is in Init and no table is written, but ports keep their LIDs.
    ///
    /// Capabilities that `topology` leaves at zero become those of a present-day device.
    pub fn new(topology: Topology, seed: u64) -> Self {
        Self {
            events: EventQueue::default(),
            hardware: Hardware::new(topology, seed),
            kernel: Kernel::default(),
            raw_hcas: BTreeMap::new(),
            traps: Traps::default(),
            faults: Faults::default(),
            tap: None,
            journal: None,
            random: Pcg64Mcg::seed_from_u64(seed),
            counters: Counters::default(),
        }
    }

    pub fn now(&self) -> Moment {
        self.events.now()
    }

    /// `None` when no event is pending. A trap that nobody represses stays pending for ever.
    pub fn next_event_at(&self) -> Option<Moment> {
        self.events.next_at()
    }

    /// Runs every event that is due by `moment`. Time never goes back.
    pub fn advance_to(&mut self, moment: Moment) {
        while let Some(event) = self.events.step_towards(moment) {
            match event {
                Event::Arrival(ingress, packet) => self.arrive(ingress, packet),
                Event::SmaReady(ingress, packet) => self.process_in_sma(ingress, &packet),
                Event::SendTimeout(key) => {
                    let outbound_mads = self.kernel.time_out(key, &mut self.events);
                    self.send_mads(&outbound_mads);
                }
                Event::BacklogReady(descriptor, agent) => {
                    let outbound_mads = self.kernel.send_backlog(descriptor, agent, &mut self.events);
                    self.send_mads(&outbound_mads);
                }
                Event::TrapRepeat(node, transaction) => self.send_trap(node, transaction),
            }
        }
    }

    /// The node with this description. If several have it, the one with the lowest GUID.
    pub fn find(&self, description: &str) -> Option<NodeId> {
        self.topology().nodes().find(|(_, node)| node.description.bytes() == description.as_bytes()).map(|(id, _)| id)
    }

    /// The fabric's real state. A node without power keeps its cables, and their ports are Down.
    pub fn topology(&self) -> &Topology {
        &self.hardware.topology
    }

    /// [`PortNum::NONE`] above LinearFDBTop, and junk in a block that was never written.
    pub fn lft_entry(&self, switch: NodeId, lid: Lid) -> PortNum {
        self.hardware.lft_entry(switch, lid)
    }

    /// The SL-to-VL table, with four bits for each SL. `ingress` is port 0 unless the node is a switch.
    pub fn sl_to_vl(&self, ingress: PortNum, egress: PortRef) -> [u8; 8] {
        self.hardware.sl_to_vl(ingress, egress)
    }

    /// The VL arbitration table: two low-priority blocks, then two high-priority blocks.
    pub fn vl_arbitration(&self, port: PortRef) -> [[u8; 64]; 4] {
        self.hardware.vl_arbitration(port)
    }

    /// The MFT entry: empty beyond MulticastFDBCap or MulticastFDBTop, and junk in a block that was never written.
    pub fn mft_ports(&self, switch: NodeId, mlid: Lid) -> Vec<PortNum> {
        self.hardware.mft_ports(switch, mlid)
    }

    /// The sorted end ports that receive a packet from the end port `sender` to `mlid`. P_Keys are ignored.
    ///
    /// The error names a switch that would receive the packet twice.
    pub fn multicast_reach(&self, sender: PortRef, mlid: Lid) -> Result<Vec<PortRef>, String> {
        self.hardware.flood(sender, mlid, |_, _, _| true)
    }

    /// The end ports that got ClientReregister since the last call, each once.
    pub fn take_reregistrations(&mut self) -> Vec<PortRef> {
        std::mem::take(&mut self.hardware.reregistered).into_iter().collect()
    }

    /// The port's P_Key table, up to the last slot in use.
    pub fn pkeys(&self, port: PortRef) -> Vec<PKey> {
        self.hardware.pkeys(port).to_vec()
    }

    /// The GUID table of an end port, up to the last slot in use. An empty slot holds zero.
    pub fn guids(&self, port: PortRef) -> Vec<Guid> {
        let mut guids: Vec<Guid> = self.hardware.guid_slots(port).collect();
        guids.truncate(guids.iter().rposition(|guid| guid.0 != 0).unwrap_or(0) + 1);
        guids
    }

    pub fn enables_fdr10(&self, port: PortRef) -> bool {
        self.hardware.memory(port).enables_fdr10 == Some(true)
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// Checks that the subnet around `sm_port` can carry traffic. The error names the first fault.
    ///
    /// The subnet ends at the nodes in `excluded` and at those without power, and no route may pass them.
    pub fn check_subnet_up(&self, sm_port: PortRef, excluded: &[NodeId]) -> Result<(), String> {
        checker::check_subnet_up(&self.hardware, sm_port, excluded)
    }

    pub(crate) fn next_packet_within(&self, horizon: Duration) -> Option<Moment> {
        self.events.next_packet_within(horizon)
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.faults
    }

    pub fn is_powered(&self, node: NodeId) -> bool {
        self.hardware.device(node).powered
    }

    pub fn behaviour(&self, node: NodeId) -> crate::Behaviour {
        self.hardware.device(node).behaviour
    }

    pub(crate) fn boots(&self, node: NodeId) -> u64 {
        self.hardware.device(node).boots
    }

    fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.random::<f64>() < probability
    }
}
