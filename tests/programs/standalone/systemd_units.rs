//! The systemd units in a boot, as `systemd-analyze` orders it.

use std::process::Command;

use crate::common::{Process, Sandbox, WEFTSM};

const UNITS: [(&str, &str); 4] = [
    ("weftsm-api.service", include_str!("../../../etc/systemd/weftsm-api.service")),
    ("weftsm.service", include_str!("../../../etc/systemd/weftsm.service")),
    ("weftsm@.service", include_str!("../../../etc/systemd/weftsm@.service")),
    ("weftsm-port@.service", include_str!("../../../etc/systemd/weftsm-port@.service")),
];
const TARGETS: &str = "sysinit.target network.target network-online.target remote-fs-pre.target";

#[test]
fn a_folder_on_nfs_forms_no_ordering_cycle() {
    for folder in ["var/cache/opensm", "var/cache", "var/log", "var/tmp", "tmp"] {
        let sandbox = Sandbox::new();
        for (name, text) in UNITS {
            // systemd-analyze wants each program to exist.
            let programs = ["/usr/sbin/weftsm", "/usr/bin/weft", "/usr/lib/weftsm/start-ports"];
            sandbox.write(name, programs.iter().fold(text.to_owned(), |text, program| text.replace(program, WEFTSM)));
        }
        for target in TARGETS.split(' ') {
            sandbox.write(target, "[Unit]\nDefaultDependencies=no\n");
        }
        let mount = format!("{}.mount", folder.replace('/', "-"));
        sandbox.write(&mount, format!("[Mount]\nWhat=server:/export\nWhere=/{folder}\nType=nfs\n"));
        let units = "weftsm.service weftsm@0x1.service weftsm-port@issm0.service weftsm-api.service";
        sandbox.write("boot.target", format!("[Unit]\nWants={TARGETS} {mount} {units}\n"));

        // SYSTEMD_UNIT_PATH hides this machine's own units.
        let mut command = Command::new("systemd-analyze");
        command.args(["verify", "--man=no", "boot.target"]).env("SYSTEMD_UNIT_PATH", sandbox.root());
        let verdict = Process::start(command.current_dir(sandbox.root())).finish();
        let has_complaint = verdict.stderr.contains("cycle") || verdict.stderr.contains("weftsm");
        assert!(verdict.status.success() && !has_complaint, "/{folder}: {}", verdict.stderr);
    }
}
