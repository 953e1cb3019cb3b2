use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph, Topology, shapes};
use weft_mad::{Lid, PortNum, PortState};
use weft_routing::{Engine, Options, Progress};

use super::{Decision, InForce, Purpose, RoutableLinks, RoutingJob};
use crate::Configuration;
use crate::sweep::model::{BlockIndex, BlockRef};
use crate::sweep::plan::BATCH;
use crate::sweep::plan::fixture::Fixture;

impl Fixture {
    fn use_engine(&mut self, engine: Engine) {
        let routing = Options::with_engine(engine);
        self.configuration = Arc::new(Configuration { routing, ..(*self.configuration).clone() });
    }

    /// Updates the plan, and returns the job that is due.
    fn next_job(&mut self) -> Option<RoutingJob> {
        self.next_job_without(&[])
    }

    fn graph(&self) -> Arc<SwitchGraph> {
        Arc::new(SwitchGraph::new(self.model.topology()))
    }

    /// As [`Self::next_job`], with the ISLs at these switch ports drained.
    fn next_job_without(&mut self, drained: &[(&str, u8)]) -> Option<RoutingJob> {
        self.assign_lids();
        let ports = drained.iter().map(|&(name, number)| self.end_port(name).node.port(PortNum(number)));
        let ends = Vec::from_iter(ports.flat_map(|port| self.model.topology().peer(port).into_iter().chain([port])));
        let all = self.graph();
        let graph = Arc::new(SwitchGraph::clone(&all).without(|port| ends.contains(&port)));
        let Self { model, plan, configuration } = self;
        let topology = model.topology();
        let has_new_isl =
            topology.links().any(|it| topology.is_isl(it.0) && model.lowest_state(it) != PortState::Active);
        let links = RoutableLinks { graph, vl_count: 8, has_new_isl };
        let inputs = plan.routes.update(model, &plan.lids, configuration, links);
        model.reshape_lfts(&inputs.graph, inputs.top);
        plan.routes.next_job(InForce { model, graph: &all, trees: &plan.trees })
    }

    fn finish(&mut self, job: RoutingJob) -> Decision {
        let graph = self.graph();
        self.plan.routes.decide(&mut job.run(&Progress::default()), &graph)
    }

    /// The purpose of the change to working routes that is due.
    fn next_change(&mut self) -> Option<Purpose> {
        let graph = &self.graph();
        let Self { model, plan, .. } = self;
        plan.routes.next_change(InForce { model, graph, trees: &plan.trees }).map(|job| job.purpose)
    }

    fn route(&mut self) {
        let job = self.next_job().unwrap();
        self.finish(job);
        assert!(!self.plan.routes.has_failed());
    }

    fn wanted_lfts(&mut self) -> Lfts {
        self.plan.routes.wanted_lfts(&self.model, &SwitchGraph::new(self.model.topology())).unwrap()
    }

    fn store_lfts(&mut self, tables: &Lfts) {
        for (index, &guid) in tables.guids().iter().enumerate() {
            let port = self.model.find_switch(guid).unwrap();
            for block in tables.blocks() {
                self.model.store_block(BlockRef { index: BlockIndex(block.0), port }, tables.row(block)[index]);
            }
            self.edit_switch(port, |info| info.set_linear_fdb_top(tables.top()));
            self.model.note_programmed(port);
        }
    }

    fn route_and_store(&mut self) {
        self.route();
        let wanted = self.wanted_lfts();
        self.store_lfts(&wanted);
        self.plan.routes.note_written();
    }

    fn is_waiting(&self, host: &str) -> bool {
        self.plan.routes.is_waiting(self.plan.lids.of(self.guid(host)).unwrap())
    }

    /// The switches at which two LIDs have different egress ports, each with the port of the first LID.
    fn forks(&self, tables: &Lfts, one: Lid, other: Lid) -> Vec<(String, PortNum)> {
        let topology = self.model.topology();
        let ports = topology.switches().map(|(_, node)| {
            let switch = tables.find(node.guid()).unwrap();
            (node.description.to_string(), tables.port(switch, one), tables.port(switch, other))
        });
        ports.filter(|(_, one, other)| one != other).map(|(name, port, _)| (name, port)).collect()
    }
}

fn different_blocks(one: &Lfts, other: &Lfts) -> usize {
    one.blocks().map(|block| one.differences(other, block).count()).sum()
}

fn routed(topology: Topology) -> Fixture {
    let mut fixture = Fixture::new(topology);
    fixture.route_and_store();
    fixture
}

/// Routes without H3, which then comes.
fn with_new_host(topology: Topology, engine: Engine) -> (Fixture, RoutingJob) {
    let mut fixture = Fixture::new(topology);
    fixture.use_engine(engine);
    let link = fixture.unplug("H3", 1);
    fixture.route_and_store();
    fixture.plug(link);
    let job = fixture.next_job().unwrap();
    (fixture, job)
}

/// The switches hold Up/Down routes, and the plan has the very different ones of the fat-tree engine.
fn rebalancing() -> Fixture {
    let mut fixture = Fixture::new(shapes::fat_tree3(6));
    fixture.configure("lmc 5", "");
    fixture.use_engine(Engine::UpDown);
    fixture.route_and_store();
    fixture.use_engine(Engine::FatTree);
    fixture.route();
    fixture.plan.routes.abandon_steps();
    fixture
}

#[test]
fn a_host_that_goes_and_comes_back_needs_no_routing_and_changes_one_block() {
    let mut fixture = routed(shapes::fat_tree2(4));
    let before = fixture.wanted_lfts();
    let link = fixture.unplug("H3", 1);
    assert!(fixture.next_job().is_none());
    assert_eq!(different_blocks(&fixture.wanted_lfts(), &before), 1);
    fixture.plug(link);
    assert!(fixture.next_job().is_none());
    assert_eq!(different_blocks(&fixture.wanted_lfts(), &before), 0);
}

#[test]
fn a_new_host_borrows_the_routes_of_its_neighbor_until_it_is_routed() {
    let (mut fixture, _) = with_new_host(shapes::fat_tree2(4), Engine::Auto);
    let (new, neighbor) = (fixture.lid("H3"), fixture.lid("H2"));
    let borrowed = fixture.wanted_lfts();
    assert_eq!(fixture.forks(&borrowed, new, neighbor), [("S1".to_owned(), PortNum(2))]);
    assert!(!fixture.is_waiting("H3"));
    fixture.store_lfts(&borrowed);
    fixture.route();
    let own = fixture.wanted_lfts();
    assert!(fixture.forks(&own, new, neighbor).len() > 1, "the two hosts come down from different spines");
}

#[test]
fn layered_routes_are_not_borrowed() {
    let (mut fixture, _) = with_new_host(shapes::torus(&[6], 2), Engine::Dfsssp);
    fixture.wanted_lfts();
    assert!(fixture.plan.routes.is_layered() && fixture.is_waiting("H3") && !fixture.is_waiting("H2"));
    fixture.route();
    assert!(!fixture.is_waiting("H3"));
}

#[test]
fn a_job_stays_wanted_when_a_host_goes_and_not_when_an_isl_does() {
    let (mut fixture, job) = with_new_host(shapes::fat_tree2(4), Engine::Auto);
    for (name, number, is_wanted) in [("H5", 1, true), ("S2", 3, false)] {
        fixture.unplug(name, number);
        fixture.next_job();
        assert_eq!(fixture.plan.routes.wants_job(&job.terms(), &fixture.graph()), is_wanted);
        assert_eq!(fixture.plan.routes.are_routes_usable(), is_wanted);
    }
}

#[test]
fn the_steps_of_a_drain_are_not_awaited_once_the_drained_isl_fails() {
    let mut fixture = routed(shapes::fat_tree2(6));
    let job = fixture.next_job_without(&[("S1", 4)]).unwrap();
    assert!(fixture.plan.routes.wants_job(&job.terms(), &fixture.graph()));
    fixture.unplug("S1", 4);
    assert_eq!(fixture.next_job().unwrap().purpose, Purpose::Repair);
    assert!(!fixture.plan.routes.wants_job(&job.terms(), &fixture.graph()));
}

#[test]
fn the_steps_of_two_drains_end_when_the_first_drained_isl_fails() {
    let mut fixture = routed(shapes::fat_tree3(6));
    let drained = [("S1", 4), ("S2", 5)];
    for count in 1..=2 {
        let job = fixture.next_job_without(&drained[..count]).unwrap();
        assert_eq!(fixture.finish(job), Decision::Accepted);
        assert!(fixture.plan.routes.has_steps());
    }
    fixture.unplug("S1", 4);
    fixture.next_job_without(&drained[1..]);
    fixture.wanted_lfts();
    assert!(!fixture.plan.routes.has_steps());
}

#[test]
fn a_drain_has_steps_though_a_new_host_raises_the_top_at_the_same_time() {
    let mut fixture = Fixture::new(shapes::fat_tree2(6));
    let link = fixture.unplug("H3", 1);
    fixture.route_and_store();
    fixture.plug(link);
    assert!(fixture.next_job_without(&[("S1", 4)]).unwrap().held.is_some());
}

#[test]
fn a_change_that_a_repair_interrupts_waits_for_a_silent_switch() {
    let mut fixture = rebalancing();
    fixture.unplug("S2", 4);
    fixture.route_and_store();
    fixture.model.set_unmanaged([fixture.end_port("S1")].into());
    assert_eq!(fixture.next_change(), None);
    fixture.model.set_unmanaged([].into());
    assert_eq!(fixture.next_change(), Some(Purpose::Resume));
}

#[test]
fn a_drain_that_a_repair_interrupts_is_not_resumed() {
    let mut fixture = routed(shapes::fat_tree3(6));
    let job = fixture.next_job_without(&[("S1", 4)]).unwrap();
    fixture.finish(job);
    fixture.unplug("S2", 5);
    let job = fixture.next_job_without(&[("S1", 4)]).unwrap();
    fixture.finish(job);
    assert!(fixture.plan.routes.interrupted.is_none());
}

#[test]
fn a_lost_isl_is_repaired_before_a_new_one_is_routed() {
    let mut fixture = Fixture::new(shapes::fat_tree2(6));
    let new = fixture.unplug("S1", 4);
    fixture.route_and_store();
    fixture.plug(new);
    fixture.unplug("S2", 5);
    fixture.route_and_store();
    assert!(!fixture.plan.routes.has_routed_isl(&fixture.model, new[0]) && fixture.plan.routes.awaits_routes());
    fixture.route();
    assert!(fixture.plan.routes.has_routed_isl(&fixture.model, new[0]) && !fixture.plan.routes.awaits_routes());
}

#[test]
fn a_rebalancing_is_written_in_batches() {
    let mut fixture = rebalancing();
    let wanted = fixture.wanted_lfts();
    let mut sizes = Vec::new();
    while let Some((tables, next)) = fixture.plan.routes.next_batch(&fixture.model, &wanted) {
        sizes.push(different_blocks(&tables, fixture.model.lfts()));
        fixture.store_lfts(&tables);
        fixture.plan.routes.resume_at(next);
    }
    // A batch ends with a whole row, which has a block for each switch.
    assert!(sizes.len() > 1 && sizes.iter().all(|&size| size < BATCH + wanted.guids().len()), "{sizes:?}");
    assert_eq!(different_blocks(&wanted, fixture.model.lfts()), 0);
}

#[test]
fn of_a_rebalancing_only_the_last_hops_are_urgent_unless_routes_are_broken() {
    let mut fixture = rebalancing();
    fixture.unplug("H9", 1);
    assert!(fixture.next_job().is_none());
    let wanted = fixture.wanted_lfts();
    let urgent = fixture.plan.routes.urgent_lfts(&fixture.model, &wanted);
    assert_eq!(different_blocks(&urgent, fixture.model.lfts()), 1);

    fixture.unplug("S2", 4);
    fixture.route();
    let wanted = fixture.wanted_lfts();
    let urgent = fixture.plan.routes.urgent_lfts(&fixture.model, &wanted);
    assert_eq!(different_blocks(&urgent, &wanted), 0);
    assert!(different_blocks(&urgent, fixture.model.lfts()) > 1);
}

#[test]
fn an_unmanaged_switch_keeps_its_lft() {
    let mut fixture = routed(shapes::fat_tree2(4));
    fixture.model.set_unmanaged([fixture.end_port("S1")].into());
    fixture.unplug("H3", 1);
    fixture.next_job();
    assert_eq!(different_blocks(&fixture.wanted_lfts(), fixture.model.lfts()), 0);
}

#[test]
fn an_unmanaged_spine_carries_transit_traffic_and_a_leaf_does_not() {
    let mut fixture = routed(shapes::fat_tree2(4));
    fixture.model.set_unmanaged(["S3", "H6", "H7", "S5"].map(|name| fixture.end_port(name)).into());
    assert_eq!(fixture.plan.routes.silent_transit_switches(&fixture.model), [fixture.guid("S5")].into());
}
