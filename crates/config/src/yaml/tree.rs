//! A YAML document as a tree of texts with their lines. YAML's own readings of `no`, `0x10` or `1:30` play no part.

use std::collections::BTreeSet;

use crate::error::quoted;
use crate::spelling::suggestion;
use crate::syntax::{Bool, Syntax};

pub(super) struct Node {
    pub(super) line: usize,
    pub(super) value: Value,
}

pub(super) enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    /// Each key is a text.
    Map(Vec<(Node, Node)>),
}

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Fault {
    /// Unknown until the fault has passed the node that it is about.
    pub(super) line: Option<usize>,
    pub(super) problem: String,
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    format!("unknown key {}; expected {}{}", quoted(key), known.join(", "), suggestion(key, known))
}

impl Node {
    pub(super) fn fault(&self, problem: impl Into<String>) -> Fault {
        Fault { line: Some(self.line), problem: problem.into() }
    }

    pub(super) fn is_not(&self, expected: &str) -> Fault {
        let found = match self.value {
            Value::Null => "no value",
            Value::Text(_) => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "`key: value`",
        };
        self.fault(format!("found {found}; expected {expected}"))
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A single value, which `parse` reads or finds fault with.
    pub(super) fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Fault> {
        let text = match &self.value {
            Value::Null => "",
            _ => self.text().ok_or_else(|| self.is_not("a single value"))?,
        };
        parse(text).map_err(|problem| self.fault(problem))
    }

    pub(super) fn boolean(&self) -> Result<bool, Fault> {
        self.parse(|text| {
            Bool.parse(text, &false).ok_or_else(|| format!("invalid value {}; expected true or false", quoted(text)))
        })
    }

    pub(super) fn list(&self, expected: &str) -> Result<&[Node], Fault> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.is_not(expected)),
        }
    }

    /// The items of a list and of the lists in it, which aliases bring. Anything else is a list of one.
    pub(super) fn flattened(&self) -> Vec<&Node> {
        match &self.value {
            Value::List(items) => items.iter().flat_map(Node::flattened).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn entries(&self, expected: &str) -> Result<&[(Node, Node)], Fault> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ => Err(self.is_not(expected)),
        }
    }

    /// This node, if it is a mapping that has no keys but these.
    pub(super) fn with_keys(&self, known: &[&str]) -> Result<&Self, Fault> {
        for (key, _) in self.entries(&format!("`key: value` with the keys {}", known.join(", ")))? {
            key.parse(|key| if known.contains(&key) { Ok(()) } else { Err(unknown_key(key, known)) })?;
        }
        Ok(self)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.entries("").ok()?.iter().find(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
    }

    pub(super) fn require(&self, name: &str) -> Result<&Node, Fault> {
        self.get(name).ok_or_else(|| self.fault(format!("the key {name} is missing")))
    }

    /// The node at a path such as `levels[2].sl`, or the last one on the way that exists.
    pub(super) fn nearest_to(&self, path: &str) -> &Node {
        let mut node = self;
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let item = || node.list("").ok()?.get(step.parse::<usize>().ok()?);
            let Some(next) = node.get(step).or_else(item) else { break };
            node = next;
        }
        node
    }

    pub(super) fn refuse_repeated_keys(&self) -> Result<(), Fault> {
        match &self.value {
            Value::Null | Value::Text(_) => Ok(()),
            Value::List(items) => items.iter().try_for_each(Node::refuse_repeated_keys),
            Value::Map(entries) => {
                let mut seen = BTreeSet::new();
                entries.iter().try_for_each(|(key, value)| match seen.insert(key.text()) {
                    true => value.refuse_repeated_keys(),
                    false => Err(key.fault("this key is given twice")),
                })
            }
        }
    }
}
