//! The bare MAD loop: a window of requests, refilled by each answer.

use std::time::{Duration, Instant};

use weft_mad::transport::{Address, Incoming, LocalPort, MadQueue, Outgoing, QueuePair, Transport};
use weft_mad::{Attribute, DirectedPath, MadHeader, Method, Smp, Status, TransactionId};
use weft_umad::Umad;

use super::Outcome;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Port {
    pub local: LocalPort,
    pub smi: Box<dyn MadQueue>,
    pub gsi: Box<dyn MadQueue>,
}

impl Port {
    /// Opens only a simulator's device, never a real one.
    pub(crate) fn open() -> Outcome<Self> {
        let umad = Umad::load()?;
        let local = umad.ports()?.into_iter().find(|port| ["ibsim0", "sim0"].contains(&port.device.as_str()));
        let local = local.ok_or("there is no simulated port")?;
        Ok(Self { smi: umad.open(&local, QueuePair::Smi)?, gsi: umad.open(&local, QueuePair::Gsi)?, local })
    }

    /// Gets the attribute with each modifier from the end of each path. The answers are in the same order.
    pub(crate) fn get<A: Attribute>(
        &self,
        window: usize,
        targets: impl Iterator<Item = (DirectedPath, u32)>,
    ) -> Outcome<Vec<A>> {
        let smp = |((path, modifier), id)| Smp::directed(&path, Method::Get, A::ID, modifier, TransactionId(id));
        let requests = targets.zip(1..).map(smp).map(|smp| request(Address::directed(), smp.0.into()));
        let mut answers = Vec::new();
        exchange(&*self.smi, window, requests, |mad| {
            let smp = Smp::decode(mad)?;
            answers.push((smp.header().transaction().sender_half(), smp.attribute()));
            Ok(())
        })?;
        answers.sort_by_key(|&(id, _)| id);
        Ok(answers.into_iter().map(|(_, attribute)| attribute).collect())
    }
}

pub(crate) fn request(to: Address, mad: Vec<u8>) -> Outgoing {
    Outgoing { to, mad, timeout: TIMEOUT, retries: 0 }
}

/// Every request must succeed, or the figure would measure different work.
pub(crate) fn exchange(
    queue: &dyn MadQueue,
    window: usize,
    mut requests: impl Iterator<Item = Outgoing>,
    mut take: impl FnMut(&[u8]) -> Outcome,
) -> Outcome {
    let mut outstanding = 0;
    loop {
        for request in requests.by_ref().take(window - outstanding) {
            queue.send(&request)?;
            outstanding += 1;
        }
        if outstanding == 0 {
            return Ok(());
        }
        let mad = next_answer(queue)?.ok_or("a request was lost")?;
        match MadHeader::decode(&mad)? {
            header if header.status() == Status::OK => take(&mad)?,
            header => return Err(format!("{header} has the status {}", header.status()).into()),
        }
        outstanding -= 1;
    }
}

/// ibsim never times a request out, so the deadline is ours.
fn next_answer(queue: &dyn MadQueue) -> Outcome<Option<Vec<u8>>> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        match queue.receive(TIMEOUT)? {
            Some(Incoming::Mad { mad, .. }) => return Ok(Some(mad)),
            Some(Incoming::TimedOut { .. }) => break,
            None => {}
        }
    }
    Ok(None)
}
