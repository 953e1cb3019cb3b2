//! Tests of the planners that work port by port. H2 and H3 are on ports 1 and 2 of leaf S1, whose other ports are ISLs.

mod lids;
mod pkeys;
mod port_info;
mod vl_tables;

use weft_fabric::shapes;

use super::fixture::Fixture;

fn small_tree() -> Fixture {
    Fixture::new(shapes::fat_tree2(4))
}
