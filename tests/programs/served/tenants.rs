//! Tenants under `kill -9`, and their way back to OpenSM.

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric};

const CLOSED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full;\nlab=0x10, indx0, defmember=full : ALL_CAS;\n";

#[test]
fn no_acknowledged_change_is_lost_to_a_kill() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let mut acknowledged = Vec::new();
    for round in 0..4u64 {
        let daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
        if round == 0 {
            fabric.weft("H0", "partition create blue --pkey 0x100").success();
        }
        let export = fabric.weft("H0", "partitions --export").success();
        assert!(acknowledged.iter().all(|guid| export.contains(guid)), "{acknowledged:?}: {export}");

        let start = |number: u64| {
            let guid = format!("{:#018x}", 0x0002_c903_0000_0000 + 0x100 * round + number);
            (fabric.start_weft("H0", &format!("partition add blue {guid}")), guid)
        };
        let mut commands = Vec::from_iter((1..=8).map(start)).into_iter();
        for (command, guid) in commands.by_ref().take(1 + round as usize) {
            command.finish().success();
            acknowledged.push(guid);
        }
        daemon.process.kill();
        acknowledged.extend(commands.filter_map(|(command, guid)| command.finish().status.success().then_some(guid)));
    }
}

#[test]
fn opensm_gives_the_ports_the_same_keys_from_the_export() {
    // The keys of each host's table, the one at index 0 first.
    let tables = |fabric: &ServedFabric| {
        ["H0", "H1", "H2", "H3"].map(|host| {
            let printed = fabric.tool(host, "smpquery -D pkeys 0");
            let words = printed.split_whitespace().filter(|word| word.starts_with("0x") && *word != "0x0000");
            let mut keys = Vec::from_iter(words.map(str::to_owned));
            keys[1..].sort();
            keys
        })
    };
    let ours = ServedFabric::shape(SMALL_TREE);
    ours.write("H0", "partitions", CLOSED);
    let _daemon = ours.bring_up(Sm::Weftsm, "H0", "-P partitions");
    for command in
        ["create blue --pkey 0x100 --mtu 1024 H0 H1 H2", "add blue H2 H3 --index0", "add blue H3 --membership limited"]
    {
        ours.weft("H0", &format!("partition {command}")).success();
    }
    assert_eq!(tables(&ours)[3], ["0x0100", "0x7fff", "0x8010"]);

    let theirs = ServedFabric::shape(SMALL_TREE);
    theirs.write("H0", "partitions", ours.weft("H0", "partitions --export").success());
    let opensm = theirs.bring_up(Sm::OpenSm, "H0", "-P partitions");
    assert_eq!((tables(&theirs), opensm.log.errors()), (tables(&ours), vec![]));
    let group = |fabric: &ServedFabric| fabric.tool("H0", "saquery -g");
    assert!(group(&theirs).contains("0x83") && group(&ours).contains("0x83"));
}
