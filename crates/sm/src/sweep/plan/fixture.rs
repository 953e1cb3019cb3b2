//! A model and a plan for the planners' tests. A test stores in the model what the stages would have written.

use std::path::Path;
use std::sync::Arc;

use weft_config::{Partitions, Policy, Source, parse_conf};
use weft_fabric::{PortRef, Topology};
use weft_mad::{CapabilityMask, Guid, Lid, Mtu, PortInfo, PortNum, PortState, SwitchInfo, VlCount};

use super::lids::LidAssignment;
use super::{Plan, PortTables};
use crate::Configuration;
use crate::lids::{LidCache, Precedence};
use crate::sweep::model::{SubnetModel, Table};

pub(crate) const EIGHT_VLS: VlCount = VlCount(4);

pub(crate) struct Fixture {
    pub model: SubnetModel,
    pub plan: Plan,
    pub configuration: Arc<Configuration>,
}

impl Fixture {
    /// The SM is on H0. Every link is Active, no port has a LID, and no table is known.
    pub(crate) fn new(mut topology: Topology) -> Self {
        let switches = Vec::from_iter(topology.switches().map(|(id, _)| id));
        for switch in switches {
            let info = &mut topology.node_mut(switch).switch_info;
            info.set_linear_fdb_cap(0xc000).set_multicast_fdb_cap(1024).set_partition_enforcement_cap(32);
        }
        for port in Vec::from_iter(topology.links().map(|(port, _)| port)) {
            let end_port = topology.end_port_of(port);
            topology.port_mut(end_port).info.set_capabilities(CapabilityMask::SL_MAPPING);
            let info = &mut topology.port_mut(port).info;
            info.set_state(PortState::Active).set_mtu_cap(Mtu::BYTES_4096).set_neighbor_mtu(Mtu::BYTES_4096);
            info.set_vl_cap(EIGHT_VLS).set_operational_vls(EIGHT_VLS);
            info.set_vl_arbitration_low_cap(8).set_vl_arbitration_high_cap(8);
        }
        let own_port = find(&topology, "H0", 1);
        Self {
            model: SubnetModel::of_topology(topology, own_port),
            plan: Plan::new(LidCache::default(), Precedence::Fabric),
            configuration: Arc::default(),
        }
    }

    /// `lines` are those of an opensm.conf, separated by semicolons, and `rules` is a partitions.conf.
    pub(crate) fn configure(&mut self, lines: &str, rules: &str) {
        let path = Path::new("file");
        let settings = parse_conf(path, lines.replace(';', "\n").as_bytes()).unwrap().settings;
        let partitions = Partitions::parse(Source { path, text: rules }, &mut Vec::new()).unwrap();
        let policy = Policy { partitions, ..Policy::default() }.into();
        self.configuration = Arc::new(Configuration { settings, policy, ..Configuration::default() });
    }

    pub(crate) fn port(&self, name: &str, number: u8) -> PortRef {
        find(self.model.topology(), name, number)
    }

    pub(crate) fn end_port(&self, name: &str) -> PortRef {
        self.model.topology().end_port_of(self.port(name, 1))
    }

    /// The GUID of the node's end port. A switch's is also its node GUID.
    pub(crate) fn guid(&self, name: &str) -> Guid {
        self.model.topology().port(self.end_port(name)).guid
    }

    pub(crate) fn lid(&self, name: &str) -> Lid {
        self.plan.lids.of(self.guid(name)).unwrap().base()
    }

    pub(crate) fn edit_port(&mut self, port: PortRef, edit: impl FnOnce(&mut PortInfo) -> &mut PortInfo) {
        let mut info = *self.model.info(port);
        self.model.store_info(port, *edit(&mut info));
    }

    pub(crate) fn edit_switch(&mut self, switch: PortRef, edit: impl FnOnce(&mut SwitchInfo) -> &mut SwitchInfo) {
        let mut info = self.model.topology().node(switch.node).switch_info;
        self.model.store_switch_info(switch.node, *edit(&mut info));
    }

    /// Returns the two ends of the link.
    pub(crate) fn unplug(&mut self, name: &str, number: u8) -> [PortRef; 2] {
        let near = self.port(name, number);
        let ends = [near, self.model.disconnect(near).unwrap()];
        for end in ends {
            self.edit_port(end, |info| info.set_state(PortState::Down));
        }
        ends
    }

    /// The link comes up in Init.
    pub(crate) fn plug(&mut self, ends: [PortRef; 2]) {
        self.model.connect(ends[0], ends[1]);
        for end in ends {
            self.edit_port(end, |info| info.set_state(PortState::Init));
        }
    }

    pub(super) fn assign_lids(&mut self) -> LidAssignment {
        let assignment = self.plan.lids.assign(&self.model, &self.configuration.settings, |_| Some(1));
        for &port in &assignment.to_write {
            let lids = self.plan.lids.of_port(&self.model, port).unwrap();
            self.edit_port(port, |info| info.set_lid(lids.base()).set_lmc(lids.lmc()));
        }
        assignment
    }
}

/// Stores the blocks that differ, and returns their ports.
pub(super) fn write<T: Table>(model: &mut SubnetModel, tables: &mut PortTables<T>) -> Vec<PortRef> {
    for at in tables.diff(model) {
        model.store_block(at, tables.wanted(at));
    }
    tables.take_done(model)
}

fn find(topology: &Topology, name: &str, number: u8) -> PortRef {
    let (id, _) = topology.nodes().find(|(_, node)| node.description.bytes() == name.as_bytes()).unwrap();
    id.port(PortNum(number))
}
