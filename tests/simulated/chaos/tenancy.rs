//! Virtual ports that come, go and move, and tenants that gain and lose members, beside the other faults.

use std::collections::BTreeSet;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::tenants::{NewMember, TenantOrder};
use weft_config::{Settings, Virtualization};
use weft_fabric::PortRef;
use weft_mad::{Guid, PKey, PortState, VPortIndex};
use weft_sim::{VPortConfig, VPortLid, VPortQuirk, VPortRef};

use crate::harness::{World, tenant_order};

const HOSTS: [&str; 5] = ["H0", "H2", "H3", "H5", "H6"];
/// The HCA of this host reads the modifiers in another way.
const QUIRKY: &str = "H6";
const INDEXES: [u16; 5] = [1, 2, 3, 127, 130];
/// So few GUIDs that they move, and that two virtual ports often claim one.
const GUIDS: u64 = 12;

pub(super) struct Tenancy {
    random: Pcg64,
    ports: Vec<PortRef>,
    members: BTreeSet<(Guid, PKey)>,
}

impl Tenancy {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Pcg64::seed_from_u64(!seed), ports: Vec::new(), members: BTreeSet::new() }
    }

    pub(super) fn prepare(&mut self, world: &World, settings: &mut Settings) {
        settings.virt_enabled = Virtualization::Enabled;
        self.ports = HOSTS.map(|host| world.port(host, 1)).into();
        for port in &self.ports {
            world.fabric().support_vports(port.node, 130).unwrap();
        }
        world.with_node(QUIRKY, |fabric, node| fabric.set_vport_quirk(node, Some(VPortQuirk::IndexInLowBits)));
        (0..6).for_each(|_| self.replace_vport(world));
    }

    pub(super) fn inject(&mut self, world: &World) {
        match self.random.random_range(0..6) {
            0 | 1 => self.replace_vport(world),
            2 => {
                let at = self.any_place();
                _ = world.fabric().remove_vport(at);
            }
            3 | 4 => self.change_membership(world),
            _ => {}
        }
    }

    fn any_place(&mut self) -> VPortRef {
        VPortRef::new(*self.ports.choose(&mut self.random).unwrap(), *INDEXES.choose(&mut self.random).unwrap())
    }

    fn any_guid(&mut self) -> Guid {
        Guid(0x7700 + self.random.random_range(0..GUIDS))
    }

    fn replace_vport(&mut self, world: &World) {
        let (at, mut config) = (self.any_place(), VPortConfig::new(self.any_guid(), "guest"));
        if self.random.random_bool(0.2) {
            config.lid = VPortLid::SharedWith(VPortIndex(self.random.random_range(0..2)));
        }
        let mut fabric = world.fabric();
        _ = fabric.remove_vport(at);
        let holders = self.ports.iter().flat_map(|&port| fabric.vports(port));
        let holder = holders.filter(|&it| fabric.vport(it).unwrap().config.guid == config.guid).last();
        if let Some(holder) = holder.filter(|_| self.random.random_bool(0.7)) {
            fabric.remove_vport(holder).unwrap();
        }
        fabric.add_vport(at, config).unwrap();
    }

    fn change_membership(&mut self, world: &World) {
        let host = world.hca_guid(HOSTS.choose(&mut self.random).unwrap());
        let new = (
            if self.random.random_bool(0.3) { host } else { self.any_guid() },
            PKey(self.random.random_range(0x100..0x103)),
        );
        let old = self.members.iter().copied().choose(&mut self.random).filter(|_| self.random.random_bool(0.3));
        let (guid, pkey) = old.unwrap_or(new);
        let order = match old {
            Some(_) => TenantOrder { remove: [guid].into(), ..tenant_order(pkey.0) },
            None => TenantOrder { add: vec![NewMember { guid, ..NewMember::default() }], ..tenant_order(pkey.0) },
        };
        if world.begin_tenant_change(&order).is_some() {
            _ = if old.is_some() { self.members.remove(&(guid, pkey)) } else { self.members.insert((guid, pkey)) };
        }
    }

    pub(super) fn keys_of(&self, member: Guid) -> impl Iterator<Item = PKey> {
        self.members.iter().filter(move |&&(guid, _)| guid == member).map(|(_, pkey)| pkey.as_full())
    }

    pub(super) fn check(&self, world: &World) -> Result<(), String> {
        world.check_vports_up()?;
        let quirky = world.node(QUIRKY);
        let fabric = world.fabric();
        if fabric.virtualization_sets(quirky) != Default::default() {
            return Err(format!("{QUIRKY} has been written to"));
        }
        let vports = self.ports.iter().flat_map(|&port| fabric.vports(port)).filter_map(|at| fabric.vport(at));
        for vport in vports.filter(|vport| vport.state == PortState::Active) {
            let held = BTreeSet::from_iter(vport.pkeys.iter().copied().filter(|key| key.0 != 0));
            if held != self.keys_of(vport.config.guid).chain([PKey::DEFAULT_FULL]).collect() {
                return Err(format!("the virtual port {} has the keys {held:?}", vport.config.guid));
            }
        }
        Ok(())
    }
}
