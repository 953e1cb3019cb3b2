//! Sets of numbers that are written as ranges, such as `7-9, 11`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weft_mad::PKey;
use weft_text::parse_integer;

use super::values::{List, Value};
use crate::visitors::{from_text, note_if_octal};

/// What the numbers stand for.
pub(super) trait Kind: Copy {
    const NOUN: &str;
    const MAX: u64;
    /// The width when written in hexadecimal, or 0 for decimal.
    const HEX_DIGITS: usize;
    /// The significant bits.
    const MASK: u64 = u64::MAX;
    const HAS_WILDCARD: bool = false;
}

macro_rules! kinds {
    ($($kind:ident: $noun:literal, $max:expr, $digits:literal $(, $more:item)?;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $kind {}

        impl Kind for $kind {
            const NOUN: &str = $noun;
            const MAX: u64 = $max;
            const HEX_DIGITS: usize = $digits;
            $($more)?
        }
    )*};
}

kinds! {
    Guids: "a port GUID", u64::MAX, 16;
    ServiceIds: "a ServiceID", u64::MAX, 16;
    PKeys: "a P_Key", 0xffff, 4, const MASK: u64 = 0x7fff;;
    QosClasses: "a QoS class", 0xfff, 0;
    PathBits: "a LID's path bits", 127, 0;
    IpPorts: "a TCP port", 0xffff, 0;
    SwitchPorts: "*, a port", 254, 0, const HAS_WILDCARD: bool = true;;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range<K> {
    first: u64,
    last: u64,
    kind: PhantomData<K>,
}

impl<K> Range<K> {
    /// The ends may come in either order.
    pub(super) fn new(one: u64, other: u64) -> Self {
        Self { first: one.min(other), last: one.max(other), kind: PhantomData }
    }
}

impl<K: Kind> Value for Range<K> {
    fn parse(text: &str) -> Option<Self> {
        if K::HAS_WILDCARD && text == "*" {
            return Some(Self::new(0, K::MAX));
        }
        let end = |text: &str| parse_integer(text.trim()).filter(|&end| end <= K::MAX).map(|end| end & K::MASK);
        let (one, other) = text.split_once('-').unwrap_or((text, text));
        Some(Self::new(end(one)?, end(other)?))
    }
    fn expected() -> String {
        let values = match K::HEX_DIGITS {
            0 => format!("from 0 to {}", K::MAX),
            digits => format!("(0x and up to {digits} hexadecimal digits)"),
        };
        format!("{} {values}, or a range FIRST-LAST", K::NOUN)
    }
}

impl<K: Kind> fmt::Display for Range<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: u64| match K::HEX_DIGITS {
            0 => end.to_string(),
            digits => format!("0x{end:0digits$x}"),
        };
        f.write_str(&end(self.first))?;
        if self.first == self.last { Ok(()) } else { write!(f, "-{}", end(self.last)) }
    }
}

/// The ranges are sorted, and neither overlap nor touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Ranges<K>(Vec<Range<K>>);

impl<K: Kind> Ranges<K> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, number: u64) -> bool {
        self.0.get(self.0.partition_point(|range| range.last < number)).is_some_and(|range| range.first <= number)
    }

    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<K>> {
        self.0.iter().copied()
    }

    pub(super) fn shifted<Other: Kind>(&self, by: u64) -> Ranges<Other> {
        self.0.iter().map(|range| Range::new(range.first + by, range.last + by)).collect()
    }
}

impl Ranges<PKeys> {
    pub(super) fn of_pkeys(pkeys: impl IntoIterator<Item = PKey>) -> Self {
        pkeys.into_iter().map(|pkey| Range::new(pkey.partition().into(), pkey.partition().into())).collect()
    }

    /// Ignores the membership bit. An empty P_Key table slot is in no set.
    pub(super) fn has_partition_of(&self, pkey: PKey) -> bool {
        pkey.partition() != 0 && self.contains(pkey.partition().into())
    }

    pub(super) fn pkeys(&self) -> impl Iterator<Item = PKey> {
        self.0.iter().flat_map(|range| range.first..=range.last).map(|partition| PKey(partition as u16))
    }
}

impl<K> Default for Ranges<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Kind> FromIterator<Range<K>> for Ranges<K> {
    fn from_iter<I: IntoIterator<Item = Range<K>>>(ranges: I) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_unstable_by_key(|range| range.first);
        ranges.dedup_by(|next, kept| {
            let touches = next.first <= kept.last.saturating_add(1);
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        Self(ranges)
    }
}

/// Writes up to three ranges as one text, and more as a list.
impl<K: Kind> Serialize for Ranges<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] if only.first == only.last && K::HEX_DIGITS == 0 => serializer.serialize_u64(only.first),
            few @ ([_] | [_, _] | [_, _, _]) => {
                serializer.serialize_str(&few.iter().map(Range::to_string).collect::<Vec<_>>().join(", "))
            }
            many => serializer.collect_seq(many.iter().map(Range::to_string)),
        }
    }
}

impl<'de, K: Kind> Deserialize<'de> for Ranges<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let List(entries) = List::<BetweenCommas<K>>::deserialize(deserializer)?;
        Ok(entries.into_iter().flat_map(|entry| entry.0).collect())
    }
}

struct BetweenCommas<K>(Vec<Range<K>>);

impl<'de, K: Kind> Deserialize<'de> for BetweenCommas<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = |text: &str| {
            note_if_octal(text);
            text.split(',').map(|range| Range::read(range.trim())).collect()
        };
        from_text(read).deserialize(deserializer).map(Self)
    }
}
