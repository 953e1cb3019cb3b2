//! The fabric as a whole: its clock, and what a test can see of it.

mod host;
mod staging;
mod traps;
mod umad;
mod wire;

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use traps::Traps;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Guid, Lid, Moment, PKey, PortNum};

use crate::agenda::{Agenda, Event};
use crate::hardware::Hardware;
use crate::kernel::Kernel;
use crate::{Counters, Delivery, Faults, Verdict, judge};

type Tap = Box<dyn FnMut(&Delivery) -> Verdict + Send>;

/// Nodes and ports are named as in the topology that it was made from. Naming one that does not exist panics.
pub struct Simulator {
    agenda: Agenda,
    hardware: Hardware,
    kernel: Kernel,
    traps: Traps,
    faults: Faults,
    tap: Option<Tap>,
    random: Pcg64Mcg,
    counters: Counters,
}

impl Simulator {
    /// A fabric without a manager: every link is in Init and no table is written, but ports keep their LIDs.
    ///
    /// Capabilities that `topology` leaves at zero become those of a present-day device.
    pub fn new(topology: Topology, seed: u64) -> Self {
        Self {
            agenda: Agenda::default(),
            hardware: Hardware::new(topology, seed),
            kernel: Kernel::default(),
            traps: Traps::default(),
            faults: Faults::default(),
            tap: None,
            random: Pcg64Mcg::seed_from_u64(seed),
            counters: Counters::default(),
        }
    }

    pub fn now(&self) -> Moment {
        self.agenda.now()
    }

    /// `None` when nothing is under way. A trap that nobody represses is under way for ever.
    pub fn next_event_at(&self) -> Option<Moment> {
        self.agenda.next_at()
    }

    /// Runs everything that is due by then. Time never goes back.
    pub fn advance_to(&mut self, moment: Moment) {
        while let Some(event) = self.agenda.step_towards(moment) {
            match event {
                Event::Arrival(entry, packet) => self.arrive(entry, packet),
                Event::SmaTurn(entry, packet) => self.take_sma_turn(entry, &packet),
                Event::SendTimeout(key) => {
                    let departures = self.kernel.time_out(key, &mut self.agenda);
                    self.post(&departures);
                }
                Event::BacklogTurn(descriptor, agent) => {
                    let departures = self.kernel.send_backlog(descriptor, agent, &mut self.agenda);
                    self.post(&departures);
                }
                Event::TrapRepeat(node, transaction) => self.send_trap(node, transaction),
            }
        }
    }

    /// The node with this description. Of several, that with the lowest GUID.
    pub fn find(&self, description: &str) -> Option<NodeId> {
        self.topology().nodes().find(|(_, node)| node.description.bytes() == description.as_bytes()).map(|(id, _)| id)
    }

    /// The truth as it is now. A node without power keeps its cables, and their ports are Down.
    pub fn topology(&self) -> &Topology {
        &self.hardware.topology
    }

    /// [`PortNum::NONE`] above LinearFDBTop, and junk in a block that was never written.
    pub fn forwarding_entry(&self, switch: NodeId, lid: Lid) -> PortNum {
        self.hardware.forwarding_entry(switch, lid)
    }

    /// Four bits for each service level. `entry` is port 0 unless the node is a switch.
    pub fn lane_map(&self, entry: PortNum, exit: PortRef) -> [u8; 8] {
        self.hardware.lane_map(entry, exit)
    }

    /// Low priority in two blocks, then high priority in two.
    pub fn arbitration(&self, port: PortRef) -> [[u8; 64]; 4] {
        self.hardware.arbitration(port)
    }

    /// None beyond MulticastFDBCap or MulticastFDBTop, and junk in a block that was never written.
    pub fn multicast_ports(&self, switch: NodeId, mlid: Lid) -> Vec<PortNum> {
        self.hardware.multicast_ports(switch, mlid)
    }

    /// The end ports, sorted, that get a packet which the end port `sender` sends to `mlid`. P_Keys play no part.
    ///
    /// The error names a switch that would get it twice.
    pub fn multicast_reach(&self, sender: PortRef, mlid: Lid) -> Result<Vec<PortRef>, String> {
        self.hardware.flood(sender, mlid)
    }

    /// The end ports that got ClientReregister since the last call, each once.
    pub fn take_reregistrations(&mut self) -> Vec<PortRef> {
        std::mem::take(&mut self.hardware.reregistered).into_iter().collect()
    }

    /// The port's partition table, up to the last slot in use.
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

    /// Whether the subnet of the end port `manager` is fit to carry traffic. The error names the first fault.
    ///
    /// The subnet ends at the nodes in `left_out` and at those without power, and no route may pass them.
    pub fn check_up(&self, manager: PortRef, left_out: &[NodeId]) -> Result<(), String> {
        judge::check_up(&self.hardware, manager, left_out)
    }

    pub(crate) fn next_packet_within(&self, horizon: Duration) -> Option<Moment> {
        self.agenda.next_packet_within(horizon)
    }

    pub(crate) fn faults(&self) -> &Faults {
        &self.faults
    }

    pub(crate) fn behaviour(&self, node: NodeId) -> crate::Behaviour {
        self.hardware.device(node).behaviour
    }

    pub(crate) fn boots(&self, node: NodeId) -> u64 {
        self.hardware.device(node).boots
    }

    fn happens(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.random::<f64>() < probability
    }
}
