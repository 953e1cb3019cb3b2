//! What kind of value a setting has, which decides how YAML spells it.

use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Number,
    Boolean,
    Text,
    /// Hexadecimal digits, more than a number can have.
    Mask,
    /// opensm.conf counts in this unit.
    Time(Duration),
    Megabytes,
    /// opensm.conf has the code for a count of VLs.
    Lanes,
    RateCode,
    Numbers,
    Texts,
    /// A number for each SL.
    PerSl,
}
