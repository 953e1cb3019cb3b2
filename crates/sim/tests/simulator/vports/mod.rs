//! Virtual ports. Attributes are built from literal bytes, as a check on the wire types.

mod attributes;
mod checker;
mod commands;
mod packets;

use weft_mad::*;
use weft_sim::{VPortConfig, VPortLid, VPortRef};

use crate::harness::*;

const TO_H7: &[u8] = &[1, 3, 4, 2];
const GENERAL_INFO: u16 = 0xff17;
const VIRTUALIZATION_INFO: u16 = 0xffb0;
const VPORT_INFO: u16 = 0xffb1;
const VNODE_INFO: u16 = 0xffb2;
const VPORT_STATE: u16 = 0xffb3;
const VNODE_DESCRIPTION: u16 = 0xffb4;
const VPORT_PKEYS: u16 = 0xffb6;
/// Byte 0 of a VPortInfo that asks for Active.
const ACTIVATE: u8 = 0x40;

fn padded(bytes: &[u8]) -> Payload {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

fn config(guid: u64) -> VPortConfig {
    VPortConfig::new(Guid(guid), "vm")
}

fn sharing(guid: u64, owner: u16) -> VPortConfig {
    VPortConfig { lid: VPortLid::SharedWith(VPortIndex(owner)), ..config(guid) }
}

/// All of these work on H7.
impl Harness {
    /// Adds virtual ports with the GUID 0xa1 at index 1, and 0xa2 at index 130.
    fn with_vports(mut self) -> Self {
        self.sim.support_vports(self.node("H7"), 130).unwrap();
        self.sim.add_vport(self.at(1), config(0xa1)).unwrap();
        self.sim.add_vport(self.at(130), config(0xa2)).unwrap();
        self
    }

    fn enabled(mut self) -> Self {
        assert_eq!(self.set_bytes(VIRTUALIZATION_INFO, 0, &[0, 0, 0, 0, 0x80]), Status::OK);
        self.take_traps();
        self
    }

    fn at(&self, index: u16) -> VPortRef {
        VPortRef::new(self.port("H7", 1), index)
    }

    fn get_bytes(&mut self, attribute: u16, modifier: u32) -> Result<Payload, Status> {
        let reply = self.ask(&get(TO_H7, AttributeId::from_code(attribute), modifier)).unwrap();
        if reply.header().status() == Status::OK { Ok(reply.payload()) } else { Err(reply.header().status()) }
    }

    fn set_bytes(&mut self, attribute: u16, modifier: u32, bytes: &[u8]) -> Status {
        let attribute = AttributeId::from_code(attribute);
        let mut smp = Smp::directed(&path(TO_H7), Method::Set, attribute, modifier, TransactionId(1));
        self.status(smp.set_payload(&padded(bytes)))
    }

    fn set_vport(&mut self, index: u32, first_byte: u8, lid: u16) -> Status {
        let [high, low] = lid.to_be_bytes();
        self.set_bytes(VPORT_INFO, index << 16, &[first_byte, 0, 0, 0, 0, 0, 0, 0, high, low])
    }

    /// Gives `lid` the routes of H7.
    fn route_vport(&mut self, lid: u16) {
        let switches: [&[u8]; 6] = [&[1], &[1, 3, 2], &[1, 3, 3], &[1, 3, 4], &[1, 3], &[1, 4]];
        for (number, exits) in switches.into_iter().enumerate() {
            let egress = self.sim.lft_entry(self.node(&format!("S{number}")), self.info("H7", 1).lid());
            self.set_lft_entry(exits, Lid(lid), egress);
            let mut info: SwitchInfo = self.read(exits, 0);
            self.write(exits, 0, info.set_linear_fdb_top(Lid(200)));
        }
    }

    /// Represses the pending traps, and returns their notices.
    fn take_traps(&mut self) -> Vec<Payload> {
        let mut traps = Vec::from_iter(self.wait(crate::sa::SECOND).iter().map(received));
        traps.sort_by_key(|(_, trap)| trap.header().transaction());
        traps.dedup_by_key(|(_, trap)| trap.header().transaction());
        for (from, trap) in &traps {
            self.send(&response(*from, &trap.repress(Key::NONE))).unwrap();
        }
        self.wait(SHORT_WAIT);
        traps.iter().map(|(_, trap)| trap.payload()).collect()
    }
}
