//! Which changed settings a reload applies, and what it logs.

use crate::conf;

#[test]
fn a_reload_takes_what_it_can_and_says_what_it_cannot() {
    let running = conf("lmc 1\nsm_priority 3").settings;
    let fresh =
        conf("lmc 2\nrouting_engine updn\nroot_guid_file roots\ncongestion_control TRUE\nmax_wire_smps 8").settings;
    let (next, lines) = running.reloaded(&fresh);
    assert_eq!(
        next,
        conf("lmc 1\nrouting_engine updn\nroot_guid_file roots\ncongestion_control TRUE\nmax_wire_smps 8").settings
    );
    let expected = [
        "lmc changed from 1 to 2, which needs a restart",
        "routing_engine changed from (null) to updn",
        "root_guid_file changed from (null) to roots",
        "sm_priority changed from 3 to 0",
        "max_wire_smps changed from the default to 8",
        "congestion_control changed from FALSE to TRUE, which has no effect",
    ];
    assert_eq!(lines, expected);
    assert_eq!(next.reloaded(&next), (next.clone(), Vec::new()));
}

#[test]
fn a_reload_never_shows_a_secret() {
    let fresh = conf("m_key 7\nsm_key 7\nsa_key 7\ncc_key 7").settings;
    let (next, lines) = conf("").settings.reloaded(&fresh);
    assert_eq!(next.sm_key, fresh.sm_key);
    assert_eq!(lines.len(), 4);
    assert!(lines.iter().all(|line| !line.contains(|c: char| c.is_ascii_digit())), "{lines:?}");
}
