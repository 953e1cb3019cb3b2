//! Lists of GUIDs: the roots, the compute and I/O nodes, and the routing order.

use std::collections::BTreeSet;
use std::io::Read;

use weft_mad::Guid;

use super::lines::{FileError, MAX_LIST_MEBIBYTES, read_lines};

/// One GUID a line, written as a C integer. Words after it are ignored, and a repeated GUID keeps its first position.
pub fn read_guid_list(source: impl Read) -> Result<Vec<Guid>, FileError> {
    let mut guids = Vec::new();
    let mut seen = BTreeSet::new();
    read_lines(source, MAX_LIST_MEBIBYTES, |mut line| {
        let guid = line.guid()?;
        if seen.insert(guid) {
            guids.push(guid);
        }
        Ok(())
    })?;
    Ok(guids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guid_is_a_c_integer_at_the_start_of_a_line() {
        let file = b"# spines\n0x0002C90300001234 spine 1\n\n\t0Xff#core\n254\n0375\n255";
        assert_eq!(read_guid_list(&file[..]).unwrap(), [0x0002_c903_0000_1234, 255, 254, 253].map(Guid));
    }

    #[test]
    fn a_bad_line_is_named() {
        for word in ["0002c90300001234", "0x", "0x+1", "-1", "0x1,0x2", "0x10000000000000000", "spine"] {
            let error = read_guid_list(format!("0x1\r\n\r\n{word}\r\n").as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with(&format!("line 3: \"{word}\": expected a GUID")), "{error}");
        }
    }
}
