//! A packet's journey: over the links with their faults, then to an SMA's queue or to a kernel.

use std::time::Duration;

use rand::Rng;
use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::QueuePair;
use weft_mad::{BASE_VERSION, Method, Status};

use super::Simulator;
use crate::agenda::Event;
use crate::kernel::{Arrival, Departure};
use crate::packet::Packet;
use crate::sma::Sma;
use crate::{Behaviour, Delivery, Verdict};

const HOP_TIME: Duration = Duration::from_micros(1);
/// How long a port takes to send one MAD.
const SEND_TIME: Duration = Duration::from_micros(1);
/// How long an SMA takes for one SMP.
const SMA_TIME: Duration = Duration::from_micros(10);
/// How many SMPs a slow SMA holds. Without a limit, retries would make its queue grow for ever.
const SLOW_SMA_BUFFER: usize = 8;

pub enum Unanswered {
    /// By the tap.
    Dropped,
    /// By the SMA.
    Ignored,
}

impl Simulator {
    /// They leave one after the other.
    pub(super) fn post(&mut self, departures: &[Departure]) {
        for (ahead, departure) in (0..).zip(departures) {
            if let Some(packet) = self.hardware.packet_for(departure) {
                self.transmit(departure.port, packet, SEND_TIME * ahead);
            }
        }
    }

    /// The route is settled now, though the packet leaves the end port `from` only after `wait`.
    pub(super) fn transmit(&mut self, from: PortRef, mut packet: Box<Packet>, wait: Duration) {
        let Some(route) = self.hardware.route(from, &mut packet) else { return };
        let latency = wait + HOP_TIME * (route.hops + 1);
        if route.hops == 0 {
            self.agenda.schedule(latency, Event::Arrival(route.entry, packet));
            return;
        }
        if self.happens(self.faults.loss) {
            return;
        }
        let copy = self.happens(self.faults.duplication).then(|| packet.clone());
        for packet in std::iter::once(packet).chain(copy) {
            let share = if self.happens(self.faults.delay) { self.random.random() } else { 0.0 };
            let delay = latency.saturating_add(self.faults.max_delay.mul_f64(share));
            self.agenda.schedule(delay, Event::Arrival(route.entry, packet));
        }
    }

    pub(super) fn arrive(&mut self, entry: PortRef, packet: Box<Packet>) {
        let header = packet.header();
        let link_holds = packet.is_local() || self.hardware.info(entry).state().is_up();
        if !link_holds || header.base_version() != BASE_VERSION {
            return;
        }
        let is_smp = packet.queue_pair() == QueuePair::Smi;
        let behaviour = self.hardware.device(entry.node).behaviour;
        if packet.is_sma_request() || is_smp && header.method() == Method::TrapRepress {
            self.queue_for_sma(entry, packet);
        } else if packet.is_pma_request() {
            self.hand_to_pma(entry, &packet);
        } else if is_smp && matches!(header.method(), Method::Get | Method::Set) && self.is_busy(entry.node) {
            let response = packet.smp().response(Status::BUSY, &packet.smp().payload());
            self.transmit(self.topology().end_port_of(entry), packet.reply(response.0), SMA_TIME);
        } else if !is_smp || header.method().is_response() || !behaviour.ignores(header.attribute()) {
            self.hand_to_kernel(entry, &packet);
        }
    }

    pub(super) fn take_sma_turn(&mut self, entry: PortRef, packet: &Packet) {
        if !self.hardware.device(entry.node).powered {
            return;
        }
        if packet.is_sma_request() {
            // Across the wire, a missing answer shows only as the sender's timeout.
            _ = self.ask_sma(entry, packet);
        } else if self.with_sma(entry, |sma| sma.accepts_repress(packet)) {
            if self.traps.forget((entry.node, packet.header().transaction()), &mut self.agenda) {
                self.counters.traps_repressed += 1;
            } else {
                // A manager on this port may have sent the trap.
                self.hand_to_kernel(entry, packet);
            }
        }
    }

    pub(super) fn ask_sma(&mut self, entry: PortRef, request: &Packet) -> Result<(), Unanswered> {
        let smp = request.smp();
        let verdict = self.tap.as_mut().map_or(Verdict::Deliver, |tap| tap(&Delivery { at: entry, smp }));
        match verdict {
            Verdict::DropRequest => return Err(Unanswered::Dropped),
            Verdict::RebootFirst => self.reboot(entry.node),
            Verdict::Deliver | Verdict::DropResponse | Verdict::Refuse | Verdict::Busy => {}
        }
        let response = match verdict {
            _ if verdict == Verdict::Busy || self.is_busy(entry.node) => smp.response(Status::BUSY, &smp.payload()),
            Verdict::Refuse => smp.response(Status::INVALID_FIELD, &smp.payload()),
            _ => self.with_sma(entry, |sma| sma.handle(request)).ok_or(Unanswered::Ignored)?,
        };
        if verdict == Verdict::DropResponse {
            return Err(Unanswered::Dropped);
        }
        self.transmit(self.topology().end_port_of(entry), request.reply(response.0), Duration::ZERO);
        Ok(())
    }

    pub fn is_busy(&self, node: NodeId) -> bool {
        let device = self.hardware.device(node);
        self.now() < device.busy_until && device.behaviour != Behaviour::Silent
    }

    /// VL15 has no flow control: what does not fit is dropped.
    fn queue_for_sma(&mut self, entry: PortRef, packet: Box<Packet>) {
        let now = self.now();
        let device = self.hardware.device_mut(entry.node);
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
        self.agenda.schedule(backlog + smp_time, Event::SmaTurn(entry, packet));
    }

    fn hand_to_pma(&mut self, entry: PortRef, request: &Packet) {
        let port = self.topology().end_port_of(entry);
        let Some(from) = self.hardware.admit(port, request) else { return self.raise_traps() };
        let is_set = request.header().method() == Method::Set;
        *if is_set { &mut self.counters.pma_sets } else { &mut self.counters.pma_gets } += 1;
        if let Some(response) = self.hardware.ask_pma(port, request) {
            let mut reply = request.reply(response.0);
            reply.pkey = self.hardware.pkeys(port)[usize::from(from.pkey_index)];
            self.transmit(port, reply, SMA_TIME);
        }
    }

    fn hand_to_kernel(&mut self, entry: PortRef, packet: &Packet) {
        let port = self.topology().end_port_of(entry);
        let Some(from) = self.hardware.admit(port, packet) else { return self.raise_traps() };
        let arrival = Arrival { port, lmc: self.hardware.info(port).lmc(), from, mad: &packet.mad };
        let departures = self.kernel.accept(&arrival, &mut self.agenda);
        self.post(&departures);
    }

    fn with_sma<R>(&mut self, entry: PortRef, work: impl FnOnce(&mut Sma) -> R) -> R {
        let Self { hardware, counters, random, agenda, .. } = self;
        let result = work(&mut Sma { hardware, counters, random, now: agenda.now(), entry });
        self.raise_traps();
        result
    }
}
