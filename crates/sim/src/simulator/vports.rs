//! How a test gives HCAs virtual ports, and inspects them. Each change takes effect at once.

use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::{Address, GlobalRoute, QueuePair};
use weft_mad::{Gid, Guid, NodeDescription};

use super::Simulator;
use crate::hardware::SA_WELL_KNOWN_GUID;
use crate::packet::queue_pair_number;
use crate::{VPortConfig, VPortError, VPortQuirk, VPortRef, VPortStatus, VirtualizationSets, checker};

impl Simulator {
    /// Lets each port of the HCA have virtual ports at the indexes 1 to `cap`. The first call raises trap 144.
    pub fn support_vports(&mut self, node: NodeId, cap: u16) -> Result<(), VPortError> {
        self.change_hardware(|hardware| hardware.support_vports(node, cap))
    }

    /// The HCA gets NVIDIA's vendor ID and the bit in CapabilityMask2, but its GeneralInfo lacks capability 15.
    pub fn claim_virtualization_only(&mut self, node: NodeId) -> Result<(), VPortError> {
        self.change_hardware(|hardware| hardware.claim_virtualization(node))
    }

    pub fn set_vport_quirk(&mut self, node: NodeId, quirk: Option<VPortQuirk>) {
        self.hardware.device_mut(node).vport_quirk = quirk;
    }

    /// The virtual port has no LID, and only the default P_Key.
    pub fn add_vport(&mut self, at: VPortRef, config: VPortConfig) -> Result<(), VPortError> {
        self.change_hardware(|hardware| hardware.add_vport(at, config))
    }

    /// The virtual port's open descriptors fail. If another is added before time advances, no SM sees the index Down.
    pub fn remove_vport(&mut self, at: VPortRef) -> Result<VPortConfig, VPortError> {
        let config = self.change_hardware(|hardware| hardware.remove_vport(at))?;
        self.kernel.remove_vport(at, &mut self.events);
        Ok(config)
    }

    /// Changes only the GUID. The virtual port keeps its state, LID and P_Keys, and so raises no trap.
    pub fn set_vport_guid(&mut self, at: VPortRef, guid: Guid) -> Result<(), VPortError> {
        self.hardware.vport_mut(at)?.config.guid = guid;
        Ok(())
    }

    /// A virtual port that is up raises trap 1144.
    pub fn set_vport_description(&mut self, at: VPortRef, description: NodeDescription) -> Result<(), VPortError> {
        self.change_hardware(|hardware| {
            let vport = hardware.vport_mut(at)?;
            vport.config.description = description;
            if vport.state.is_up() {
                hardware.report_vport_description(at);
            }
            Ok(())
        })
    }

    /// `None` for an empty index, and for index 0.
    pub fn vport(&self, at: VPortRef) -> Option<VPortStatus> {
        let vport = self.hardware.vport(at)?;
        Some(VPortStatus {
            config: vport.config,
            state: vport.state,
            lid: self.hardware.lid_of(at.port, vport),
            pkeys: self.hardware.pkeys(at).to_vec(),
            reregistrations: vport.reregistrations,
        })
    }

    /// The port's virtual ports from index 1 on.
    pub fn vports(&self, port: PortRef) -> impl Iterator<Item = VPortRef> {
        self.hardware.vports(port).map(|(at, _)| at)
    }

    /// `None` unless the port supports virtualization.
    pub fn vport_cap(&self, port: PortRef) -> Option<u16> {
        self.hardware.vport_table(port).map(|table| table.cap)
    }

    pub fn is_virtualization_enabled(&self, port: PortRef) -> bool {
        self.hardware.vport_table(port).is_some_and(|table| table.is_enabled)
    }

    pub fn virtualization_sets(&self, node: NodeId) -> VirtualizationSets {
        self.hardware.device(node).virtualization_sets
    }

    /// Where a virtual port of `port` sends SA requests: to the master's LID, with a GRH for the SA's well-known GUID.
    pub fn global_sa_address(&self, port: PortRef) -> Address {
        let info = self.hardware.info(port);
        let remote_gid = Gid::new(info.subnet_prefix(), SA_WELL_KNOWN_GUID).0;
        let route = GlobalRoute { remote_gid, local_gid_index: 0, hop_limit: 1, traffic_class: 0, flow_label: 0 };
        Address {
            lid: info.master_sm_lid(),
            queue_pair_number: queue_pair_number(QueuePair::Gsi),
            service_level: info.master_sm_sl(),
            global_route: Some(route),
            ..Address::default()
        }
    }

    /// Every GRH from this physical or virtual port carries `gid` as its source. `None` ends that.
    ///
    /// The port also accepts packets that come to its LID for `gid`, so that a test sees the responses.
    pub fn forge_source_gid(&mut self, at: impl Into<VPortRef>, gid: Option<Gid>) {
        match gid {
            Some(gid) => self.hardware.forged_gids.insert(at.into(), gid),
            None => self.hardware.forged_gids.remove(&at.into()),
        };
    }

    /// Like [`Self::check_subnet_up`], and each virtual port that is up must be Active and have a routed LID.
    ///
    /// Quirky and faulty HCAs are exempt. Of several ports with one GUID, none need be Active, and only one may be.
    pub fn check_vports_up(&self, sm_port: PortRef, excluded: &[NodeId]) -> Result<(), String> {
        checker::check_vports_up(&self.hardware, sm_port, excluded)
    }
}
