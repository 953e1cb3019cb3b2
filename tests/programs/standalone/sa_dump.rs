//! The file `opensm-sa.dump`. The other state files are tested in `served`, because `--simulate` deletes its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::Sandbox;

const DUMP: &str = "opensm-sa.dump";
const ONCE: &str = "-o --simulate --dump_files_dir .";

fn service(gid: &str) -> String {
    let data = ["8", "16", "32", "64"].map(|size| format!("data{size}=0x1:0x2")).join(" ");
    format!(
        "Service Record: id=0x7 gid={gid} pkey=0xffff lease=0xffffffff key=0x5ec2e7:0x5ec2e7 name='it's mine' {data} \
         modified_time=0x1 lease_period=0xffffffff\n"
    )
}

#[test]
fn the_sa_dump_is_private_and_is_written_only_when_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.weftsm(ONCE).success();
    assert!(!sandbox.path(DUMP).exists());

    sandbox.write("conf", "sa_db_dump TRUE\n");
    for flags in ["-F conf", "-D 0x07"] {
        sandbox.write(DUMP, "of an earlier run");
        sandbox.weftsm(&format!("{ONCE} {flags}")).success();
        assert!(
            sandbox
                .read(DUMP)
                .starts_with("MC Group 0xc000  (well known): mgid=0xff12401bffff0000:0x00000000ffffffff ")
        );
        assert_eq!(fs::metadata(sandbox.path(DUMP)).unwrap().permissions().mode() & 0o777, 0o600);
        fs::remove_file(sandbox.path(DUMP)).unwrap();
    }
}

#[test]
fn damage_is_named_by_its_line_without_a_key_and_the_rest_is_restored() {
    let sandbox = Sandbox::new();
    sandbox.write(
        DUMP,
        [service("0xff12:0x1:0x2"), service("0xff12000000000000:0x1"), "key=0x5ec2e7\n".repeat(12)].concat(),
    );
    let output = sandbox.weftsm(&format!("{ONCE} -D 0xff -S {DUMP}")).success();
    for line in [
        "opensm-sa.dump:1: skipped: the record's gid is not valid",
        "opensm-sa.dump:3: skipped: expected \"MC Group\"",
        "opensm-sa.dump: skipped 3 more damaged lines",
        "Restored 0 of 0 memberships, 1 of 1 services",
    ] {
        assert!(output.contains(line), "no {line:?}");
    }
    assert!(!output.contains("5ec2e7"));
    assert!(sandbox.read(DUMP).contains(r"key=0x00000000005ec2e7:0x00000000005ec2e7 name='it\x27s mine'"));
}

#[test]
fn a_dump_that_is_missing_too_large_or_hanging_does_not_keep_the_subnet_down() {
    let sandbox = Sandbox::new();
    fs::File::create(sandbox.path("large")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert!(Command::new("mkfifo").arg(sandbox.path("hanging")).status().unwrap().success());
    for (name, line) in [
        ("missing", "0x02 -> There is no "),
        ("large", "large: the file is larger than the limit of 256 MiB"),
        ("hanging", "hanging: timed out"),
    ] {
        let output = sandbox.weftsm(&format!("{ONCE} -S {name}")).success();
        assert!(output.contains(line) && output.contains("SUBNET UP"), "{output}");
        assert_eq!(output.contains("ERR 8442"), name != "missing");
    }
}

#[test]
fn a_dump_that_cannot_be_written_is_tried_again() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "sa_db_dump TRUE\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf --dump_files_dir later");
    daemon.stdout().expect("ERR 8005: Cannot write to ");
    fs::create_dir(sandbox.path("later")).unwrap();
    sandbox.log("later/opensm-sa.dump").expect("MC Group");
    daemon.stop();
}
