//! The simulator's PMA, as `perfquery` sees it.

use weft_mad::pm::Counter;

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::tools::perfquery;
use crate::common::{Sm, TestFabric};

#[test]
fn perfquery_reads_each_counter_and_clears_only_those_that_it_selects() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    let value = |counter: Counter| 15 - counter as u64 % 13;
    for counter in Counter::ALL {
        fabric.fault(&format!("count H3:1 {counter} {}", value(counter)));
    }
    fabric.fault("count H3 portrcvdata 10000000000");
    let query = |flags: &str| perfquery(&fabric, "H3", flags);

    let narrow = query("");
    let wide = query("-x");
    assert_eq!((narrow.len(), wide.len()), (17, 8));
    let big = Counter::PortRcvData;
    assert_eq!((narrow[&big], wide[&big]), (u32::MAX.into(), 10_000_000_000 + value(big)));
    assert!(narrow.iter().chain(&wide).all(|(&it, &shown)| it == big || shown == value(it)), "{narrow:?} {wide:?}");

    let status = fabric.tool("H3", "ibstat sim0 1");
    let lid = status.split_once("Base lid: ").unwrap().1.lines().next().unwrap();
    fabric.tool("H0", &format!("perfquery -R {lid} 1 0x10402"));
    let cleared: Vec<Counter> = query("").into_iter().filter(|it| it.1 == 0).map(|it| it.0).collect();
    assert_eq!(
        cleared,
        [Counter::LinkErrorRecoveryCounter, Counter::ExcessiveBufferOverrunErrors, Counter::PortXmitWait]
    );

    let typo = fabric.sandbox.weft("sim fault count H3 Symbols 1");
    assert!(typo.status.code() == Some(2) && typo.stderr.contains("are SymbolErrorCounter, "), "{typo:?}");
}
