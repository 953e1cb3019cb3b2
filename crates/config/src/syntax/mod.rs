//! How the value of a setting is spelled, in a flag and in opensm.conf alike.

mod form;
pub(crate) mod listener;
mod lists;
mod numbers;
mod words;

pub(crate) use form::Form;
pub(crate) use listener::Listener;
pub(crate) use lists::*;
pub(crate) use numbers::*;
pub(crate) use words::*;

/// How opensm.conf spells "not set".
pub(crate) const UNSET: &str = "(null)";

/// One way to spell a `T`.
pub(crate) trait Syntax<T> {
    /// The value after reading `text`, or `None` if the text is invalid. Only keys that repeat build on `previous`.
    fn parse(&self, text: &str, previous: &T) -> Option<T>;

    /// The texts that parse to `value`, one for each line. Empty if OpenSM gets this value only by omitting the key.
    fn format(&self, value: &T) -> Vec<String>;

    /// The valid texts, in words that can follow "expected".
    fn expected(&self) -> String;

    fn form(&self) -> Form;

    /// Whether the text must stay out of messages.
    fn is_secret(&self) -> bool {
        false
    }

    /// The spelling that OpenSM needs, if it takes this valid text for another value.
    fn opensm_spelling(&self, _text: &str) -> Option<&'static str> {
        None
    }
}

fn is_unset(text: &str) -> bool {
    text.is_empty() || text == UNSET
}

/// A setting for which leaving the key out is not the same as any value.
pub(crate) struct Optional<S>(pub(crate) S);

impl<T: Default, S: Syntax<T>> Syntax<Option<T>> for Optional<S> {
    fn parse(&self, text: &str, _: &Option<T>) -> Option<Option<T>> {
        if text == UNSET { Some(None) } else { self.0.parse(text, &T::default()).map(Some) }
    }
    fn format(&self, value: &Option<T>) -> Vec<String> {
        value.iter().flat_map(|value| self.0.format(value)).collect()
    }
    fn expected(&self) -> String {
        self.0.expected()
    }
    fn form(&self) -> Form {
        self.0.form()
    }
    fn is_secret(&self) -> bool {
        self.0.is_secret()
    }
}
