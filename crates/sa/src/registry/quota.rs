//! Counts what each port holds, against a limit for each port and a limit for the subnet.

use std::collections::BTreeMap;

use weft_mad::Guid;

use crate::refusal::Refusal;

#[derive(Clone, Debug, Default)]
pub(crate) struct PortQuota {
    by_port: BTreeMap<Guid, usize>,
    total: usize,
}

impl PortQuota {
    pub(crate) fn of(&self, port: Guid) -> usize {
        self.by_port.get(&port).copied().unwrap_or(0)
    }

    pub(crate) fn total(&self) -> usize {
        self.total
    }

    pub(crate) fn check_room(&self, port: Guid, things: &str, per_port: usize, in_all: usize) -> Result<(), Refusal> {
        if self.of(port) >= per_port {
            Err(Refusal::no_resources(format!("the port has {per_port} {things}, which is its limit")))
        } else if self.total >= in_all {
            Err(Refusal::no_resources(format!("the subnet has {in_all} {things}, which is its limit")))
        } else {
            Ok(())
        }
    }

    pub(crate) fn add(&mut self, port: Guid) {
        *self.by_port.entry(port).or_default() += 1;
        self.total += 1;
    }

    pub(crate) fn remove(&mut self, port: Guid) {
        match self.of(port) {
            0 => return,
            1 => self.by_port.remove(&port),
            count => self.by_port.insert(port, count - 1),
        };
        self.total -= 1;
    }
}
