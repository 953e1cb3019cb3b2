//! Irregular and partitioned fabrics for the SA's tests.

use weft_config::Settings;
use weft_fabric::shapes::{self, Builder};
use weft_fabric::{PortRef, Topology};
use weft_mad::LinkSpeed::*;
use weft_mad::LinkWidth::*;
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, Mtu, PortNum};

use crate::harness::sa::SaWorld;

pub(crate) const fn rate(width: LinkWidth, speed: LinkSpeed) -> LinkRate {
    LinkRate { width, speed }
}

/// Three switches in a ring, with all kinds of links. D and B are two-port HCAs, and B's second port has no link.
///
/// Every end port knows every rate code.
pub(crate) fn mixed() -> Topology {
    let mut builder = Builder::default();
    let [s0, s1, s2] = [("S0", 8), ("S1", 8), ("S2", 20)].map(|(name, ports)| builder.switch(name, ports));
    let [h0, h1, h2, h3, h4] = ["H0", "H1", "H2", "H3", "H4"].map(|name| builder.hca(name, 1));
    let [d, b] = ["D", "B"].map(|name| builder.hca(name, 2));
    // The MTU code is the MTUCap of the first end. The second end has 4096 bytes.
    let cables = [
        ((h0, 1), (s0, 1), rate(X4, Hdr), 5),
        ((h1, 1), (s0, 2), rate(X4, Edr), 4),
        ((h2, 1), (s1, 1), rate(X4, Qdr), 5),
        ((h3, 1), (s2, 20), rate(X4, Ndr), 5),
        ((h4, 1), (s2, 1), rate(X1, Sdr), 5),
        ((d, 1), (s0, 3), rate(X4, Hdr), 5),
        ((d, 2), (s1, 2), rate(X4, Fdr), 4),
        ((s1, 3), (b, 1), rate(X4, Ndr), 3),
        ((s0, 7), (s1, 7), rate(X4, Hdr), 5),
        ((s0, 8), (s1, 8), rate(X2, Hdr), 4),
        ((s1, 6), (s2, 6), rate(X12, Ddr), 2),
        ((s2, 5), (s0, 5), rate(X1, Edr), 5),
    ];
    let cables = cables.map(|((one, near), (other, far), rate, mtu)| {
        builder.cable_at(one.port(PortNum(near)), other.port(PortNum(far)), rate);
        (one.port(PortNum(near)), Mtu(mtu))
    });
    let mut topology = builder.finish();
    for (port, mtu) in cables {
        _ = topology.port_mut(port).info.set_mtu_cap(mtu);
    }
    for switch in [s0, s1, s2] {
        topology.port_mut(switch.port(PortNum::MANAGEMENT)).info.set_rate(rate(X4, Edr)).set_mtu_cap(Mtu::BYTES_2048);
    }
    for port in topology.end_ports().collect::<Vec<PortRef>>() {
        topology.port_mut(port).info.declare_rate(rate(X2, Ndr));
    }
    topology
}

/// H0 - S0 - S1 - H1, where an HCA knows no rate code beyond those of its own link.
pub(crate) fn line([first, isl, last]: [LinkRate; 3]) -> Topology {
    let mut builder = Builder::default();
    let [s0, s1] = ["S0", "S1"].map(|name| builder.switch(name, 2));
    let [h0, h1] = ["H0", "H1"].map(|name| builder.hca(name, 1));
    builder.cable_at(h0.port(PortNum(1)), s0.port(PortNum(1)), first);
    builder.cable_at(s0.port(PortNum(2)), s1.port(PortNum(2)), isl);
    builder.cable_at(h1.port(PortNum(1)), s1.port(PortNum(1)), last);
    builder.finish()
}

/// H1 to H5 are limited members of the default partition, and the other ports full members. In partition 1, H1 and H2
/// are full members, and H3 and H4 limited ones. H5 is in partition 2. H0 is a full member of every partition.
pub(crate) fn partitioned() -> SaWorld {
    let world = SaWorld::without_sm(shapes::fat_tree2(4));
    world.give_pkeys("H0", &[0xffff, 0x8001, 0x8002]);
    for (host, key) in [("H1", 0x8001), ("H2", 0x8001), ("H3", 0x0001), ("H4", 0x0001), ("H5", 0x8002)] {
        world.give_pkeys(host, &[0x7fff, key]);
    }
    world.brought_up(Settings::default())
}
