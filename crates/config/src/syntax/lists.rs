//! Lists and tables: GUIDs, routing engines, QoS and congestion control.

use weft_mad::Guid;
use weft_text::strip_hex_prefix;

use super::{Form, Number, Numeric, Syntax, UNSET, hex, is_printable, is_unset, number};
use crate::{CctEntry, VlWeight};

const SL_COUNT: usize = 16;

/// Entries between commas or spaces.
pub(crate) struct ListOf<S> {
    entry: S,
    max_entries: usize,
}

pub(crate) const ENGINES: ListOf<EngineName> = ListOf { entry: EngineName, max_entries: 32 };
pub(crate) const VL_ARBITRATION: ListOf<Weight> = ListOf { entry: Weight, max_entries: 64 };
pub(crate) const CCT: ListOf<Delay> = ListOf { entry: Delay, max_entries: 128 };

pub(crate) fn guids() -> Appending<PortGuid> {
    Appending(ListOf { entry: PortGuid, max_entries: 1024 })
}

pub(crate) fn sl_to_vl() -> ListOf<Number> {
    ListOf { entry: number(0..=15), max_entries: SL_COUNT }
}

impl<T: Default, S: Syntax<T>> Syntax<Vec<T>> for ListOf<S> {
    fn parse(&self, text: &str, _: &Vec<T>) -> Option<Vec<T>> {
        let entries = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|entry| !is_unset(entry));
        let values: Vec<T> = entries.map(|entry| self.entry.parse(entry, &T::default())).collect::<Option<_>>()?;
        (values.len() <= self.max_entries).then_some(values)
    }
    fn format(&self, values: &Vec<T>) -> Vec<String> {
        let entries: Vec<_> = values.iter().flat_map(|value| self.entry.format(value)).collect();
        vec![if entries.is_empty() { UNSET.to_owned() } else { entries.join(",") }]
    }
    fn expected(&self) -> String {
        format!("up to {} entries between commas, each {}", self.max_entries, self.entry.expected())
    }
    fn form(&self) -> Form {
        if self.entry.form() == Form::Number { Form::Numbers } else { Form::Texts }
    }
}

/// A list to which each repetition of its key appends.
pub(crate) struct Appending<S>(ListOf<S>);

impl<T: Clone + Default, S: Syntax<T>> Syntax<Vec<T>> for Appending<S> {
    fn parse(&self, text: &str, previous: &Vec<T>) -> Option<Vec<T>> {
        let values = [previous.clone(), self.0.parse(text, previous)?].concat();
        (values.len() <= self.0.max_entries).then_some(values)
    }
    fn format(&self, values: &Vec<T>) -> Vec<String> {
        self.0.format(values)
    }
    fn expected(&self) -> String {
        self.0.expected()
    }
    fn form(&self) -> Form {
        self.0.form()
    }
}

/// Always hexadecimal, as after `-g`: by the rules of C, a GUID without `0x` could be read as octal.
pub(crate) struct PortGuid;

impl Syntax<Guid> for PortGuid {
    fn parse(&self, text: &str, previous: &Guid) -> Option<Guid> {
        hex(u64::MAX).parse(&format!("0x{}", strip_hex_prefix(text).unwrap_or(text)), previous)
    }
    fn format(&self, guid: &Guid) -> Vec<String> {
        hex(u64::MAX).format(guid)
    }
    fn expected(&self) -> String {
        "up to 16 hexadecimal digits".to_owned()
    }
    fn form(&self) -> Form {
        Form::Number
    }
}

pub(crate) struct EngineName;

impl Syntax<String> for EngineName {
    fn parse(&self, text: &str, _: &String) -> Option<String> {
        is_printable(text).then(|| text.to_owned())
    }
    fn format(&self, name: &String) -> Vec<String> {
        vec![name.clone()]
    }
    fn expected(&self) -> String {
        "a name".to_owned()
    }
    fn form(&self) -> Form {
        Form::Text
    }
}

pub(crate) struct Weight;

impl Syntax<VlWeight> for Weight {
    fn parse(&self, text: &str, _: &VlWeight) -> Option<VlWeight> {
        let (vl, weight) = text.split_once(':')?;
        Some(VlWeight { vl: number(0..=14).parse(vl, &0)?, weight: number(0..=255).parse(weight, &0)? })
    }
    fn format(&self, entry: &VlWeight) -> Vec<String> {
        vec![format!("{}:{}", entry.vl, entry.weight)]
    }
    fn expected(&self) -> String {
        "VL:WEIGHT with a VL from 0 to 14 and a weight from 0 to 255".to_owned()
    }
    fn form(&self) -> Form {
        Form::Text
    }
}

pub(crate) struct Delay;

impl Syntax<CctEntry> for Delay {
    fn parse(&self, text: &str, _: &CctEntry) -> Option<CctEntry> {
        let (shift, multiplier) = text.split_once(':')?;
        Some(CctEntry { shift: number(0..=3).parse(shift, &0)?, multiplier: number(0..=16383).parse(multiplier, &0)? })
    }
    fn format(&self, entry: &CctEntry) -> Vec<String> {
        vec![format!("{}:{}", entry.shift, entry.multiplier)]
    }
    fn expected(&self) -> String {
        "SHIFT:MULTIPLIER with a shift from 0 to 3 and a multiplier from 0 to 16383".to_owned()
    }
    fn form(&self) -> Form {
        Form::Text
    }
}

/// `SL VALUE`, on one line for each SL. The field is the largest valid value.
pub(crate) struct PerSl(pub(crate) u64);

impl<T: Numeric + Copy> Syntax<[T; SL_COUNT]> for PerSl {
    fn parse(&self, text: &str, previous: &[T; SL_COUNT]) -> Option<[T; SL_COUNT]> {
        let (sl, value) = text.split_once(char::is_whitespace)?;
        let mut values = *previous;
        values[number(0..=15).read(sl)? as usize] = T::from_number(number(0..=self.0).read(value.trim())?)?;
        Some(values)
    }
    fn format(&self, values: &[T; SL_COUNT]) -> Vec<String> {
        let numbers = values.iter().map(T::to_number).enumerate();
        numbers.filter(|&(sl, value)| sl == 0 || value != 0).map(|(sl, value)| format!("{sl} {value}")).collect()
    }
    fn expected(&self) -> String {
        format!("an SL from 0 to 15, a space and {}", number(0..=self.0).describe())
    }
    fn form(&self) -> Form {
        Form::PerSl
    }
}
