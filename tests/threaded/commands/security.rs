//! `weft check --security`.

use weft_fabric::shapes;

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

const CLOSED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full;";
/// Each line prevents the finding of that kind.
const HARDENED: [(&str, &str); 8] = [
    ("public_m_key", "m_key_per_port TRUE"),
    ("unenforced_port", "part_enforce both"),
    ("host_as_sm", "allowed_sm_guids 0"),
    ("public_sa_key", "sa_key 0x5a5a"),
    ("public_sm_key", "sm_key 0x5b5b"),
    ("open_sa", "sa_enhanced_trust_model TRUE"),
    ("open_aliases", "sa_etm_allow_untrusted_guidinfo_rec FALSE"),
    ("unchecked_gids", "sa_check_sgid_spoofing TRUE"),
];

fn kinds(daemon: &TestDaemon) -> (i32, Vec<String>) {
    let (status, findings) = daemon.check(&["--security"]);
    (status, findings.iter().map(|line| line.split(':').next().unwrap().to_owned()).collect())
}

#[test]
fn the_defaults_trust_every_host_and_a_plain_check_says_nothing_of_that() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let expected = "public_m_key host_as_sm public_sa_key public_sm_key open_default_partition open_sa open_aliases";
    assert_eq!(kinds(&daemon), (2, expected.split(' ').map(String::from).collect()));
    let text = daemon.weft(&["check", "--security"]).stdout;
    assert!(text.contains("since no port has an M_Key; to prevent that, set m_key_per_port TRUE"), "{text}");
    assert!(text.contains("default partition: H1:1, H2:1, "), "{text}");
    assert_eq!(daemon.check(&[]), (0, vec![]));
}

#[test]
fn each_finding_ends_with_the_setting_that_it_names() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let mut lines = String::from("m_key 0x5ec2e7\npart_enforce in\nsa_check_sgid_spoofing FALSE\n");
    let (conf, partitions) = (fabric.sandbox.write("conf", &lines), fabric.sandbox.write("partitions.conf", CLOSED));
    let daemon = fabric.bring_up("H0", &["-F", &conf, "-P", &partitions]);
    let mut apply = |line: &str| {
        lines += &format!("{line}\n");
        fabric.sandbox.write("conf", &lines);
        daemon.weft(&["reload"]).success();
    };
    let threat_model = include_str!("../../../docs/reference/threat-model.md");
    for (kind, line) in HARDENED {
        assert!(kinds(&daemon).1.contains(&kind.into()) && threat_model.contains(&format!("`{kind}`")), "{kind}");
        apply(line);
        if kind == "public_m_key" {
            // Every host has seen the key that is now the secret.
            assert!(daemon.check(&["--security"]).1.iter().any(|it| it.contains("all ports have shared the m_key")));
            apply("m_key 0x77e2c5");
        }
        assert!(!kinds(&daemon).1.contains(&kind.into()), "{kind}");
    }
    assert_eq!(kinds(&daemon), (0, vec![]));

    daemon.weft(&["partition", "create", "blue", "--pkey", "0x100", "H1", "0x0002c90300000777"]).success();
    assert_eq!(kinds(&daemon), (0, vec![]));
    apply("virt_enabled 2");
    assert_eq!(kinds(&daemon), (1, vec!["absent_member".into()]));
}
