//! Traps, which a node repeats until the SM represses them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{AttributeId, MAD_SIZE, Method, Notice, NoticeType, PKey, Smp, TransactionId};

use super::Simulator;
use crate::Behaviour;
use crate::events::{Event, EventId, EventQueue};
use crate::packet::{Headers, Packet};

const REPEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A node with this many unrepressed traps drops its oldest for a new one.
const MAX_PER_NODE: usize = 256;

type TrapKey = (NodeId, TransactionId);

#[derive(Default)]
pub(crate) struct Traps {
    unrepressed: BTreeMap<TrapKey, Trap>,
    raised: u64,
}

struct Trap {
    port: PortRef,
    notice: Notice,
    repeat: EventId,
}

fn keys_of(node: NodeId) -> RangeInclusive<TrapKey> {
    (node, TransactionId(0))..=(node, TransactionId(u64::MAX))
}

impl Traps {
    /// Returns whether the trap existed.
    pub(crate) fn forget(&mut self, key: TrapKey, events: &mut EventQueue) -> bool {
        let Some(trap) = self.unrepressed.remove(&key) else { return false };
        events.cancel(trap.repeat);
        true
    }

    pub(crate) fn forget_node(&mut self, node: NodeId, events: &mut EventQueue) {
        for (_, trap) in self.unrepressed.extract_if(keys_of(node), |_, _| true) {
            events.cancel(trap.repeat);
        }
    }

    fn add(&mut self, port: PortRef, notice: Notice, events: &mut EventQueue) {
        // A port reports one violation of each kind at a time. A TrapRepress with a wrong key is a violation itself,
        // and would otherwise set off an endless exchange.
        let is_repeat = |trap: &Trap| trap.port == port && trap.notice.trap_number() == notice.trap_number();
        if notice.notice_type() == NoticeType::Security
            && self.unrepressed.range(keys_of(port.node)).any(|(_, trap)| is_repeat(trap))
        {
            return;
        }
        if let Some((&oldest, _)) = self.unrepressed.range(keys_of(port.node)).nth_back(MAX_PER_NODE - 1) {
            self.forget(oldest, events);
        }
        self.raised += 1;
        let transaction = TransactionId(self.raised);
        let repeat = events.schedule(Duration::ZERO, Event::TrapRepeat(port.node, transaction));
        self.unrepressed.insert((port.node, transaction), Trap { port, notice, repeat });
    }
}

impl Simulator {
    pub(super) fn raise_traps(&mut self) {
        for (port, notice) in std::mem::take(&mut self.hardware.notices) {
            self.counters.traps_raised += 1;
            if !self.chance(self.faults.trap_loss) {
                self.traps.add(port, notice, &mut self.events);
            }
        }
    }

    /// Each repeat goes to the port's current MasterSMLID.
    pub(super) fn send_trap(&mut self, node: NodeId, transaction: TransactionId) {
        let Some(trap) = self.traps.unrepressed.get_mut(&(node, transaction)) else { return };
        trap.repeat = self.events.schedule(REPEAT_INTERVAL, Event::TrapRepeat(node, transaction));
        let port = trap.port;
        let info = self.hardware.info(port);
        let headers = Headers {
            queue_pair_number: 0,
            source: info.lid(),
            destination: info.master_sm_lid(),
            service_level: info.master_sm_sl(),
            pkey: PKey::DEFAULT_FULL,
            global: None,
            payload_size: MAD_SIZE,
        };
        let mad = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, transaction).set_payload(&trap.notice.0).0;
        let packet = Packet { headers, mad, origin: None };
        if self.hardware.device(node).behaviour != Behaviour::Silent {
            self.transmit(port, Box::new(packet), Duration::ZERO);
        }
    }
}
