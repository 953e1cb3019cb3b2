//! Which files are read, and what a missing or broken one means at the start and at a reload.

use std::fs;

use tempfile::TempDir;
use weft_config::{ConfigError, Invocation, Loaded, MAX_POLICY_BYTES, Policy};

use crate::invocation;
use crate::partitions::parse;

/// `@` in texts and flags stands for the folder.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    fn expand(&self, text: &str) -> String {
        text.replace('@', &format!("{}/", self.0.path().display()))
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), self.expand(text)).unwrap();
    }

    fn invocation(&self, flags: &str) -> Invocation {
        invocation(&self.expand(&format!("--simulate {flags}")))
    }

    pub(crate) fn load(&self, flags: &str) -> Result<Loaded, ConfigError> {
        self.invocation(flags).load()
    }

    pub(crate) fn reload(&self, flags: &str, in_force: &Policy) -> Result<Loaded, ConfigError> {
        self.invocation(flags).reload(in_force)
    }
}

const CONF: &str = "qos TRUE
    partition_config_file @partitions
    qos_policy_file @qos
    prefix_routes_file @routes
    node_name_map_name @names";
const FILES: [(&str, &str); 5] = [
    ("partitions", "a=1 : ALL;"),
    ("qos", "qos-ulps\n default : 3\nend-qos-ulps\n"),
    ("routes", "* *\n"),
    ("names", "0x1 \"leaf\"\n"),
    ("conf", CONF),
];

#[test]
fn each_file_is_read_and_its_change_is_logged() {
    let loaded = Folder::with(&FILES).load("-F @conf").unwrap();
    assert_eq!(loaded.notices, [""; 0]);
    let expected = [
        "partition 0x0001 \"a\" added",
        "partition 0x7fff \"Default\" changed: members, groups",
        "the QoS policy changed",
        "the prefix routes changed",
        "the node names changed",
    ];
    assert_eq!(Policy::default().changes_to(&loaded.policy), expected);
    assert_eq!(loaded.policy.changes_to(&loaded.policy), [""; 0]);
}

#[test]
fn changes_to_partitions_take_few_lines() {
    let changes = |old: &str, new: &str| {
        let policy = |text| Policy { partitions: parse(text), ..Policy::default() };
        policy(old).changes_to(&policy(new))
    };
    assert_eq!(
        changes("a=1: 1; b=2: 2; c=3,ipoib: 3; d=4: 4;", "b=2: 2=full; e=3,ipoib,sl=1: 3; d=4: 4;"),
        [
            "partition 0x0001 \"a\" removed",
            "partition 0x0002 \"b\" changed: members",
            "partition 0x0003 \"e\" changed: name, groups, sl"
        ]
    );
    assert_eq!(changes("1,indx0: 1; 2,indx0: 1;", "2,indx0: 1; 1,indx0: 1;").len(), 1);
    let many = changes("1: 1;", &(1..=100).map(|pkey| format!("{pkey}: 1;")).collect::<String>());
    assert_eq!((many.len(), &*many[10]), (11, "89 more partitions were added, removed or changed"));
}

#[test]
fn a_missing_file_is_an_error_after_a_flag_and_a_notice_after_a_key() {
    let folder = Folder::with(&[("conf", &CONF.replace("@partitions", "@partitions.conf"))]);
    let loaded = folder.load("-F @conf").unwrap();
    assert_eq!(loaded.policy, Policy::default());
    assert_eq!(loaded.notices.iter().filter(|notice| notice.contains("does not exist, so")).count(), 4);
    for flags in ["-P @partitions", "-Q -Y @qos", "--prefix_routes_file @routes"] {
        assert!(folder.load(flags).unwrap_err().to_string().starts_with("cannot read"), "{flags}");
        assert!(folder.invocation(flags).load_settings().is_ok());
    }
    assert_eq!(folder.load("-Y @qos").unwrap().notices, ["the QoS policy has no effect without the setting qos (-Q)"]);
}

#[test]
fn a_partition_file_that_was_chosen_must_define_a_partition() {
    let folder = Folder::with(&[("conf", "partition_config_file @partitons.conf"), ("partitions.conf", "# none")]);
    for flags in ["-F @conf", "-P @partitions.conf"] {
        assert!(matches!(folder.load(flags), Err(ConfigError::NoPartitions { .. })), "{flags}");
    }
}

#[test]
fn a_file_that_is_broken_or_gone_refuses_a_reload() {
    for (name, _) in &FILES[..4] {
        let folder = Folder::with(&FILES);
        let in_force = folder.load("-F @conf").unwrap().policy;
        folder.write(name, "?");
        let error = folder.reload("-F @conf", &in_force).unwrap_err();
        assert_eq!(matches!(error, ConfigError::QosPolicy(_)), *name == "qos", "{error}");
        fs::remove_file(folder.0.path().join(name)).unwrap();
        let message = folder.reload("-F @conf", &in_force).unwrap_err().to_string();
        assert!(message.contains(&format!("{name} is in force, but no longer exists")), "{message}");
    }
}

#[test]
fn a_reload_opens_the_fabric_only_if_a_rule_says_so() {
    for (name, text) in
        [("partitions", ""), ("partitions", "# saving\n"), ("conf", ""), ("conf", "partition_config_file @no")]
    {
        let folder = Folder::with(&FILES);
        let in_force = folder.load("-F @conf").unwrap().policy;
        folder.write(name, text);
        let message = folder.reload("-F @conf", &in_force).unwrap_err().to_string();
        assert!(message.contains("which would open the fabric"), "{name}: {text}: {message}");
    }
    let folder = Folder::with(&FILES);
    let in_force = folder.load("-F @conf").unwrap().policy;
    folder.write("partitions", "Default=0x7fff,ipoib : ALL=full;");
    folder.write("conf", "partition_config_file @partitions");
    assert!(folder.reload("-F @conf", &in_force).unwrap().policy.qos.is_empty());
}

#[test]
fn a_partition_file_reads_the_same_however_it_was_saved() {
    let folder = Folder::with(&[]);
    let text = "\u{feff}a=1 :\r\n\t0XAB=full ; # caf\u{e9}\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"a=1:\r0xab=full; # caf\xe9"] {
        fs::write(folder.0.path().join("p"), bytes).unwrap();
        let loaded = folder.load("-P @p").unwrap();
        assert_eq!(loaded.policy.partitions, parse("a=1: 0xab=full;"));
        assert!(loaded.notices[0].contains("OpenSM could discard this file"));
    }
    fs::File::create(folder.0.path().join("p")).unwrap().set_len(MAX_POLICY_BYTES as u64 + 1).unwrap();
    assert!(folder.load("-P @p").unwrap_err().to_string().contains("larger than 16 MiB"));
}
