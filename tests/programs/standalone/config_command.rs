//! `weft config`, and `weftsm -c` with YAML. `-- --simulate` keeps `weft` from reading this machine's files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{Finished, Sandbox};

fn sandbox_with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "m_key 0x5ec2e7\nqos TRUE\nmax_op_vls 3\npartition_config_file p\nvs_key_enable 2\n");
    sandbox.write("p", "storage=0x8010, ipoib, mtu=5, rate=17 : ALL, 0xb8599f0300abcdef=full;\n");
    sandbox.write("q", "qos-ulps\n default : 3\nend-qos-ulps\n");
    sandbox
}

#[test]
fn check_prints_what_is_in_force_without_secrets() {
    let Finished { status, stdout, stderr } = sandbox_with_files().weft("config check conf -Y q -- --simulate -p 7");
    let notices = "weft: conf:5: ignored the unknown key \"vs_key_enable\"\n";
    assert!(status.success() && stderr == notices, "{stderr}");
    for line in ["m_key: (not shown)", "max_op_vls: 4", "sm_priority: 7", "mtu: 4096", "rate: 200G", "- ulp: default"] {
        assert!(stdout.lines().any(|it| it.trim() == line), "no {line:?} in\n{stdout}");
    }
    assert!(!stdout.contains("5ec2e7") && !stdout.contains("lmc"));
    let all = sandbox_with_files().weft("config check --all -- --simulate").success();
    assert!(
        all.contains("  lmc: null\n") && all.contains("  sm_sl: 0\n") && all.contains("# There are no partitions"),
        "{all}"
    );
}

#[test]
fn check_fails_on_whatever_would_stop_the_daemon() {
    let sandbox = sandbox_with_files();
    sandbox.write("a.yaml", "version: 1\nsettings:\n  routing_engine: [updwn]\n");
    for (arguments, message) in [
        ("conf -P q --", "q: PARSE ERROR: line 1"),
        ("conf -Y p --", "p:1: "),
        ("-F a.yaml --", "updwn"),
        ("none.yaml --", "cannot read"),
        ("conf -- -a none", "none"),
    ] {
        let Finished { status, stdout, stderr } = sandbox.weft(&format!("config check {arguments} --simulate"));
        assert!(status.code() == Some(1) && stdout.is_empty() && stderr.contains(message), "{arguments}: {stderr}");
    }
}

#[test]
fn a_converted_file_is_private_keeps_unknown_keys_and_checks_the_same() {
    let sandbox = sandbox_with_files();
    sandbox.write("a.yaml", "an older and longer file\n".repeat(100));
    let Finished { status, stderr, .. } = sandbox.weft("config convert conf -Y q -o a.yaml -- --simulate");
    assert!(status.success() && stderr.contains("kept as comments"), "{stderr}");
    assert_eq!(fs::metadata(sandbox.path("a.yaml")).unwrap().permissions().mode() & 0o777, 0o600);
    let yaml = sandbox.read("a.yaml");
    assert!(yaml.contains("m_key: 0x00000000005ec2e7") && yaml.contains("# vs_key_enable: \"2\""), "{yaml}");

    let original = sandbox.weft("config check conf -Y q -- --simulate").stdout;
    for name in ["p", "q"] {
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    assert_eq!(sandbox.weft("config check a.yaml -- --simulate").success() + "# Found and read \"p\".\n", original);
}

#[test]
fn the_daemon_writes_yaml_for_its_name_and_never_drops_a_section() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", "version: 1\npartitions: [{pkey: 1}]\n");
    sandbox.weftsm("--simulate -F a.yaml -s 60 -c b.yml").success();
    let expected = "version: 1\n\nsettings:\n  # Sweeps\n  sweep_interval: 1min\n\npartitions:\n  - pkey: 0x0001\n";
    assert_eq!(sandbox.read("b.yml"), expected);
    assert!(sandbox.weftsm("--simulate -F a.yaml -c b.conf").stderr.contains("cannot hold"));
}
