//! `opensm-lid-matrix.dump`: the hops from each port of each switch to each switch's LID.

use std::io::Read;

use weft_fabric::PortSet;
use weft_mad::{Guid, PortNum};

use super::lines::{Expected, FileError, Line, MAX_DUMP_MEBIBYTES, digits, hexadecimal, read_lines};
use super::sheet::{self, BLANK, Sheet};
use crate::Destination;

const NO_PATH: u8 = 0xff;
/// Port 0 and 254 others.
const MAX_PORTS: usize = 255;
const ENTRY: &str = "a heading that starts with \"Switch\", or a LID from 0x0001 to 0xbfff and its hop counts";
const HOPS: &str = "2 to 255 hop counts from 00 to ff after the LID, one for each port from port 0";

/// Keeps only which ports have the fewest hops. A cell has a bit for each port, which is clear for those.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LidMatrix(pub(super) Sheet);

impl LidMatrix {
    pub fn read(source: impl Read) -> Result<Self, FileError> {
        let (mut sheet, mut hops) = (Sheet::default(), Vec::new());
        read_lines(source, MAX_DUMP_MEBIBYTES, |line| take_line(&mut sheet, line, &mut hops))?;
        Ok(Self(sheet))
    }

    /// The ports of `switch` with the fewest hops to `target`, which is a switch's own port 0. Empty if the file has no
    /// way there. They need not have a cable any more.
    pub fn best_ports(&self, switch: Guid, target: &Destination) -> PortSet {
        let column = self.0.column(target, target.lids.base(), |_| true);
        let cell = column.and_then(|column| self.0.row(switch)?.cell(column)).unwrap_or_default();
        let mut ports = PortSet::default();
        for (first, &byte) in (0..=u8::MAX).step_by(8).zip(cell).filter(|&(_, &byte)| byte != BLANK) {
            (0..8).filter(|bit| byte >> bit & 1 == 0).for_each(|bit| ports.insert(PortNum(first + bit)));
        }
        ports
    }
}

fn take_line(sheet: &mut Sheet, mut line: Line, hops: &mut Vec<u8>) -> Result<(), Expected> {
    let first = line.words.next().unwrap_or_default();
    let (first, attached) = first.split_once(':').unwrap_or((first, ""));
    if first == "Switch" {
        return sheet.start_row(line);
    }
    let lid = sheet::lid(first).ok_or(ENTRY)?;
    hops.clear();
    for word in [attached].into_iter().chain(line.words).filter(|&word| !matches!(word, "" | ":")) {
        let count = digits(word, 16).or_else(|| hexadecimal(word));
        hops.push(count.and_then(|count| count.try_into().ok()).ok_or(HOPS)?);
    }
    if !(2..=MAX_PORTS).contains(&hops.len()) {
        return Err(HOPS.into());
    }
    // OpenSM keeps the least count under port 0, which is a way out only for the switch's own LID.
    if hops[0] != 0 {
        hops[0] = NO_PATH;
    }
    let least = hops.iter().copied().min().filter(|&least| least != NO_PATH);
    let mut cell = [BLANK; MAX_PORTS.div_ceil(8)];
    for port in (0..hops.len()).filter(|&port| Some(hops[port]) == least) {
        cell[port / 8] &= !(1 << (port % 8));
    }
    sheet.fill(lid, &cell[..hops.len().div_ceil(8)], line.text)
}
