//! The key allowed_sm_guids.

use weft_mad::Guid;

use crate::{conf, try_conf};

const BOTH: [Guid; 2] = [Guid(0x0002_c903_0000_1234), Guid(0xb859_9f03_00ab_cdef)];

fn allowed(value: &str) -> Vec<Guid> {
    let loaded = conf(format!("allowed_sm_guids {value}"));
    assert_eq!(loaded.notices, [""; 0]);
    loaded.settings.allowed_sm_guids
}

#[test]
fn guids_stand_between_commas_or_spaces() {
    for value in [
        "0x0002c90300001234,0xb8599f0300abcdef",
        "0x2C90300001234, 0XB8599F0300ABCDEF, # both servers",
        "\"0x0002c90300001234 0xb8599f0300abcdef\"",
    ] {
        assert_eq!(allowed(value), BOTH, "{value}");
    }
}

/// The diagnostic tools print GUIDs without 0x, and `-g` accepts them. The second GUID also looks like octal.
#[test]
fn a_guid_without_0x_is_hexadecimal_too() {
    assert_eq!(allowed("0002c90300001234,b8599f0300abcdef"), BOTH);
    assert_eq!(allowed("0011750100701234"), [Guid(0x0011_7501_0070_1234)]);
}

#[test]
fn zero_is_a_list_that_no_port_is_in_and_no_list_allows_all() {
    assert_eq!(allowed("0"), [Guid(0)]);
    assert_eq!(allowed("(null)"), []);
    assert_eq!(conf("").settings.allowed_sm_guids, []);
}

#[test]
fn a_bad_entry_or_too_many_refuse_the_file() {
    let list = |count: u64| (1..=count).map(|guid| format!("{guid:#x}")).collect::<Vec<_>>().join(",");
    assert_eq!(allowed(&list(1024)).len(), 1024);
    for value in ["0x1,mgmt01", "0x1;0x2", "0x10002c90300001234", "-1", "0x", &list(1025)] {
        let message = try_conf(format!("allowed_sm_guids {value}")).unwrap_err().to_string();
        assert!(message.starts_with("a.conf:1: allowed_sm_guids: invalid value"), "{message}");
        assert!(message.contains("up to 1024 entries between commas"), "{message}");
    }
}

#[test]
fn the_list_is_written_back_and_changes_at_a_reload() {
    for value in ["0", "0x0002c90300001234,0xb8599f0300abcdef"] {
        let settings = conf(format!("allowed_sm_guids {value}")).settings;
        assert_eq!(conf(settings.to_conf()).settings, settings);
        let (next, lines) = conf("").settings.reloaded(&settings);
        assert_eq!(next, settings);
        assert!(lines.len() == 1 && lines[0].starts_with("allowed_sm_guids changed from (null) to 0x0"), "{lines:?}");
    }
}

#[test]
fn a_second_line_adds_to_the_list() {
    assert_eq!(allowed("0x0002c90300001234\nallowed_sm_guids 0xb8599f0300abcdef"), BOTH);
}
