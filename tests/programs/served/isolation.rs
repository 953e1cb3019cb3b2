//! An SM under `weft sim run` writes only to its host's folder, and where its command line says.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Process, WEFT, WEFTSM};

/// A script that mounts the folders below `real` over the machine's, in a mount namespace, and then runs its arguments.
const ISOLATE: &str = "set -e
    for device in null urandom; do mount --bind /dev/$device real/dev/$device; done
    for folder in dev var/log var/cache etc/opensm; do mount --rbind real/$folder /$folder; done
    exec \"$@\"";
const SITE_CONF: &str = "log_file /var/log/site.log\naccum_log_file FALSE\ndump_files_dir /var/log/\nsa_db_dump TRUE\n";
const REAL_FILES: [&str; 4] = ["log/opensm.log", "log/site.log", "log/opensm-subnet.lst", "log/opensm-sa.dump"];
const REAL_TEXT: &str = "of the real SM\n";

/// A management host whose `/var/log`, `/var/cache`, `/etc/opensm` and syslog socket the test owns.
struct ManagementHost {
    fabric: ServedFabric,
    syslog: UnixDatagram,
}

impl ManagementHost {
    fn new(conf: &str) -> Self {
        let fabric = ServedFabric::shape(SMALL_TREE);
        let real = fabric.sandbox.path("real");
        for folder in ["dev", "var/log", "var/cache", "etc/opensm"] {
            fs::create_dir_all(real.join(folder)).unwrap();
        }
        for (file, text) in [("dev/null", ""), ("dev/urandom", ""), ("etc/opensm/opensm.conf", conf)] {
            fs::write(real.join(file), text).unwrap();
        }
        for file in REAL_FILES {
            fs::write(real.join("var").join(file), REAL_TEXT).unwrap();
        }
        let syslog = UnixDatagram::bind(real.join("dev/log")).unwrap();
        syslog.set_nonblocking(true).unwrap();
        Self { fabric, syslog }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.fabric.sandbox.path(name)
    }

    fn own_file(&self, name: &str) -> PathBuf {
        self.path("socket.d/0x0200000000010600").join(name)
    }

    #[track_caller]
    fn run(&self, command_line: &str) -> String {
        let mut command = self.fabric.sandbox.command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", ISOLATE, "sh"]).args(command_line.split_whitespace());
        Process::start(&mut command).finish().success()
    }

    /// Starts the SM through `env`, because an operator may start it from a script.
    #[track_caller]
    fn run_sm_on_simulator(&self, sm: &str, flags: &str) -> String {
        self.run(&format!("{WEFT} sim run --host H0 -- env {sm} -o -D 0x43 {flags}"))
    }

    #[track_caller]
    fn assert_untouched(&self) {
        let count = |folder| fs::read_dir(self.path("real/var").join(folder)).unwrap().count();
        assert_eq!([count("log"), count("cache")], [REAL_FILES.len(), 0]);
        for file in REAL_FILES {
            assert_eq!(read(&self.path("real/var").join(file)), REAL_TEXT, "{file}");
        }
        assert_eq!(self.syslog.recv(&mut [0; 512]).map_err(|error| error.kind()), Err(ErrorKind::WouldBlock));
    }
}

#[track_caller]
fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

#[test]
fn neither_the_defaults_nor_the_sites_settings_reach_the_real_files_or_syslog() {
    for (sm, conf, log) in [
        (WEFTSM, "", "opensm.log"),
        (WEFTSM, SITE_CONF, "opensm.log"),
        ("opensm", "", "opensm.log"),
        ("opensm", SITE_CONF, "site.log"),
    ] {
        let host = ManagementHost::new(conf);
        host.run_sm_on_simulator(sm, "");
        host.assert_untouched();
        assert!(read(&host.own_file(log)).contains("SUBNET UP"), "{sm}");
        assert!(read(&host.own_file("opensm-subnet.lst")).contains("H7"), "{sm}");
    }
}

#[test]
fn weftsm_says_where_its_log_is_and_what_it_ignores() {
    let host = ManagementHost::new(SITE_CONF);
    let output = host.run_sm_on_simulator(WEFTSM, "");
    for part in [host.own_file("opensm.log").to_str().unwrap(), "give --log_file", "give --dump_files_dir"] {
        assert!(output.contains(part), "no {part:?} in {output}");
    }
}

#[test]
fn a_file_to_load_is_not_taken_for_a_place_to_write() {
    for sm in [WEFTSM, "opensm"] {
        let host = ManagementHost::new(SITE_CONF);
        host.run_sm_on_simulator(sm, "-S /var/log/opensm-sa.dump");
        host.assert_untouched();
    }
}

#[test]
fn the_command_line_can_name_any_place() {
    for sm in [WEFTSM, "opensm"] {
        for flags in [
            "-f /var/log/opensm.log --dump_files_dir /var/log",
            "--log_file=/var/log/opensm.log -dump_files /var/log/",
            "-f/var/log/opensm.log --dump_files_dir=/var/log",
        ] {
            let host = ManagementHost::new(SITE_CONF);
            host.run_sm_on_simulator(sm, flags);
            assert!(read(&host.path("real/var/log/opensm.log")).contains("SUBNET UP"), "{sm} {flags}");
            assert!(read(&host.path("real/var/log/opensm-subnet.lst")).contains("H7"), "{sm} {flags}");
        }
        let host = ManagementHost::new("");
        host.run_sm_on_simulator(sm, "-c written.conf");
        assert!(read(&host.path("written.conf")).contains("sm_priority"), "{sm}");
    }
}

#[test]
fn the_built_in_simulation_ignores_the_sites_paths_too() {
    let host = ManagementHost::new(SITE_CONF);
    let output = host.run(&format!("{WEFTSM} --simulate -o -D 0x43 -F /etc/opensm/opensm.conf"));
    host.assert_untouched();
    assert!(output.contains("0x02 -> SUBNET UP"), "{output}");
}
