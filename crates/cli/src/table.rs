//! Columns of text for a terminal.

use std::fmt::{self, Display};
use std::io::Write;

use tabwriter::TabWriter;
use weft_text::escape;

/// Each column is printed as wide as its widest cell. Cells are escaped, so none can end a line or steer the terminal.
#[derive(Default)]
pub(crate) struct Table(String);

impl Table {
    /// For a table without headings, use [`Table::default`].
    pub(crate) fn new(headings: &[&str]) -> Self {
        Self(headings.join("\t") + "\n")
    }

    pub(crate) fn row(&mut self, cells: &[&dyn Display]) {
        let cells: Vec<String> = cells.iter().map(|cell| escape(&cell.to_string())).collect();
        self.0 += &(cells.join("\t") + "\n");
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut aligned = TabWriter::new(Vec::new()).minwidth(0);
        aligned.write_all(self.0.as_bytes()).map_err(|_| fmt::Error)?;
        let aligned = aligned.into_inner().map_err(|_| fmt::Error)?;
        String::from_utf8_lossy(&aligned).lines().try_for_each(|line| writeln!(f, "{}", line.trim_end()))
    }
}

/// A cell that may have no value.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub(crate) fn percent(value: Option<u64>) -> String {
    or_dash(value.map(|value| format!("{value}%")))
}

/// For example, `200 Gb/s`.
pub(crate) fn gigabits(megabits: Option<u32>) -> String {
    or_dash(megabits.map(|megabits| format!("{} Gb/s", f64::from(megabits) / 1000.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let mut table = Table::new(&["Name", "LID"]);
        table.row(&[&"節点", &7]);
        table.row(&[&"a\tb\n", &""]);
        assert_eq!(table.to_string(), "Name    LID\n節点    7\na\\tb\\n\n");
    }
}
