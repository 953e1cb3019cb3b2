//! Reading and writing the YAML file.
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use weft_config::{
    ConfigError, Loaded, MAX_YAML_BYTES, Policy, QosPolicy, Settings, SettingsShown, Source, parse_yaml, to_yaml,
};

use crate::policy_files::Folder;
use crate::properties::{VALUE, keys};
use crate::{conf, partitions, try_conf};

fn try_yaml(text: &str) -> Result<Loaded, ConfigError> {
    parse_yaml(Path::new("a.yaml"), text.as_bytes())
}

fn yaml(text: &str) -> Loaded {
    try_yaml(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn settings(lines: &str) -> String {
    format!("version: 1\nsettings:\n  {}\n", lines.replace('\n', "\n  "))
}

/// The fault is on the last line.
#[track_caller]
fn assert_refused(text: &str, advice: &str) {
    let message = try_yaml(text).unwrap_err().to_string();
    let line = text.lines().count();
    let last = text.lines().last().unwrap().trim();
    assert!(message.starts_with(&format!("a.yaml:{line}: {last:?}: ")) && message.contains(advice), "{message}");
}

#[test]
fn the_samples_load_without_a_notice_and_agree() {
    let sample = yaml(include_str!("../../../../etc/samples/weftsm.yaml"));
    let (partitions, notices) = partitions::try_parse(include_str!("../../../../etc/samples/partitions.conf")).unwrap();
    assert_eq!((sample.notices, notices), (vec![], vec![]));
    assert_eq!(sample.policy.partitions, partitions);
    assert!(partitions.groups().len() == 4 && !sample.policy.qos.is_empty());
}

#[test]
fn settings_have_units_lists_and_booleans_and_none_of_yamls_own_readings() {
    for (in_yaml, in_conf) in [
        ("sweep_interval: 2min", "sweep_interval 120"),
        ("sweep_interval: 0", "sweep_interval 0"),
        ("transaction_timeout: 1 s", "transaction_timeout 1000"),
        ("log_max_size: 2GiB", "log_max_size 2048"),
        ("max_op_vls: 4", "max_op_vls 3"),
        ("max_rate_enum: 200G", "max_rate_enum 17"),
        ("routing_engine: [ftree, updn]", "routing_engine ftree,updn"),
        ("routing_engine:\n- updn", "routing_engine updn"),
        ("qos_vlarb_low: [0:64, '1:30']", "qos_vlarb_low 0:64,1:30"),
        ("cc_ca_cong_setting_ccti_min: {3: 4}", "cc_ca_cong_setting_ccti_min 3 4"),
        ("qos: true\nsweep_on_trap: no", "qos TRUE\nsweep_on_trap FALSE"),
        ("part_enforce: off\nlog_prefix: no", "part_enforce off\nlog_prefix no"),
        ("log_prefix: 0x10\ndump_files_dir: 1e3", "log_prefix 0x10\ndump_files_dir 1e3"),
        ("m_key: 0xFFFFFFFFFFFFFFFE", "m_key 0xfffffffffffffffe"),
        ("allowed_sm_guids: [0xb8599f0300abcdef, 255]", "allowed_sm_guids b8599f0300abcdef,ff"),
        ("prefix_routes_file: null\nqos_high_limit:", "prefix_routes_file (null)"),
        ("dimn_ports_file: order", "port_search_ordering_file order"),
    ] {
        assert_eq!(yaml(&settings(in_yaml)).settings, conf(in_conf).settings, "{in_yaml}");
    }
}

#[test]
fn a_bad_setting_gives_file_line_text_and_the_valid_values() {
    for (lines, advice) in [
        ("sweep_interval: 10", "a time such as 10s"),
        ("sweep_interval: 1500ms", "(seconds)"),
        ("sweep_interval: 99999999999999999h", "a time such as 10s"),
        ("max_op_vls: 5", "1, 2, 4, 8 or 15"),
        ("log_max_size: 100", "100MiB"),
        ("sm_priority: 16", "from 0 to 15"),
        ("sm_priority: [1]", "from 0 to 15"),
        ("sm_priority:", "from 0 to 15"),
        ("sm_priority: 010", "a leading 0"),
        ("sm_priority: '010'", "from 0 to 15"),
        ("qos: maybe", "true or false"),
        ("allowed_sm_guids: [0002c90300001234]", "after 0x"),
        ("lmc: 1\nlmc: 1", "given twice"),
        ("dimn_ports_file: a\nport_search_ordering_file: a", "given twice"),
        ("lmc: 1\npartitions: []", "is a section"),
        ("partition_config_flie: p", "did you mean partition_config_file?"),
        ("routing: {engine: updn}", "not nested"),
        ("sm_priority: !env NAME", "found a tag"),
        ("lmc: 1\n\tqos: true", "found a tab character"),
        ("lmc: 1\nlog_prefix: a: b", "mapping values are not allowed"),
        ("lmc: 1\nqos:\u{a0}true", "could not find expected ':'"),
        ("log_prefix: \u{1b}", "control character"),
    ] {
        assert_refused(&settings(lines), advice);
    }
    let notice = "a.yaml: ignored the unknown key \"sm_priorty\"; the nearest key is sm_priority";
    assert_eq!(yaml(&settings("sm_priorty: 1")).notices, [notice]);
}

#[test]
fn the_version_and_the_sections_are_checked() {
    assert_refused("version: 2", "reads only version 1");
    assert_refused("settings: {}", "`version: 1` is missing");
    assert_refused("sm_priority 13", "starts with `version: 1`");
    assert_refused("version: 1\npartitons:", "did you mean partitions?");
    assert_refused("version: 1\nqos: true", "belongs under `settings:`");
    assert_refused("version: 1\npartitions:", "expected a list of partitions");
    assert_refused("version: 1\npartitions: []", "an empty list");
    assert!(try_yaml("").is_err() && try_yaml("version: 1\n---\nversion: 1").is_err());
    assert_eq!(yaml("\u{feff}---\r\nversion: 1\r\nsettings:\r\n"), Loaded::default());
}

#[test]
fn no_message_shows_a_secret() {
    for lines in
        ["m_key: 0x5ec2e7z", "m_key: [0x5ec2e7", "m_key 0x5ec2e7", "{m_key:0x5ec2e7}", "{lmc: 9, sa_key: 0x5ec2e7}"]
    {
        let message = try_yaml(&settings(lines)).unwrap_err().to_string();
        assert!(message.starts_with("a.yaml:3: ") && !message.contains("5ec2e7"), "{message}");
    }
    let secret = conf("m_key 0x5ec2e7\nsm_key 0x5ec2e7\nsa_key 0x5ec2e7\ncc_key 0x5ec2e7").settings;
    let count = |shown| to_yaml(&secret, &Policy::default(), &[], shown).matches("5ec2e7").count();
    assert_eq!(
        [SettingsShown::ToReadBack, SettingsShown::ChangedWithoutSecrets, SettingsShown::AllWithoutSecrets].map(count),
        [4, 0, 0]
    );
}

#[test]
fn anything_doubtful_in_a_partition_is_refused() {
    for (lines, advice) in [
        ("ipiob: true", "did you mean ipoib?"),
        ("ipoib:", "true or false"),
        ("mtu: 5", "256, 512, 1024, 2048, 4096"),
        ("rate: 17", "200G"),
        ("sl: 16", "from 0 to 15"),
        ("members: [all]", "such as `- full: [all]`"),
        ("members: {full: [all]}", "their order counts"),
        ("members: [{full: [0x1], limited: [all]}]", "their order counts"),
        ("members:\n  - limted: [all]", "did you mean limited?"),
        ("members:\n  - full:", "invalid member"),
        ("members:\n  - full:\n    - 0x1\n    - all_ca", "did you mean all_cas?"),
        ("members:\n  - full: [0011750100701234]", "a leading 0"),
        ("members:\n  - full: [0x10002c90300001234]", "up to 16 hexadecimal digits"),
        ("groups:\n  - mgid: fe80::1", "multicast GID"),
        ("groups:\n  - sl: 1", "mgid is missing"),
        ("sl: 1\n  sl: 2", "given twice"),
        ("<<: {ipoib: true}", "unknown key"),
        ("sl: 1\n- {name: b, pkey: 0x8001}", "that of partition 0x0001 \"a\" already"),
        ("sl: 1\n- name: b", "pkey is missing"),
        ("sl: 1\n- pkey: 0", "from 0x0001 to 0x7fff"),
    ] {
        assert_refused(&format!("version: 1\npartitions:\n- name: a\n  pkey: 1\n  {lines}"), advice);
    }
}

#[test]
fn faults_of_the_qos_policy_have_their_lines_too() {
    for (lines, advice) in [
        ("    mtu_limt: 4096", "unknown field `mtu_limt`, expected one of `name`, `use`, `sl`, `mtu_limit`"),
        ("    rate_limit: 7", "200G"),
        ("    pkey:", "a value is missing"),
        ("  - name: bulk", "missing field `sl`"),
        ("  - [bulk, 1]", "with the keys name, use, sl"),
    ] {
        let text = format!("version: 1\nqos_policy:\n  levels:\n  - name: default\n    sl: 0\n{lines}");
        assert_refused(&text, advice);
        assert!(matches!(try_yaml(&text), Err(ConfigError::QosPolicy(_))));
    }
}

#[test]
fn an_error_names_the_path_of_its_key() {
    let message = |text: &str| try_yaml(text).unwrap_err().to_string();
    assert!(message(&settings("qos: true\nlmc: 8")).starts_with("a.yaml:4: \"lmc: 8\": settings.lmc: invalid value"));
    assert!(message("version: 1\npartitions: [{pkey: 1, sl: 16}]").contains(": partitions[0].sl: invalid sl"));

    let error =
        try_yaml("version: 1\nqos_policy:\n  levels: [{name: default, sl: 0}]\n  match_rules: [level: defualt]");
    assert!(matches!(error, Err(ConfigError::QosPolicy(_))));
    let expected = r#"a.yaml: qos_policy: match_rules[0].level: no level is named "defualt"; did you mean "default"?"#;
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn a_name_that_looks_like_a_number_keeps_its_spelling() {
    let text = "version: 1\npartitions: [{name: N, pkey: 1}]\nqos_policy:\n  port_groups: [{name: N, partition: N}]\n  \
                levels: [{name: N, sl: 1}, {name: default, sl: 0}]\n  match_rules: [{source: [N], level: N}]";
    for name in ["0x10", "16", "+5", "1e3", "1.50", "True", "0x10000000000000000"] {
        assert_eq!(yaml(&text.replace('N', name)), yaml(&text.replace('N', &format!("'{name}'"))), "{name}");
    }
}

#[test]
fn an_octal_number_in_the_qos_policy_gets_a_notice() {
    let with_sl = |sl| yaml(&format!("version: 1\nqos_policy: {{ulps: [{{ulp: default, sl: {sl}}}]}}"));
    assert_eq!(with_sl("'010'").policy, with_sl("8").policy);
    assert_eq!(with_sl("010").notices, ["a.yaml: qos_policy: a number with a leading 0 is read as octal"]);
}

#[test]
fn aliases_join_lists_and_groups_inherit_flags_that_follow_them() {
    let text = "version: 1\npartitions:\n- {pkey: 1, members: [full: &pair [0x1, 0x2]]}\n\
                - {groups: [{mgid: 'ff12::1', scope: 5}], members: [full: [*pair, 0x3]], sl: 2, scope: 4, pkey: 2}";
    let expected = "1, defmember=full: 1, 2; 2, defmember=full, sl=2, scope=4: 1, 2, 3, mgid=ff12::1, scope=5;";
    assert_eq!(yaml(text).policy.partitions, partitions::parse(expected));
}

#[test]
fn the_files_of_the_first_release_load() {
    assert_eq!(yaml(include_str!("../../../../tests/release/86b430d/site.yaml")).notices, [""; 0]);
    assert_ne!(yaml(include_str!("../../../../tests/release/86b430d/every-key.yaml")).settings, Settings::default());
}

#[test]
fn size_nesting_and_aliases_have_limits() {
    let laughs: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let wide = format!("a: &a [{}]\nb: [{}]", "1,".repeat(2000), "*a,".repeat(2000));
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(2000));
    for (text, advice) in [
        (settings(&format!("a0: &a0 lol\n{laughs}")), "repetition limit"),
        (settings(&wide), "1000000 values"),
        (settings(&long), "32 MiB of text"),
        (settings("a: &a [*a]"), "recursion limit"),
        (settings(&format!("a: {}", "[".repeat(1 << 20))), "1000 open brackets"),
        ("a: &x 1\nb: &x 2\nc: &y 3\nd: *x".to_owned(), "anchor is defined twice"),
        ("a: &x 1\nb: {name: \"rack #1\", c: &x 2}".to_owned(), "anchor is defined twice"),
        ("a: &x 1\nb: {name: 'rack #1', c: &x 2}".to_owned(), "anchor is defined twice"),
        ("a: &x 1\nb: {name: 19\" rack, c: &x 2}".to_owned(), "anchor is defined twice"),
        ("a: &x 1\nb: !!seq &x [2]".to_owned(), "anchor is defined twice"),
        (settings(&format!("a: {}", "[\"]\", ".repeat(1 << 10))), "recursion limit"),
        ("[\"]\", ".repeat(1 << 17), "starts with `version: 1`"),
        (settings(&format!("a:\n{}", "- ".repeat(10_000))), "recursion limit"),
        (" ".repeat(MAX_YAML_BYTES + 1), "larger than 4 MiB"),
    ] {
        let message = try_yaml(&text).unwrap_err().to_string();
        assert!(message.contains(advice), "{message}");
    }
    let brackets = "[".repeat(20);
    assert_eq!(yaml(&settings(&format!("log_prefix: '{brackets}' # {brackets}"))).settings.log_prefix, Some(brackets));
}

const SECTIONS: &str = "partitions: [{pkey: 1, members: [full: all]}]\nqos_policy: {ulps: [{ulp: default, sl: 3}]}";

#[test]
fn a_section_takes_the_place_of_its_file_and_naming_both_is_refused() {
    let folder = Folder::with(&[("a.yml", &format!("version: 1\n{SECTIONS}")), ("p", "b=2: ALL;")]);
    let in_force = folder.load("-F @a.yml -Q").unwrap().policy;
    assert!(in_force.partitions == partitions::parse("1: ALL=full;") && !in_force.qos.is_empty());
    let without_qos = folder.load("-F @a.yml").unwrap();
    assert!(without_qos.policy.qos.is_empty() && without_qos.notices[0].contains("no effect without"));

    folder.write("b.yaml", &(settings("partition_config_file: '@p'") + SECTIONS));
    for flags in ["-F @a.yml -P @p", "-F @a.yml -Y @p", "-F @b.yaml"] {
        assert!(folder.load(flags).unwrap_err().to_string().ends_with("keep one of the two"), "{flags}");
    }

    folder.write("a.yml", "version: 1");
    assert!(matches!(folder.reload("-F @a.yml", &in_force), Err(ConfigError::WouldOpen)));
    assert!(folder.load("-F @a.yml -P @p").unwrap().policy.partitions.pkey_named("b").is_some());
}

#[test]
fn m_key_per_port_is_refused_without_an_m_key() {
    for (m_key, is_refused) in [("", true), ("m_key 0", true), ("m_key 5", false)] {
        let folder = Folder::with(&[("a.conf", &format!("m_key_per_port TRUE\n{m_key}\n"))]);
        assert_eq!(matches!(folder.load("-F @a.conf"), Err(ConfigError::NoSecret)), is_refused);
    }
}

#[test]
fn every_default_is_written_in_a_form_that_reads_back() {
    let all = to_yaml(&Settings::default(), &Policy::default(), &[], SettingsShown::AllWithoutSecrets);
    let without_secrets: Vec<_> = all.lines().filter(|line| !line.ends_with("(not shown)")).collect();
    assert!(keys().iter().all(|key| all.contains(&format!("\n  {key}:"))));
    assert_eq!(yaml(&without_secrets.join("\n")), Loaded::default());
}

const RULE: &str = "(a|b|Default|no|null|x y|\"é\\[|)(=(1|2|0x8003|0x7fff))?\
    (,(ipoib|indx0|defmember=(full|both)|mtu=[1-5]|rate=(2|7|17)|sl=[0-3]|scope=[25]|Q_Key=[07]|TClass=[08]|FlowLabel=9)){0,4}:\
    (((ALL|ALL_CAS|ALL_SWITCHES|ALL_ROUTERS|SELF|NONE|0x[1-3]|0xf[0-9a-f]{15})(=(full|limited|both))?,){1,4}\
    |mgid=ff1[25]:(401b|601b|0)::[12]?(,(sl=[01]|mtu=4|scope=[28]|Q_Key=[05]|TClass=[08])){0,2}\n){0,3};\n";
const QOS: &str = "port-groups\nport-group\nname: g\nuse: [a-z:'\\[é0-9][a-z :'0-9]{0,5}\n\
    (port-guid: 0x[1-9a-f][0-9a-f]{0,15}(-0x[1-9a-f]{1,2})?(,0x[1-9]0){0,5}\n|node-type: (CA|SELF)\n|port-name: n 1/P1\n)\
    end-port-group\nend-port-groups\n\
    qos-levels\nqos-level\nname: default\nsl: [0-9]\n(mtu-limit: [1-5]\n)?(rate-limit: [2-9]\n)?(packet-life: [0-9]\n)?\
    end-qos-level\nend-qos-levels\n\
    qos-match-rules\nqos-match-rule\n(source: g\n|qos-class: [1-9](-20)?\n|service-id: 0x[1-9a-f]{1,16}\n)\
    qos-level-name: default\nend-qos-match-rule\nend-qos-match-rules\n\
    (qos-ulps\n(sdp, port-num 300[0-9]|any, service-id 0x[1-9]|ipoib) : [0-9]\nend-qos-ulps\n)?";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn opensms_files_are_converted_without_loss(
        entries in prop::collection::vec((select(keys()), prop_oneof![3 => VALUE, 1 => "\\PC{0,6}"]), 0..80),
        unknown in prop::collection::vec(("z[a-z_\u{85}\u{2028}]{0,4}", "\\PC{0,8}"), 0..3),
        rules in prop::collection::vec(RULE, 0..6),
        qos in prop::option::of(QOS),
    ) {
        // In YAML, the partition and QoS sections replace these two keys.
        let entries = entries.iter().filter(|(key, _)| key != "partition_config_file" && key != "qos_policy_file");
        let lines = entries.chain(&unknown).map(|(key, value)| format!("{key} {value}\n"));
        let loaded = conf(lines.filter(|line| try_conf(line).is_ok()).collect::<String>());
        let mut text = String::new();
        for rule in rules {
            // A later rule may not claim a generated P_Key.
            text += if partitions::try_parse(&format!("{text}{rule}")).is_ok() { &rule } else { "" };
        }
        let partitions = partitions::parse(&text);
        let parse_qos = |text| QosPolicy::parse(Source { path: Path::new("q"), text }, &partitions, &mut Vec::new());
        let qos = qos.as_deref().map(parse_qos).transpose()?.unwrap_or_default();
        let policy = Policy { partitions, qos, ..Policy::default() };

        let written = to_yaml(&loaded.settings, &policy, &loaded.unknown, SettingsShown::ToReadBack);
        let copy = yaml(&written);
        prop_assert_eq!((copy.settings, copy.policy), (loaded.settings, policy));
        prop_assert_eq!(written.matches("\n  # z").count(), unknown.len());
    }
}

#[test]
fn an_ampersand_in_a_name_or_a_comment_is_no_anchor() {
    let text = "version: 1
partitions:
  # - &D [1]
  - {name: \"S, &D lab\", pkey: 0x10} # as in: &D
  - {name: \"T, &D lab\", pkey: 0x11} # as in: &D
  - {name: U &D lab, pkey: 0x12}
  - {name: V &D lab, pkey: 0x13}
";
    let loaded = weft_config::parse_yaml("site.yaml".as_ref(), text.as_bytes()).unwrap();
    assert_eq!(loaded.policy.partitions.name(weft_mad::PKey(0x12)), Some("U &D lab"));
}
