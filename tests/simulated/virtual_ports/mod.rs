//! SR-IOV's virtual ports. H5 is on port 2 of S1, and H9 on port 2 of S2.

mod checks;
mod failover;
mod lifecycle;
mod partitions;
mod sa;

use weft_fabric::shapes;

use crate::harness::sa::SaWorld;
use crate::harness::{VPortName, settings};

const ENABLED: &str = "virt_enabled 2";
const VPORTS: [VPortName<'_>; 3] = [("H5", 1), ("H5", 3), ("H9", 1)];

/// The fabric of `World::small` with [`VPORTS`], and no SM.
fn without_sm() -> SaWorld {
    let world = SaWorld::without_sm(shapes::fat_tree2(8));
    for name in VPORTS {
        world.add_vport(name);
    }
    world
}

/// `lines` are further settings.
fn running_with(lines: &str) -> SaWorld {
    let mut world = without_sm().brought_up(settings(&format!("{ENABLED}; {lines}")));
    world.expect_vports_up();
    world
}

fn running() -> SaWorld {
    running_with("")
}
