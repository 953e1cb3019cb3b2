//! The same SA queries to OpenSM and then to weftsm, on one fabric. `remove_known_differences` lists what differs.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::Topology;
use weft_fabric::shapes::Builder;
use weft_mad::sa::*;
use weft_mad::*;

use super::fabric::ServedFabric;
use crate::common::topology::find_node;
use crate::common::{Sm, TestFabric};

/// The lines that a tool prints for one record, without their padding.
type Printed = Vec<String>;

const QUERIES: &[&str] = &[
    "CPI",
    "NR",
    "PIR",
    "--smkey 1 PIR",
    "-s",
    "SWIR",
    "LR",
    "LFTR",
    "MFTR",
    "SL2VL",
    "VLAR",
    "--smkey 1 PKTR",
    "GIR",
    "SMIR",
    "PR",
    "PR --numb_path 1 --reversible 1",
    "PR --mtu 0x83",
    "PR --rate 0x50",
    "PR --rate 0x47",
    "PR --rate 0x87",
    "PR --pkt_lifetime 0x92",
    "-g",
    "MCMR",
    "--smkey 1 MCMR",
    "SR",
    "--smkey 1 --show_keys SR",
    "IIR",
    "--smkey 1 IIR",
];

/// Three leaves below one spine, so that only one set of routes and multicast trees is right. `dual0` and `dual1` have
/// a port on each of two leaves, and `lone` has a second port without a link.
fn build_topology() -> Topology {
    use LinkSpeed::*;
    use LinkWidth::*;
    let mut builder = Builder::default();
    let [left, middle, right, spine] = ["left", "middle", "right", "spine"].map(|name| builder.switch(name, 18));
    let [sm, slow, dual0, dual1, lone, fast] =
        [("sm", 1), ("slow", 1), ("dual0", 2), ("dual1", 2), ("lone", 2), ("fast", 1)]
            .map(|(name, ports)| builder.hca(name, ports));
    for (one, one_port, other, other_port, width, speed) in [
        (left, 18, spine, 1, X4, Hdr),
        (middle, 17, spine, 2, X4, Edr),
        (right, 16, spine, 17, X4, Fdr),
        (sm, 1, left, 1, X4, Hdr),
        (fast, 1, left, 2, X2, Hdr),
        (dual0, 1, left, 3, X4, Edr),
        (dual0, 2, middle, 1, X4, Edr),
        (dual1, 1, middle, 2, X4, Hdr),
        (dual1, 2, right, 1, X4, Qdr),
        (lone, 1, right, 2, X4, Fdr),
        (slow, 1, right, 3, X1, Ddr),
    ] {
        builder.cable_at(one.port(PortNum(one_port)), other.port(PortNum(other_port)), LinkRate { width, speed });
    }
    builder.finish()
}

struct AnswerCollector<'a> {
    fabric: &'a ServedFabric,
    topology: &'a Topology,
    last_transaction: u64,
    answers: BTreeMap<String, Vec<Printed>>,
}

impl AnswerCollector<'_> {
    fn gid(&self, host: &str) -> Gid {
        let (name, number) = host.split_once(':').unwrap();
        let id = find_node(self.topology, name);
        Gid::new(SubnetPrefix::LINK_LOCAL, self.topology.port(id.port(PortNum(number.parse().unwrap()))).guid)
    }

    /// Sends a request, and stores the status and the records of the reply under `title`.
    fn request<R: Record, A: Record>(
        &mut self,
        title: &str,
        host: &str,
        (method, mask): (Method, u64),
        data: &[u8],
    ) -> Vec<A> {
        self.last_transaction += 1;
        let mut header = SaHeader::request::<R>(method, TransactionId(self.last_transaction), ComponentMask(mask));
        let reply = self.fabric.sa_request(host, &header.set_rmpp_active(method == Method::GetMulti).single_mad(data));
        let (header, data) = SaHeader::decode(&reply).unwrap();
        let count = match header.common().status() {
            Status::OK if method == Method::GetMulti => usize::MAX,
            status => (status == Status::OK).into(),
        };
        let records: Vec<A> = data.chunks(A::SIZE).take(count).map(A::from_bytes).collect();
        let fields = |record: &A| format!("{record:?}").split(", ").map(str::to_owned).collect();
        let outcome = vec![format!("{} {}", header.common().method(), header.common().status())];
        self.answers.insert(format!("{title} from {host}"), records.iter().map(fields).chain([outcome]).collect());
        records
    }

    fn change<R: Record>(&mut self, title: &str, host: &str, how: (Method, u64), record: &R) -> Option<R> {
        self.request::<R, R>(title, host, how, record.bytes()).pop()
    }

    fn register(&mut self) {
        for host in ["dual0:1", "dual0:2", "dual1:2", "lone:1", "slow:1"] {
            let mut join = McMemberRecord::default();
            join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL)).set_port_gid(self.gid(host));
            join.set_pkey(PKey::DEFAULT_FULL).set_join_state(JoinState::FULL_MEMBER);
            let joined = self.change("broadcast join", host, (Method::Set, 0x10083), &join);
            assert_eq!(joined.is_some(), host != "slow:1");
            if let Some(mut join) = joined.filter(|_| host != "dual0:2") {
                join.set_mgid(Gid::multicast(Scope::LINK_LOCAL, Signature::Ipv4, 0xffff << 80 | 1)).set_mlid(Lid(0));
                self.change("other join", host, (Method::Set, 0x173f7), &join).unwrap();
            }
        }
        let mut service = ServiceRecord::default();
        service.set_id(0x1234).set_gid(self.gid("dual1:2")).set_pkey(PKey::DEFAULT_FULL).set_key([7; 16]);
        service.set_name(NodeDescription::new("storage")).set_data(std::array::from_fn(|index| index as u8));
        self.change("service", "dual1:2", (Method::Set, 0x1f_ffff_ffe7), &service).unwrap();

        let mut subscription = InformInfo::default();
        subscription.set_first_lid(Lid::PERMISSIVE).set_is_generic(true).set_subscribe(1).set_notice_type(3);
        subscription.set_trap_number(TrapNumber::GidInService).set_producer(Producer::ClassManager);
        self.change("subscription", "lone:1", (Method::Set, 0), &subscription).unwrap();

        let node = *NodeRecord::default().set_port_guid(self.gid("fast:1").guid());
        let lid = self.change("own node", "fast:1", (Method::Get, 0x100), &node).unwrap().lid();
        let table = GuidBlock::from_guids(std::array::from_fn(|slot| Guid(if slot == 2 { 0xa11a5 } else { 0 })));
        self.change("alias", "fast:1", (Method::Set, 0x43), GuidInfoRecord::default().set_lid(lid).set_table(table))
            .unwrap();

        let mut request = MultiPathRecord::default().set_sgid_count(2).set_dgid_count(3).bytes().to_vec();
        request.extend(["dual0:1", "dual0:2", "dual1:1", "dual1:2", "slow:1"].iter().flat_map(|host| self.gid(host).0));
        self.request::<MultiPathRecord, PathRecord>("paths", "dual0:1", (Method::GetMulti, 0x18_0000), &request);
    }
}

fn collect_answers(fabric: &ServedFabric, topology: &Topology, sm: Sm, flags: &str) -> BTreeMap<String, Vec<Printed>> {
    let daemon = fabric.bring_up(sm, "sm", flags);
    let mut collector = AnswerCollector { fabric, topology, last_transaction: 0, answers: BTreeMap::new() };
    collector.register();
    // The MFTs are written after the joins, and the last join is on the leaf `right`.
    let right = fabric.tool("fast", "saquery -l right");
    fabric.wait_for_output("fast", &format!("saquery MFTR {}/0/0", right.trim()), "0xc001\t0x0006");
    for query in QUERIES {
        let output = fabric.tool("fast", &format!("saquery {query}"));
        let mut records: Vec<Printed> = Vec::new();
        for line in output.lines().filter(|line| !line.trim().is_empty()) {
            if records.is_empty() || line.ends_with(" dump:") && output.starts_with(line) {
                records.push(Vec::new());
            }
            let words: Vec<_> = line.split(['.', ' ', '\t']).filter(|word| !word.is_empty()).collect();
            records.last_mut().unwrap().push(words.join(" "));
        }
        assert!(!records.is_empty(), "{sm:?} has nothing for saquery {query}");
        collector.answers.insert(format!("saquery {query}"), records);
    }
    daemon.process.stop();
    collector.answers
}

/// Edits both answers so that each known difference between the SMs disappears.
fn remove_known_differences(title: &str, theirs: &mut Vec<Printed>, ours: &mut Vec<Printed>) {
    let mut edit_all = |edit: &dyn Fn(&mut Printed)| theirs.iter_mut().chain(ours.iter_mut()).for_each(edit);
    match title.rsplit(' ').next().unwrap() {
        // OpenSM runs with -Q here, and so sets the QoS capability bit.
        "CPI" => replace(theirs, "Capability mask 2 0x0000B5EA", "Capability mask 2 0x0000B5E8"),
        // For "below 40 Gb/s" OpenSM answers 25 Gb/s, even to the QDR port of dual1, which may not know that rate code.
        "0x47" => {
            let of_qdr_port = theirs.iter_mut().filter(|record| record.iter().any(|line| line.ends_with(":702")));
            for record in of_qdr_port {
                replace(std::slice::from_mut(record), "rate 0x8F", "rate 0x86");
            }
        }
        "SMIR" => edit_all(&|record| record.retain(|line| !line.starts_with("ActCount"))),
        // For a port that is down, OpenSM keeps only the state.
        "PIR" => edit_all(&|record| {
            if record.contains(&"LinkState: Down".into()) {
                record.retain(|line| ["EndPortLid", "PortNum", "LinkState"].iter().any(|kept| line.starts_with(kept)));
            }
        }),
        kind @ ("SL2VL" | "VLAR" | "PKTR") => {
            if kind == "PKTR" {
                // saquery prints the block number in host byte order, and OpenSM sends it that way.
                for block in 1..4 {
                    replace(ours, &format!("Block {}", u16::to_be(block)), &format!("Block {block}"));
                }
            }
            // OpenSM gives zeros, or nothing, for a table that it has not written. weftsm gives what the port holds.
            let sandbox = |record: &Printed| record[..4].to_vec();
            let is_blank = |record: &Printed| {
                let contents = record[4..].iter().filter(|line| !line.starts_with("SL:"));
                contents.flat_map(|line| line.chars()).all(|it| !it.is_ascii_digit() && it != 'f' || it == '0')
            };
            let is_invented = |record: &Printed| is_blank(record) && !ours.contains(record);
            theirs.retain(|record| !is_invented(record));
            let known: BTreeSet<Printed> = theirs.iter().map(sandbox).collect();
            ours.retain(|record| known.contains(&sandbox(record)));
            assert!(ours.len() > 40, "{title} leaves only {} records to compare", ours.len());
        }
        _ => {}
    }
}

fn replace(records: &mut [Printed], old: &str, new: &str) {
    for line in records.iter_mut().flatten().filter(|line| *line == old) {
        *line = new.into();
    }
}

fn compare(flags: &str) {
    let topology = build_topology();
    let fabric = ServedFabric::new(&topology);
    // OpenSM knows the SL2VL and VL arbitration tables only if it has written them. weftsm then reads those tables.
    let theirs = collect_answers(&fabric, &topology, Sm::OpenSm, &format!("{flags} -Q"));
    let ours = collect_answers(&fabric, &topology, Sm::Weftsm, flags);
    assert!(theirs.keys().eq(ours.keys()));
    let mut report = String::new();
    for ((title, mut theirs), mut ours) in theirs.into_iter().zip(ours.into_values()) {
        remove_known_differences(&title, &mut theirs, &mut ours);
        theirs.sort();
        ours.sort();
        if theirs != ours {
            report += &format!("{title}: {} records from OpenSM, and {} from us\n", theirs.len(), ours.len());
            let first = theirs.iter().zip(&ours).find(|(theirs, ours)| theirs != ours);
            for (theirs, ours) in first.into_iter().flat_map(|(theirs, ours)| theirs.iter().zip(ours)) {
                report +=
                    &if theirs == ours { format!("  {ours}\n") } else { format!("! {theirs}, but we say {ours}\n") };
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn every_table_agrees_with_opensm() {
    compare("");
}

#[test]
fn every_table_agrees_with_opensm_under_an_lmc() {
    compare("-l 1");
}
