//! A qos-policy.conf gives one-line messages, and a policy that has a QoS level for every path.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use weft_config::qos_policy::{Matcher, PathRequest, QosPort};
use weft_config::{MemberPort, Partitions, QosPolicy, Source};
use weft_mad::{Guid, NodeType, PKey, PortNum};

fuzz_target!(|bytes: &[u8]| {
    let source = Source { path: Path::new("qos-policy.conf"), text: &String::from_utf8_lossy(bytes) };
    let partitions = Partitions::default();
    let mut messages = Vec::new();
    match QosPolicy::parse(source, &partitions, &mut messages) {
        Ok(policy) => {
            policy.check(&partitions, &mut messages).unwrap();
            let matcher = Matcher::new(&policy, &partitions);
            let port = matcher.rules_for_port(&QosPort {
                port: MemberPort::physical(Guid(1), NodeType::ChannelAdapter, true),
                node_name: b"a",
                numbers: PortNum(1)..=PortNum(1),
                pkeys: &[PKey::DEFAULT_FULL],
            });
            let request = PathRequest { service_id: Some(1), qos_class: Some(1), pkey: Some(PKey::DEFAULT_FULL) };
            let terms = matcher.level(&matcher.rules_for_request(request), &port, &port);
            assert_eq!(terms.is_none(), policy.is_empty());
            assert!(terms.is_none_or(|terms| terms.sl.0 < 16));
        }
        Err(error) => messages.push(error.to_string()),
    }
    assert!(messages.iter().all(|message| !message.contains(char::is_control)), "{messages:?}");
});
