//! Reading and writing opensm.conf.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroU32;
use std::process::Command;
use std::time::Duration;

use weft_config::{CctEntry, ConfigError, MAX_CONF_BYTES, Settings, SmpWindow, VlWeight};
use weft_mad::{Guid, Key, Priority};

use crate::{conf, invocation, try_conf};

fn refusal(contents: impl AsRef<[u8]>) -> String {
    let error = try_conf(contents).unwrap_err();
    assert_eq!(error.exit_status(), 255);
    error.to_string()
}

/// What the installed OpenSM writes for `-c` after reading `contents`. OpenSM opens no port to do so.
fn through_opensm(contents: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), contents).unwrap();
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let run = Command::new("opensm").args(["-F", "in", "-c", "out"]).env("PATH", path).current_dir(&folder).output();
    assert!(run.expect("the package opensm is installed").status.success());
    fs::read_to_string(folder.path().join("out")).unwrap()
}

const SITE: &str = "\
    guid 0x0002C90300001234\n\
    m_key 0xfeed\n\
    sm_priority 13 # the master\n\
    routing_engine updn, minhop\n\
    log_file \"/var/log/my sm.log\"\n\
    dump_files_dir /tmp\n\
    max_wire_smps 0\n\
    log_max_size 4096\n\
    reassign_lids TRUE\n\
    qos_policy_file (null)\n\
    qos_high_limit 255\n\
    qos_vlarb_low 1:128,2:64\n\
    qos_ca_sl2vl 0,1,15\n\
    cc_cct 0:1,3:16383\n\
    cc_sw_cong_setting_victim_mask 0x1fe\n\
    cc_ca_cong_setting_control_map 0x9\n\
    cc_ca_cong_setting_ccti_timer 0 150\n\
    cc_ca_cong_setting_ccti_timer 3 75\n";

#[test]
fn values_get_their_types() {
    let settings = conf(SITE).settings;
    assert_eq!(settings.guid, Some(Guid(0x0002_c903_0000_1234)));
    assert_eq!((settings.m_key, settings.sm_priority), (Some(Key(0xfeed)), Priority(13)));
    assert_eq!(settings.routing_engine, ["updn", "minhop"]);
    assert_eq!((settings.log_file, settings.qos_policy_file), (Some("/var/log/my sm.log".into()), None));
    assert_eq!(settings.qos_vlarb_low, [VlWeight { vl: 1, weight: 128 }, VlWeight { vl: 2, weight: 64 }]);
    assert_eq!(settings.cc_cct[1], CctEntry { shift: 3, multiplier: 16383 });
    assert_eq!(settings.cc_sw_cong_setting_victim_mask.0[29..], [0, 0x01, 0xfe]);
    assert_eq!(settings.cc_ca_cong_setting_ccti_timer[..5], [150, 0, 0, 75, 0]);
    assert_eq!(conf("transaction_timeout 50").settings.transaction_timeout, Duration::from_millis(50));
}

#[test]
fn the_file_that_opensm_writes_gives_the_defaults_without_a_notice() {
    let loaded = conf(through_opensm(""));
    assert_eq!(loaded.notices, [""; 0]);
    let expected = Settings {
        max_wire_smps: SmpWindow::Fixed(NonZeroU32::new(4).unwrap()),
        log_file: Some("/var/log/opensm.log".into()),
        dump_files_dir: Some("/var/log/".into()),
        ..Settings::default().with_defaults()
    };
    assert_eq!(loaded.settings, expected);
}

#[test]
fn opensm_understands_the_file_that_we_write() {
    let settings = conf(SITE).settings;
    assert_eq!(conf(through_opensm(&settings.to_conf())).settings, settings.with_defaults());
}

#[test]
fn the_written_file_has_every_key_and_reads_back() {
    let written = Settings::default().to_conf();
    let entries = written.lines().filter(|line| !line.starts_with("# ")).filter_map(|line| line.split_once(' '));
    // OpenSM's 162nd key, dimn_ports_file, is another name for port_search_ordering_file.
    let mut keys: BTreeSet<_> = entries.map(|(key, _)| key).collect();
    let flaps = ["flap_threshold", "flap_hold_down", "flap_max_hold_down", "flap_quiet_time"];
    let thresholds = ["perfmgr_max_ber", "perfmgr_max_discards", "perfmgr_max_wait", "perfmgr_auto_drain"];
    for own in ["allowed_sm_guids", "auto_reroute", "#metrics_listen", "master_sm_priority"]
        .into_iter()
        .chain(flaps)
        .chain(thresholds)
    {
        assert!(keys.remove(own), "{own} is a key that OpenSM lacks");
    }
    assert_eq!(keys.len(), 175);
    assert_eq!(conf(written), conf(""));
    assert_eq!(conf(conf(SITE).settings.to_conf()), conf(SITE));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{SITE}").encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for saved in [
        SITE.replace('\n', "\r\n").into_bytes(),
        SITE.replace('\n', "\r").into_bytes(),
        SITE.replace('\n', " \t\n\n  ").into_bytes(),
        SITE.replace("guid ", "guid\t\t").into_bytes(),
        SITE.replace("guid ", "guid\u{a0}").into_bytes(),
        SITE.trim_end().into(),
        format!("\u{feff}{SITE}").into_bytes(),
        [b"# caf\xe9\n", SITE.as_bytes(), b"sm_sl 0 # \xff"].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(conf(&saved).settings, conf(SITE).settings, "{}", saved.escape_ascii());
    }
}

#[test]
fn a_line_that_opensm_reads_differently_gets_a_notice() {
    let plainly = "`lmc VALUE`, with nothing before the key and only spaces after it";
    for (line, clean, advice) in [
        ("lmc = 2", "lmc 2", plainly),
        ("lmc=2", "lmc 2", plainly),
        ("\u{feff}lmc 2", "lmc 2", plainly),
        ("daemon true", "daemon TRUE", "`daemon TRUE`"),
        ("daemon = Yes", "daemon TRUE", "`daemon TRUE`"),
        ("log_prefix 'sm #1' # ours", "log_prefix \"sm #1\"", "a value without `#`"),
    ] {
        let loaded = conf(line);
        assert_eq!(loaded.settings, conf(clean).settings);
        assert_eq!(loaded.notices, [format!("a.conf:1: OpenSM would read this line differently; it needs {advice}")]);
    }
    assert_eq!(conf("sweep_on_trap no\r\nlmc\t'2' # two").notices, [""; 0]);
    assert_eq!(conf("lmc = 2\n".repeat(40)).notices[5..], ["a.conf: OpenSM would read 40 lines differently in all"]);
}

#[test]
fn a_bad_value_gives_file_line_text_and_the_valid_values() {
    for (line, message) in [
        ("sm_priority 16", r#"sm_priority: invalid value "16"; expected a number from 0 to 15"#),
        ("lmc: 1", r#"lmc: invalid value ": 1"; expected a number from 0 to 7"#),
        ("qos maybe", r#"qos: invalid value "maybe"; expected TRUE or FALSE"#),
        ("qos", "qos: no value; expected TRUE or FALSE"),
        ("vl_stall_count 8", r#"vl_stall_count: invalid value "8"; expected a number from 0 to 0x7"#),
        ("m_key 0xfeedO", "m_key: invalid value (not shown); expected 0x and up to 16 hexadecimal digits"),
        ("log_prefix a\x1b", r#"log_prefix: invalid value "a\u{1b}"; expected UTF-8 text without control characters"#),
    ] {
        assert_eq!(refusal(format!("# site\r\n\r\n{line}")), format!("a.conf:3: {message}"));
    }
    for line in [
        "sweep_interval 1O",
        "sweep_interval -1",
        "max_op_vls 0",
        "transaction_timeout 0",
        "guid 0x+1",
        "qos_vlarb_high 0:256",
        "qos_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,0",
        "cc_ca_cong_setting_ccti_min 16 1",
        &format!("cc_sw_cong_setting_credit_mask {}", "f".repeat(65)),
    ] {
        assert!(refusal(line).starts_with("a.conf:1: "), "{line}");
    }
    assert!(refusal(format!("lmc {}", "9".repeat(10_000))).len() < 200);
}

#[test]
fn an_unknown_key_is_a_warning_with_the_nearest_key() {
    let loaded = conf("sm_priorty 3\nlmc 1\n[zzz]");
    assert_eq!(loaded.settings, conf("lmc 1").settings);
    let expected = [
        r#"a.conf:1: ignored the unknown key "sm_priorty"; the nearest key is sm_priority"#,
        r#"a.conf:3: ignored the unknown key "[zzz]""#,
    ];
    assert_eq!(loaded.notices, expected);
}

#[test]
fn many_unknown_keys_are_one_line_that_hides_no_typo() {
    let foreign: String = (0..200).map(|number| format!("vendor_{number} 1\n")).collect();
    let notices = conf(foreign + "lcm 1").notices;
    assert_eq!(notices.len(), 1);
    let start =
        r#"a.conf: ignored 201 unknown keys, among them "lcm" on line 201 (close to lmc), "vendor_0" on line 1"#;
    assert!(notices[0].starts_with(start), "{notices:?}");
}

#[test]
fn a_setting_without_effect_says_so_once_and_only_if_changed() {
    assert_eq!(
        conf("qos_max_vls 1\nqos_max_vls 2\ncongestion_control FALSE\nlmc 1").notices,
        ["qos_max_vls has no effect"]
    );
}

#[test]
fn what_is_too_large_or_not_text_is_refused() {
    assert_eq!(conf("#".repeat(MAX_CONF_BYTES)).settings, Settings::default());
    assert_eq!(
        refusal("#".repeat(MAX_CONF_BYTES + 1)),
        "a.conf: larger than 1 MiB, the limit for a configuration file"
    );
    assert!(refusal("lmc 1\n\x7fELF\0").starts_with("a.conf:2: found a NUL byte"));

    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(1 << 36).unwrap();
    let loaded = invocation(&format!("-F {}", huge.path().display())).load();
    assert!(matches!(loaded, Err(ConfigError::TooLarge { .. })));
}

#[test]
fn a_key_that_has_lost_its_space_is_an_error_and_is_not_shown() {
    let message = try_conf("m_key0x5ec2e7").unwrap_err().to_string();
    assert_eq!(message, "a.conf:1: m_key: expected a space before the value");
}

#[test]
fn an_unset_m_key_is_not_the_same_as_0_and_stays_unset_when_written() {
    assert_eq!(["", "m_key (null)", "m_key 0"].map(|text| conf(text).settings.m_key), [None, None, Some(Key::NONE)]);
    assert_eq!(conf(conf("m_key 0").settings.to_conf()).settings.m_key, Some(Key::NONE));
    assert!(refusal("m_key").starts_with("a.conf:1: m_key:"));
}
