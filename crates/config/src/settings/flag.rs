//! The command-line option that a row of the table may have.

use crate::syntax::{FALSE, TRUE};

#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub(crate) short: Option<char>,
    pub(crate) long: &'static str,
    pub(crate) alias: Option<&'static str>,
    /// Replaces the setting's own help.
    pub(crate) help: Option<&'static str>,
    pub(crate) source: ValueSource,
    /// True if OpenSM lacks the flag.
    pub(crate) is_weftsm_only: bool,
}

/// Where the setting's new value comes from.
#[derive(Clone, Copy)]
pub(crate) enum ValueSource {
    Constant(&'static str),
    Argument { placeholder: &'static str, radix: Radix },
}

/// How a flag reads digits without a prefix. Some of OpenSM's flags differ from their keys in this.
#[derive(Clone, Copy)]
pub(crate) enum Radix {
    AsInFile,
    Decimal,
    Hexadecimal,
}

/// The placeholder of a flag that takes a file.
pub(crate) const FILE: &str = "FILE";

impl Flag {
    fn new(short: impl Into<Option<char>>, long: &'static str, source: ValueSource) -> Self {
        Self { short: short.into(), long, alias: None, help: None, source, is_weftsm_only: false }
    }

    pub(super) fn weftsm_only(self) -> Self {
        Self { is_weftsm_only: true, ..self }
    }

    pub(super) fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }
}

pub(super) fn on(short: impl Into<Option<char>>, long: &'static str) -> Flag {
    Flag::new(short, long, ValueSource::Constant(TRUE))
}

pub(super) fn off(short: char, long: &'static str, help: &'static str) -> Flag {
    Flag { help: Some(help), ..Flag::new(short, long, ValueSource::Constant(FALSE)) }
}

pub(super) fn arg(short: impl Into<Option<char>>, long: &'static str, placeholder: &'static str) -> Flag {
    Flag::new(short, long, ValueSource::Argument { placeholder, radix: Radix::AsInFile })
}

pub(super) fn file(short: impl Into<Option<char>>, long: &'static str) -> Flag {
    arg(short, long, FILE)
}

pub(super) fn hex_arg(short: impl Into<Option<char>>, long: &'static str, placeholder: &'static str) -> Flag {
    Flag::new(short, long, ValueSource::Argument { placeholder, radix: Radix::Hexadecimal })
}

pub(super) fn decimal_arg(short: impl Into<Option<char>>, long: &'static str, placeholder: &'static str) -> Flag {
    Flag::new(short, long, ValueSource::Argument { placeholder, radix: Radix::Decimal })
}
