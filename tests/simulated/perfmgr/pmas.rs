//! Reaching PMAs, and PMAs that redirect, refuse or stay silent.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::shapes;
use weft_mad::pm::Counter::*;
use weft_mad::pm::{PmAttribute, PmClassPortInfo, PmMad};
use weft_mad::transport::{Address, Incoming};
use weft_mad::{HEADER_SIZE, Lid, MAD_SIZE, PKey, QKey, Sl, Status};
use weft_perfmgr::PmaFault;
use weft_routing::Engine;
use weft_sim::{Faults, PmaConfig};

use super::{PORTS, PerfMgrWorld};
use crate::harness::{SECOND, World, configuration, settings};

impl PerfMgrWorld {
    /// Runs one round in which `answer` stands in for the PMA of this end port. `answer` is given the port's LID.
    fn run_round_with_fake_pma(&mut self, name: &str, number: u8, mut answer: impl FnMut(PmMad, Lid) -> Vec<u8>) {
        self.set_fault(name, Some(weft_sim::PmaFault::Silent));
        self.perfmgr.request_round();
        while !self.run_until_round_ends(SECOND / 100) {
            let Some(request) = self.sent_to(name, number).last().and_then(|it| PmMad::decode(&it.mad)) else {
                continue;
            };
            let from = Address { lid: self.port_info(name, number).lid(), ..Address::default() };
            let now = self.now();
            self.perfmgr.receive(&Incoming::Mad { from, mad: answer(request, from.lid) }, now);
        }
    }
}

#[test]
fn a_silent_pma_is_logged_once_and_then_costs_one_mad_a_round() {
    let mut world = PerfMgrWorld::new("");
    world.run_round();
    world.set_fault("S9", Some(weft_sim::PmaFault::Silent));
    world.add_events("S9", 1, SymbolErrorCounter, 4);
    for tries in [4, 1, 1] {
        let before = world.fabric().counters().pma_gets;
        let report = world.run_round();
        let retries = world.fabric().counters().pma_gets - before - world.sent.len() as u64;
        assert_eq!((world.sent_to("S9", 0).len(), 1 + retries, report.current().count()), (1, tries, PORTS - 8));
    }
    let lines = world.perfmgr_log.lines();
    assert!(lines.len() == 1 && lines[0].starts_with("ERR 8501: The PMA of \"S9\""), "{lines:?}");
    assert!(lines[0].ends_with("does not answer"), "{lines:?}");

    world.set_fault("S9", None);
    assert_eq!((world.run_round().pma_faults.len(), world.perfmgr_log.count("works again")), (0, 1));
    assert_eq!(world.tally("S9", 1, SymbolErrorCounter).rise, 4);
}

#[test]
fn a_pma_that_refuses_gives_what_it_can() {
    let mut world = PerfMgrWorld::new("");
    let refused = [PmAttribute::ClassPortInfo, PmAttribute::PortCountersExtended, PmAttribute::PortCounters];
    for (host, attribute) in ["H1", "H2", "H3"].into_iter().zip(refused) {
        world.set_fault(host, Some(weft_sim::PmaFault::Refuses(attribute)));
        world.add_events(host, 1, PortRcvData, 77);
    }
    world.set_fault("H4", Some(weft_sim::PmaFault::Busy));
    let report = world.run_round();
    assert_eq!(["H1", "H2", "H3"].map(|host| world.tally(host, 1, PortRcvData).total), [77; 3]);
    let refuses = |host, attribute, status| (world.key(host, 1), PmaFault::Refuses { attribute, status });
    let unsupported = refuses("H3", PmAttribute::PortCounters, Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(report.pma_faults, [unsupported, refuses("H4", PmAttribute::ClassPortInfo, Status::BUSY)].into());
    assert_eq!(world.sent_to("H4", 1).len(), 5);
}

#[test]
fn a_redirection_is_followed_unless_that_is_turned_off() {
    for (lines, total) in [("", Some(80_000)), ("perfmgr_query_cpi FALSE", Some(80_000)), ("perfmgr_redir FALSE", None)]
    {
        let mut world = PerfMgrWorld::new(lines);
        for queue_pair in [0x42, 0x43] {
            world.set_pma("H5", PmaConfig { redirects_to: Some(queue_pair), ..PmaConfig::default() });
            world.add_events("H5", 1, SymbolErrorCounter, 40_000);
            world.run_round();
        }
        let record = world.perfmgr.report().ports.get(&world.key("H5", 1)).cloned();
        assert_eq!(record.map(|it| it.counters[SymbolErrorCounter].total), total, "{lines}");
        assert_eq!(world.perfmgr_log.count("redirects, but perfmgr_redir is off"), usize::from(total.is_none()));
    }
}

#[test]
fn an_invalid_redirection_is_not_followed() {
    type Corrupt = fn(&mut PmClassPortInfo) -> &mut PmClassPortInfo;
    let cases: [(Corrupt, &str); 5] = [
        (|it| it.set_redirect_lid(Lid(0)), "names no LID"),
        (|it| it.set_redirect_queue_pair(0), "to QP0"),
        (|it| it.set_redirect_pkey(PKey(0x8123)), "to a partition"),
        (|it| it.set_redirect_lid(Lid(1)).set_redirect_queue_pair(1), "to the PMA of another port"),
        (|it| it.set_redirect_queue_pair(1), "again and again"),
    ];
    for (corrupt, cause) in cases {
        let mut world = PerfMgrWorld::new("");
        world.run_round_with_fake_pma("H5", 1, |request, lid| {
            let mut info = PmClassPortInfo::default();
            info.set_redirect_lid(lid).set_redirect_queue_pair(9).set_redirect_q_key(QKey::GSI);
            corrupt(info.set_redirect_pkey(PKey::DEFAULT_FULL));
            request.response(Status::REDIRECT).set_class_port_info(info).0.to_vec()
        });
        let trouble = world.perfmgr.report().pma_faults[&world.key("H5", 1)].to_string();
        assert!(trouble.starts_with("redirects, but") && trouble.contains(cause), "{trouble}");
    }
}

#[test]
fn random_answers_spoil_only_their_own_nodes_counters() {
    let mut world = PerfMgrWorld::new("");
    let mut random = Pcg64Mcg::seed_from_u64(1);
    for _ in 0..12 {
        world.run_round_with_fake_pma("S9", 0, |request, _| {
            let status = if random.random_bool(0.9) { Status::OK } else { Status(random.random_range(0..0x20)) };
            let mut mad = request.response(status).0.to_vec();
            random.fill(&mut mad[HEADER_SIZE..]);
            mad.truncate(if random.random_bool(0.95) { MAD_SIZE } else { random.random_range(0..MAD_SIZE) });
            mad
        });
    }
    let report = world.perfmgr.report();
    let garbler = world.key("S9", 0).guid;
    let (own, others): (Vec<_>, Vec<_>) = report.ports.iter().partition(|(key, _)| key.guid == garbler);
    assert_eq!((own.len(), others.len()), (8, PORTS - 8));
    assert!(others.iter().all(|(_, record)| record.round == 12 && record.known().all(|(_, tally)| tally.total == 0)));
}

#[test]
fn a_slow_pma_cannot_draw_a_round_out() {
    let mut world = PerfMgrWorld::new("transaction_timeout 30000;sweep_interval 0");
    world.run_round();
    world.fabric().set_faults(Faults { delay: 1.0, max_delay: 9 * SECOND, ..Faults::default() });
    world.perfmgr.request_round();
    assert!(world.run_until_round_ends(80 * SECOND));
    assert_eq!(Vec::from_iter(world.perfmgr.report().pma_faults.values().copied()), [PmaFault::TooSlow; 12]);
}

#[test]
fn every_port_is_reached_whichever_slot_holds_the_default_partition() {
    let world = World::small();
    world.with_port("H0", 1, |fabric, port| fabric.set_pkeys(port, &[PKey(0x8010), PKey::DEFAULT_FULL]));
    let rules = "Default=0x7fff : ALL, SELF=full ; Lab=0x10,indx0 : <H0>=full, <H5> ;";
    let partitioned = world.partitioned(settings("sm_sl 3"), rules);
    let mut world = PerfMgrWorld::on(world, "H0", partitioned);
    assert_eq!((world.run_round().current().count(), world.perfmgr_log.lines()), (PORTS, vec![]));
    assert!(world.sent.iter().all(|it| (it.to.pkey_index, it.to.service_level) == (1, Sl(3))));
}

#[test]
fn layered_routes_decide_the_sl() {
    let mut layered = configuration("");
    layered.routing.engines = [Engine::Lash].into();
    let mut world = PerfMgrWorld::on(World::new(shapes::torus(&[5, 5], 1), 1), "H19", layered);
    assert_eq!(world.run_round().current().count(), 25 * 6);
    let routes = world.sms[0].runtime.published.get().unwrap().routes.clone();
    let own = world.port_info("H19", 1).lid();
    assert!(world.sent.iter().all(|it| it.to.service_level == routes.path_sls.sl(own, it.to.lid)));
    assert!(world.sent.iter().any(|it| it.to.service_level != Sl(0)));
}
