//! `sa_enhanced_trust_model`, its keys, and `sa_rate_threshold`.

use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{AT_ONCE, settings};

fn running_with(lines: &str) -> SaWorld {
    SaWorld::running_with(settings(&format!("sa_enhanced_trust_model TRUE; {lines}")))
}

#[test]
fn only_the_sa_key_lists_the_fabric() {
    let mut world = running_with("");
    let tables = [NODE, PORT_INFO, LINK, SWITCH_INFO, LFT, SM_INFO, SL_TO_VL, VL_ARBITRATION, GUID_INFO].map(get_table);
    let paths = [get_table(PATH).with(path::SGID, world.gid("H1")), get_table(PATH).with(path::DLID, world.lid("H1"))];
    for request in tables.into_iter().chain(paths) {
        assert_eq!(world.query("H1", request.clone()).status(), DENIED, "{request:x?}");
        assert!(!world.query_table("H1", request.trusted()).is_empty());
    }
}

#[test]
fn a_host_can_do_what_its_kernel_and_its_applications_need() {
    let mut world = running_with("");
    let (gid, lid) = (world.gid("H1"), world.lid("H1"));
    for request in [
        Request::new(GET, CLASS_PORT_INFO),
        path_between(gid, world.gid("H9")),
        Request::new(GET, PATH).with(path::SLID, lid).with(path::DLID, world.lid("H9")),
        join(BROADCAST, gid, 1),
        register_service(7, gid),
        subscribe(64),
        set_alias(lid, 1, spare_guid(1)),
    ] {
        assert_eq!(world.query("H1", request.clone()).status(), 0, "{request:x?}");
    }
}

#[test]
fn alias_guids_can_be_kept_for_the_sa_key() {
    let mut world = running_with("sa_etm_allow_untrusted_guidinfo_rec FALSE");
    let request = set_alias(world.lid("H1"), 1, spare_guid(1));
    assert_eq!([request.clone(), request.trusted()].map(|it| world.query("H1", it).status()), [DENIED, 0]);
}

#[test]
fn the_limits_count_each_port_and_apply_only_in_the_trust_model() {
    const LIMITS: &str = "sa_etm_max_num_mcgs 2; sa_etm_max_num_srvcs 2; sa_etm_max_num_event_subs 2";
    for (mut world, third) in [(running_with(LIMITS), NO_RESOURCES), (SaWorld::running_with(settings(LIMITS)), 0)] {
        for host in ["H1", "H2"] {
            let gid = world.gid(host);
            // A request that is sent again adds nothing.
            for (number, status) in [(0, 0), (1, 0), (2, third), (1, 0)] {
                for request in
                    [create_group(test_mgid(number), gid, 1), register_service(number, gid), subscribe(64 + number)]
                {
                    assert_eq!(world.query(host, request.clone()).status(), status, "{request:x?}");
                }
            }
        }
    }
}

#[test]
fn a_port_above_the_rate_threshold_gets_no_answer_for_a_while_and_the_others_do() {
    let mut world = SaWorld::running_with(settings("sa_rate_threshold 10"));
    let request = path_between(world.gid("H1"), world.gid("H2"));
    let mut is_answered = || {
        let client = world.client("H3");
        world.exchange(client, &request).is_some()
    };
    assert_eq!((0..20).position(|_| !is_answered()), Some(10));
    assert_eq!(world.log().count("more than 10 requests in 100 ms"), 1);
    let answered = |world: &SaWorld, host, request: &Request| {
        (0..50).filter_map(|transaction| world.inject(world.address_of(host), request.bytes(transaction))).count()
    };
    assert_eq!([answered(&world, "H1", &request), answered(&world, "H2", &request)], [10, 10]);
    assert_eq!(answered(&world, "H1", &request.clone().trusted()), 50);
    world.run_for(AT_ONCE);
    assert_eq!(answered(&world, "H1", &request), 10);
}
