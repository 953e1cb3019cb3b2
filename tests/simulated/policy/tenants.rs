//! Partitions that commands create. H5 is on port 2 of S1, H6 on port 3, and H9 on port 2 of S2.

use weft_mad::{AttributeId, Gid, Guid, PKey, Scope};
use weft_sim::Behaviour;

use super::partitions::LAB;
use crate::harness::{SECOND, World, with_priority};

impl World {
    fn guids(&self, hosts: &[&str]) -> Vec<Guid> {
        hosts.iter().map(|host| self.hca_guid(host)).collect()
    }

    fn add_hosts(&mut self, pkey: u16, hosts: &[&str]) {
        assert_eq!(self.add_to_tenant(pkey, &self.guids(hosts)), []);
    }

    /// The hosts that have the key in their own table and in that of their switch port.
    fn holders(&self, key: u16) -> Vec<String> {
        let fabric = self.fabric();
        let holds = |port| fabric.pkeys(port).contains(&PKey(key));
        let hosts = fabric.topology().end_ports().filter(|port| !fabric.topology().node(port.node).is_switch());
        let holders = hosts.filter(|&port| {
            assert_eq!(holds(port), holds(fabric.topology().peer(port).unwrap()), "{}", fabric.topology().name(port));
            holds(port)
        });
        holders.map(|port| fabric.topology().node(port.node).description.to_string()).collect()
    }

    fn has_broadcast_group(&self, pkey: u16) -> bool {
        let groups = self.sms[0].runtime.sa.groups();
        groups.iter().any(|group| group.record.mgid() == Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey(pkey)))
    }

    /// A master on H0 and a standby on H30, with the tenant 0x100 of H5 and H6.
    fn with_tenant_and_standby() -> Self {
        let mut world = Self::small();
        world.start("H0", with_priority(9));
        world.expect_up(5 * SECOND, &[]);
        world.start("H30", with_priority(5));
        world.run_for(2 * SECOND);
        world.add_hosts(0x100, &["H5", "H6"]);
        world.run_for(SECOND);
        world
    }
}

#[test]
fn a_change_is_on_the_fabric_when_it_ends_and_writes_only_the_host_and_its_switch_port() {
    let mut world = World::with_rules("", LAB);
    world.add_hosts(0x100, &["H5"]);
    assert!(world.has_broadcast_group(0x100));
    let sets = world.sets_during(|world| world.add_hosts(0x100, &["H6"]));
    let written = Vec::from_iter(sets.into_iter().map(|(port, attribute, _)| (port.node, attribute)));
    assert_eq!(written, ["S1", "H6"].map(|node| (world.node(node), AttributeId::PKeyTable)));
    assert_eq!(world.holders(0x8100), ["H5", "H6"]);
    assert_eq!(world.pkey_table("H5", 1), [0x7fff, 0x8010, 0x8100]);

    assert_eq!(world.count_smps(|world| _ = world.remove_from_tenant(0x100, world.hca_guid("H5"))), 2);
    assert_eq!(world.holders(0x8100), ["H6"]);
    world.delete_tenant(0x100);
    assert_eq!((world.holders(0x8100), world.has_broadcast_group(0x100)), (vec![], false));
    assert_eq!(world.log().matching("ERR"), [""; 0]);
}

#[test]
fn an_absent_member_gets_its_key_when_it_comes_and_loses_one_that_was_deleted_meanwhile() {
    let mut world = World::running();
    world.add_hosts(0x100, &["H5"]);
    world.with_port("H5", 1, |fabric, port| fabric.unplug(port));
    world.run_for(SECOND);
    world.delete_tenant(0x100);
    world.add_hosts(0x200, &["H5"]);
    world.sms[0].kill();
    world.with_port("H5", 1, |fabric, port| fabric.plug(port));
    world.restart(0);
    world.expect_up(5 * SECOND, &[]);
    assert_eq!((world.holders(0x8100), world.holders(0x8200)), (vec![], vec!["H5".to_owned()]));
    assert_eq!(world.log().matching("ERR"), [""; 0]);
}

#[test]
fn a_host_does_not_keep_a_tenant_by_staying_silent() {
    let mut world = World::running();
    world.add_hosts(0x100, &["H5", "H6"]);
    world.set_behaviour("H5", Behaviour::Silent);
    let host = world.hca_guid("H5");
    assert_eq!(world.remove_from_tenant(0x100, host), [host]);
    assert_eq!((world.pkey_table("S1", 2), world.enforcement("S1", 2)), (vec![0xffff], (true, true)));
}

#[test]
fn a_host_that_comes_with_too_many_tenants_does_not_end_the_enforcement() {
    let mut world = World::running();
    world.with_port("H5", 1, |fabric, port| fabric.unplug(port));
    world.run_for(SECOND);
    for pkey in 1..=40 {
        world.add_hosts(pkey, &["H5"]);
    }
    world.with_port("H5", 1, |fabric, port| fabric.plug(port));
    world.expect_up(5 * SECOND, &[]);
    assert_eq!((world.pkey_table("S1", 2).len(), world.enforcement("S1", 2)), (32, (true, true)));
    assert_eq!(world.pkey_table("H5", 1), world.pkey_table("S1", 2));
    assert_eq!(world.log().matching("has no room for 0x8020").len(), 1);
}

#[test]
fn a_restart_without_a_partition_file_does_not_take_the_tenants_for_another_masters_partitions() {
    let mut world = World::running();
    world.add_hosts(0x100, &["H5", "H6"]);
    world.sms[0].kill();
    world.restart(0);
    world.expect_up(5 * SECOND, &[]);
    assert!(world.sms[0].runtime.published.get().unwrap().policy.partitions.is_open());
    assert_eq!(world.holders(0x8100), ["H5", "H6"]);
}

#[test]
fn a_failover_writes_no_pkey_and_the_successor_goes_on_changing_the_tenants() {
    let mut world = World::with_tenant_and_standby();
    let sets = world.sets_during(|world| {
        world.kill(0);
        world.expect_up_under(0, 10 * SECOND);
    });
    assert!(sets.iter().all(|&(_, attribute, _)| attribute != AttributeId::PKeyTable));
    assert!(world.has_broadcast_group(0x100));
    world.remove_from_tenant(0x100, world.hca_guid("H5"));
    assert_eq!(world.holders(0x8100), ["H6"]);
}

#[test]
fn an_sm_that_has_missed_changes_keeps_the_members_that_it_finds_and_later_gets_the_rest() {
    let mut world = World::with_tenant_and_standby();
    world.sms[1].kill();
    world.remove_from_tenant(0x100, world.hca_guid("H5"));
    let absent = Guid(0x77);
    world.add_to_tenant(0x100, &[world.hca_guid("H9"), absent]);
    world.sms[0].kill();
    world.sms.swap(0, 1);
    world.restart(0);
    world.expect_up_under(0, 30 * SECOND);
    assert_eq!(world.holders(0x8100), ["H6", "H9"]);
    world.add_hosts(0x200, &["H5"]);

    world.restart(1);
    world.expect_up_under(1, 30 * SECOND);
    world.run_for(SECOND);
    world.assert_log_count(1, "The master lacks this SM's changes to 1 partition", 1);
    assert_eq!((world.holders(0x8100), world.holders(0x8200)), (vec!["H6".into(), "H9".into()], vec!["H5".into()]));
    for sm in &world.sms {
        assert_eq!(sm.runtime.tenants.borrow().of_port(absent).count(), 1);
    }
}

#[test]
fn a_master_that_knew_no_tenants_does_not_empty_them() {
    let mut world = World::running();
    world.add_hosts(0x100, &["H5", "H6"]);
    world.sms[0].kill();
    world.start_with("H30", world.partitioned(with_priority(0), "Default=0x7fff, ipoib : ALL=full;"));
    world.expect_up_under(1, 30 * SECOND);
    assert_eq!(world.holders(0x8100), [""; 0]);
    world.kill(1);
    world.restart(0);
    world.expect_up_under(0, 30 * SECOND);
    assert_eq!(world.holders(0x8100), ["H5", "H6"]);
    world.assert_log_count(0, "The stored tenants apply again", 1);
}
