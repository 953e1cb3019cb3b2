//! Delivers a packet: over the links, with their faults, and then to an SMA, a PMA or a kernel.

use std::time::Duration;

use rand::Rng;
use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::QueuePair;
use weft_mad::{BASE_VERSION, Method, Smp, Status};

use super::Simulator;
use crate::events::Event;
use crate::kernel::InboundMad;
use crate::packet::{OutboundMad, Packet};
use crate::sma::Sma;
use crate::{Behaviour, Delivery, Verdict};

const HOP_TIME: Duration = Duration::from_micros(1);
/// How long a port takes to send one MAD.
const SEND_TIME: Duration = Duration::from_micros(1);
/// How long an SMA takes for one SMP.
const SMA_TIME: Duration = Duration::from_micros(10);
/// How many SMPs a slow SMA holds. Without a limit, retries would make its queue grow for ever.
const SLOW_SMA_BUFFER: usize = 8;

pub(crate) enum Unanswered {
    /// The tap dropped the request or its response.
    Dropped,
    /// The SMA did not respond.
    Ignored,
}

impl Simulator {
    /// Sends the MADs one after the other.
    pub(super) fn send_mads(&mut self, outbound_mads: &[OutboundMad]) {
        for (ahead, outbound) in (0..).zip(outbound_mads) {
            if let Some(packet) = self.hardware.packet_for(outbound) {
                self.transmit(outbound.from.port, packet, SEND_TIME * ahead);
            }
        }
    }

    /// The route is decided now, although the packet leaves the end port `from` only after `wait`.
    pub(super) fn transmit(&mut self, from: PortRef, mut packet: Box<Packet>, wait: Duration) {
        let Some(route) = self.hardware.route(from, &mut packet) else { return };
        packet.origin = Some((from, self.now()));
        let latency = wait + HOP_TIME * (route.hops + 1);
        if route.hops == 0 {
            self.events.schedule(latency, Event::Arrival(route.ingress, packet));
            return;
        }
        if self.chance(self.faults.loss) {
            return;
        }
        let copy = self.chance(self.faults.duplication).then(|| packet.clone());
        for packet in std::iter::once(packet).chain(copy) {
            let share = if self.chance(self.faults.delay) { self.random.random() } else { 0.0 };
            let delay = latency.saturating_add(self.faults.max_delay.mul_f64(share));
            self.events.schedule(delay, Event::Arrival(route.ingress, packet));
        }
    }

    pub(super) fn arrive(&mut self, ingress: PortRef, packet: Box<Packet>) {
        let header = packet.header();
        let link_holds = packet.is_local() || self.hardware.info(ingress).state().is_up();
        if !link_holds || header.base_version() != BASE_VERSION {
            return;
        }
        let is_smp = packet.queue_pair() == QueuePair::Smi;
        let behaviour = self.hardware.device(ingress.node).behaviour;
        if packet.is_sma_request() || is_smp && header.method() == Method::TrapRepress {
            self.queue_for_sma(ingress, packet);
        } else if packet.is_pma_request() {
            self.hand_to_pma(ingress, &packet);
        } else if is_smp && matches!(header.method(), Method::Get | Method::Set) && self.is_busy(ingress.node) {
            let response = packet.smp().response(Status::BUSY, &packet.smp().payload());
            self.transmit(self.topology().end_port_of(ingress), packet.reply(response.0), SMA_TIME);
        } else if !is_smp || header.method().is_response() || !behaviour.ignores(header.attribute()) {
            self.hand_to_kernel(ingress, &packet);
        }
    }

    pub(super) fn process_in_sma(&mut self, ingress: PortRef, packet: &Packet) {
        if !self.hardware.device(ingress.node).powered {
            return;
        }
        if packet.is_sma_request() {
            // A remote sender notices a missing response only by its timeout.
            _ = self.ask_sma(ingress, packet);
        } else if self.with_sma(ingress, |sma| sma.accepts_repress(packet)) {
            if self.traps.forget((ingress.node, packet.header().transaction()), &mut self.events) {
                self.counters.traps_repressed += 1;
            } else {
                // An SM on this port may have sent the trap.
                self.hand_to_kernel(ingress, packet);
            }
        }
    }

    pub(super) fn ask_sma(&mut self, ingress: PortRef, request: &Packet) -> Result<(), Unanswered> {
        let response = self.sma_response(ingress, request)?;
        self.transmit(self.topology().end_port_of(ingress), request.reply(response.0), Duration::ZERO);
        Ok(())
    }

    pub(super) fn sma_response(&mut self, ingress: PortRef, request: &Packet) -> Result<Smp, Unanswered> {
        let smp = request.smp();
        let verdict = self.tap.as_mut().map_or(Verdict::Deliver, |tap| tap(&Delivery { at: ingress, smp }));
        match verdict {
            Verdict::DropRequest => return Err(Unanswered::Dropped),
            Verdict::RebootFirst => self.reboot(ingress.node),
            Verdict::Deliver | Verdict::DropResponse | Verdict::Refuse | Verdict::Busy => {}
        }
        let response = match verdict {
            _ if verdict == Verdict::Busy || self.is_busy(ingress.node) => {
                Some(smp.response(Status::BUSY, &smp.payload()))
            }
            Verdict::Refuse => Some(smp.response(Status::INVALID_FIELD, &smp.payload())),
            _ => self.execute(ingress, request),
        };
        self.hardware.device_mut(ingress.node).virtualization_sets.count(&smp, response.as_ref());
        let response = response.ok_or(Unanswered::Ignored)?;
        if verdict == Verdict::DropResponse { Err(Unanswered::Dropped) } else { Ok(response) }
    }

    pub fn is_busy(&self, node: NodeId) -> bool {
        let device = self.hardware.device(node);
        self.now() < device.busy_until && device.behaviour != Behaviour::Silent
    }

    /// VL15 has no flow control: what does not fit is dropped.
    fn queue_for_sma(&mut self, ingress: PortRef, packet: Box<Packet>) {
        let now = self.now();
        let device = self.hardware.device_mut(ingress.node);
        let backlog = device.queue_empty_at - now;
        let (smp_time, buffer) = match device.behaviour {
            Behaviour::Slow(time) => (time.max(SMA_TIME), self.faults.vl15_buffer.or(Some(SLOW_SMA_BUFFER))),
            _ => (SMA_TIME, self.faults.vl15_buffer),
        };
        let is_full = |buffer: usize| backlog.as_nanos().div_ceil(smp_time.as_nanos()) >= buffer as u128;
        if buffer.is_some_and(is_full) {
            self.counters.vl15_drops += 1;
            return;
        }
        device.queue_empty_at = now + backlog + smp_time;
        self.events.schedule(backlog + smp_time, Event::SmaReady(ingress, packet));
    }

    fn hand_to_pma(&mut self, ingress: PortRef, request: &Packet) {
        let port = self.topology().end_port_of(ingress);
        let Some(from) = self.hardware.admit_to_physical(port, &request.headers) else { return self.raise_traps() };
        let is_set = request.header().method() == Method::Set;
        if is_set {
            self.counters.pma_sets += 1;
        } else {
            self.counters.pma_gets += 1;
        }
        if let Some(response) = self.hardware.ask_pma(port, request) {
            let mut reply = request.reply(response.0);
            reply.headers.pkey = self.hardware.pkeys(port)[usize::from(from.pkey_index)];
            self.transmit(port, reply, SMA_TIME);
        }
    }

    fn hand_to_kernel(&mut self, ingress: PortRef, packet: &Packet) {
        let port = self.topology().end_port_of(ingress);
        let Some(at) = self.hardware.receiver(port, &packet.headers) else { return };
        let Some(from) = self.hardware.admit(at, &packet.headers) else { return self.raise_traps() };
        if self.is_raw(port.node) && at.is_physical() {
            return self.hand_to_raw_port(port, packet, from.pkey_index);
        }
        let inbound = InboundMad { at, lmc: self.hardware.info(port).lmc(), from, mad: &packet.mad };
        let outbound_mads = self.kernel.accept(&inbound, &mut self.events);
        self.send_mads(&outbound_mads);
    }

    pub(super) fn with_sma<R>(&mut self, ingress: PortRef, work: impl FnOnce(&mut Sma) -> R) -> R {
        let Self { hardware, counters, random, events, .. } = self;
        let result = work(&mut Sma { hardware, counters, random, now: events.now(), ingress });
        self.raise_traps();
        result
    }
}
