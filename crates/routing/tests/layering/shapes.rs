//! How many VLs the regular fabrics need, and what happens with fewer.

use weft_fabric::shapes;
use weft_routing::{Engine, Routes};

use crate::checker::{ENGINES, assert_sound, has_credit_loop, layer};
use crate::subnet::Subnet;

#[test]
fn a_ring_needs_two_vls_and_the_refusal_says_how_many_there_are() {
    let ring = Subnet::new(shapes::torus(&[7], 2), 0);
    for engine in ENGINES {
        let routes = layer(&ring, engine, 8, &Routes::default()).unwrap();
        assert_sound(&ring, &routes, 2);
        assert_eq!(routes.remarks, ["VLs in use: 2 of 8"]);
        assert!(has_credit_loop(&ring, &routes, |_, _| 0));
        let refusal = layer(&ring, engine, 1, &routes).unwrap_err().to_string();
        assert_eq!(refusal, "its routes need more VLs, from VL 0 up, than the ISLs have: 1");
    }
}

#[test]
fn lash_alone_starts_at_the_first_vl() {
    let mut ring = Subnet::new(shapes::torus(&[7], 1), 0);
    let before = layer(&ring, Engine::Lash, 8, &Routes::default()).unwrap();
    ring.options.first_vl = 2;
    let routes = layer(&ring, Engine::Lash, 4, &before).unwrap();
    assert_sound(&ring, &routes, 4);
    assert_eq!(routes.path_sls.vl_mask(), 0b1100);
    assert_eq!(layer(&ring, Engine::Dfsssp, 4, &Routes::default()).unwrap().path_sls.vl_mask(), 0b11);
    for first_vl in [3, 4, 15] {
        ring.options.first_vl = first_vl;
        assert!(layer(&ring, Engine::Lash, 4, &before).is_err());
    }
}

#[test]
fn the_hosts_of_a_two_tier_tree_all_have_sl_0() {
    let tree = Subnet::new(shapes::fat_tree2(8), 0);
    for engine in ENGINES {
        let routes = layer(&tree, engine, 8, &Routes::default()).unwrap();
        assert_sound(&tree, &routes, 2);
        let lids = || tree.hosts().map(|host| host.lids.base());
        assert!(lids().all(|one| lids().all(|other| routes.path_sls.sl(one, other).0 == 0)));
    }
}

#[test]
fn paths_are_made_more_alike_until_they_fit_and_then_stay() {
    for (topology, engine, vl_count, concession) in [
        (shapes::fat_tree3(12), Engine::Dfsssp, 4, "routes to the switches' own LIDs are not balanced"),
        (shapes::torus(&[6, 6], 4), Engine::Dfsssp, 8, "all LIDs of a switch are routed alike"),
        (shapes::torus(&[8, 8], 1), Engine::Lash, 8, "routes are not balanced"),
    ] {
        let subnet = Subnet::new(topology, 0);
        let routes = layer(&subnet, engine, vl_count, &Routes::default()).unwrap();
        assert_sound(&subnet, &routes, vl_count);
        assert_eq!(routes.remarks[1..], [format!("To fit on them, {concession}")]);
        assert_eq!(layer(&subnet, engine, vl_count, &routes).unwrap(), routes);
    }
}
