//! Taking over from OpenSM.

use rustix::process::Signal;
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, Record, SaHeader};
use weft_mad::{Gid, Guid, Lid, Method, PKey, Scope, SubnetPrefix, TransactionId};

use crate::bench::{Bench, SMALL_TREE, Sm};

/// Joins the broadcast group, and returns its MLID.
fn join(bench: &Bench, host: &str) -> Lid {
    let guid = u64::from_str_radix(bench.tool(host, "ibstat -p").trim().trim_start_matches("0x"), 16).unwrap();
    let mut join = McMemberRecord::default();
    join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL)).set_pkey(PKey::DEFAULT_FULL);
    join.set_port_gid(Gid::new(SubnetPrefix::LINK_LOCAL, Guid(guid))).set_join_state(JoinState::FULL_MEMBER);
    let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x10083));
    let reply = bench.ask(host, &header.single_mad(join.bytes()));
    McMemberRecord::from_bytes(SaHeader::decode(&reply).unwrap().1).mlid()
}

#[test]
fn the_broadcast_group_keeps_the_mlid_that_opensm_gave_it_and_no_entry_changes() {
    let bench = Bench::shape(SMALL_TREE);
    // The group of the other partition comes first, and takes the first MLID.
    let partitions = "blue=0x12,ipoib: ALL=full;\nDefault=0x7fff,ipoib: ALL=full;\n";
    std::fs::write(bench.folder_of("H0").join("partitions"), partitions).unwrap();
    // By itself, weftsm would number them the other way round.
    std::fs::write(
        bench.folder_of("H7").join("partitions"),
        partitions.split_inclusive('\n').rev().collect::<String>(),
    )
    .unwrap();
    let opensm = bench.bring_up(Sm::OpenSm, "H0", "-p 13");
    let query = "saquery MCMR --mgid ff12:401b:ffff::ffff:ffff";
    for host in ["H1", "H4", "H6"] {
        assert_eq!(join(&bench, host), Lid(0xc001));
    }
    // The tree follows the joins, and the last of those is on the leaf of H7.
    bench.wait_for("H7", "ibroute -M -D 0,1", "0xc001");
    let group = bench.tool("H3", query);
    // OpenSM leaves MulticastFDBTop shut on the switches that are off the tree, and we raise it.
    let read = |tool| bench.tool("H3", tool).replace("[0xc000-0xbfff]", "[0xc000-0xc01f]");
    let state = || ["dump_fts -n", "dump_fts -M", "smpquery -D pkeys 0"].map(read);

    let mut weftsm = bench.start(Sm::Weftsm, "H7", "-p 1 -D 0x0f -P partitions");
    weftsm.log.expect("The master has the multicast group ff12:401b:ffff::ffff:ffff on MLID 0xc001");
    let before = state();
    assert_eq!(before[1].matches("0xc001").count(), 4, "three leaves and a spine: {}", before[1]);
    opensm.process.signal(Signal::KILL);
    opensm.process.finish();
    weftsm.log.expect("SUBNET UP");
    assert_eq!(bench.tool("H3", query), group);
    assert_eq!(join(&bench, "H4"), Lid(0xc001));
    assert_eq!(state(), before);
}
