//! Booleans, choices, paths and free text.

use std::ffi::OsStr;

use super::{Form, Syntax, UNSET, is_unset};
use crate::{Console, PartitionEnforcement};

pub(crate) const TRUE: &str = "TRUE";
pub(crate) const FALSE: &str = "FALSE";

pub(crate) struct Bool;

impl Syntax<bool> for Bool {
    fn parse(&self, text: &str, _: &bool) -> Option<bool> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }
    fn format(&self, value: &bool) -> Vec<String> {
        vec![if *value { TRUE } else { FALSE }.to_owned()]
    }
    fn expected(&self) -> String {
        format!("{TRUE} or {FALSE}")
    }
    fn opensm_spelling(&self, text: &str) -> Option<&'static str> {
        (text != TRUE && self.parse(text, &false)?).then_some(TRUE)
    }
    fn form(&self) -> Form {
        Form::Boolean
    }
}

/// One of a few words.
pub(crate) struct Choice<T: 'static>(&'static [(&'static str, T)]);

pub(crate) const ENFORCEMENT: Choice<PartitionEnforcement> = {
    use PartitionEnforcement::*;
    Choice(&[("both", Both), ("in", Inbound), ("out", Outbound), ("off", Off)])
};

pub(crate) const CONSOLE: Choice<Console> = {
    use Console::*;
    Choice(&[("off", Off), ("local", Local), ("loopback", Loopback), ("socket", Socket)])
};

impl<T: Copy + PartialEq> Choice<T> {
    fn find(&self, text: &str) -> Option<(&'static str, T)> {
        self.0.iter().copied().find(|(word, _)| word.eq_ignore_ascii_case(text))
    }
}

impl<T: Copy + PartialEq> Syntax<T> for Choice<T> {
    fn parse(&self, text: &str, _: &T) -> Option<T> {
        self.find(text).map(|(_, value)| value)
    }
    fn format(&self, value: &T) -> Vec<String> {
        self.0.iter().filter(|(_, choice)| choice == value).map(|&(word, _)| word.to_owned()).collect()
    }
    fn expected(&self) -> String {
        format!("one of {}", self.0.iter().map(|&(word, _)| word).collect::<Vec<_>>().join(", "))
    }
    fn opensm_spelling(&self, text: &str) -> Option<&'static str> {
        self.find(text).map(|(word, _)| word).filter(|&word| word != text)
    }
    fn form(&self) -> Form {
        Form::Choice
    }
}

/// Whether text can stand on one line of a file or of the log, and lost no byte when it was decoded.
pub(super) fn is_printable(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() && c != '\t' || c == char::REPLACEMENT_CHARACTER)
}

/// A path or free text, which may be unset.
pub(crate) struct FreeText;

impl<T: From<String> + AsRef<OsStr>> Syntax<Option<T>> for FreeText {
    fn parse(&self, text: &str, _: &Option<T>) -> Option<Option<T>> {
        is_printable(text).then(|| (!is_unset(text)).then(|| text.to_owned().into()))
    }
    fn format(&self, value: &Option<T>) -> Vec<String> {
        vec![value.as_ref().map_or(UNSET.into(), |text| text.as_ref().to_string_lossy()).into_owned()]
    }
    fn expected(&self) -> String {
        "UTF-8 text without control characters".to_owned()
    }
    fn form(&self) -> Form {
        Form::Text
    }
}

/// A setting whose default the daemon computes. The key is omitted when unset: OpenSM would read `(null)` as "none".
pub(crate) struct IfGiven<S>(pub(crate) S);

impl<T, S: Syntax<Option<T>>> Syntax<Option<T>> for IfGiven<S> {
    fn parse(&self, text: &str, previous: &Option<T>) -> Option<Option<T>> {
        self.0.parse(text, previous)
    }
    fn format(&self, value: &Option<T>) -> Vec<String> {
        if value.is_some() { self.0.format(value) } else { Vec::new() }
    }
    fn expected(&self) -> String {
        self.0.expected()
    }
    fn form(&self) -> Form {
        self.0.form()
    }
}
