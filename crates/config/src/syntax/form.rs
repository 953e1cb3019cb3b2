//! What kind of value a setting has, which decides how YAML spells it.

use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Number,
    Boolean,
    /// One of a few words.
    Choice,
    Text,
    /// A hexadecimal mask that is wider than 64 bits.
    Mask,
    /// opensm.conf counts in this unit.
    Time(Duration),
    Megabytes,
    /// opensm.conf has the code for a count of VLs.
    VlCount,
    RateCode,
    Numbers,
    Texts,
    /// One number for each SL.
    PerSl,
}
