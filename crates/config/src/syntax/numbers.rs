//! Parses numbers in C's syntax, and the settings that are written as one number, such as GUIDs and durations.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use weft_mad::{Guid, Key, Lmc, Priority, Sl, SubnetPrefix, VlCount};
use weft_text::{parse_integer, strip_hex_prefix};

use super::{Form, Syntax, UNSET};
use crate::{BitErrorRate, LogMask, PortMask, SmpWindow, Virtualization};

pub(crate) const MAX_U8: u64 = u8::MAX as u64;
pub(crate) const MAX_U16: u64 = u16::MAX as u64;
pub(crate) const MAX_U32: u64 = u32::MAX as u64;

/// A value that one number stands for.
pub(crate) trait Numeric: Sized {
    const IS_SECRET: bool = false;

    fn from_number(number: u64) -> Option<Self>;
    fn to_number(&self) -> u64;
}

macro_rules! numeric {
    ($($type:ty: $wrap:expr, $unwrap:expr;)*) => {$(
        impl Numeric for $type {
            fn from_number(number: u64) -> Option<Self> {
                number.try_into().ok().map($wrap)
            }
            fn to_number(&self) -> u64 {
                let unwrap: fn(Self) -> u64 = $unwrap;
                unwrap(*self)
            }
        }
    )*};
}

numeric! {
    u8: |number| number, u64::from;
    u16: |number| number, u64::from;
    u32: |number| number, u64::from;
    Guid: Guid, |guid| guid.0;
    Lmc: Lmc, |lmc| lmc.0.into();
    Priority: Priority, |priority| priority.0.into();
    Sl: Sl, |sl| sl.0.into();
    VlCount: VlCount, |vls| vls.0.into();
    SubnetPrefix: SubnetPrefix, |prefix| prefix.0;
    LogMask: LogMask::from_bits_retain, |mask| mask.bits().into();
}

impl Numeric for Key {
    const IS_SECRET: bool = true;

    fn from_number(number: u64) -> Option<Self> {
        Some(Self(number))
    }
    fn to_number(&self) -> u64 {
        self.0
    }
}

impl Numeric for Virtualization {
    fn from_number(number: u64) -> Option<Self> {
        [Self::Ignored, Self::Disabled, Self::Enabled].into_iter().find(|mode| mode.to_number() == number)
    }
    fn to_number(&self) -> u64 {
        *self as u64
    }
}

impl Numeric for Option<Guid> {
    fn from_number(number: u64) -> Option<Self> {
        // `opensm -g 0 -c FILE` writes all ones.
        Some((number != 0 && number != u64::MAX).then_some(Guid(number)))
    }
    fn to_number(&self) -> u64 {
        self.map_or(0, |guid| guid.0)
    }
}

/// A number from a range, or one of a few special values outside it.
pub(crate) struct Number {
    range: RangeInclusive<u64>,
    also: &'static [u64],
    hex_digits: Option<usize>,
    remark: &'static str,
    form: Form,
}

pub(crate) fn number(range: RangeInclusive<u64>) -> Number {
    Number { range, also: &[], hex_digits: None, remark: "", form: Form::Number }
}

/// A number from 0 to `max`, written in hexadecimal.
pub(crate) fn hex(max: u64) -> Number {
    Number { hex_digits: Some((max.ilog2() as usize / 8 + 1) * 2), ..number(0..=max) }
}

impl Number {
    pub(crate) fn or(self, also: &'static [u64]) -> Self {
        Self { also, ..self }
    }

    /// Adds a unit or an explanation to the valid values.
    pub(crate) fn remark(self, remark: &'static str) -> Self {
        Self { remark, ..self }
    }

    /// Lets YAML spell the number with a unit or a name.
    pub(crate) fn of(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub(super) fn read(&self, text: &str) -> Option<u64> {
        parse_integer(text).filter(|number| self.range.contains(number) || self.also.contains(number))
    }

    pub(super) fn describe(&self) -> String {
        let min = self.range.start();
        let max = self.range.end();
        let mut words = match self.hex_digits {
            Some(16) => "0x and up to 16 hexadecimal digits".to_owned(),
            Some(_) => format!("a number from {min} to {max:#x}"),
            None => format!("a number from {min} to {max}"),
        };
        words.extend(self.also.iter().map(|number| format!(" or {number}")));
        if !self.remark.is_empty() {
            words += &format!(" ({})", self.remark);
        }
        words
    }
}

impl<T: Numeric> Syntax<T> for Number {
    fn parse(&self, text: &str, _: &T) -> Option<T> {
        T::from_number(self.read(text)?)
    }
    fn format(&self, value: &T) -> Vec<String> {
        let number = value.to_number();
        vec![self.hex_digits.map_or_else(|| number.to_string(), |digits| format!("0x{number:0digits$x}"))]
    }
    fn expected(&self) -> String {
        self.describe()
    }
    fn is_secret(&self) -> bool {
        T::IS_SECRET
    }
    fn form(&self) -> Form {
        self.form
    }
}

/// A whole number of some unit of time.
pub(crate) struct Time {
    count: Number,
    unit: Duration,
}

pub(crate) fn seconds(range: RangeInclusive<u64>) -> Time {
    Time { count: number(range).remark("seconds"), unit: Duration::from_secs(1) }
}

pub(crate) fn milliseconds(range: RangeInclusive<u64>) -> Time {
    Time { count: number(range).remark("milliseconds"), unit: Duration::from_millis(1) }
}

impl Syntax<Duration> for Time {
    fn parse(&self, text: &str, _: &Duration) -> Option<Duration> {
        self.unit.checked_mul(self.count.read(text)?.try_into().ok()?)
    }
    fn format(&self, value: &Duration) -> Vec<String> {
        vec![(value.as_nanos() / self.unit.as_nanos()).to_string()]
    }
    fn expected(&self) -> String {
        self.count.describe()
    }
    fn form(&self) -> Form {
        Form::Time(self.unit)
    }
}

/// A quantity that 0 turns off.
pub(crate) struct ZeroIsOff<S>(pub(crate) S);

impl<T: Copy + Default + PartialEq, S: Syntax<T>> Syntax<Option<T>> for ZeroIsOff<S> {
    fn parse(&self, text: &str, _: &Option<T>) -> Option<Option<T>> {
        let zero = T::default();
        self.0.parse(text, &zero).map(|value| (value != zero).then_some(value))
    }
    fn format(&self, value: &Option<T>) -> Vec<String> {
        self.0.format(&value.unwrap_or_default())
    }
    fn expected(&self) -> String {
        self.0.expected()
    }
    fn form(&self) -> Form {
        self.0.form()
    }
}

/// A size in bytes, given in units of 2^20.
pub(crate) struct Megabytes;

impl Syntax<u64> for Megabytes {
    fn parse(&self, text: &str, _: &u64) -> Option<u64> {
        number(0..=MAX_U32).read(text).map(|megabytes| megabytes << 20)
    }
    fn format(&self, bytes: &u64) -> Vec<String> {
        vec![(bytes >> 20).to_string()]
    }
    fn expected(&self) -> String {
        number(0..=MAX_U32).remark("megabytes").describe()
    }
    fn form(&self) -> Form {
        Form::Megabytes
    }
}

pub(crate) struct WindowSize;

impl WindowSize {
    /// What `opensm -n 0 -c FILE` writes.
    const UNLIMITED: u32 = i32::MAX as u32;
}

impl Syntax<SmpWindow> for WindowSize {
    fn parse(&self, text: &str, _: &SmpWindow) -> Option<SmpWindow> {
        if text == UNSET {
            return Some(SmpWindow::Adaptive);
        }
        let size = NonZeroU32::new(parse_integer(text)?.try_into().ok()?);
        Some(size.filter(|size| size.get() < Self::UNLIMITED).map_or(SmpWindow::Unlimited, SmpWindow::Fixed))
    }
    fn format(&self, window: &SmpWindow) -> Vec<String> {
        match window {
            SmpWindow::Adaptive => Vec::new(),
            SmpWindow::Fixed(size) => vec![size.to_string()],
            SmpWindow::Unlimited => vec!["0".to_owned()],
        }
    }
    fn expected(&self) -> String {
        number(0..=MAX_U32).remark("0 for no limit").describe()
    }
    fn form(&self) -> Form {
        Form::Number
    }
}

/// VLHighLimit, which -1 leaves unset.
pub(crate) struct HighLimit;

impl Syntax<Option<u8>> for HighLimit {
    fn parse(&self, text: &str, _: &Option<u8>) -> Option<Option<u8>> {
        if text == "-1" || text == UNSET { Some(None) } else { parse_integer(text)?.try_into().ok().map(Some) }
    }
    fn format(&self, limit: &Option<u8>) -> Vec<String> {
        vec![limit.map_or(-1, i16::from).to_string()]
    }
    fn expected(&self) -> String {
        number(0..=MAX_U8).remark("-1 for the default").describe()
    }
    fn form(&self) -> Form {
        Form::Number
    }
}

pub(crate) struct PortBits;

impl Syntax<PortMask> for PortBits {
    fn parse(&self, text: &str, _: &PortMask) -> Option<PortMask> {
        let digits = Some(strip_hex_prefix(text).unwrap_or(text)).filter(|digits| !digits.is_empty())?;
        let mut mask = PortMask::default();
        for (place, digit) in digits.chars().rev().enumerate() {
            *mask.0.iter_mut().nth_back(place / 2)? |= (digit.to_digit(16)? as u8) << (place % 2 * 4);
        }
        Some(mask)
    }
    fn format(&self, mask: &PortMask) -> Vec<String> {
        vec![format!("0x{}", mask.0.map(|byte| format!("{byte:02x}")).concat())]
    }
    fn expected(&self) -> String {
        "0x and up to 64 hexadecimal digits".to_owned()
    }
    fn form(&self) -> Form {
        Form::Mask
    }
}

/// A bit error rate, in scientific or decimal notation.
pub(crate) struct Ber;

impl Syntax<BitErrorRate> for Ber {
    fn parse(&self, text: &str, _: &BitErrorRate) -> Option<BitErrorRate> {
        text.parse().ok().filter(|rate| (1e-18..=1e-3).contains(rate)).map(BitErrorRate)
    }
    fn format(&self, value: &BitErrorRate) -> Vec<String> {
        vec![format!("{:e}", value.0)]
    }
    fn expected(&self) -> String {
        "a rate from 1e-18 to 1e-3, such as 1e-12".into()
    }
    fn form(&self) -> Form {
        Form::Number
    }
}
