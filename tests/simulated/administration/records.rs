//! The records that describe the fabric, against what the simulator holds.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{AttributeId, Lid, Lmc, Method, PortNum, Priority, Smp, Status, TransactionId};
use weft_sim::{Behaviour, Simulator};

use super::bench::Bench;
use super::fabrics::mixed;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

const EXTENDED_SPEEDS: Field = field(0x4, 3, 0, 8);

fn bench() -> Bench {
    Bench::unmanaged(mixed()).up(Settings { lmc: Some(Lmc(3)), ..Settings::default() })
}

/// The LID of `owner`, then `parts`, padded to `stride`.
fn record(bench: &Bench, owner: PortRef, parts: &[&[u8]], stride: usize) -> Record {
    let mut bytes = [&(bench.lid(owner) as u16).to_be_bytes()[..], &parts.concat()].concat();
    bytes.resize(stride, 0);
    Record(bytes)
}

#[track_caller]
fn assert_table(bench: &mut Bench, request: Request, mut expected: Vec<Record>) {
    let mut found = bench.list("H1", request);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    assert!(!found.is_empty());
}

fn switches(bench: &Bench) -> [PortRef; 3] {
    ["S0", "S1", "S2"].map(|name| bench.at(name))
}

/// Each end port with itself, and a switch's port 0 also with each external port.
fn all_ports(bench: &Bench) -> Vec<(PortRef, PortRef)> {
    let ports_of = |owner: PortRef| {
        let count = bench.fabric().topology().node(owner.node).info.port_count();
        let numbers = if owner.number.0 == 0 { 0..=count } else { owner.number.0..=owner.number.0 };
        numbers.map(move |number| (owner, owner.node.port(PortNum(number))))
    };
    bench.end_ports().into_iter().flat_map(ports_of).collect()
}

/// An SMP from H1, as another tool would send it. `None` if the port refuses it.
fn smp(bench: &mut Bench, to: PortRef, method: Method, attribute: u16, modifier: u32, data: &[u8]) -> Option<[u8; 64]> {
    let (from, to) = (bench.at("H1"), Address::smi(bench.port_info(to).lid()));
    let descriptor = bench.fabric().open_client(from, QueuePair::Smi).unwrap();
    let mut smp = Smp::lid_routed(method, AttributeId::from_code(attribute), modifier, TransactionId(1));
    smp.0[64..][..data.len()].copy_from_slice(data);
    bench.fabric().send(descriptor, &Outgoing { to, mad: smp.0.to_vec(), timeout: SECOND, retries: 0 }).unwrap();
    bench.run_for(SECOND / 10_000);
    let Some(Incoming::Mad { mad, .. }) = bench.fabric().receive(descriptor).unwrap() else { panic!("no answer") };
    bench.fabric().close(descriptor);
    let answer = Smp::decode(&mad).unwrap();
    (answer.header().status() == Status::OK).then(|| answer.payload())
}

#[test]
fn a_node_record_for_each_end_port_shows_that_port() {
    let mut bench = bench();
    let expected = bench.end_ports().into_iter().map(|port| {
        let node = bench.fabric().topology().node(port.node).clone();
        let mut info = node.info.0;
        info[20..28].copy_from_slice(&(bench.guid(port) as u64).to_be_bytes());
        info[36] = port.number.0;
        record(&bench, port, &[&[0; 2], &info[..40], &node.description.0], 112)
    });
    let expected = expected.collect();
    assert_table(&mut bench, table(NODE), expected);
}

#[test]
fn any_lid_of_a_port_names_its_records() {
    let mut bench = bench();
    let base = bench.lid("D/2");
    for attribute in [NODE, PORT_INFO, LINK, GUID_INFO, SL_TO_VL, VL_ARBITRATION, PKEY_TABLE] {
        let [first, last] = [base, base + 7].map(|lid| bench.list("H1", table(attribute).with(LID, lid).trusted()));
        assert!(!first.is_empty() && first.iter().all(|record| record.get(LID) == base));
        assert_eq!(first, last);
    }
}

#[test]
fn port_info_records_show_each_port_as_it_is() {
    let mut bench = bench();
    let expected = all_ports(&bench)
        .into_iter()
        .map(|(owner, port)| record(&bench, owner, &[&[port.number.0, 0x80], &bench.port_info(port).0], 72));
    let mut expected: Vec<Record> = expected.collect();
    let mut found = bench.list("H1", table(PORT_INFO).with(EXTENDED_SPEEDS, 0x80));
    for records in [&mut expected, &mut found] {
        // LocalPortNum tells where the SMP came in, and is no property of the port.
        records.iter_mut().for_each(|record| record.0[4 + 28] = 0);
        records.sort();
    }
    assert_eq!(found, expected);
}

#[test]
fn switch_info_records_show_each_switch_as_it_is() {
    let mut bench = bench();
    let expected = switches(&bench).map(|switch| {
        let info = bench.fabric().topology().node(switch.node).switch_info;
        record(&bench, switch, &[&[0; 2], &info.0[..20]], 24)
    });
    assert_table(&mut bench, table(SWITCH_INFO), expected.into());
}

#[test]
fn link_records_follow_the_cables() {
    let mut bench = bench();
    for _ in 0..2 {
        let topology = bench.fabric().topology().clone();
        let expected = topology.links().map(|(near, far)| {
            let far_lid = (bench.lid(topology.end_port_of(far)) as u16).to_be_bytes();
            record(&bench, topology.end_port_of(near), &[&[near.number.0, far.number.0], &far_lid], 8)
        });
        let expected = expected.collect();
        assert_table(&mut bench, table(LINK), expected);
        bench.with_port("S0", 8, Simulator::unplug);
        bench.settle();
    }
}

#[test]
fn linear_forwarding_records_are_the_programmed_tables() {
    let mut bench = Bench::unmanaged(mixed()).up(Settings { lmc: Some(Lmc(4)), ..Settings::default() });
    let mut expected = Vec::new();
    for switch in switches(&bench) {
        let top = bench.fabric().topology().node(switch.node).switch_info.linear_fdb_top();
        for block in 0..=top.0 / 64 {
            let exit = |entry| bench.fabric().forwarding_entry(switch.node, Lid(block * 64 + entry)).0;
            expected.push(record(
                &bench,
                switch,
                &[&block.to_be_bytes(), &[0; 4], &Vec::from_iter((0..64).map(exit))],
                72,
            ));
        }
    }
    assert!(expected.len() > 3);
    assert_table(&mut bench, table(LFT), expected);
}

#[test]
fn multicast_forwarding_records_are_the_programmed_tables() {
    let mut bench = bench();
    for number in 0..40 {
        for host in ["H1", ["H2", "H3", "D/2"][number % 3]] {
            let request = create(group(number as u128), bench.gid(host), 1).with(member::RATE, EXACTLY | 3);
            bench.one(host, request.with(member::MTU, EXACTLY | 1));
        }
    }
    bench.settle();
    let mut expected = Vec::new();
    for (switch, positions) in switches(&bench).into_iter().zip([1, 1, 2]) {
        for (block, position) in (0..2).flat_map(|block| (0..positions).map(move |position| (block, position))) {
            let mask = |entry: u16| {
                let ports = bench.fabric().multicast_ports(switch.node, Lid(0xc000 + block * 32 + entry));
                let here = ports.into_iter().filter(|port| u16::from(port.0 / 16) == position);
                here.fold(0u16, |mask, port| mask | 1 << (port.0 % 16)).to_be_bytes()
            };
            let masks = Vec::from_iter((0..32).flat_map(mask));
            expected.push(record(&bench, switch, &[&(position << 12 | block).to_be_bytes(), &[0; 4], &masks], 72));
        }
    }
    assert_table(&mut bench, table(MFT), expected);
}

#[test]
fn sl_to_vl_records_are_read_from_the_ports_for_each_query() {
    let mut bench = bench();
    bench.list("H1", table(SL_TO_VL));
    for (owner, modifier) in [("S1", 0x0305), ("D/2", 0)] {
        let owner = bench.at(owner);
        smp(&mut bench, owner, Method::Set, 0x17, modifier, &[0x03, 0x21, 0x03, 0x21, 0, 0, 0x11, 0x22]).unwrap();
    }
    let (ports, mut expected) = (all_ports(&bench), Vec::new());
    for &(owner, entry) in &ports {
        for &(_, exit) in ports.iter().filter(|(other, _)| *other == owner) {
            let pair = if owner.number.0 == 0 { [entry.number.0, exit.number.0] } else { [0, 0] };
            let map = smp(&mut bench, owner, Method::Get, 0x17, u16::from_be_bytes(pair).into(), &[]).unwrap();
            expected.push(record(&bench, owner, &[&pair, &[0; 4], &map[..8]], 16));
        }
    }
    assert_table(&mut bench, table(SL_TO_VL), expected);
}

#[test]
fn vl_arbitration_records_are_read_from_the_ports_for_each_query() {
    let mut bench = bench();
    bench.list("H1", table(VL_ARBITRATION));
    for (owner, modifier) in [("S1", 0x3_0004), ("D/2", 0x1_0000)] {
        let owner = bench.at(owner);
        smp(&mut bench, owner, Method::Set, 0x18, modifier, &[1, 200, 0, 17]).unwrap();
    }
    let mut expected = Vec::new();
    for ((owner, port), block) in all_ports(&bench).into_iter().flat_map(|port| [1, 2, 3, 4].map(|it| (port, it))) {
        let modifier = u32::from_be_bytes([0, block, 0, port.number.0]);
        if let Some(entries) = smp(&mut bench, owner, Method::Get, 0x18, modifier, &[]) {
            expected.push(record(&bench, owner, &[&[port.number.0, block], &[0; 4], &entries], 72));
        }
    }
    assert_table(&mut bench, table(VL_ARBITRATION), expected);
}

#[test]
fn pkey_table_records_cover_end_ports_and_external_ports() {
    let bench = Bench::unmanaged(mixed());
    bench.give_pkeys("D/2", &Vec::from_iter([0xffff].into_iter().chain(0x8001..0x8030)));
    let mut bench = bench.up(Settings::default());
    bench.give_pkeys(bench.port("S1", 2), &[0xffff, 0, 0x0042]);
    let mut expected = Vec::new();
    for ((owner, port), block) in all_ports(&bench).into_iter().flat_map(|port| [0, 1, 2, 3, 4].map(|it| (port, it))) {
        let modifier = u32::from_be_bytes([0, port.number.0, 0, block]);
        if let Some(keys) = smp(&mut bench, owner, Method::Get, 0x16, modifier, &[]) {
            expected.push(record(&bench, owner, &[&[0, block, port.number.0], &[0; 3], &keys], 72));
        }
    }
    assert_table(&mut bench, table(PKEY_TABLE).trusted(), expected);
}

#[test]
fn a_table_that_cannot_be_read_is_refused_and_costs_its_node_nothing() {
    let mut bench = bench();
    bench.with_node("H3", |fabric, node| fabric.set_behaviour(node, Behaviour::Ignores(AttributeId::SlToVlTable)));
    let [deaf, sound] = ["H3", "H2"].map(|host| table(SL_TO_VL).with(LID, bench.lid(host)));
    for _ in 0..5 {
        assert_eq!(bench.ask("H1", deaf.clone()).status(), NO_RESOURCES);
    }
    assert_eq!(bench.list("H1", sound).len(), 1);
    let request = path_between(bench.gid("H1"), bench.gid("H3"));
    assert_eq!(bench.ask("H1", request).status(), 0);
}

#[test]
fn sm_info_records_show_the_standby_too_but_no_key() {
    let mut bench = Bench::with(Settings { sm_priority: Priority(9), ..Settings::default() });
    bench.start("H30", Settings { sm_priority: Priority(4), ..Settings::default() });
    bench.run_for(30 * SECOND);
    let shown = [LID, field(0, 4, 0, 64), field(0, 12, 0, 64), field(0, 24, 0, 8)];
    let managers = |bench: &mut Bench| Vec::from_iter(bench.list("H1", table(SM_INFO)).iter().map(|it| it.all(shown)));
    let [master, standby] = [("H0", 0x93), ("H30", 0x42)].map(|(it, byte)| [bench.lid(it), bench.guid(it), 0, byte]);
    assert_eq!(managers(&mut bench), [master, standby]);
    bench.kill(1);
    bench.settle();
    assert_eq!(managers(&mut bench), [master]);
}
