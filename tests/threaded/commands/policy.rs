//! What the operator sees when an SM's files and the fabric differ, and when a new M_Key cannot be stored.

use weft_fabric::shapes;
use weft_mad::{Key, PKey};

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

impl TestDaemon {
    fn degraded_messages(&self, kind: &str) -> Vec<String> {
        let status = self.json(&["status"]);
        let of_kind = status["degraded"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
        of_kind.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
    }

    fn count_events(&self, kind: &str) -> usize {
        self.json(&["events"])["events"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).count()
    }
}

#[test]
fn a_difference_shows_everywhere_before_and_after_a_takeover_until_a_reload_applies_the_files() {
    let fabric = ThreadedFabric::in_real_time();
    let rules =
        |pkey| format!("Default=0x7fff, ipoib : ALL=limited;\nlab={pkey} : {}=full;\n", fabric.port_guid("H2", 1));
    let tenant_key = || {
        let port = fabric.port("H2", 1);
        fabric.with(|sim| sim.pkeys(port)).into_iter().find(|key| key.is_full())
    };
    let conf = fabric.sandbox.write("conf", "m_key 0x5ec2e7\nlmc 1\n");
    let partitions = fabric.sandbox.write("new", rules(0x10));
    let master = fabric.bring_up("H0", &["-p", "9", "-F", &conf, "-P", &partitions]);
    let standby = fabric.start("H7", &["-l", "0", "-P", &fabric.sandbox.write("old", rules(0x20))]).unwrap();
    // The partitions' names come with the replica. Until then the standby knows only the ports' P_Keys.
    standby.wait_until("the master's partitions", || {
        standby.degraded_messages("policy_differs").iter().any(|it| it.contains("compared with the fabric"))
    });
    let assert_shown = |opening: &str, events| {
        standby.wait_until(opening, || {
            standby.degraded_messages("policy_differs").iter().filter(|it| it.starts_with(opening)).count() == 3
        });
        let messages = standby.degraded_messages("policy_differs").join("\n");
        for part in [
            "partition 0x0010 \"lab\" removed; partition 0x0020 \"lab\" added",
            "m_key is not set",
            "has lmc 1",
            "To agree",
        ] {
            assert!(messages.contains(part), "{messages}");
        }
        let plan = standby.weft(&["plan"]).success();
        let metrics = standby.weft(&["metrics"]).success();
        assert!(plan.contains("has lmc 1") && metrics.contains("weftsm_degraded{kind=\"policy_differs\"} 3"), "{plan}");
        assert!(standby.count_events("policy_differs") >= events && !(plan + &messages).contains("5ec2e7"));
    };
    assert_shown("A takeover would change", 1);
    drop(master);
    standby.log.wait_for_line("SUBNET UP", 1);
    assert_shown("Keeping the", 2);
    standby.weft(&["priority", "3"]).success();
    standby.weft(&["sweep"]).success();
    assert_eq!(tenant_key(), Some(PKey(0x8010)));

    let plan = standby.weft(&["plan"]).success();
    assert!(
        plan.contains("H2:1  gains 0x8020; loses 0x8010") && plan.contains("LMC 1 -> 0") && !plan.contains("new M_Key"),
        "{plan}"
    );
    standby.weft(&["reload"]).success();
    standby.wait_until("the files' partition", || tenant_key() == Some(PKey(0x8020)));
    standby.weft(&["sweep"]).success();
    assert_eq!(standby.degraded_messages("policy_differs").len(), 1);
}

#[test]
fn a_new_m_key_waits_until_guid2mkey_can_be_written() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let daemon = fabric.bring_up("H0", &["-F", &fabric.sandbox.write("conf", "m_key 1\n")]);
    let all_have =
        |key| fabric.with(|sim| sim.topology().end_ports().all(|it| sim.topology().port(it).info.m_key() == key));
    let file = fabric.sandbox.path("guid2mkey");
    // Retry, because the daemon may write the file again at any moment.
    daemon.wait_until("a folder in the file's place", || {
        _ = std::fs::remove_file(&file);
        std::fs::create_dir(&file).is_ok()
    });
    fabric.sandbox.write("conf", "m_key 0x5ec2e7\n");
    daemon.weft(&["reload"]).success();
    daemon.log.wait_for_line("SUBNET UP", 2);
    let messages = daemon.degraded_messages("m_key_not_stored");
    assert!(all_have(Key(1)) && messages.len() == 1 && messages[0].contains("guid2mkey"), "{messages:?}");

    std::fs::remove_dir(&file).unwrap();
    daemon.weft(&["reload"]).success();
    daemon.wait_until("the new key", || all_have(Key(0x5ec2e7)));
    assert!(std::fs::read_to_string(&file).unwrap().contains("5ec2e7"));
    assert_eq!((daemon.degraded_messages("m_key_not_stored"), daemon.count_events("policy_agrees")), (vec![], 1));
}

#[test]
fn a_reload_returns_once_the_fabric_has_the_change() {
    let fabric = ThreadedFabric::in_real_time();
    let partitions = fabric.sandbox.write("partitions", "Default=0x7fff : ALL=full ;\n");
    let daemon = fabric.bring_up("H0", &["-P", &partitions]);
    let port = fabric.port("H7", 1);
    let has_key = |key| fabric.with(|sim| sim.pkeys(port)).contains(&PKey(key));
    fabric.sandbox.write("partitions", "Default=0x7fff : ALL=full ; new=0x10 : ALL=full ;\n");
    fabric.with(|sim| sim.set_busy(port.node, std::time::Duration::from_millis(200)));
    assert_eq!(daemon.json(&["reload"])[0]["on_fabric"], true);
    assert!(has_key(0x8010));
    assert!(daemon.weft(&["partitions", "new"]).success().contains("H7"));
    assert_eq!(daemon.json(&["reload", "--no-wait"])[0]["on_fabric"], serde_json::Value::Null);
}

#[test]
fn a_reload_that_outlasts_the_wait_succeeds_and_says_so() {
    let fabric = ThreadedFabric::in_real_time();
    let conf = fabric.sandbox.write("conf", "transaction_timeout 5000\n");
    let daemon = fabric.bring_up("H0", &["-F", &conf]);
    let host = fabric.node("H7");
    fabric.with(|sim| sim.set_behaviour(host, weft_sim::Behaviour::Silent));
    assert!(daemon.weft(&["reload", "--timeout", "4"]).success().contains("the fabric does not have the change yet"));
}
