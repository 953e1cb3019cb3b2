use std::sync::LazyLock;

use weft_config::tenants::Tenants;
use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock};
use weft_subnet::grants::GrantRules;

use super::small_tree;
use crate::Configuration;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::fixture::{Fixture, write};
use crate::sweep::plan::{PKeyFindings, revocations};

static NO_TENANTS: LazyLock<Tenants> = LazyLock::new(Tenants::default);

fn rules_of<'a>(model: &SubnetModel, Configuration { settings, policy, .. }: &'a Configuration) -> GrantRules<'a> {
    GrantRules { partitions: policy.partitions.with(&NO_TENANTS), settings, sm_port: model.own_port() }
}

impl Fixture {
    /// Makes H3 a full member of these partitions, and plans. A block that is read holds the power-on default.
    fn plan_pkeys(&mut self, partitions: &[u16]) -> PKeyFindings {
        let guid = self.guid("H3");
        let rules = String::from_iter(partitions.iter().map(|key| format!("p{key}={key} : {guid}=full;\n")));
        self.configure("", &format!("Default=0x7fff : ALL=full;\n{rules}"));
        for at in self.plan.pkeys.find_work(&self.model, &self.configuration, &Default::default()) {
            self.model.store_block(at, PKeyBlock::of_table(&[PKey::DEFAULT_FULL], at.index.0.into()));
        }
        self.plan.pkeys.update(&self.model, rules_of(&self.model, &self.configuration))
    }

    fn apply_pkeys(&mut self, partitions: &[u16]) -> Vec<PortRef> {
        self.plan_pkeys(partitions);
        write(&mut self.model, &mut self.plan.pkeys.tables)
    }

    fn pkeys(&self, name: &str, number: u8) -> Vec<u16> {
        self.model.topology().port(self.port(name, number)).pkeys.iter().map(|key| key.0).collect()
    }
}

#[test]
fn a_port_is_not_planned_before_its_table_is_read() {
    let Fixture { model, mut plan, configuration } = small_tree();
    let unknown = plan.pkeys.find_work(&model, &configuration, &Default::default());
    // An HCA has four blocks, and a switch has one for port 0 and for each port that faces an HCA.
    assert_eq!(unknown.len(), 8 * 4 + 6 + 8);
    assert_eq!(plan.pkeys.update(&model, rules_of(&model, &configuration)).planned, []);
    assert!(unknown.iter().all(|at| plan.pkeys.is_due(at.port)));
}

#[test]
fn a_grant_is_announced_and_changes_only_the_host_and_its_switch_port() {
    let mut fixture = small_tree();
    assert_eq!(fixture.apply_pkeys(&[]), []);
    fixture.plan_pkeys(&[1]);
    let host = fixture.end_port("H3");
    assert_eq!(fixture.plan.pkeys.grants(&fixture.model), [(host.into(), vec![PKey(0xffff), PKey(0x8001)])]);
    assert_eq!(fixture.apply_pkeys(&[1]), [fixture.port("S1", 2), host]);
    assert_eq!(fixture.plan.pkeys.find_work(&fixture.model, &fixture.configuration, &Default::default()), []);
    assert_eq!(fixture.plan.pkeys.update(&fixture.model, rules_of(&fixture.model, &fixture.configuration)).planned, []);
    fixture.plan_pkeys(&[]);
    assert_eq!(fixture.plan.pkeys.grants(&fixture.model), []);
}

#[test]
fn a_key_keeps_its_slot_and_gets_it_back() {
    let mut fixture = small_tree();
    fixture.apply_pkeys(&[1, 2]);
    fixture.apply_pkeys(&[2, 3]);
    assert_eq!(fixture.pkeys("H3", 1), [0xffff, 0, 0x8002, 0x8003]);
    fixture.apply_pkeys(&[1, 2, 3]);
    assert_eq!(fixture.pkeys("H3", 1), [0xffff, 0x8001, 0x8002, 0x8003]);
}

#[test]
fn a_switch_port_enforces_only_once_it_has_its_table_and_only_if_that_fits() {
    let mut fixture = small_tree();
    let port = fixture.port("S1", 2);
    let enforcement =
        |it: &Fixture, port| it.plan.pkeys.wanted_enforcement(&it.model, &it.configuration.settings, port);
    fixture.plan_pkeys(&[1]);
    assert_eq!(enforcement(&fixture, port), None);
    fixture.apply_pkeys(&[1]);
    assert_eq!(enforcement(&fixture, port), Some((true, true)));
    assert_eq!(enforcement(&fixture, fixture.port("S1", 3)), Some((false, false)));
    assert_eq!(fixture.plan_pkeys(&Vec::from_iter(1..40)).unenforced, [port]);
    assert_eq!(enforcement(&fixture, port), Some((false, false)));
}

#[test]
fn an_unmanaged_host_loses_keys_and_gains_none() {
    let mut fixture = small_tree();
    fixture.apply_pkeys(&[1, 2]);
    let host = fixture.end_port("H3");
    fixture.edit_port(fixture.port("S1", 2), |info| info.set_enforces_inbound(true));
    fixture.model.set_unmanaged([host].into());
    fixture.plan_pkeys(&[2, 3]);
    assert_eq!(fixture.plan.pkeys.grants(&fixture.model), []);
    let left = vec![PKey(0xffff), PKey(0), PKey(0x8002)];
    assert_eq!(
        revocations(&fixture.model, rules_of(&fixture.model, &fixture.configuration), [host].into_iter()),
        [(host.into(), left)]
    );
    write(&mut fixture.model, &mut fixture.plan.pkeys.tables);
    let mut filter = fixture.pkeys("S1", 2);
    filter.sort_unstable();
    assert_eq!(filter, [0x8002, 0xffff]);
}
