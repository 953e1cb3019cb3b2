//! A partitions.conf gives one-line messages, and partitions that include the SM and survive a trip through YAML.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::{MemberPort, Partitions, Policy, Settings, SettingsShown, Source, parse_yaml, to_yaml};
use weft_mad::{Guid, NodeType, PKey};

fuzz_target!(|bytes: &[u8]| {
    let source = Source { path: Path::new("partitions.conf"), text: &String::from_utf8_lossy(bytes) };
    let mut messages = Vec::new();
    match Partitions::parse(source, &mut messages) {
        Ok(partitions) => {
            let sm_port = MemberPort::physical(Guid(1), NodeType::ChannelAdapter, true);
            assert!(partitions.pkeys_of(sm_port, true).keys.contains(&PKey::DEFAULT_FULL));
            let policy = Policy { partitions, ..Policy::default() };
            messages.extend(Policy::default().changes_to(&policy));
            let yaml = to_yaml(&Settings::default(), &policy, &[], SettingsShown::ToReadBack);
            assert_eq!(parse_yaml(source.path, yaml.as_bytes()).unwrap().policy, policy);
        }
        Err(error) => messages.push(error.to_string()),
    }
    assert!(!messages.concat().contains(char::is_control), "{messages:?}");
});
