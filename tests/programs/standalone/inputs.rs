//! No command overwrites a file that it reads, under any name.

use std::fs;
use std::os::unix::fs::symlink;

use weft_fabric::shapes;

use crate::common::{Finished, Sandbox};

const REFUSAL: &str = "would destroy the input";

fn sandbox_with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_topology("in.net", &shapes::torus(&[3], 1));
    sandbox.write("conf", "# ours\nqos TRUE\nqos_policy_file qos\nroot_guid_file roots\nnode_name_map_name names\n");
    sandbox.write("partitions", "Default=0x7fff : ALL=full ;\n");
    sandbox.write("qos", "qos-ulps\n default : 3\nend-qos-ulps\n");
    sandbox.write("roots", "0x1\n");
    sandbox.write("names", "0x1 \"one\"\n");
    sandbox
}

/// Asserts that `run` refuses to write to any input: by its name, by its full path, or by a symbolic or hard link.
#[track_caller]
fn assert_inputs_kept(inputs: &[&str], status: i32, run: impl Fn(&Sandbox, &str) -> Finished) {
    for input in inputs {
        let sandbox = sandbox_with_files();
        symlink(input, sandbox.path("symbolic")).unwrap();
        fs::hard_link(sandbox.path(input), sandbox.path("hard")).unwrap();
        let before = sandbox.read(input);
        for output in [input, sandbox.path(input).to_str().unwrap(), "symbolic", "hard"] {
            let finished = run(&sandbox, output);
            assert_eq!(sandbox.read(input), before, "{input} as {output}");
            assert!(finished.status.code() == Some(status) && finished.stderr.contains(REFUSAL), "{finished:?}");
        }
        sandbox.write("other", "an earlier output\n");
        run(&sandbox, "other").success();
    }
}

#[test]
fn a_map_does_not_replace_its_topology() {
    assert_inputs_kept(&["in.net"], 1, |sandbox, output| sandbox.weft(&format!("map in.net -o {output}")));
}

#[test]
fn a_conversion_replaces_no_file_of_the_configuration() {
    assert_inputs_kept(&["conf", "partitions", "qos", "roots", "names"], 1, |sandbox, output| {
        sandbox.weft(&format!("config convert conf -P partitions -o {output} -- --simulate"))
    });
}

#[test]
fn the_daemon_writes_no_settings_log_or_pid_into_a_file_that_it_reads() {
    let inputs = ["conf", "in.net", "partitions", "qos", "roots"];
    for (flag, inputs) in [("-c", &inputs[1..]), ("-f", &inputs), ("-e -f", &inputs), ("--pidfile", &inputs)] {
        assert_inputs_kept(inputs, 255, |sandbox, output| {
            sandbox.weftsm(&format!("-o --simulate=in.net -F conf -P partitions {flag} {output}"))
        });
    }
}

#[test]
fn settings_may_be_updated_in_place_and_a_device_may_serve_twice() {
    let sandbox = Sandbox::new();
    sandbox.weftsm("--simulate -p 3 -c conf").success();
    sandbox.weftsm("--simulate -F conf -s 7 -c conf").success();
    assert!(["\nsm_priority 3\n", "\nsweep_interval 7\n"].iter().all(|line| sandbox.read("conf").contains(line)));
    sandbox.weftsm("--simulate -o -F /dev/null -f /dev/null").success();
}

#[test]
fn a_dump_does_not_replace_the_file_that_routing_reads() {
    for (flag, name) in [("-U", "opensm-lfts.dump"), ("-M", "opensm-lid-matrix.dump")] {
        let sandbox = Sandbox::new();
        let dumping = "-o --simulate -D 0x43 --dump_files_dir .";
        sandbox.weftsm(dumping).success();
        let edited = format!("# edited\n{}", sandbox.read(name));
        sandbox.write(name, &edited);
        fs::remove_file(sandbox.path("opensm.fdbs")).unwrap();

        let log = sandbox.weftsm(&format!("{dumping} -R file {flag} {name}")).success();
        assert!(sandbox.read(name) == edited, "{name} was replaced");
        assert!(log.contains("ERR 8005") && log.contains(REFUSAL), "{log}");
        assert!(sandbox.path("opensm.fdbs").exists());
    }
}
