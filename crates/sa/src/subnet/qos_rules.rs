//! The QoS policy's rules for the ports of one snapshot.

use std::sync::{Arc, OnceLock};

use weft_config::qos_policy::{Matcher, PortRules, QosLevel, QosPort, RuleSet};
use weft_config::{MemberPort, Policy};
use weft_mad::PortNum;

use super::{EndPort, Subnet};

/// A port is looked up in the policy's port groups when a path first needs it, so that large groups slow down neither
/// the sweep nor later queries.
#[derive(Debug)]
pub(crate) struct QosRules {
    pub matcher: Arc<Matcher>,
    /// Indexed like [`Subnet::end_ports`].
    of_ports: Vec<OnceLock<PortRules>>,
}

impl QosRules {
    /// `None` if there is no QoS policy. `previous` must come from the same policy.
    pub(crate) fn new(policy: &Policy, port_count: usize, previous: Option<&Self>) -> Option<Self> {
        let compile = || Arc::new(Matcher::new(&policy.qos, &policy.partitions));
        (!policy.qos.is_empty()).then(|| Self {
            matcher: previous.map_or_else(compile, |previous| previous.matcher.clone()),
            of_ports: vec![OnceLock::new(); port_count],
        })
    }

    pub(crate) fn qos_level(
        &self,
        subnet: &Subnet,
        request: &RuleSet,
        source: EndPort,
        destination: EndPort,
    ) -> Option<&QosLevel> {
        self.matcher.level(request, self.of_port(subnet, source)?, self.of_port(subnet, destination)?)
    }

    fn of_port(&self, subnet: &Subnet, port: EndPort) -> Option<&PortRules> {
        Some(self.of_ports[subnet.index_of(port.guid)?].get_or_init(|| {
            let node = subnet.node(port);
            let mapped_name = subnet.snapshot.policy.node_names.0.get(&node.guid());
            let is_manager = subnet.sm_port() == Some(port);
            let last = if node.is_switch() { PortNum(node.info.port_count()) } else { port.at.number };
            self.matcher.rules_for_port(&QosPort {
                port: if port.is_virtual() {
                    MemberPort::virtual_port(port.guid)
                } else {
                    MemberPort::physical(port.guid, node.info.node_type(), is_manager)
                },
                node_name: mapped_name.map_or(node.description.bytes(), |name| name.as_bytes()),
                numbers: port.at.number..=last,
                pkeys: subnet.pkeys(port),
            })
        }))
    }
}
