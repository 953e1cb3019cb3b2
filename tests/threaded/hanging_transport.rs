//! A transport in which a thread can be made to hang, as in a driver that is stuck.

use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use weft_mad::transport::{
    Incoming, IsSmClaim, LocalPort, MadQueue, Outgoing, PortError, PortEvents, QueuePair, Transport,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Of the local ports.
    Listing,
    ReceivingSmps,
}

/// A thread that finds a snare in this place hangs until the snare's sender is dropped.
pub struct Snared<T> {
    pub inner: T,
    pub place: Place,
    pub snares: Receiver<Receiver<()>>,
}

impl<T> Snared<T> {
    fn pass(&self, place: Place) {
        if place == self.place
            && let Ok(snare) = self.snares.try_recv()
        {
            _ = snare.recv();
        }
    }
}

impl<T: Transport> Transport for Snared<T> {
    fn ports(&self) -> Result<Vec<LocalPort>, PortError> {
        self.pass(Place::Listing);
        self.inner.ports()
    }

    fn open(&self, port: &LocalPort, queue_pair: QueuePair) -> Result<Box<dyn MadQueue>, PortError> {
        let snares = if queue_pair == QueuePair::Smi { self.snares.clone() } else { channel::never() };
        Ok(Box::new(Snared { inner: self.inner.open(port, queue_pair)?, place: self.place, snares }))
    }

    fn open_performance(&self, port: &LocalPort) -> Result<Box<dyn MadQueue>, PortError> {
        self.inner.open_performance(port)
    }

    fn claim_is_sm(&self, port: &LocalPort) -> Result<IsSmClaim, PortError> {
        self.inner.claim_is_sm(port)
    }

    fn events(&self, port: &LocalPort) -> Option<Box<dyn PortEvents>> {
        self.inner.events(port)
    }
}

impl MadQueue for Snared<Box<dyn MadQueue>> {
    fn send(&self, datagram: &Outgoing) -> Result<(), PortError> {
        self.inner.send(datagram)
    }

    fn receive(&self, timeout: Duration) -> Result<Option<Incoming>, PortError> {
        self.pass(Place::ReceivingSmps);
        self.inner.receive(timeout)
    }
}
