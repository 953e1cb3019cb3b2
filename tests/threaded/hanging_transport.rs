//! A transport in which a thread can be made to hang, as in a driver that is stuck.

use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use weft_mad::transport::{
    Incoming, IsSmClaim, LocalPort, MadQueue, Outgoing, PortError, PortEvents, QueuePair, Transport,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HangPoint {
    /// The transport hangs in `Transport::ports`.
    ListingPorts,
    ReceivingSmps,
}

/// A thread that reaches `hang_point` takes a receiver from `hangs`, if one is waiting there. The thread then hangs
/// until that receiver's sender is dropped.
pub(crate) struct HangingTransport<T> {
    pub inner: T,
    pub hang_point: HangPoint,
    pub hangs: Receiver<Receiver<()>>,
}

impl<T> HangingTransport<T> {
    fn hang_if_asked(&self, hang_point: HangPoint) {
        if hang_point == self.hang_point
            && let Ok(hang) = self.hangs.try_recv()
        {
            _ = hang.recv();
        }
    }
}

impl<T: Transport> Transport for HangingTransport<T> {
    fn ports(&self) -> Result<Vec<LocalPort>, PortError> {
        self.hang_if_asked(HangPoint::ListingPorts);
        self.inner.ports()
    }

    fn open(&self, port: &LocalPort, queue_pair: QueuePair) -> Result<Box<dyn MadQueue>, PortError> {
        let hangs = if queue_pair == QueuePair::Smi { self.hangs.clone() } else { channel::never() };
        Ok(Box::new(HangingTransport { inner: self.inner.open(port, queue_pair)?, hang_point: self.hang_point, hangs }))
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

impl MadQueue for HangingTransport<Box<dyn MadQueue>> {
    fn send(&self, datagram: &Outgoing) -> Result<(), PortError> {
        self.inner.send(datagram)
    }

    fn receive(&self, timeout: Duration) -> Result<Option<Incoming>, PortError> {
        self.hang_if_asked(HangPoint::ReceivingSmps);
        self.inner.receive(timeout)
    }
}
