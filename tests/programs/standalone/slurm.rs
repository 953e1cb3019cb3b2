//! `weft topology --format slurm`, as Slurm's controller reads it.

use std::collections::BTreeMap;

use regex_lite::Regex;
use rustix::process::geteuid;
use weft_fabric::{Topology, shapes};

use crate::common::topology::set_description;
use crate::common::{Process, Sandbox, start_weft_at};

const SLURM_CONF: &str = "ClusterName=test\nSlurmctldHost=localhost\nAuthType=auth/none\nCredType=cred/none\n\
                          MailProg=/bin/true\nTopologyPlugin=topology/tree\nPartitionName=all Nodes=ALL\n";

/// The output in each of these formats.
fn export<const N: usize>(sandbox: &Sandbox, topology: &Topology, formats: [&str; N]) -> [String; N] {
    sandbox.write_topology("net", topology);
    let daemon = Process::start(sandbox.weftsm_command("--simulate=net").env("WEFTSM_SOCKET_DIR", sandbox.path("run")));
    daemon.stdout().expect("control socket");
    daemon.stdout().expect("SUBNET UP");
    formats.map(|format| start_weft_at(&sandbox.path("run"), ["topology", "--format", format]).finish().success())
}

/// The hosts below the switches of each level. The controller needs no login, so it runs without a network.
fn read_by_slurm(sandbox: &Sandbox, hosts: &str, topology_conf: &str) -> BTreeMap<u8, Vec<String>> {
    let root = sandbox.root().display();
    let conf = sandbox.write(
        "slurm.conf",
        format!("{SLURM_CONF}NodeName={hosts} State=FUTURE\nStateSaveLocation={root}\nSlurmctldPidFile={root}/pid\n"),
    );
    sandbox.write("topology.conf", topology_conf);
    let unshare = if geteuid().is_root() { "unshare -n" } else { "unshare -cn" };
    let script = format!("echo SlurmUser=$(id -un) >> slurm.conf; exec {unshare} slurmctld -D -vv 2>&1");
    let controller = Process::start(sandbox.shell(&script).env("SLURM_CONF", conf));
    let mut log = controller.stdout();
    log.expect("Running as primary controller");
    let text = log.text();
    assert!(!text.contains("switches lack access") && !text.contains("Invalid hostnames"), "{text}");
    let switch = Regex::new(r"Switch level:(\d) name:\S+ nodes:(\S+)").unwrap();
    let mut levels: BTreeMap<u8, Vec<String>> = BTreeMap::new();
    for found in switch.captures_iter(&text) {
        levels.entry(found[1].parse().unwrap()).or_default().push(found[2].into());
    }
    levels
}

#[test]
fn slurmctld_finds_the_leaves_and_pods_of_a_tree_and_takes_any_other_fabric() {
    let runs =
        |length, count| Vec::from_iter((0..count).map(|it| format!("H[{}-{}]", it * length, (it + 1) * length - 1)));
    for (topology, levels) in [
        (shapes::fat_tree3(4), vec![runs(2, 8), runs(4, 4), runs(16, 1)]),
        (shapes::torus(&[3, 3], 2), vec![runs(2, 9), runs(18, 1)]),
    ] {
        let sandbox = Sandbox::new();
        let [conf] = export(&sandbox, &topology, ["slurm"]);
        assert_eq!(
            Vec::from_iter(read_by_slurm(&sandbox, &levels[levels.len() - 1][0], &conf).into_values()),
            levels,
            "{conf}"
        );
    }
}

#[test]
fn no_description_becomes_syntax_and_the_yaml_has_the_same_tree() {
    let mut topology = shapes::fat_tree2(4);
    for (name, description) in [
        ("H1", "H1.example mlx5_0"),
        ("H2", "H[1-9] mlx5_0"),
        ("H4", "x\nSwitchName=evil Nodes=H0"),
        ("H6", "MT4123 ConnectX6   Mellanox Technologies"),
        ("S0", "MF0;leaf-a:MQM8700/U1"),
        ("S1", "no"),
        ("S2", "no"),
        ("S3", "a,b #c\\"),
    ] {
        set_description(&mut topology, name, description);
    }
    let sandbox = Sandbox::new();
    let [conf, yaml] = export(&sandbox, &topology, ["slurm", "slurm-yaml"]);
    assert!(conf.starts_with("# Left out for want of a host name in the description: 3 HCAs\n"), "{conf}");
    assert!(conf.contains("\nSwitchName=leaf-a Nodes=H[0-1]\n"), "{conf}");
    let levels = read_by_slurm(&sandbox, "H[0-1,3,5,7]", &conf);
    assert_eq!((levels[&0].len(), &levels[&1][..]), (4, &["H[0-1,3,5,7]".to_owned()][..]), "{conf}");

    let yaml: serde_yaml::Value = serde_yaml::from_str(&yaml).unwrap();
    let lines = yaml[0]["tree"]["switches"].as_sequence().unwrap().iter().map(|it| {
        let [name, nodes, children] = ["switch", "nodes", "children"].map(|key| it[key].as_str());
        let members = nodes.map_or_else(|| format!("Switches={}", children.unwrap()), |it| format!("Nodes={it}"));
        format!("SwitchName={} {members}", name.unwrap())
    });
    assert_eq!(Vec::from_iter(lines), Vec::from_iter(conf.lines().skip(1)));
}
