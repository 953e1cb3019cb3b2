use std::collections::BTreeSet;

use weft_fabric::PortRef;
use weft_mad::{Lid, Mtu, PortInfo, PortState};

use super::small_tree;
use crate::sweep::plan::fixture::Fixture;
use crate::sweep::plan::{Plan, WantedPortInfo};

impl Fixture {
    fn misaddressed(&mut self) -> Vec<PortRef> {
        self.plan.port_info.update_addresses(&self.model, &self.plan.lids, &self.configuration, &BTreeSet::new())
    }

    fn wanted_info(&self, port: PortRef) -> PortInfo {
        let Plan { port_info: plan, lids, pkeys, .. } = &self.plan;
        WantedPortInfo { plan, lids, pkeys, configuration: &self.configuration }.port_info(&self.model, port)
    }
}

#[test]
fn an_end_port_is_due_until_it_holds_its_address_and_names_the_master() {
    let mut fixture = small_tree();
    fixture.assign_lids();
    let ports = fixture.misaddressed();
    assert_eq!(ports.len(), 14);
    for port in ports {
        let mut wanted = fixture.wanted_info(port);
        assert_eq!(wanted.master_sm_lid(), fixture.lid("H0"));
        fixture.model.store_info(port, *wanted.set_state(PortState::Active));
    }
    assert_eq!(fixture.misaddressed(), []);
    let host = fixture.end_port("H3");
    fixture.edit_port(host, |info| info.set_master_sm_lid(Lid(99)));
    assert_eq!(fixture.misaddressed(), [host]);
}

#[test]
fn a_switch_port_gets_the_timeouts_for_what_it_faces() {
    let mut fixture = small_tree();
    fixture.configure(
        "head_of_queue_lifetime 11; vl_stall_count 2; leaf_head_of_queue_lifetime 9; leaf_vl_stall_count 5",
        "",
    );
    let wanted = [2, 3].map(|number| fixture.wanted_info(fixture.port("S1", number)));
    assert_eq!(wanted.map(|info| (info.head_of_queue_life(), info.vl_stall_count())), [(9, 5), (11, 2)]);
}

#[test]
fn an_active_link_keeps_its_mtu_and_a_new_one_is_restarted_once_for_the_best() {
    let mut fixture = small_tree();
    let link = [fixture.end_port("H3"), fixture.port("S1", 2)];
    for port in link {
        fixture.edit_port(port, |info| info.set_neighbor_mtu(Mtu::BYTES_2048));
    }
    let wanted = |it: &Fixture| link.map(|port| it.wanted_info(port)).map(|info| (info.neighbor_mtu(), info.state()));
    assert_eq!(wanted(&fixture), [(Mtu::BYTES_2048, PortState::NoChange); 2]);
    fixture.unplug("H3", 1);
    fixture.plug(link);
    assert_eq!(wanted(&fixture), [(Mtu::BYTES_4096, PortState::Down), (Mtu::BYTES_4096, PortState::NoChange)]);
    let (guid, written) = (fixture.guid("H3"), fixture.wanted_info(link[0]));
    fixture.plan.port_info.note_restart(guid, &written, true);
    assert_eq!(wanted(&fixture), [(Mtu::BYTES_4096, PortState::NoChange); 2]);
    // A link that is in Init after it was Active has rebooted.
    fixture.plan.port_info.note_active(guid);
    assert_eq!(wanted(&fixture)[0].1, PortState::Down);
}
