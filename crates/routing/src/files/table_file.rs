//! LFTs as text, from `opensm-lfts.dump`, `dump_fts` or `ibroute`.

use std::io::Read;

use weft_text::parse_digits;

use super::lines::{Expected, FileError, Line, MAX_DUMP_MEBIBYTES, read_lines};
use super::parsed_dump;
use super::parsed_dump::ParsedDump;

const ENTRY: &str = "a heading that starts with \"Unicast lids\", or a LID from 0x0001 to 0xbfff and its port";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableFile(pub(crate) ParsedDump);

impl TableFile {
    pub fn read(source: impl Read) -> Result<Self, FileError> {
        let mut dump = ParsedDump::default();
        read_lines(source, MAX_DUMP_MEBIBYTES, |line| take_line(&mut dump, line))?;
        Ok(Self(dump))
    }
}

fn take_line(dump: &mut ParsedDump, mut line: Line) -> Result<(), Expected> {
    let [first, second] = [(); 2].map(|()| line.words.next().unwrap_or_default());
    if let Some(lid) = parsed_dump::lid(first) {
        let port = parse_digits(second, 10).and_then(|port| u8::try_from(port).ok());
        return dump.fill(lid, &[port.ok_or("a port from 0 to 255 after the LID, in decimal")?], line.text);
    }
    match (first, second) {
        ("Unicast", "lids") => dump.start_row(line),
        ("Multicast", "mlids") => Err("unicast tables, which dump_fts prints without -M".into()),
        // Column titles, the count that ends a table, and the warning that the script dump_lfts adds.
        ("Lid", "Out") | ("Port", "Info") | ("***", "WARNING") => Ok(()),
        (count, "lids" | "valid") if parse_digits(count, 10).is_some() => Ok(()),
        _ => Err(ENTRY.into()),
    }
}
