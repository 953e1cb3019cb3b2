//! Pairs of held and planned routes, as planned changes produce them.

use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64Mcg;
use weft_fabric::shapes::Builder;
use weft_fabric::{SwitchId, Topology};
use weft_mad::PortNum;
use weft_routing::{Engine, Migration, MigrationPlan, Options, Outcome, Routes, plan};

use crate::subnet::{Cable, Subnet};

pub(crate) struct Change {
    pub kind: &'static str,
    pub held: Routes,
    pub planned: Routes,
}

impl Change {
    pub(crate) fn plan(&self, subnet: &Subnet) -> Option<MigrationPlan> {
        let Subnet { graph, destinations, progress, .. } = subnet;
        let Routes { tables: held, tree: held_tree, .. } = &self.held;
        Migration { graph, destinations, held, held_tree, planned: &self.planned, progress }.steps()
    }
}

/// `None` if the fabric is not connected, or the routes have a credit loop.
pub(crate) fn verified(subnet: &Subnet, engine: Engine, previous: &Routes) -> Option<Routes> {
    let subnet = Subnet { options: Options { engines: vec![engine], ..subnet.options.clone() }, ..subnet.clone() };
    match plan(&subnet.problem(previous)).pop()?.outcome {
        Outcome::Verified(routes) => Some(routes),
        _ => None,
    }
}

/// Changes of every kind. Those that would split the fabric are left out.
pub(crate) fn changes(subnet: &Subnet, seed: u64) -> Vec<Change> {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let none = &Routes::default();
    let fresh = verified(subnet, Engine::Auto, none).unwrap();
    let mut changes = Vec::new();
    let mut add = |kind, held: Option<&Routes>, planned: Option<&Routes>| {
        changes.extend(held.cloned().zip(planned.cloned()).map(|(held, planned)| Change { kind, held, planned }));
    };

    // The switch with the most branches of the multicast tree is its root, or the pivot.
    let branches = fresh.tree.ports();
    let mut switches = Vec::from_iter(subnet.graph.switches());
    switches.shuffle(random);
    let hub = *switches.iter().max_by_key(|it| branches[it.index()].iter().count()).unwrap();
    let root = subnet.graph.find(fresh.tree.root_of(subnet.graph.guids()[0]).unwrap()).unwrap();
    let mut isls = subnet.isls();
    isls.shuffle(random);
    let all_but_one_of = |switch: SwitchId| {
        let node = subnet.graph.node(switch);
        Vec::from_iter(isls.iter().copied().filter(|isl| isl.0.node == node || isl.1.node == node).skip(1))
    };
    let drains: [(_, Vec<Cable>); 5] = [
        (["ISL drain", "ISL undrain", "new ISL"], isls[..1].to_vec()),
        (["ISL drain", "ISL undrain", "new ISL"], all_but_one_of(hub).into_iter().take(1).collect()),
        (["switch drain", "switch undrain", "new ISL"], all_but_one_of(switches[0])),
        (["switch drain", "switch undrain", "new ISL"], all_but_one_of(hub)),
        (["switch drain", "switch undrain", "new ISL"], all_but_one_of(root)),
    ];
    for ([drain, undrain, new], cables) in drains {
        let part = cables.into_iter().fold(subnet.clone(), |part, cable| part.without(cable));
        let Some(drained) = verified(&part, Engine::Auto, &fresh) else { continue };
        let fresh_part = verified(&part, Engine::Auto, none).unwrap();
        add(drain, Some(&fresh), Some(&drained));
        add(undrain, Some(&drained), verified(subnet, Engine::Auto, &drained).as_ref());
        add(new, Some(&fresh_part), verified(subnet, Engine::Auto, &fresh_part).as_ref());
        add("repaired to fresh", Some(&drained), Some(&fresh_part));
        add("repaired to fresh", Some(&drained), Some(&fresh));
    }

    let other_root = subnet.with_roots(&[*subnet.graph.guids().choose(random).unwrap()]);
    let others = [(subnet, Engine::UpDown), (subnet, Engine::Nue), (&other_root, Engine::UpDown)];
    for (kind, (subnet, engine)) in ["updn and auto", "nue and auto", "other root"].into_iter().zip(others) {
        let other = verified(subnet, engine, none);
        add(kind, other.as_ref(), Some(&fresh));
        add(kind, Some(&fresh), other.as_ref());
    }
    changes
}

/// A tree of four tiers, in which each switch has `arity` ISLs or hosts down, and as many ISLs up.
pub(crate) fn four_tiers(arity: usize) -> Topology {
    let mut builder = Builder::default();
    let port = |number: usize| PortNum(number as u8 + 1);
    let width = arity.pow(3);
    let switches = Vec::from_iter((0..4 * width).map(|_| builder.switch("switch", 2 * arity as u8)));
    for (at, switch) in switches[..3 * width].iter().enumerate() {
        let tier = at / width;
        let stride = arity.pow(tier as u32);
        let digit = at / stride % arity;
        for up in 0..arity {
            let above = switches[at + width - digit * stride + up * stride];
            builder.cable(switch.port(port(arity + up)), above.port(port(digit)));
            if tier == 0 {
                let host = builder.hca("host", 1);
                builder.cable(host.port(port(0)), switch.port(port(up)));
            }
        }
    }
    builder.finish()
}
