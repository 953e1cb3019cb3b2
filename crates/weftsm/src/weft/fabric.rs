//! The FABRIC argument: a topology file or a built-in shape.

use std::path::Path;

use weft_fabric::ibnetdiscover::MAX_NODES;
use weft_fabric::{Topology, shapes};

use super::Failure;
use crate::site::{DEMO_RADIX, read_topology};

pub const HELP: &str =
    "A file from ibnetdiscover or ibsim, or a shape: demo, pair, tree2:RADIX, tree3:RADIX, torus:X,Y";

const MAX_RADIX: u8 = 254;
/// The largest that has a LID for every node.
const MAX_THREE_TIER_RADIX: u8 = 56;
const MAX_DIMENSIONS: usize = 6;

pub fn load(argument: &Path) -> Result<Topology, Failure> {
    let text = argument.to_str().unwrap_or_default();
    let shape = match text.split_once(':').unwrap_or((text, "")) {
        ("demo", "") => Ok(shapes::fat_tree2(DEMO_RADIX)),
        ("pair", "") => Ok(shapes::back_to_back()),
        ("tree2", size) => radix(size, MAX_RADIX).map(shapes::fat_tree2),
        ("tree3", size) => radix(size, MAX_THREE_TIER_RADIX).map(shapes::fat_tree3),
        ("torus", sizes) => dimensions(sizes).map(|dimensions| shapes::torus(&dimensions, 1)),
        _ if matches!(argument.try_exists(), Ok(false)) => Err(format!("no such file. FABRIC is: {HELP}")),
        _ => return Ok(read_topology(argument)?.0),
    };
    shape.map_err(|cause| Failure::new(format!("{}: {cause}", argument.display())))
}

fn radix(text: &str, most: u8) -> Result<u8, String> {
    let radix = text.parse().ok().filter(|radix: &u8| (2..=most).contains(radix) && radix.is_multiple_of(2));
    radix.ok_or_else(|| format!("the radix must be an even number from 2 to {most}"))
}

fn dimensions(text: &str) -> Result<Vec<usize>, String> {
    let sizes: Option<Vec<usize>> = text.split(',').map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= MAX_DIMENSIONS);
    let sizes = sizes.ok_or_else(|| format!("a torus takes 1 to {MAX_DIMENSIONS} sizes above 0, as in torus:6,6"))?;
    // Each switch has a host.
    let most = MAX_NODES / 2;
    if sizes.iter().fold(1, |switches: usize, &size| switches.saturating_mul(size)) > most {
        return Err(format!("a subnet has LIDs for a torus of {most} switches at most"));
    }
    Ok(sizes)
}
