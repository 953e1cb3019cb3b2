//! `opensm-lid-matrix.dump`: the hops from each port of each switch to each switch's LID.

use std::io::Read;

use weft_fabric::PortSet;
use weft_mad::{Guid, PortNum};
use weft_text::{parse_digits, parse_hex};

use super::lines::{Expected, FileError, Line, MAX_DUMP_MEBIBYTES, read_lines};
use super::parsed_dump::{self, BLANK, ParsedDump};
use crate::Destination;

const NO_PATH: u8 = 0xff;
/// Port 0 and 254 others.
const MAX_PORTS: usize = 255;
const ENTRY: &str = "a heading that starts with \"Switch\", or a LID from 0x0001 to 0xbfff and its hop counts";
const HOPS: &str = "2 to 255 hop counts from 00 to ff after the LID, one for each port from port 0";

/// Keeps only which ports have the fewest hops. A cell has a bit for each port, which is 0 for those ports.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LidMatrix(pub(crate) ParsedDump);

impl LidMatrix {
    pub fn read(source: impl Read) -> Result<Self, FileError> {
        let mut dump = ParsedDump::default();
        let mut hops = Vec::new();
        read_lines(source, MAX_DUMP_MEBIBYTES, |line| take_line(&mut dump, line, &mut hops))?;
        Ok(Self(dump))
    }

    /// The ports of `switch` with the fewest hops to `target`, which is a switch's port 0. Empty if the file has no
    /// path there. The ports may have lost their links since the file was written.
    pub fn best_ports(&self, switch: Guid, target: &Destination) -> PortSet {
        let slot = self.0.slot(target, target.lids.base(), |_| true);
        let cell = slot.and_then(|slot| self.0.row(switch)?.cell(slot)).unwrap_or_default();
        let mut ports = PortSet::default();
        for (first, &byte) in (0..=u8::MAX).step_by(8).zip(cell).filter(|&(_, &byte)| byte != BLANK) {
            for bit in (0..8).filter(|bit| byte >> bit & 1 == 0) {
                ports.insert(PortNum(first + bit));
            }
        }
        ports
    }
}

fn take_line(dump: &mut ParsedDump, mut line: Line, hops: &mut Vec<u8>) -> Result<(), Expected> {
    let first = line.words.next().unwrap_or_default();
    let (first, attached) = first.split_once(':').unwrap_or((first, ""));
    if first == "Switch" {
        return dump.start_row(line);
    }
    let lid = parsed_dump::lid(first).ok_or(ENTRY)?;
    hops.clear();
    for word in [attached].into_iter().chain(line.words).filter(|&word| !matches!(word, "" | ":")) {
        let count = parse_digits(word, 16).or_else(|| parse_hex(word));
        hops.push(count.and_then(|count| count.try_into().ok()).ok_or(HOPS)?);
    }
    if !(2..=MAX_PORTS).contains(&hops.len()) {
        return Err(HOPS.into());
    }
    // OpenSM keeps the minimum under port 0, which is an egress port only for the switch's own LID.
    if hops[0] != 0 {
        hops[0] = NO_PATH;
    }
    let least = hops.iter().copied().min().filter(|&least| least != NO_PATH);
    let mut cell = [BLANK; MAX_PORTS.div_ceil(8)];
    for port in (0..hops.len()).filter(|&port| Some(hops[port]) == least) {
        cell[port / 8] &= !(1 << (port % 8));
    }
    dump.fill(lid, &cell[..hops.len().div_ceil(8)], line.text)
}
