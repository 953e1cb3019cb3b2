//! The options, their spellings and their errors.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use weft_config::{Request, Settings, Simulate, SmpWindow, parse_args};
use weft_mad::{Guid, Priority};

use crate::{conf, flags, invocation, request};

fn refusal(line: &str) -> (u8, String) {
    let error = request(line).unwrap_err();
    (error.exit_status(), error.to_string())
}

#[test]
fn the_line_from_2006_routes_with_updn_and_keeps_its_log() {
    let loaded = flags("-g 0x005045014b1a0001 -p 13 -s 10 -u -f /var/log/opensm1.log");
    let expected = Settings {
        guid: Some(Guid(0x0050_4501_4b1a_0001)),
        sm_priority: Priority(13),
        sweep_interval: Some(Duration::from_secs(10)),
        routing_engine: vec!["updn".into()],
        log_file: Some("/var/log/opensm1.log".into()),
        ..Settings::default()
    };
    assert_eq!(loaded.settings, expected);
    assert_eq!(loaded.notices, ["-u with no file after it is the old flag for -R updn"]);
    for line in ["-u", "-ru"] {
        assert_eq!(flags(line).settings.routing_engine, ["updn"]);
    }
}

#[test]
fn every_option_of_opensm_sets_its_key() {
    let cases = "
        -r --reassign_lids: reassign_lids TRUE | -e --erase_log_file: accum_log_file FALSE | -B --daemon: daemon TRUE
        -v --verbose: log_flags 7 | -I --inactive: sm_inactive TRUE | -y --stay_on_fatal: exit_on_fatal FALSE
        -x --honor_guid2lid: honor_guid2lid_file TRUE | -N --no_part_enforce: no_partition_enforcement TRUE
        -W --allow_both_pkeys: allow_both_pkeys TRUE | -Q --qos: qos TRUE | -A --ucast_cache: use_ucast_cache TRUE
        -z --connect_roots: connect_roots TRUE | --port-shifting: port_shifting TRUE | --perfmgr: perfmgr TRUE
        --do_mesh_analysis: do_mesh_analysis TRUE | --guid_routing_order_no_scatter: guid_routing_order_no_scatter TRUE
        --congestion_control: congestion_control TRUE | --consolidate_ipv6_snm_req: consolidate_ipv6_snm_req TRUE
        -fX --log_file=X: log_file X | --dump_files_dir=X: dump_files_dir X | -PX --Pconfig=X: partition_config_file X
        -YX --qos_policy_file=X: qos_policy_file X | -SX --sadb_file=X: sa_db_file X | --torus_config=X: torus_config X
        --prefix_routes_file=X: prefix_routes_file X | -aX --root_guid_file=X: root_guid_file X
        -uX --cn_guid_file=X: cn_guid_file X | -GX --io_guid_file=X: io_guid_file X
        -mX --ids_guid_file=X: ids_guid_file X | -XX --guid_routing_order_file=X: guid_routing_order_file X
        -iX --ignore_guids=X: port_prof_ignore_file X | -wX --hop_weights_file=X: hop_weights_file X
        -OX --port_search_ordering_file=X --dimn_ports_file=X: dimn_ports_file X
        -MX --lid_matrix_file=X: lid_matrix_dump_file X | -UX --lfts_file=X: lfts_file X
        -g10 --guid=0X10 -g0010: guid 16 | -k10 --smkey=0x10: sm_key 16 | --subnet_prefix=FE: subnet_prefix 254
        -p010 --priority=0x8: sm_priority 8 | -l2 --lmc=2: lmc 2 | -s0 --sweep=0: sweep_interval 0
        -t50 --timeout=50: transaction_timeout 50 | --retries=0: transaction_retries 0 | --sm_sl=3: sm_sl 3
        -n8 --maxsmps=8: max_wire_smps 8 | -L5 --log_limit=5: log_max_size 5 | -D0x43 --D=0x43: log_flags 67
        -C99 --console-port=99: console_port 99 | --lash_start_vl=2: lash_start_vl 2 | --cc_key=10: cc_key 0xa
        --nue_max_num_vls=4: nue_max_num_vls 4 | --scatter-ports=8: scatter_ports 8 | --log_prefix=X: log_prefix X
        -H010 --max_reverse_hops=10: max_reverse_hops 10 | --perfmgr_sweep_time_s=090: perfmgr_sweep_time_s 90
        -Rupdn,dor --routing_engine=updn,dor: routing_engine updn dor | -Zin --part_enforce=in: part_enforce in
        -qlocal --console=local: console local | -d0: ignore_other_sm TRUE | -d1 --debug=1: single_thread TRUE
        -d2: force_log_flush TRUE | -d3: disable_multicast TRUE";
    for case in cases.trim().split(['|', '\n']) {
        let (spellings, line) = case.split_once(':').unwrap();
        let expected = conf(line);
        assert_ne!(expected.settings, Settings::default(), "{case}");
        for spelling in spellings.split_whitespace() {
            assert_eq!(flags(spelling), expected, "{spelling}");
        }
    }
}

#[test]
fn options_are_spelled_as_getopt_long_only_allows() {
    for (habit, plain) in [
        ("-p13", "--priority 13"),
        ("-priority 13", "--priority 13"),
        ("-pri=13", "--priority 13"),
        ("--pri 13", "--priority 13"),
        ("-rxp 13", "-r -x -p 13"),
        ("-rp13", "-r -p 13"),
        ("-p 1 -p 13", "-p 13"),
        ("-console local", "-q local"),
        ("-f/tmp/a=b", "--log_f /tmp/a=b"),
        ("-f -", "--log_file=-"),
        ("-u nodes", "--cn_guid_file nodes"),
        // A long option wins over a cluster of short options.
        ("-er", "--erase_log_file"),
        ("-de 1", "--debug 1"),
    ] {
        assert_eq!(flags(habit), flags(plain), "{habit}");
    }
    assert!(invocation("-oe").once && !flags("-oe").settings.accum_log_file);
}

#[test]
fn log_options_apply_in_the_order_given() {
    for (line, mask) in [("-vv", 0x0f), ("-D 1 -v", 0x03), ("-v -D 1", 0x01), ("-v -D0 -v", 0x01), ("-V -v", 0xff)] {
        assert_eq!(flags(line).settings.log_flags.bits(), mask, "{line}");
    }
    assert!(flags("--V").settings.force_log_flush);
}

#[test]
fn zero_has_its_special_meanings() {
    let settings = flags("-g 1 -g 0 -s 0 -n 0 -L 1 -L 0").settings;
    assert_eq!((settings.guid, settings.sweep_interval, settings.log_max_size), (None, None, None));
    assert_eq!(settings.max_wire_smps, SmpWindow::Unlimited);
    assert_eq!(flags("-L 4096").settings.log_max_size, Some(1 << 32));
}

#[test]
fn what_is_ignored_or_surprising_gets_a_notice() {
    for (line, notice) in [
        ("start", r#"ignored the word "start", which is not an option"#),
        ("-- -r", r#"ignored the word "-r", which is not an option"#),
        ("-f -r", r#"took "-r" as the value of -f (--log_file)"#),
        ("--do_mesh_analysis --do_mesh_analysis", "do_mesh_analysis (--do_mesh_analysis) has no effect"),
    ] {
        let loaded = flags(line);
        assert_eq!(loaded.notices, [notice]);
        assert!(!loaded.settings.reassign_lids);
    }
    assert!(flags("-d0 -I").notices.is_empty());
    assert!(flags("-d5").notices[0].starts_with("-d5 has no effect"));
}

#[test]
fn options_that_are_not_settings_reach_the_invocation() {
    let given = invocation("--simulate=lab.topo --pidfile a.pid -c out.conf");
    assert_eq!(given.simulate, Some(Simulate::File("lab.topo".into())));
    assert_eq!((given.pidfile, given.create_config), (Some("a.pid".into()), Some("out.conf".into())));
    assert!(!given.once);
    assert_eq!(invocation("-simulate -o").simulate, Some(Simulate::Demo));
    assert_eq!(invocation("").simulate, None);
}

#[test]
fn our_own_options_have_no_abbreviations() {
    assert_eq!(refusal("--sim").1, r#"unknown option "--sim" (did you mean --simulate?); --help lists the options"#);
    assert!(!refusal("--s").1.contains("simulate"));
    assert!(refusal("-sim").1.starts_with("-s (--sweep): invalid value"));
}

#[test]
fn a_bad_value_names_the_valid_ones() {
    let priority = |text| format!(r#"-p (--priority): invalid value "{text}"; expected a number from 0 to 15"#);
    for (line, message) in [
        ("-p 16", priority("16")),
        ("-p abc", priority("abc")),
        ("-p -1", priority("-1")),
        ("-p 08", priority("08") + "; a leading 0 means octal"),
        ("-p /etc/partitions.conf", priority("/etc/partitions.conf") + "; did you mean -P (--Pconfig)?"),
        ("-l 8", r#"-l (--lmc): invalid value "8"; expected a number from 0 to 7"#.into()),
        ("-t 0", r#"-t (--timeout): invalid value "0"; expected a number from 1 to 3600000 (milliseconds)"#.into()),
        ("-Z foo", r#"-Z (--part_enforce): invalid value "foo"; expected one of both, in, out, off"#.into()),
        ("-k 0xcafeg", "-k (--smkey): invalid value (not shown); expected 0x and up to 16 hexadecimal digits".into()),
        ("--config=", r#"-F (--config): invalid value ""; expected the path of a file"#.into()),
    ] {
        assert_eq!(refusal(line), (255, message));
    }
    for line in ["-g 0x10000000000000000", "-g mlx5_0", "-g 0x", "-d x", "-D 256", "--retries 256"] {
        assert_eq!(refusal(line).0, 255, "{line}");
    }
}

#[test]
fn bad_usage_is_one_line() {
    for (line, message) in [
        ("--bogus", r#"unknown option "--bogus"; --help lists the options"#),
        ("-oj", r#"unknown option "-oj"; --help lists the options"#),
        ("--cckey=1", r#"unknown option "--cckey" (did you mean --cc_key?); --help lists the options"#),
        ("-re", "the option -re is ambiguous: it may be --reassign_lids, --retries"),
        ("-p", "-p (--priority) needs a value: a number from 0 to 15"),
        ("--cn_guid_file", "-u (--cn_guid_file) needs a value: the path of a file"),
        ("--once=1", "-o (--once) takes no value"),
        ("--simulate=", "--simulate needs a value: the path of a file"),
        ("--simulate lab.topo", r#""lab.topo" follows --simulate; write --simulate=FILE"#),
    ] {
        assert_eq!(refusal(line), (2, message.to_owned()));
    }
}

#[test]
fn help_and_version_are_text_to_print() {
    let printed = |line| match request(line) {
        Ok(Request::Print(text)) => text,
        other => panic!("{other:?}"),
    };
    let help = printed("-h");
    let (active, ignored) = help.split_once("without effect:").unwrap();
    assert!(active.contains("-p, --priority <PRIORITY>") && active.contains("--simulate[=<FILE>]"));
    assert!(ignored.contains("--congestion_control") && !ignored.contains("--priority"));
    assert_eq!(printed("--version"), format!("weftsm {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_path_that_is_not_utf8_is_kept_or_refused_but_never_altered() {
    let path = OsString::from_vec(b"caf\xe9".to_vec());
    let with = |option: &str| parse_args(["weftsm".into(), option.into(), path.clone()]);
    assert!(matches!(with("--pidfile"), Ok(Request::Run(given)) if given.pidfile == Some(path.clone().into())));
    assert!(with("-f").unwrap_err().to_string().contains("expected UTF-8"));
}

#[test]
fn flags_override_the_file_at_every_load() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opensm.conf");
    let given = invocation(&format!("-p 13 -v -F {} -Z both", path.display()));

    let missing = given.load().unwrap_err();
    assert_eq!(missing.exit_status(), 255);
    assert!(missing.to_string().contains(&format!("{}: No such file", path.display())));

    fs::write(&path, "sm_priority 5\nlog_flags 0x01\nlmc 1\npart_enforce off").unwrap();
    assert_eq!(given.load().unwrap(), conf("sm_priority 13\nlog_flags 0x03\nlmc 1"));
    fs::write(&path, "sm_priority 6\nlmc 2").unwrap();
    assert_eq!(given.load().unwrap(), conf("sm_priority 13\nlog_flags 0x07\nlmc 2"));
}
