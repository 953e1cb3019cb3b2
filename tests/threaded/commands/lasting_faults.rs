//! An error that describes a lasting condition shows in `weft status` or `weft check` while it lasts.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use regex_lite::Regex;
use serde_json::Value;
use weft_fabric::shapes;
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, Record, SaHeader};
use weft_mad::transport::QueuePair;
use weft_mad::*;

use crate::common::json::elements;
use crate::common::{Process, REPOSITORY};
use crate::fabric::ThreadedFabric;
use crate::sa_load::send_request;

fn has_kind(status: &Value, kind: &str, text: &str) -> bool {
    elements(&status["degraded"]).iter().any(|it| it["kind"] == kind && it["message"].as_str().unwrap().contains(text))
}

#[test]
fn the_manual_says_for_each_error_code_where_it_shows() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &[]);
    let metrics = daemon.weft(&["metrics"]).success();
    let page = fs::read_to_string(format!("{REPOSITORY}/docs/reference/log.md")).unwrap();
    let row = Regex::new(r"(?m)^\| ([0-9A-F]{4}[^|]*) \| [^|]+ \| ([^|]+) \|$").unwrap();
    let mut documented = BTreeSet::new();
    for (_, [codes, shown]) in row.captures_iter(&page).map(|row| row.extract()) {
        documented.extend(codes.split([',', ' ']));
        let kinds = Vec::from_iter(shown.split('`').skip(1).step_by(2));
        assert!(!kinds.is_empty() || shown.starts_with("Nothing: "), "{codes}");
        assert!(kinds.iter().all(|kind| metrics.contains(&format!("{{kind=\"{kind}\""))), "{codes}: {shown}");
    }
    let mut search = Command::new("grep");
    search.args(["-rhoE", "--include=*.rs", r#"(code = |=> |unwrap_or\(|Some\()"[0-9A-F]{4}""#, "crates"]);
    let found = Process::start(search.current_dir(REPOSITORY)).finish().success();
    let used = BTreeSet::from_iter(found.split('"').skip(1).step_by(2));
    assert!(used.len() > 30 && used.is_subset(&documented), "{:?}", used.difference(&documented));
}

#[test]
fn a_state_file_that_cannot_be_written_is_degraded_until_it_can() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let file = fabric.sandbox.path("guid2lid");
    daemon.wait_until("the file", || file.exists());
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    let host = fabric.node("H3");
    fabric.with(|sim| sim.replace(host));
    daemon.wait_for_status("the fault", |status| has_kind(status, "file_fault", "guid2lid"));
    fs::remove_dir(&file).unwrap();
    daemon.wait_until_healthy();
    assert!(fabric.sandbox.read("guid2lid").contains(&fabric.port_guid("H3", 1).to_string()));
}

#[test]
fn an_endpoint_that_cannot_be_opened_is_degraded() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &["--metrics_listen", &address]);
    daemon.wait_for_status("the fault", |status| has_kind(status, "service_off", &address));
}

#[test]
fn a_port_that_enforces_no_partitions_or_lacks_a_key_is_a_finding() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let [leaf, other, host] = ["S1", "S2", "H7"].map(|name| fabric.node(name));
    fabric.with(|sim| {
        sim.edit_node(leaf, |node| _ = node.switch_info.set_partition_enforcement_cap(0));
        sim.edit_node(other, |node| _ = node.switch_info.set_partition_enforcement_cap(1));
        sim.edit_node(host, |node| _ = node.info.set_partition_cap(1));
    });
    let write = |text| fabric.sandbox.write("partitions", format!("Default=0x7fff : ALL=full ;\n{text}"));
    let daemon = fabric.bring_up("H0", &["-P", &write("a=0x10 : ALL_CAS=full ;\n")]);
    daemon.wait_for_check(
        1,
        &[
            "unenforced_port: at S2:1, S2:2, no partition is enforced, since the P_Key table is too small, or is not written yet",
            "unenforced_port: at S1:1, S1:2, no partition is enforced, since the switch cannot do that",
            "table_fault: at H7:1, the P_Key table has no room for 0x8010",
        ],
    );
    write("");
    daemon.weft(&["reload"]).success();
    daemon.wait_for_check(0, &[]);
}

#[test]
fn a_join_that_is_refused_for_lack_of_mlids_is_a_finding() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let leaf = fabric.node("S1");
    fabric.with(|sim| sim.edit_node(leaf, |node| _ = node.switch_info.set_multicast_fdb_cap(1)));
    let daemon = fabric.bring_up("H0", &[]);
    let mgid = Gid((0xff12_0001_u128 << 96 | 1).to_be_bytes());
    let mut group = McMemberRecord::default();
    group.set_mgid(mgid).set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, fabric.port_guid("H3", 1)));
    group.set_join_state(JoinState::FULL_MEMBER).set_pkey(PKey(0xffff));
    let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x1_30c7));
    let answer = send_request(&fabric, &daemon, fabric.port("H3", 1), QueuePair::Gsi, header.single_mad(group.bytes()));
    assert_eq!(answer.status(), Status::NO_RESOURCES);
    let (status, findings) = daemon.check(&[]);
    let start = format!("sa_refusal: at H3:1, the SA has refused the join to {mgid}: ");
    assert!(status == 1 && matches!(&findings[..], [only] if only.starts_with(&start)), "{findings:?}");
}
