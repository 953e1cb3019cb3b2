//! Fabrics that are large enough for their work to be shared among threads.

use weft_fabric::SwitchId;
use weft_fabric::shapes::fat_tree3;
use weft_mad::{Lid, PortNum};
use weft_routing::{Engine, Flaw, verify};

use crate::checker::busiest;
use crate::subnet::Subnet;

fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

#[test]
fn routes_and_verdicts_do_not_depend_on_the_number_of_threads() {
    let whole = Subnet::new(fat_tree3(14), 0);
    let rest = whole.without(whole.isls()[0]);
    let outcomes = [1, 3, 8].map(|threads| {
        on_threads(threads, || {
            let fresh = whole.fresh(Engine::Auto);
            let mut repaired = rest.follow(Engine::Auto, &fresh);
            assert_eq!(verify(&rest.graph, &rest.destinations, &repaired), Ok(()));
            for lid in [whole.top, Lid(400)] {
                repaired.tables.set_port(SwitchId(200), lid, PortNum::NONE);
            }
            let hole = Flaw::Hole { switch: whole.graph.guids()[200], lid: Lid(400) };
            assert_eq!(verify(&rest.graph, &rest.destinations, &repaired), Err(hole));
            (fresh.tables, repaired.tables)
        })
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    assert_eq!(busiest(&whole, &outcomes[0].0), whole.hosts().count() - 7);
}
