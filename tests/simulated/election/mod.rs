//! More than one SM on a fabric: election, handover, failover and fencing.

mod failover;
mod fake_sm;
mod false_alarms;
mod fencing;
mod guid2lid;
mod handover;
mod manual_handover;
mod modes;
mod other_implementations;
mod reported_faults;
mod sm_info_sets;
mod stalls;
mod startup;
mod subnet_merges;
mod untrusted_sms;

use weft_fabric::shapes;
use weft_sim::Simulator;

use crate::harness::{SECOND, World, with_priority};

/// [`World::small`] with an SM of the given priority on each host, idle and with empty logs. The first SM is master.
fn world_with_sms(sms: &[(&str, u8)]) -> World {
    let mut world = World::small();
    for &(name, priority) in sms {
        world.start(name, with_priority(priority));
        world.run_for(2 * SECOND);
    }
    world.assert_sole_master(0);
    for sm in &world.sms {
        sm.log.clear();
    }
    world
}

/// The master is on H0 with priority 9, and its standby on H30 with priority 5.
fn master_and_standby() -> World {
    world_with_sms(&[("H0", 9), ("H30", 5)])
}

/// A ring of four switches. Two ISLs join the half with H0, H1, H6 and H7 to the half with H2 to H5.
fn ring() -> World {
    World::new(shapes::torus(&[4], 2), 1)
}

impl World {
    fn split_ring(&self) {
        for switch in ["S0", "S2"] {
            self.with_port(switch, 3, Simulator::unplug);
        }
    }

    fn join_ring(&self) {
        for switch in ["S0", "S2"] {
            self.with_port(switch, 3, Simulator::plug);
        }
    }
}
