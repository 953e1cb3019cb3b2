//! The promises that hold on any connected graph.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use weft_fabric::SwitchId;
use weft_fabric::shapes::Builder;
use weft_mad::{Lid, PortNum};
use weft_routing::{DestinationKind, Engine, Routes, RoutingError};

use crate::checker::{ENGINES, assert_sound, changed, distances, layer, path};
use crate::subnet::Subnet;

/// A ring, which alone needs two VLs, and random further cables.
fn subnets() -> impl Strategy<Value = Subnet> {
    let hosts = vec(select(&[0, 1, 1, 2][..]), 1..16);
    (hosts, vec(any::<(Index, Index)>(), 0..8), select(&[0, 0, 1][..])).prop_map(|(hosts, cables, lmc)| {
        let mut builder = Builder::default();
        let count = hosts.len();
        let nodes: Vec<_> = hosts.iter().map(|_| builder.switch("switch", 40)).collect();
        let mut used = vec![0; count];
        let mut free_port = |at: usize| {
            used[at] += 1;
            nodes[at].port(PortNum(used[at]))
        };
        let further = cables.iter().map(|(one, other)| (one.index(count), other.index(count)));
        for (one, other) in (0..count).map(|at| (at, (at + 1) % count)).chain(further) {
            builder.cable(free_port(one), free_port(other));
        }
        for at in hosts.iter().enumerate().flat_map(|(at, &hosts)| std::iter::repeat_n(at, hosts)) {
            let host = builder.hca("host", 1);
            builder.cable(host.port(PortNum(1)), free_port(at));
        }
        Subnet::new(builder.finish(), lmc)
    })
}

fn fresh(subnet: &Subnet, engine: Engine) -> Routes {
    layer(subnet, engine, 8, &Routes::default()).unwrap()
}

/// Whether either route between the two LIDs has moved.
fn has_moved(old: (&Subnet, &Routes), new: (&Subnet, &Routes), (one, other): (Lid, Lid)) -> bool {
    let owner = |lid| new.0.lids().find(|&(it, _)| it == lid).unwrap().1;
    [(one, other), (other, one)].into_iter().any(|(slid, dlid)| {
        let path_of = |(subnet, routes)| path(subnet, routes, owner(slid).switch, dlid, owner(dlid));
        path_of(old) != path_of(new)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_vl_has_a_loop_through_failures_and_repairs(
        whole in subnets(), engine in select(&ENGINES[..]), events in vec(any::<Option<Index>>(), 1..5)
    ) {
        let mut subnet = whole.clone();
        let mut routes = fresh(&whole, engine);
        assert_sound(&subnet, &routes, 8);
        for event in events {
            let cables = subnet.isls();
            let next = match event.filter(|_| !cables.is_empty()) {
                Some(which) => subnet.without(*which.get(&cables)),
                None => whole.clone(),
            };
            if distances(&next, SwitchId(0)).len() < next.graph.switch_count() {
                continue;
            }
            let rerouted = layer(&next, engine, 8, &routes).unwrap();
            assert_sound(&next, &rerouted, 8);
            // Only a new multicast tree can take the VL of a pair whose routes stay, and only VL 0.
            for pair in changed(&next, &routes, &rerouted) {
                let is_displaced =
                    routes.tree.ports() != rerouted.tree.ports() && routes.path_sls.sl(pair.0, pair.1).0 == 0;
                prop_assert!(is_displaced || has_moved((&subnet, &routes), (&next, &rerouted), pair));
            }
            prop_assert_eq!(&layer(&next, engine, 8, &rerouted).unwrap(), &rerouted);
            subnet = next;
            routes = rerouted;
        }
    }

    #[test]
    fn a_host_that_comes_or_goes_changes_no_other_sl(
        subnet in subnets(), engine in select(&ENGINES[..]), place: Index, leaver: Index
    ) {
        let routes = fresh(&subnet, engine);
        let mut larger = subnet.clone();
        larger.add(SwitchId(place.index(subnet.graph.switch_count()) as u16), PortNum(40), 0);
        let grown = layer(&larger, engine, 8, &routes).unwrap();
        assert_sound(&larger, &grown, 8);
        prop_assert_eq!(changed(&subnet, &routes, &grown), []);

        let mut smaller = larger.clone();
        let gone = **leaver.get(&Vec::from_iter(larger.hosts()));
        smaller.destinations.retain(|destination| *destination != gone);
        let shrunk = layer(&smaller, engine, 8, &grown).unwrap();
        assert_sound(&smaller, &shrunk, 8);
        prop_assert_eq!(changed(&smaller, &grown, &shrunk), []);
    }

    #[test]
    fn a_new_master_finds_the_same_sls_in_the_same_tables(subnet in subnets(), engine in select(&ENGINES[..])) {
        let routes = fresh(&subnet, engine);
        let mut taken_over = Subnet { rebalancing: weft_routing::Rebalancing::Deferred, ..subnet };
        taken_over.destinations.reverse();
        let found = Routes { tables: routes.tables.clone(), ..Routes::default() };
        let again = layer(&taken_over, engine, 8, &found).unwrap();
        prop_assert_eq!((again.tables, again.path_sls), (routes.tables, routes.path_sls));
    }

    #[test]
    fn fewer_vls_are_enough_or_refused(subnet in subnets(), engine in select(&ENGINES[..]), vl_count in 1..4_u8) {
        let roomy = fresh(&subnet, engine);
        match layer(&subnet, engine, vl_count, &roomy) {
            Ok(routes) => assert_sound(&subnet, &routes, vl_count),
            Err(error) => {
                prop_assert_eq!(error, RoutingError::TooFewVls { first_vl: 0, vl_count });
                prop_assert!(roomy.path_sls.vl_mask() >> vl_count != 0);
            }
        }
    }

    #[test]
    fn lash_routes_all_lids_of_a_switch_alike(subnet in subnets()) {
        let routes = fresh(&subnet, Engine::Lash);
        let own = |switch| {
            subnet.lids().find(|(_, it)| it.switch == switch && it.kind == DestinationKind::Switch).unwrap()
        };
        let pairs = subnet.lids().flat_map(|one| subnet.lids().map(move |it| (one, it)));
        for ((slid, source), (dlid, destination)) in pairs {
            let (from, _) = own(source.switch);
            let (to, target) = own(destination.switch);
            let path_of = |lid, owner| path(&subnet, &routes, source.switch, lid, owner);
            prop_assert_eq!(path_of(dlid, destination), path_of(to, target));
            prop_assert_eq!(routes.path_sls.sl(slid, dlid), routes.path_sls.sl(from, to));
        }
    }
}
