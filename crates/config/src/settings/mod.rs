//! The table of settings, and what follows from the table alone.

mod flag;
#[macro_use]
mod row;
mod table;

pub(crate) use flag::{FILE, Flag, Gives, Radix};
pub(crate) use row::{Applies, Effect, Row};
pub(crate) use table::ROWS;
pub use table::Settings;

pub(crate) fn find_row(key: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.keys().any(|known| known == key))
}

impl Settings {
    /// The settings in force after a reload that read `fresh`, and a log line for each difference.
    pub fn reloaded(&self, fresh: &Settings) -> (Settings, Vec<String>) {
        let mut next = self.clone();
        let mut lines = Vec::new();
        for row in ROWS.iter().filter(|row| row.field.differs(self, fresh)) {
            let values = match (shown(row, self), shown(row, fresh)) {
                (Some(old), Some(new)) => format!(" from {old} to {new}"),
                _ => String::new(),
            };
            if row.applies == Applies::Reload {
                row.field.copy(fresh, &mut next);
            }
            let caveat = match (row.effect, row.applies) {
                (Effect::Active, Applies::Reload) => "",
                (Effect::Active, Applies::Restart) => ", which needs a restart",
                (Effect::Inert, _) => ", which has no effect",
            };
            lines.push(format!("{} changed{values}{caveat}", row.key));
        }
        (next, lines)
    }

    /// A log line for each setting that is not at its default, and that the daemon does not act on.
    pub(crate) fn inert_notices(&self) -> Vec<String> {
        let defaults = Self::default();
        let inert = ROWS.iter().filter(|row| row.effect == Effect::Inert && row.field.differs(self, &defaults));
        inert
            .map(|row| {
                let flag = row.flag.map(|flag| format!(" (--{})", flag.long)).unwrap_or_default();
                format!("{}{flag} has no effect", row.key)
            })
            .collect()
    }
}

/// A setting's value for the log, unless it is a secret.
fn shown(row: &Row, settings: &Settings) -> Option<String> {
    let texts = row.field.format(settings);
    (!row.field.is_secret()).then(|| if texts.is_empty() { "the default".to_owned() } else { texts.join(", ") })
}
