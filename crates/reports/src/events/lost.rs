//! The cables that went down and have not come back.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use weft_api::names::PortName;
use weft_mad::{Guid, LinkRate};

use super::difference::{End, Link};

/// More cables than this are not remembered. It takes a switch that keeps changing its GUID to get here.
const MOST_LOST: usize = 100_000;

#[derive(Debug)]
pub struct LostCable {
    pub link: Link,
    pub since: Timestamp,
}

impl LostCable {
    /// As `since 2026-03-07 09:12:40`.
    pub fn since_text(&self) -> String {
        format!("since {}", self.since.to_zoned(TimeZone::system()).strftime("%F %T"))
    }
}

/// A port, by what outlasts its node's place in a topology.
pub type Socket = (Guid, u8);

pub fn socket(port: &PortName) -> Socket {
    (port.node_guid.0, port.port)
}

/// Each under both of its ends.
#[derive(Default)]
pub struct LostCables(BTreeMap<Socket, Arc<LostCable>>);

impl LostCables {
    pub fn add(&mut self, link: Link, since: Timestamp) {
        if self.0.len() < 2 * MOST_LOST {
            let lost = Arc::new(LostCable { link, since });
            self.0.extend(lost.link.sockets().map(|socket| (socket, lost.clone())));
        }
    }

    /// Any cable in one of its ports takes the place of a lost one. Returns the rate that it had, if it is the same.
    pub fn replace_with(&mut self, link: &Link) -> Option<LinkRate> {
        let mut former_rate = None;
        for socket in link.sockets() {
            let Some(lost) = self.0.remove(&socket) else { continue };
            lost.link.sockets().iter().for_each(|end| _ = self.0.remove(end));
            former_rate = former_rate.or((lost.link.sockets() == link.sockets()).then_some(lost.link.rate));
        }
        former_rate
    }

    pub fn of_node(&self, node: Guid) -> impl Iterator<Item = &LostCable> {
        self.0.range((node, 0)..=(node, u8::MAX)).map(|(_, lost)| &**lost)
    }

    pub fn all(&self) -> Vec<Arc<LostCable>> {
        let is_first = |socket, [first, _]: &[End; 2]| socket == self::socket(&first.name);
        self.0.iter().filter(|&(&socket, lost)| is_first(socket, &lost.link.ends)).map(|(_, it)| it.clone()).collect()
    }
}
