//! The node name map, which renames nodes in the log only.

use weft_config::{NodeNames, Policy};
use weft_sim::Simulator;
use weft_sm::Configuration;

use crate::harness::{AT_ONCE, World};

#[test]
fn the_log_uses_the_mapped_name_and_hosts_still_see_the_description() {
    let mut world = World::running();
    let host = world.node("H5");
    let guid = world.fabric().topology().node(host).guid();
    let policy = Policy { node_names: NodeNames([(guid, "rack 3 \"login\"".into())].into()), ..Policy::default() };
    world.reload_and_settle(Configuration { policy: policy.into(), ..Configuration::default() });
    let snapshot = world.sms[0].runtime.snapshot.borrow().clone().unwrap();
    assert_eq!(snapshot.topology.node(snapshot.topology.find(guid).unwrap()).description.to_string(), "H5");

    world.with_port("H5", 1, Simulator::unplug);
    world.expect_up(AT_ONCE, &[]);
    assert_eq!((world.log().count(r"rack 3 \x22login\x22"), world.log().count("H5")), (2, 0));
}
