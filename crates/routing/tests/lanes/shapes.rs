//! How many lanes the regular fabrics need, and what happens without them.

use weft_fabric::shapes;
use weft_routing::{Engine, Routes};

use crate::checker::{ENGINES, assert_sound, has_credit_loop, layer};
use crate::subnet::Subnet;

#[test]
fn a_ring_needs_two_lanes_and_the_refusal_says_how_many_there_are() {
    let ring = Subnet::new(shapes::torus(&[7], 2), 0);
    for engine in ENGINES {
        let routes = layer(&ring, engine, 8, &Routes::default()).unwrap();
        assert_sound(&ring, &routes, 2);
        assert_eq!(routes.remarks, ["Virtual lanes in use: 2 of 8"]);
        assert!(has_credit_loop(&ring, &routes, |_, _| 0));
        let refusal = layer(&ring, engine, 1, &routes).unwrap_err().to_string();
        assert_eq!(refusal, "its routes need more virtual lanes, from VL 0 up, than the trunks have: 1");
    }
}

#[test]
fn lash_alone_starts_at_the_first_lane() {
    let mut ring = Subnet::new(shapes::torus(&[7], 1), 0);
    let before = layer(&ring, Engine::Lash, 8, &Routes::default()).unwrap();
    ring.options.first_lane = 2;
    let routes = layer(&ring, Engine::Lash, 4, &before).unwrap();
    assert_sound(&ring, &routes, 4);
    assert_eq!(routes.levels.lanes(), 0b1100);
    assert_eq!(layer(&ring, Engine::Dfsssp, 4, &Routes::default()).unwrap().levels.lanes(), 0b11);
    for first_lane in [3, 4, 15] {
        ring.options.first_lane = first_lane;
        assert!(layer(&ring, Engine::Lash, 4, &before).is_err());
    }
}
