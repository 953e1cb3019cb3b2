//! The records that describe the fabric, against what the simulator holds.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{AttributeId, Lid, Lmc, Method, PortNum, Priority, Smp, Status, TransactionId};
use weft_sim::{Behaviour, Simulator};

use super::fabrics::mixed;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

const EXTENDED_SPEEDS: Field = field(0x4, 3, 0, 8);

fn mixed_with_lmc_3() -> SaWorld {
    SaWorld::without_sm(mixed()).brought_up(Settings { lmc: Some(Lmc(3)), ..Settings::default() })
}

/// Builds a record from the LID of `owner` and then `parts`, padded to `stride`.
fn record(world: &SaWorld, owner: PortRef, parts: &[&[u8]], stride: usize) -> Record {
    let mut bytes = [&(world.lid(owner) as u16).to_be_bytes()[..], &parts.concat()].concat();
    bytes.resize(stride, 0);
    Record(bytes)
}

#[track_caller]
fn assert_table(world: &mut SaWorld, request: Request, mut expected: Vec<Record>) {
    let mut found = world.query_table("H1", request);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    assert!(!found.is_empty());
}

fn switches(world: &SaWorld) -> [PortRef; 3] {
    ["S0", "S1", "S2"].map(|name| world.end_port(name))
}

/// Every port, as the end port that owns it and the port itself. Port 0 of a switch owns the external ports.
fn all_ports(world: &SaWorld) -> Vec<(PortRef, PortRef)> {
    let ports_of = |owner: PortRef| {
        let count = world.fabric().topology().node(owner.node).info.port_count();
        let numbers = if owner.number.0 == 0 { 0..=count } else { owner.number.0..=owner.number.0 };
        numbers.map(move |number| (owner, owner.node.port(PortNum(number))))
    };
    world.end_ports().into_iter().flat_map(ports_of).collect()
}

/// Sends an SMP from H1, as a diagnostic tool would, and returns the reply's payload. `None` if the SMA refuses.
fn smp(
    world: &mut SaWorld,
    to: PortRef,
    method: Method,
    attribute: u16,
    modifier: u32,
    data: &[u8],
) -> Option<[u8; 64]> {
    let from = world.end_port("H1");
    let to = Address::smi(world.port_info_at(to).lid());
    let descriptor = world.fabric().open_client(from, QueuePair::Smi).unwrap();
    let mut smp = Smp::lid_routed(method, AttributeId::from_code(attribute), modifier, TransactionId(1));
    smp.0[64..][..data.len()].copy_from_slice(data);
    world.fabric().send(descriptor, &Outgoing { to, mad: smp.0.to_vec(), timeout: SECOND, retries: 0 }).unwrap();
    world.run_for(SECOND / 10_000);
    let Some(Incoming::Mad { mad, .. }) = world.fabric().receive(descriptor).unwrap() else { panic!("no answer") };
    world.fabric().close(descriptor);
    let answer = Smp::decode(&mad).unwrap();
    (answer.header().status() == Status::OK).then(|| answer.payload())
}

#[test]
fn a_node_record_for_each_end_port_shows_that_port() {
    let mut world = mixed_with_lmc_3();
    let expected = world.end_ports().into_iter().map(|port| {
        let node = world.fabric().topology().node(port.node).clone();
        let mut info = node.info.0;
        info[20..28].copy_from_slice(&(world.guid(port) as u64).to_be_bytes());
        info[36] = port.number.0;
        record(&world, port, &[&[0; 2], &info[..40], &node.description.0], 112)
    });
    let expected = expected.collect();
    assert_table(&mut world, get_table(NODE), expected);
}

#[test]
fn any_lid_of_a_port_names_its_records() {
    let mut world = mixed_with_lmc_3();
    let base = world.lid("D/2");
    for attribute in [NODE, PORT_INFO, LINK, GUID_INFO, SL_TO_VL, VL_ARBITRATION, PKEY_TABLE] {
        let [first, last] =
            [base, base + 7].map(|lid| world.query_table("H1", get_table(attribute).with(LID, lid).trusted()));
        assert!(!first.is_empty() && first.iter().all(|record| record.get(LID) == base));
        assert_eq!(first, last);
    }
}

#[test]
fn port_info_records_show_each_port_as_it_is() {
    let mut world = mixed_with_lmc_3();
    let expected = all_ports(&world)
        .into_iter()
        .map(|(owner, port)| record(&world, owner, &[&[port.number.0, 0x80], &world.port_info_at(port).0], 72));
    let mut expected: Vec<Record> = expected.collect();
    let mut found = world.query_table("H1", get_table(PORT_INFO).with(EXTENDED_SPEEDS, 0x80));
    for records in [&mut expected, &mut found] {
        // LocalPortNum tells where the SMP came in, and is no property of the port.
        for record in records.iter_mut() {
            record.0[4 + 28] = 0;
        }
        records.sort();
    }
    assert_eq!(found, expected);
}

#[test]
fn switch_info_records_show_each_switch_as_it_is() {
    let mut world = mixed_with_lmc_3();
    let expected = switches(&world).map(|switch| {
        let info = world.fabric().topology().node(switch.node).switch_info;
        record(&world, switch, &[&[0; 2], &info.0[..20]], 24)
    });
    assert_table(&mut world, get_table(SWITCH_INFO), expected.into());
}

#[test]
fn link_records_follow_the_links() {
    let mut world = mixed_with_lmc_3();
    for _ in 0..2 {
        let topology = world.fabric().topology().clone();
        let expected = topology.links().map(|(near, far)| {
            let far_lid = (world.lid(topology.end_port_of(far)) as u16).to_be_bytes();
            record(&world, topology.end_port_of(near), &[&[near.number.0, far.number.0], &far_lid], 8)
        });
        let expected = expected.collect();
        assert_table(&mut world, get_table(LINK), expected);
        world.with_port("S0", 8, Simulator::unplug);
        world.settle();
    }
}

#[test]
fn lft_records_are_the_programmed_lfts() {
    let mut world = SaWorld::without_sm(mixed()).brought_up(Settings { lmc: Some(Lmc(4)), ..Settings::default() });
    let mut expected = Vec::new();
    for switch in switches(&world) {
        let top = world.fabric().topology().node(switch.node).switch_info.linear_fdb_top();
        for block in 0..=top.0 / 64 {
            let egress = |entry| world.fabric().lft_entry(switch.node, Lid(block * 64 + entry)).0;
            expected.push(record(
                &world,
                switch,
                &[&block.to_be_bytes(), &[0; 4], &Vec::from_iter((0..64).map(egress))],
                72,
            ));
        }
    }
    assert!(expected.len() > 3);
    assert_table(&mut world, get_table(LFT), expected);
}

#[test]
fn mft_records_are_the_programmed_mfts() {
    let mut world = mixed_with_lmc_3();
    for number in 0..40 {
        for host in ["H1", ["H2", "H3", "D/2"][number % 3]] {
            let request = create_group(test_mgid(number as u128), world.gid(host), 1).with(member::RATE, EXACTLY | 3);
            world.query_record(host, request.with(member::MTU, EXACTLY | 1));
        }
    }
    world.settle();
    let mut expected = Vec::new();
    for (switch, positions) in switches(&world).into_iter().zip([1, 1, 2]) {
        for (block, position) in (0..2).flat_map(|block| (0..positions).map(move |position| (block, position))) {
            let mask = |entry: u16| {
                let ports = world.fabric().mft_ports(switch.node, Lid(0xc000 + block * 32 + entry));
                let here = ports.into_iter().filter(|port| u16::from(port.0 / 16) == position);
                here.fold(0u16, |mask, port| mask | 1 << (port.0 % 16)).to_be_bytes()
            };
            let masks = Vec::from_iter((0..32).flat_map(mask));
            expected.push(record(&world, switch, &[&(position << 12 | block).to_be_bytes(), &[0; 4], &masks], 72));
        }
    }
    assert_table(&mut world, get_table(MFT), expected);
}

#[test]
fn sl_to_vl_records_are_read_from_the_ports_for_each_query() {
    let mut world = mixed_with_lmc_3();
    world.query_table("H1", get_table(SL_TO_VL));
    for (owner, modifier) in [("S1", 0x0305), ("D/2", 0)] {
        let owner = world.end_port(owner);
        smp(&mut world, owner, Method::Set, 0x17, modifier, &[0x03, 0x21, 0x03, 0x21, 0, 0, 0x11, 0x22]).unwrap();
    }
    let ports = all_ports(&world);
    let mut expected = Vec::new();
    for &(owner, ingress) in &ports {
        for &(_, egress) in ports.iter().filter(|(other, _)| *other == owner) {
            let pair = if owner.number.0 == 0 { [ingress.number.0, egress.number.0] } else { [0, 0] };
            let map = smp(&mut world, owner, Method::Get, 0x17, u16::from_be_bytes(pair).into(), &[]).unwrap();
            expected.push(record(&world, owner, &[&pair, &[0; 4], &map[..8]], 16));
        }
    }
    assert_table(&mut world, get_table(SL_TO_VL), expected);
}

#[test]
fn vl_arbitration_records_are_read_from_the_ports_for_each_query() {
    let mut world = mixed_with_lmc_3();
    world.query_table("H1", get_table(VL_ARBITRATION));
    for (owner, modifier) in [("S1", 0x3_0004), ("D/2", 0x1_0000)] {
        let owner = world.end_port(owner);
        smp(&mut world, owner, Method::Set, 0x18, modifier, &[1, 200, 0, 17]).unwrap();
    }
    let mut expected = Vec::new();
    for ((owner, port), block) in all_ports(&world).into_iter().flat_map(|port| [1, 2, 3, 4].map(|it| (port, it))) {
        let modifier = u32::from_be_bytes([0, block, 0, port.number.0]);
        if let Some(entries) = smp(&mut world, owner, Method::Get, 0x18, modifier, &[]) {
            expected.push(record(&world, owner, &[&[port.number.0, block], &[0; 4], &entries], 72));
        }
    }
    assert_table(&mut world, get_table(VL_ARBITRATION), expected);
}

#[test]
fn pkey_table_records_cover_end_ports_and_external_ports() {
    let world = SaWorld::without_sm(mixed());
    world.give_pkeys("D/2", &Vec::from_iter([0xffff].into_iter().chain(0x8001..0x8030)));
    let mut world = world.brought_up(Settings::default());
    world.give_pkeys(world.port("S1", 2), &[0xffff, 0, 0x0042]);
    let mut expected = Vec::new();
    for ((owner, port), block) in all_ports(&world).into_iter().flat_map(|port| [0, 1, 2, 3, 4].map(|it| (port, it))) {
        let modifier = u32::from_be_bytes([0, port.number.0, 0, block]);
        if let Some(keys) = smp(&mut world, owner, Method::Get, 0x16, modifier, &[]) {
            expected.push(record(&world, owner, &[&[0, block, port.number.0], &[0; 3], &keys], 72));
        }
    }
    assert_table(&mut world, get_table(PKEY_TABLE).trusted(), expected);
}

#[test]
fn a_table_that_cannot_be_read_is_refused_and_costs_its_node_nothing() {
    let mut world = mixed_with_lmc_3();
    world.set_behaviour("H3", Behaviour::Ignores(AttributeId::SlToVlTable));
    let [silent, working] = ["H3", "H2"].map(|host| get_table(SL_TO_VL).with(LID, world.lid(host)));
    for _ in 0..5 {
        assert_eq!(world.query("H1", silent.clone()).status(), NO_RESOURCES);
    }
    assert_eq!(world.query_table("H1", working).len(), 1);
    let request = path_between(world.gid("H1"), world.gid("H3"));
    assert_eq!(world.query("H1", request).status(), 0);
}

#[test]
fn sm_info_records_show_the_standby_too_but_no_key() {
    let mut world = SaWorld::running_with(Settings { sm_priority: Priority(9), ..Settings::default() });
    world.start("H30", Settings { sm_priority: Priority(4), ..Settings::default() });
    world.run_for(30 * SECOND);
    let shown = [LID, field(0, 4, 0, 64), field(0, 12, 0, 64), field(0, 24, 0, 8)];
    let sms = |world: &mut SaWorld| {
        Vec::from_iter(world.query_table("H1", get_table(SM_INFO)).iter().map(|it| it.get_all(shown)))
    };
    let [master, standby] = [("H0", 0x93), ("H30", 0x42)].map(|(it, byte)| [world.lid(it), world.guid(it), 0, byte]);
    assert_eq!(sms(&mut world), [master, standby]);
    world.kill(1);
    world.settle();
    assert_eq!(sms(&mut world), [master]);
}
