//! Virtual ports on the simulated fabric. `("H5", 2)` names index 2 of that host's first port.

use weft_mad::{Guid, Lid, PortState};
use weft_sim::{VPortConfig, VPortRef, VPortStatus};

use super::{AT_ONCE, World};

pub(crate) type VPortName<'a> = (&'a str, u16);

const VPORT_CAP: u16 = 200;

impl World {
    pub(crate) fn vport_ref(&self, (host, index): VPortName<'_>) -> VPortRef {
        VPortRef::new(self.port(host, 1), index)
    }

    /// A GUID that belongs to this place alone.
    pub(crate) fn vport_guid(&self, (host, index): VPortName<'_>) -> Guid {
        Guid(self.hca_guid(host).0 ^ (u64::from(index) << 48))
    }

    pub(crate) fn add_vport(&self, name: VPortName<'_>) -> Guid {
        let guid = self.vport_guid(name);
        self.add_vport_with(name, VPortConfig::new(guid, &format!("vm{} of {}", name.1, name.0)));
        guid
    }

    pub(crate) fn add_vport_with(&self, name: VPortName<'_>, config: VPortConfig) {
        let at = self.vport_ref(name);
        let mut fabric = self.fabric();
        fabric.support_vports(at.port.node, VPORT_CAP).unwrap();
        fabric.add_vport(at, config).unwrap();
    }

    pub(crate) fn remove_vport(&self, name: VPortName<'_>) -> VPortConfig {
        let at = self.vport_ref(name);
        self.fabric().remove_vport(at).unwrap()
    }

    pub(crate) fn vport(&self, name: VPortName<'_>) -> VPortStatus {
        let at = self.vport_ref(name);
        self.fabric().vport(at).unwrap()
    }

    /// The LID, if the virtual port is Active.
    pub(crate) fn vport_lid(&self, name: VPortName<'_>) -> Option<Lid> {
        Some(self.vport(name)).filter(|it| it.state == PortState::Active).map(|it| it.lid)
    }

    /// The table up to its last key.
    pub(crate) fn vport_pkeys(&self, name: VPortName<'_>) -> Vec<u16> {
        let mut keys = Vec::from_iter(self.vport(name).pkeys.iter().map(|key| key.0));
        keys.truncate(keys.iter().rposition(|&key| key != 0).map_or(0, |last| last + 1));
        keys
    }

    /// The simulator's own check that the first SM has brought up all ports, and all virtual ports.
    pub(crate) fn check_vports_up(&self) -> Result<(), String> {
        self.fabric().check_vports_up(self.sms[0].runtime.port, &[])
    }

    /// Expects the SM to follow the last change without waiting for any timer.
    #[track_caller]
    pub(crate) fn expect_vports_up(&mut self) {
        self.run_for(AT_ONCE);
        assert_eq!(self.check_vports_up(), Ok(()), "{:#?}", self.log().lines());
    }
}
