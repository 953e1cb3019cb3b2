//! `weft partition`, and `weft partitions --export`.

use serde_json::json;
use weft_fabric::shapes;
use weft_mad::{NodeDescription, PKey};

use super::standbys::{pair, wait_until_warm};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

const CLOSED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full; lab=0x10 : ALL_CAS;";

pub(crate) fn closed_fabric() -> (ThreadedFabric, TestDaemon) {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.bring_up("H0", &["-P", &fabric.sandbox.write("partitions.conf", CLOSED)]);
    (fabric, daemon)
}

impl TestDaemon {
    /// Runs `weft partition` with these words.
    #[track_caller]
    fn partition(&self, words: &str) -> String {
        self.weft(&Vec::from_iter(["partition"].into_iter().chain(words.split(' ')))).success()
    }

    pub(crate) fn export(&self) -> String {
        self.weft(&["partitions", "--export"]).success()
    }
}

impl ThreadedFabric {
    pub(crate) fn pkeys(&self, host: &str) -> Vec<u16> {
        let port = self.port(host, 1);
        self.with(|sim| sim.pkeys(port)).into_iter().filter(|&key| key != PKey(0)).map(|key| key.0).collect()
    }

    fn rename(&self, daemon: &TestDaemon, node: &str, name: &str) {
        let (id, guid) = (self.node(node), self.port_guid(node, 1).to_string());
        self.with(|sim| sim.set_description(id, NodeDescription::new(name)));
        daemon.wait_until("the new name", || daemon.json(&["nodes", &guid])["nodes"][0]["description"] == name);
    }

    fn tenant_file(&self, host: &str) -> std::path::PathBuf {
        self.sandbox.path(&format!("weftsm-tenants.{}", self.port_guid(host, 1)))
    }
}

#[test]
fn a_tenant_is_created_changed_and_deleted() {
    let (fabric, daemon) = closed_fabric();
    let created =
        daemon.weft(&["partition", "create", "blue", "--pkey", "0x100", "--index0", "--mtu", "4096", "H[1-2]"]);
    assert_eq!(created.stderr, "");
    assert!(created.success().starts_with("Partition blue (0x0100) is created, with 2 members.\nadded"));
    assert_eq!(fabric.pkeys("H1"), [0x8100, 0x0010, 0x7fff]);
    assert_eq!(daemon.json(&["path", "H1", "H2"])["record"]["partition"], "blue");
    assert!(!daemon.weft(&["path", "H1", "H3"]).status.success());
    assert!(daemon.weft(&["groups"]).success().contains("ff12:401b:8100::ffff:ffff"));

    let added = daemon.json(&["partition", "add", "0x100", "H3", "0x0002c90300000777", "--membership", "limited"]);
    assert_eq!((&added["added"][0]["port"], &added["added"][1]["port"]["node"]), (&json!(null), &json!("H3")));
    assert_eq!(fabric.pkeys("H3"), [0x0100, 0x0010, 0x7fff]);
    assert!(daemon.partition("add blue H3").contains("was like that already"));
    let listed = &daemon.json(&["partitions", "blue"])["partitions"][0];
    assert_eq!((&listed["by_command"], &listed["absent"]), (&json!(true), &json!(["0x0002c90300000777"])));

    daemon.partition("set blue --rate 100G");
    assert!(daemon.export().contains("blue=0x0100, ipoib, indx0, mtu=5, rate=16 :\n"), "{}", daemon.export());
    daemon.partition("remove blue H1");
    assert_eq!(fabric.pkeys("H1"), [0x7fff, 0x0010]);
    daemon.partition("delete blue");
    assert_eq!(fabric.pkeys("H2"), [0x7fff, 0x0010]);
    assert_eq!(daemon.log.count("delete partition blue (0x0100), removing 3 ports"), 1);
    assert_eq!(std::fs::read_to_string(fabric.sandbox.path("partitions.conf")).unwrap(), CLOSED);
}

#[test]
fn a_bad_request_names_its_cause_and_changes_nothing() {
    let (fabric, daemon) = closed_fabric();
    daemon.partition("create blue --pkey 0x100 H1");
    let before = daemon.export();
    let node_guid = daemon.json(&["nodes", "H2"])["nodes"][0]["guid"].as_str().unwrap().to_owned();
    for (words, cause) in [
        ("create blue --pkey 0x200", "exists already"),
        ("create red --pkey 0x8010", "\"lab\" is defined by the partition file"),
        ("create red;x --pkey 0x200", "starts with a letter"),
        ("create red --pkey 0", "from 0x0001 to 0x7ffe"),
        ("create red --pkey 0x200 --mtu 5", "one of 256, 512"),
        ("create red --pkey 0x200 --rate 99", "100G"),
        ("create red --pkey 0x200 H2 H99", "nothing in the subnet is called \"H99\""),
        ("add red H2", "no command has created a partition called \"red\""),
        ("add lab H2", "partition file"),
        ("add blue H2 0x0002c9030000077g", "is no GUID"),
        ("add blue H2 0x0000000000000000", "GUID 0"),
        ("add blue H[2-", "an example is"),
        ("add blue 3", "is a LID"),
        (&format!("add blue {node_guid}"), "is the node GUID of H2"),
        ("remove blue H1 H99", "H99"),
        ("delete Default", "partition file"),
    ] {
        let refusal = daemon.refusal(&Vec::from_iter(["partition"].into_iter().chain(words.split(' '))));
        assert!(refusal.contains(cause), "{words}: {refusal}");
    }
    assert_eq!((daemon.export(), fabric.pkeys("H2")), (before, vec![0x7fff, 0x0010]));
}

#[test]
fn a_change_that_does_not_fit_a_table_is_refused_whole() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let (host, switch) = (fabric.node("H1"), fabric.node("S1"));
    fabric.with(|sim| sim.edit_node(host, |node| _ = node.info.set_partition_cap(2)));
    fabric.with(|sim| sim.edit_node(switch, |node| _ = node.switch_info.set_partition_enforcement_cap(2)));
    let daemon = fabric.bring_up("H0", &[]);
    let created = daemon.weft(&["partition", "create", "blue", "--pkey", "1", "H1", "H2"]);
    assert!(created.stderr.contains("hosts still reach each other in the default partition"));
    daemon.partition("create red --pkey 2");
    assert!(daemon.refusal(&["partition", "add", "red", "H7", "H1"]).contains("of H1:1 has room for 2 keys"));
    assert!(daemon.refusal(&["partition", "add", "red", "H7", "H2"]).contains("of S1:1, which filters for H2:1,"));
    assert_eq!(fabric.pkeys("H7"), [0xffff]);
}

#[test]
fn a_name_is_resolved_once_and_a_host_gains_nothing_by_renaming_itself() {
    let (fabric, daemon) = closed_fabric();
    daemon.partition("create blue --pkey 0x100 H1");
    fabric.rename(&daemon, "H1", "other");
    fabric.rename(&daemon, "H2", "H1");
    fabric.rename(&daemon, "H3", "H4");
    assert_eq!((fabric.pkeys("other").len(), fabric.pkeys("H1").len()), (3, 2));
    assert!(daemon.refusal(&["partition", "add", "blue", "H4"]).contains("name the port by its GUID"));
    daemon.partition("remove blue H1");
    assert_eq!(fabric.pkeys("other"), [0x7fff, 0x0010]);

    let port = fabric.port("H5", 1);
    fabric.with(|sim| sim.unplug(port));
    daemon.log.wait_for_line("SUBNET UP", 2);
    daemon.wait_until("the missing host", || daemon.weft(&["check"]).stdout.contains("missing_node"));
    assert!(daemon.partition("add blue H5").contains(&format!("{}  absent", fabric.port_guid("H5", 1))));
}

#[test]
fn concurrent_changes_lose_nothing_and_outlast_a_restart_on_another_port() {
    let (fabric, daemon) = closed_fabric();
    daemon.partition("create blue --pkey 0x100 H1");
    let guids = Vec::from_iter((1..=20).map(|number| format!("{:#018x}", 0x0002_c903_0000_0000u64 + number)));
    let commands = Vec::from_iter(guids.iter().map(|guid| daemon.start_weft(&["partition", "add", "blue", guid])));
    commands.into_iter().for_each(|command| _ = command.finish().success());
    let export = daemon.export();
    assert!(guids.iter().all(|guid| export.contains(guid)), "{export}");
    drop(daemon);
    let daemon = fabric.bring_up("H7", &["-P", fabric.sandbox.path("partitions.conf").to_str().unwrap()]);
    assert_eq!((daemon.export(), daemon.log.count("Taking over the partitions in")), (export, 1));
}

#[test]
fn the_first_version_of_the_file_opens_and_a_later_one_stops_the_start() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let member = fabric.port_guid("H1", 1).0;
    let lines = format!(
        r#"{{"pkey":256,"changed":7,"tenant":{{"name":"blue","ipoib":true,"mtu":5,"rate":16,"sl":0,"membership":"full","index0":false,"members":{{"{member}":{{"membership":"limited","index0":7,"host":"h1"}}}}}}}}
{{"pkey":512,"changed":8,"tenant":null}}
{{"pkey":256,"changed":9,"ten"#
    );
    std::fs::write(fabric.tenant_file("H0"), format!("weftsm-tenants 2\n{lines}")).unwrap();
    assert!(fabric.start("H0", &[]).err().unwrap().to_string().contains("another version"));
    std::fs::write(fabric.tenant_file("H0"), format!("\u{feff}weftsm-tenants 1\r\n{lines}")).unwrap();
    let daemon = fabric.bring_up("H0", &[]);
    assert_eq!(fabric.pkeys("H1"), [0x0100, 0xffff]);
    assert!(daemon.export().contains("blue=0x0100, ipoib, indx0, mtu=5, rate=16 :"));
}

#[test]
fn a_change_that_cannot_be_stored_is_refused() {
    let (fabric, daemon) = closed_fabric();
    std::fs::create_dir(fabric.tenant_file("H0")).unwrap();
    assert!(daemon.refusal(&["partition", "create", "blue", "--pkey", "1", "H1"]).contains("cannot write"));
    assert!(!daemon.export().contains("blue"));
    std::fs::remove_dir(fabric.tenant_file("H0")).unwrap();
    daemon.partition("create blue --pkey 1 H1");
}

#[test]
fn a_reload_that_clashes_is_refused_and_a_start_lets_the_file_win() {
    let (fabric, daemon) = closed_fabric();
    daemon.partition("create blue --pkey 0x100 H1");
    let file = fabric.sandbox.write("partitions.conf", format!("{CLOSED} other=0x100 : ALL_CAS;"));
    for command in ["plan", "reload"] {
        assert!(daemon.refusal(&[command]).contains("the P_Key or the name of partition 0x0100 \"blue\""));
    }
    drop(daemon);
    let daemon = fabric.bring_up("H0", &["-P", &file]);
    assert_eq!(fabric.pkeys("H1"), [0x7fff, 0x0010, 0x0100]);
    assert!(daemon.weft(&["check"]).stdout.contains("partition blue is not in force"));
    daemon.partition("delete blue");
    assert!(!daemon.weft(&["check"]).stdout.contains("blue"));
}

#[test]
fn a_standby_has_each_change_and_keeps_it_over_a_handover_and_a_restart() {
    let (fabric, master, standby) = pair("");
    wait_until_warm(&master, &standby);
    assert!(master.partition("create blue --pkey 0x100 H1").contains("The standby on H5:1 has this change"));
    let export = master.export();
    assert_eq!(standby.export(), export);
    assert!(standby.refusal(&["partition", "delete", "blue"]).contains("only the master"));
    master.json(&["handover"]);
    standby.log.wait_for_line("SUBNET UP", 1);
    drop((master, standby));
    let alone = fabric.start_apart("H5", &[]);
    alone.log.wait_for_line("SUBNET UP", 1);
    assert_eq!(alone.export(), export);
}
