//! The simulator on the real clock, for an SM with real threads.
//!
//! The simulator has no thread of its own: whichever thread takes the lock advances it to the present.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use weft_fabric::{NodeId, PortRef};
use weft_mad::Moment;
use weft_mad::transport::{
    Incoming, IsSmClaim, LocalPort, MadQueue, Outgoing, PortError, PortEvents, QueuePair, Transport,
};

use crate::{Descriptor, Simulator};

/// A receiver skips ahead to a packet that is due this soon, because a sleep would take far longer than the wire.
const SKIPPED_LATENCY: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct LiveFabric(Arc<Shared>);

struct Shared {
    running: Mutex<Running>,
    /// Signalled when a MAD may have arrived, or the next event may be sooner than a receiver expects.
    changed: Condvar,
    speed: u32,
}

struct Running {
    simulator: Simulator,
    updated: Instant,
}

impl LiveFabric {
    /// Simulated time runs `speed` times as fast as the real clock. Zero counts as 1.
    pub fn start(simulator: Simulator, speed: u32) -> Self {
        let running = Mutex::new(Running { simulator, updated: Instant::now() });
        Self(Arc::new(Shared { running, changed: Condvar::new(), speed: speed.max(1) }))
    }

    /// Every transport waits while `work` runs.
    pub fn with<R>(&self, work: impl FnOnce(&mut Simulator) -> R) -> R {
        let mut running = self.0.running.lock();
        self.catch_up(&mut running);
        let result = work(&mut running.simulator);
        drop(running);
        self.0.changed.notify_all();
        result
    }

    /// The devices that a program on `node` sees.
    pub fn transport(&self, node: NodeId) -> impl Transport + use<> {
        LiveTransport { fabric: self.clone(), node }
    }

    fn catch_up(&self, running: &mut Running) {
        let now = Instant::now();
        let passed = (now - running.updated).saturating_mul(self.0.speed);
        running.updated = now;
        let moment = running.simulator.now() + passed;
        self.advance(&mut running.simulator, moment);
    }

    fn advance(&self, simulator: &mut Simulator, moment: Moment) {
        if simulator.next_event_at().is_some_and(|due| due <= moment) {
            self.0.changed.notify_all();
        }
        simulator.advance_to(moment);
    }

    fn receive(&self, descriptor: Descriptor, timeout: Duration) -> Result<Option<Incoming>, PortError> {
        let began = Instant::now();
        let mut running = self.0.running.lock();
        loop {
            self.catch_up(&mut running);
            let simulator = &mut running.simulator;
            if let Some(incoming) = simulator.receive(descriptor)? {
                return Ok(Some(incoming));
            }
            if let Some(due) = simulator.next_packet_within(SKIPPED_LATENCY) {
                self.advance(simulator, due);
                continue;
            }
            let left = timeout.saturating_sub(running.updated - began);
            if left.is_zero() {
                return Ok(None);
            }
            let until_event =
                running.simulator.next_event_at().map(|due| (due - running.simulator.now()) / self.0.speed);
            self.0.changed.wait_for(&mut running, until_event.map_or(left, |wait| wait.min(left)));
        }
    }
}

struct LiveTransport {
    fabric: LiveFabric,
    node: NodeId,
}

impl Transport for LiveTransport {
    fn ports(&self) -> Result<Vec<LocalPort>, PortError> {
        Ok(self.fabric.with(|simulator| simulator.local_ports(self.node)))
    }

    fn open(&self, port: &LocalPort, queue_pair: QueuePair) -> Result<Box<dyn MadQueue>, PortError> {
        let descriptor = self.fabric.with(|simulator| simulator.open(self.node.port(port.number), queue_pair))?;
        Ok(Box::new(Queue { fabric: self.fabric.clone(), descriptor }))
    }

    fn open_performance(&self, port: &LocalPort) -> Result<Box<dyn MadQueue>, PortError> {
        let descriptor = self.fabric.with(|simulator| simulator.open_performance(self.node.port(port.number)))?;
        Ok(Box::new(Queue { fabric: self.fabric.clone(), descriptor }))
    }

    fn claim_is_sm(&self, port: &LocalPort) -> Result<IsSmClaim, PortError> {
        let port = self.node.port(port.number);
        let boot =
            self.fabric.with(|simulator| simulator.set_is_sm(port, true).map(|()| simulator.boots(port.node)))?;
        Ok(Box::new(Claim { fabric: self.fabric.clone(), port, boot }))
    }

    fn events(&self, _port: &LocalPort) -> Option<Box<dyn PortEvents>> {
        None
    }
}

struct Queue {
    fabric: LiveFabric,
    descriptor: Descriptor,
}

impl MadQueue for Queue {
    fn send(&self, datagram: &Outgoing) -> Result<(), PortError> {
        self.fabric.with(|simulator| simulator.send(self.descriptor, datagram))
    }

    fn receive(&self, timeout: Duration) -> Result<Option<Incoming>, PortError> {
        self.fabric.receive(self.descriptor, timeout)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.fabric.with(|simulator| simulator.close(self.descriptor));
    }
}

struct Claim {
    fabric: LiveFabric,
    port: PortRef,
    /// The node's boot count. Dropping a claim from before a reboot must not clear a newer claim.
    boot: u64,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.fabric.with(|simulator| {
            if simulator.boots(self.port.node) == self.boot {
                // The call fails only without power, and then IsSM is already clear.
                _ = simulator.set_is_sm(self.port, false);
            }
        });
    }
}
