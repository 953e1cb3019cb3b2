//! Reaching agents, and those that redirect, refuse or stay silent.

use weft_fabric::shapes;
use weft_mad::pm::Counter::*;
use weft_mad::pm::{PmAttribute, PmClassPortInfo, PmMad};
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Lid, PKey, QKey, ServiceLevel, Status};
use weft_perfmgr::Trouble;
use weft_routing::Engine;
use weft_sim::{AgentFault, PerformanceAgent};

use super::{Bench, PORTS};
use crate::policy::{configuration, settings};
use crate::world::{SECOND, World};

#[test]
fn a_silent_agent_is_logged_once_and_then_costs_one_mad_a_round() {
    let mut bench = Bench::new("");
    bench.read();
    bench.set_fault("S9", Some(AgentFault::Silent));
    bench.count("S9", 1, SymbolErrorCounter, 4);
    for tries in [4, 1, 1] {
        let before = bench.fabric().counters().pma_gets;
        let report = bench.read();
        let retries = bench.fabric().counters().pma_gets - before - bench.sent.len() as u64;
        assert_eq!((bench.sent_to("S9", 0).len(), 1 + retries, report.current().count()), (1, tries, PORTS - 8));
    }
    let lines = bench.told.lines();
    assert!(lines.len() == 1 && lines[0].starts_with("ERR 8501: The performance agent of \"S9\""), "{lines:?}");
    assert!(lines[0].ends_with("does not answer"), "{lines:?}");

    bench.set_fault("S9", None);
    assert_eq!((bench.read().troubles.len(), bench.told.count("works again")), (0, 1));
    assert_eq!(bench.tally("S9", 1, SymbolErrorCounter).rise, 4);
}

#[test]
fn an_agent_that_refuses_gives_what_it_can() {
    let mut bench = Bench::new("");
    let refused = [PmAttribute::ClassPortInfo, PmAttribute::PortCountersExtended, PmAttribute::PortCounters];
    for (host, attribute) in ["H1", "H2", "H3"].into_iter().zip(refused) {
        bench.set_fault(host, Some(AgentFault::Refuses(attribute)));
        bench.count(host, 1, PortRcvData, 77);
    }
    bench.set_fault("H4", Some(AgentFault::Busy));
    let report = bench.read();
    assert_eq!(["H1", "H2", "H3"].map(|host| bench.tally(host, 1, PortRcvData).total), [77; 3]);
    let refuses = |host, attribute, status| (bench.key(host, 1), Trouble::Refuses { attribute, status });
    let unsupported = refuses("H3", PmAttribute::PortCounters, Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(report.troubles, [unsupported, refuses("H4", PmAttribute::ClassPortInfo, Status::BUSY)].into());
    assert_eq!(bench.sent_to("H4", 1).len(), 5);
}

#[test]
fn a_redirection_is_followed_unless_that_is_turned_off() {
    for (lines, total) in [("", Some(80_000)), ("perfmgr_query_cpi FALSE", Some(80_000)), ("perfmgr_redir FALSE", None)]
    {
        let mut bench = Bench::new(lines);
        for queue_pair in [0x42, 0x43] {
            bench.set_agent("H5", PerformanceAgent { redirects_to: Some(queue_pair), ..PerformanceAgent::default() });
            bench.count("H5", 1, SymbolErrorCounter, 40_000);
            bench.read();
        }
        let record = bench.reader.report().ports.get(&bench.key("H5", 1)).cloned();
        assert_eq!(record.map(|it| it.tallies[SymbolErrorCounter].total), total, "{lines}");
        assert_eq!(bench.told.count("redirects, but perfmgr_redir is off"), usize::from(total.is_none()));
    }
}

#[test]
fn a_redirection_that_leads_astray_is_not_followed() {
    type Spoil = fn(&mut PmClassPortInfo) -> &mut PmClassPortInfo;
    let cases: [(Spoil, &str); 5] = [
        (|it| it.set_redirect_lid(Lid(0)), "names no LID"),
        (|it| it.set_redirect_queue_pair(0), "to QP0"),
        (|it| it.set_redirect_pkey(PKey(0x8123)), "to a partition"),
        (|it| it.set_redirect_lid(Lid(1)).set_redirect_queue_pair(1), "to the agent of another port"),
        (|it| it.set_redirect_queue_pair(1), "again and again"),
    ];
    for (spoil, cause) in cases {
        let mut bench = Bench::new("");
        bench.set_fault("H5", Some(AgentFault::Silent));
        bench.world.run_for(SECOND);
        let from = Address { lid: bench.info("H5", 1).lid(), ..Address::default() };
        let mut info = PmClassPortInfo::default();
        info.set_redirect_lid(from.lid).set_redirect_queue_pair(9).set_redirect_q_key(QKey::GSI);
        spoil(info.set_redirect_pkey(PKey::DEFAULT_FULL));
        while !bench.run(SECOND / 100) {
            let request = PmMad::decode(&bench.sent_to("H5", 1).last().unwrap().mad).unwrap();
            let mad = request.response(Status::REDIRECT).set_class_port_info(info).0.to_vec();
            let now = bench.now();
            bench.reader.receive(&Incoming::Mad { from, mad }, now);
        }
        let trouble = bench.reader.report().troubles[&bench.key("H5", 1)].to_string();
        assert!(trouble.starts_with("redirects, but") && trouble.contains(cause), "{trouble}");
    }
}

#[test]
fn every_port_is_reached_whichever_slot_holds_the_default_partition() {
    let world = World::small();
    world.with_port("H0", 1, |fabric, port| fabric.set_pkeys(port, &[PKey(0x8010), PKey::DEFAULT_FULL]));
    let rules = "Default=0x7fff : ALL, SELF=full ; Lab=0x10,indx0 : <H0>=full, <H5> ;";
    let partitioned = world.partitioned(settings("sm_sl 3"), rules);
    let mut bench = Bench::on(world, "H0", partitioned);
    assert_eq!((bench.read().current().count(), bench.told.lines()), (PORTS, vec![]));
    assert!(bench.sent.iter().all(|it| (it.to.pkey_index, it.to.service_level) == (1, ServiceLevel(3))));
}

#[test]
fn layered_routes_decide_the_service_level() {
    let mut layered = configuration("");
    layered.routing.engines = [Engine::Lash].into();
    let mut bench = Bench::on(World::new(shapes::torus(&[5, 5], 1), 1), "H19", layered);
    assert_eq!(bench.read().current().count(), 25 * 6);
    let (routes, own) = (bench.managers[0].host.administrator.snapshot().unwrap().routes, bench.info("H19", 1).lid());
    assert!(bench.sent.iter().all(|it| it.to.service_level == routes.levels.level(own, it.to.lid)));
    assert!(bench.sent.iter().any(|it| it.to.service_level != ServiceLevel(0)));
}
