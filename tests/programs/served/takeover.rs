//! weftsm takes over a running subnet, mostly from OpenSM.

use rustix::process::{Resource, Rlimit, Signal, prlimit};
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, Record, SaHeader};
use weft_mad::{Gid, Guid, Lid, Method, PKey, Scope, SubnetPrefix, TransactionId};

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric, wait_until};

/// Joins the broadcast group, and returns its MLID.
fn join(fabric: &ServedFabric, host: &str) -> Lid {
    let guid = u64::from_str_radix(fabric.tool(host, "ibstat -p").trim().trim_start_matches("0x"), 16).unwrap();
    let mut join = McMemberRecord::default();
    join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL)).set_pkey(PKey::DEFAULT_FULL);
    join.set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, Guid(guid))).set_join_state(JoinState::FULL_MEMBER);
    let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x10083));
    let reply = fabric.sa_request(host, &header.single_mad(join.bytes()));
    McMemberRecord::from_bytes(SaHeader::decode(&reply).unwrap().1).mlid()
}

#[test]
fn the_broadcast_group_keeps_the_mlid_that_opensm_gave_it_and_no_entry_changes() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    // The group of the other partition comes first, and takes the first MLID.
    let partitions = "blue=0x12,ipoib: ALL=full;\nDefault=0x7fff,ipoib: ALL=full;\n";
    fabric.write("H0", "partitions", partitions);
    // From this file alone, weftsm would assign the two MLIDs in the opposite order.
    fabric.write("H7", "partitions", partitions.split_inclusive('\n').rev().collect::<String>());
    let opensm = fabric.bring_up(Sm::OpenSm, "H0", "-p 13");
    let query = "saquery MCMR --mgid ff12:401b:ffff::ffff:ffff";
    for host in ["H1", "H4", "H6"] {
        assert_eq!(join(&fabric, host), Lid(0xc001));
    }
    // The MFTs are written after the joins, and the last join is on the leaf of H7.
    fabric.wait_for_output("H7", "ibroute -M -D 0,1", "0xc001");
    let group = fabric.tool("H3", query);
    // OpenSM leaves MulticastFDBTop at 0xbfff on the switches that are off the tree, and weftsm raises it.
    let read = |tool| fabric.tool("H3", tool).replace("[0xc000-0xbfff]", "[0xc000-0xc01f]");
    let state = || ["dump_fts -n", "dump_fts -M", "smpquery -D pkeys 0"].map(read);

    let mut weftsm = fabric.start(Sm::Weftsm, "H7", "-p 1 -D 0x0f -P partitions");
    weftsm.log.expect("The master has the multicast group ff12:401b:ffff::ffff:ffff on MLID 0xc001");
    let before = state();
    assert_eq!(before[1].matches("0xc001").count(), 4, "three leaves and a spine: {}", before[1]);
    opensm.process.kill();
    weftsm.log.expect("SUBNET UP");
    assert_eq!(fabric.tool("H3", query), group);
    assert_eq!(join(&fabric, "H4"), Lid(0xc001));
    assert_eq!(state(), before);
}

#[test]
fn a_standby_without_files_keeps_the_partitions_groups_and_settings_that_opensm_set() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let tenant = fabric.tool("H3", "ibstat -p");
    // OpenSM hides the tenant's group from the standby, whose port is not in that partition.
    let partitions = format!(
        "Default=0x7fff,ipoib,mtu=3 :\nmgid=ff12:1234::1,Q_Key=0x77\nALL=limited, SELF=full, {0}=full;\n\
         blue=0x12,ipoib,mtu=5,rate=6 : {0}=full;\n",
        tenant.trim()
    );
    fabric.write("H0", "partitions", partitions);
    fabric.write("H0", "conf", "m_key 0x5ec2e7\nlmc 1\nmax_op_vls 2\nsubnet_prefix 0xfe80000000000011\n");
    let opensm = fabric.bring_up(Sm::OpenSm, "H0", "-p 13");
    let state = || {
        let port = fabric.tool("H3", "smpquery -K -D portinfo 0");
        let is_kept =
            |line: &&str| ["Mkey:", "GidPrefix", "LMC", "OperVLs", "NeighborMTU"].iter().any(|it| line.starts_with(it));
        let mut groups = Vec::from_iter(fabric.tool("H3", "saquery MCMR").split("MCMember").map(str::to_owned));
        groups.sort();
        let pkeys = ["H3", "H4"].map(|host| fabric.tool(host, "smpquery -D pkeys 0"));
        (Vec::from_iter(port.lines().filter(is_kept).map(str::to_owned)), groups, pkeys)
    };
    let before = state();
    assert!(before.0.len() == 5 && before.0[0].ends_with("5ec2e7") && before.1.len() == 4, "{before:#?}");

    let mut weftsm = fabric.start(Sm::Weftsm, "H7", "-p 1 -D 0x0f");
    weftsm.log.expect("The master has the multicast group ff12:401b:8012::ffff:ffff");
    opensm.process.kill();
    weftsm.log.expect("SUBNET UP");
    assert_eq!(state(), before);
}

#[test]
fn an_sm_that_opensm_hands_over_to_as_it_starts_keeps_the_groups() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let tenant = fabric.tool("H3", "ibstat -p");
    let partitions =
        format!("Default=0x7fff,ipoib,mtu=3 : ALL=full;\nblue=0x12,ipoib,mtu=5,rate=6 : {}=full;\n", tenant.trim());
    fabric.write("H0", "partitions", partitions);
    let _opensm = fabric.bring_up(Sm::OpenSm, "H0", "-p 1");
    let groups =
        || ["ffff", "8012"].map(|key| fabric.tool("H3", &format!("saquery MCMR --mgid ff12:401b:{key}::ffff:ffff")));
    let before = groups();
    assert!(before[0].contains("0x83") && before[1].contains("0x85"), "{before:#?}");
    let _weftsm = fabric.bring_up(Sm::Weftsm, "H7", "-p 13");
    assert_eq!(groups(), before);
}

#[test]
fn a_partition_whose_members_are_all_off_is_no_difference_from_opensm() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let partitions = "Default=0x7fff,ipoib : ALL=full;\nblue=0x12,ipoib : 0x1234=full;\n";
    for host in ["H0", "H7"] {
        fabric.write(host, "partitions", partitions);
    }
    let opensm = fabric.bring_up(Sm::OpenSm, "H0", "-p 13");
    let mut weftsm = fabric.start(Sm::Weftsm, "H7", "-p 1 -D 0x0f -P partitions");
    weftsm.log.expect("The master has no multicast group ff12:401b:8012::ffff:ffff");
    opensm.process.kill();
    weftsm.log.expect("SUBNET UP");
    assert!(fabric.tool("H3", "saquery MCMR").contains("ff12:401b:ffff"));
    assert!(!weftsm.log.text().contains("differ") && !weftsm.log.text().contains("Keeping"));
}

#[test]
fn a_load_that_a_full_disk_kept_from_being_recorded_is_no_edit_after_a_restart() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let folder = fabric.folder_of("H0");
    let record = || std::fs::read_to_string(folder.join("weftsm-policy")).unwrap_or_default();
    std::fs::write(folder.join("conf"), "m_key 1\n").unwrap();
    let weftsm = fabric.bring_up(Sm::Weftsm, "H0", "");
    wait_until("the stored policy", || record().contains("m_key") && !record().contains("edited"));
    prlimit(Some(weftsm.process.pid()), Resource::Fsize, Rlimit { current: Some(0), maximum: None }).unwrap();
    std::fs::write(folder.join("conf"), "m_key 1\nmax_op_vls 1\n").unwrap();
    weftsm.process.signal(Signal::HUP);
    wait_until("the failed write", || record().is_empty());
    weftsm.process.kill();

    let _other = fabric.bring_up(Sm::Weftsm, "H7", "-p 13");
    let _weftsm = fabric.start(Sm::Weftsm, "H0", "");
    wait_until("the new stored policy", || record().contains("max_op_vls"));
    assert!(!record().contains("edited"), "{}", record());
}
