//! One row of the table, and the macro that turns the table into the `Settings` struct and its rows.

use super::{Flag, Settings};
use crate::error::quoted;
use crate::syntax::{Form, Syntax};

/// When a changed value applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Applies {
    Reload,
    Restart,
}

/// Whether the daemon acts on a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Active,
    /// The setting is parsed and checked, but has no effect.
    Ignored,
}

pub(crate) struct Row {
    pub(crate) key: &'static str,
    pub(crate) alias: Option<&'static str>,
    pub(crate) group: &'static str,
    pub(crate) help: &'static str,
    /// The rest of the row's doc comment, for the reference page.
    #[cfg(test)]
    pub(crate) notes: &'static str,
    pub(crate) applies: Applies,
    pub(crate) effect: Effect,
    pub(crate) flag: Option<Flag>,
    pub(crate) field: Box<dyn Field>,
}

impl Row {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.key].into_iter().chain(self.alias)
    }

    /// Why `text` is not a value of the setting.
    pub(crate) fn invalid_value(&self, text: &str) -> String {
        let expected = self.field.expected();
        let looks_octal = text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        if text.is_empty() {
            format!("no value; expected {expected}")
        } else if self.field.is_secret() {
            // A mistyped secret still reveals most of the secret, and a failed reload is logged.
            format!("invalid value (not shown); expected {expected}")
        } else {
            let remark = if looks_octal { "; a leading 0 means octal" } else { "" };
            format!("invalid value {}; expected {expected}{remark}", quoted(text))
        }
    }
}

/// A field of `Settings` as text, whatever its type. The methods follow those of [`Syntax`].
pub(crate) trait Field: Send + Sync {
    /// Returns `None`, and changes nothing, if the text is invalid.
    #[must_use]
    fn set(&self, settings: &mut Settings, text: &str) -> Option<()>;
    fn format(&self, settings: &Settings) -> Vec<String>;
    fn differs(&self, one: &Settings, other: &Settings) -> bool;
    fn copy(&self, from: &Settings, to: &mut Settings);
    fn expected(&self) -> String;
    fn form(&self) -> Form;
    fn is_secret(&self) -> bool;
    fn opensm_spelling(&self, text: &str) -> Option<&'static str>;
}

pub(super) struct TypedField<T, S> {
    pub(super) get: fn(&Settings) -> &T,
    pub(super) get_mut: fn(&mut Settings) -> &mut T,
    pub(super) syntax: S,
}

impl<T: Clone + PartialEq, S: Syntax<T> + Send + Sync> Field for TypedField<T, S> {
    fn set(&self, settings: &mut Settings, text: &str) -> Option<()> {
        let value = (self.get_mut)(settings);
        *value = self.syntax.parse(text, value)?;
        Some(())
    }
    fn format(&self, settings: &Settings) -> Vec<String> {
        self.syntax.format((self.get)(settings))
    }
    fn differs(&self, one: &Settings, other: &Settings) -> bool {
        (self.get)(one) != (self.get)(other)
    }
    fn copy(&self, from: &Settings, to: &mut Settings) {
        (self.get_mut)(to).clone_from((self.get)(from));
    }
    fn expected(&self) -> String {
        self.syntax.expected()
    }
    fn form(&self) -> Form {
        self.syntax.form()
    }
    fn is_secret(&self) -> bool {
        self.syntax.is_secret()
    }
    fn opensm_spelling(&self, text: &str) -> Option<&'static str> {
        self.syntax.opensm_spelling(text)
    }
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

macro_rules! settings {
    ($($(#[doc = $group_note:literal])* $group:literal {$(
        #[doc = $help:literal]
        $(#[doc = $note:literal])*
        $key:ident $(| $alias:ident)?: $type:ty = $default:expr,
            $syntax:expr, $applies:ident, $effect:ident $(, $flag:expr)?;
    )*})*) => {
        /// Everything that opensm.conf can set. Each field has the name of its key.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $($(#[doc = $help] $(#[doc = $note])* pub $key: $type,)*)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($($key: $default,)*)* }
            }
        }

        /// Each group with its doc comment, for the reference page.
        #[cfg(test)]
        pub(crate) const GROUPS: &[(&str, &str)] = &[$(($group, concat!($($group_note),*)),)*];

        pub(crate) static ROWS: std::sync::LazyLock<Vec<Row>> = std::sync::LazyLock::new(|| {
            vec![$($(Row {
                key: stringify!($key),
                alias: optional!($(stringify!($alias))?),
                group: $group,
                help: $help.trim(),
                #[cfg(test)]
                notes: concat!($($note),*),
                applies: Applies::$applies,
                effect: Effect::$effect,
                flag: optional!($($flag)?),
                field: Box::new(TypedField::<$type, _> {
                    get: |settings| &settings.$key,
                    get_mut: |settings| &mut settings.$key,
                    syntax: $syntax,
                }),
            },)*)*]
        });
    };
}
