//! The FABRIC argument: a topology file or a built-in shape.

use std::path::Path;
use std::str::FromStr;

use weft_fabric::ibnetdiscover::MAX_NODES;
use weft_fabric::{Topology, shapes};
use weft_state::topology_file::{DEMO_RADIX, read_topology};

use super::{Failure, parse_percent};

pub(crate) const HELP: &str = "A file from ibnetdiscover or ibsim, or a shape: demo, pair, tree2:RADIX, tree3:RADIX, \
                        torus:X,Y, dragonfly:A,H, irregular:N,SEED. The last three take +HOSTS for each switch. \
                        /PERCENT,SEED after a shape's numbers removes ISLs";

const MAX_RADIX: u8 = 254;
/// The largest radix whose three-tier tree has a LID for every node.
const MAX_THREE_TIER_RADIX: u8 = 56;
const MAX_DIMENSIONS: usize = 6;

type Shape = fn(&str) -> Result<Topology, String>;

pub(crate) fn load(argument: &Path) -> Result<Topology, Failure> {
    let text = argument.to_str().unwrap_or_default();
    let shape = match text.split_once(':').unwrap_or((text, "")) {
        ("demo", "") => Ok(shapes::fat_tree2(DEMO_RADIX)),
        ("pair", "") => Ok(shapes::back_to_back()),
        ("tree2", rest) => with_damage(rest, |size| radix(size, MAX_RADIX).map(shapes::fat_tree2)),
        ("tree3", rest) => with_damage(rest, |size| radix(size, MAX_THREE_TIER_RADIX).map(shapes::fat_tree3)),
        ("torus", rest) => with_damage(rest, torus),
        ("dragonfly", rest) => with_damage(rest, dragonfly),
        ("irregular", rest) => with_damage(rest, irregular),
        _ if matches!(argument.try_exists(), Ok(false)) => Err(format!("no such file. FABRIC is: {HELP}")),
        _ => return Ok(read_topology(argument)?.0),
    };
    shape.map_err(|cause| Failure::new(format!("{}: {cause}", argument.display())))
}

fn with_damage(text: &str, shape: Shape) -> Result<Topology, String> {
    let Some((sizes, damage)) = text.split_once('/') else { return shape(text) };
    let damage = damage.split_once(',').and_then(|(share, seed)| parse_percent(share).ok().zip(seed.parse().ok()));
    let (share, seed) = damage.ok_or("damage takes a percentage of the ISLs and a seed, as in tree2:36/3,1")?;
    Ok(shapes::damaged(shape(sizes)?, share, seed))
}

fn radix(text: &str, most: u8) -> Result<u8, String> {
    let radix = text.parse().ok().filter(|radix: &u8| (2..=most).contains(radix) && radix.is_multiple_of(2));
    radix.ok_or_else(|| format!("the radix must be an even number from 2 to {most}"))
}

fn torus(text: &str) -> Result<Topology, String> {
    let (sizes, hosts) = split_hosts(text)?;
    let sizes: Option<Vec<usize>> = sizes.split(',').map(above_zero).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= MAX_DIMENSIONS);
    let sizes = sizes.ok_or_else(|| format!("a torus takes 1 to {MAX_DIMENSIONS} sizes above 0, as in torus:6,6"))?;
    let switches = sizes.iter().fold(1, |switches: usize, &size| switches.saturating_mul(size));
    check_size("a torus", switches, hosts, 2 * sizes.len())?;
    Ok(shapes::torus(&sizes, hosts))
}

fn dragonfly(text: &str) -> Result<Topology, String> {
    let (sizes, hosts) = split_hosts(text)?;
    let sizes = sizes.split_once(',').and_then(|(size, links)| above_zero::<u8>(size).zip(above_zero::<u8>(links)));
    let (group_size, global_links) =
        sizes.ok_or("a dragonfly takes the switches of a group and the global links of each, as in dragonfly:6,3")?;
    let size = usize::from(group_size);
    let links = usize::from(global_links);
    check_size("a dragonfly", (size * links + 1) * size, hosts, size - 1 + links)?;
    Ok(shapes::dragonfly(group_size, global_links, hosts))
}

fn irregular(text: &str) -> Result<Topology, String> {
    let (numbers, hosts) = split_hosts(text)?;
    let numbers = numbers.split_once(',').and_then(|(switches, seed)| above_zero(switches).zip(seed.parse().ok()));
    let (switches, seed) = numbers.ok_or("an irregular fabric takes its switches and a seed, as in irregular:64,1")?;
    check_size("an irregular fabric", switches, hosts, shapes::IRREGULAR_ISLS.into())?;
    Ok(shapes::irregular(switches, hosts, seed))
}

fn split_hosts(text: &str) -> Result<(&str, u8), &'static str> {
    let (rest, hosts) = text.split_once('+').unwrap_or((text, "1"));
    Ok((rest, above_zero(hosts).ok_or("+ takes the number of hosts that fit on each switch, as in torus:6,6+2")?))
}

fn above_zero<T: FromStr + Default + Ord>(text: &str) -> Option<T> {
    text.parse().ok().filter(|number| *number > T::default())
}

/// `hosts` and `isls` are the numbers for each switch.
fn check_size(shape: &str, switches: usize, hosts: u8, isls: usize) -> Result<(), String> {
    let ports = usize::from(hosts) + isls;
    let most = MAX_NODES / (usize::from(hosts) + 1);
    if ports > MAX_RADIX.into() {
        return Err(format!("each switch would need {ports} ports, and can have {MAX_RADIX}"));
    }
    if switches > most {
        return Err(format!("a subnet has LIDs for {shape} of {most} switches at most"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Switches, hosts and ISLs.
    fn counts(argument: &str) -> Result<[usize; 3], String> {
        let topology = load(Path::new(argument)).map_err(|failure| failure.message)?;
        let switches = topology.switches().count();
        let hosts = topology.node_count() - switches;
        Ok([switches, hosts, topology.links().count() / 2 - hosts])
    }

    #[test]
    fn shapes_take_hosts_and_damage() {
        assert_eq!(counts("torus:4,5"), Ok([20, 20, 40]));
        assert_eq!(counts("torus:4,5+3/10,7"), Ok([20, 60, 36]));
        assert_eq!(counts("tree2:8/12.5,1"), Ok([12, 32, 28]));
        assert_eq!(counts("dragonfly:4,2+2"), Ok([36, 72, 9 * 6 + 36]));
        assert_eq!(counts("dragonfly:1,1"), Ok([2, 2, 1]));
        assert_eq!(counts("irregular:10,0/100,0"), Ok([10, 10, 9]));
    }

    #[test]
    fn a_shape_that_cannot_be_built_is_refused() {
        for (argument, cause) in [
            ("tree2:8/5", "damage takes"),
            ("tree2:8/101,1", "damage takes"),
            ("tree2:8+2", "the radix"),
            ("torus:3+0", "+ takes"),
            ("torus:3+253", "255 ports"),
            ("torus:100,100+4", "9830 switches at most"),
            ("dragonfly:0,1", "a dragonfly takes"),
            ("dragonfly:200,100", "300 ports"),
            ("dragonfly:100,100", "switches at most"),
            ("irregular:5", "and a seed"),
            ("irregular:30000,1", "switches at most"),
        ] {
            let refusal = counts(argument).unwrap_err();
            assert!(refusal.starts_with(argument) && refusal.contains(cause), "{refusal}");
        }
    }
}
