//! What a transcript expects of one command's output. Output that the transcript does not mention is allowed.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::Value;

use crate::common::Finished;

#[derive(Debug)]
pub(super) enum Expectation {
    Exit(i32),
    /// Standard output or standard error has this text.
    Has(String),
    Lacks(String),
    /// Standard output has this whole line.
    Line(String),
    /// `PATH`, `PATH is TYPE` or `PATH = VALUE`. In a path, `[]` stands for any element.
    Json(String),
    /// `NAME`, `NAME LABEL` or `NAME LABEL="VALUE"`.
    Metric(String),
}

impl Expectation {
    pub(super) fn parse(line: &str) -> Self {
        match line.split_once(' ') {
            Some(("exit", status)) => Self::Exit(status.parse().unwrap()),
            Some(("has", text)) => Self::Has(text.into()),
            Some(("lacks", text)) => Self::Lacks(text.into()),
            Some(("line", text)) => Self::Line(text.into()),
            Some(("json", fact)) => Self::Json(fact.into()),
            Some(("metric", fact)) => Self::Metric(fact.into()),
            _ => panic!("not an expectation: {line}"),
        }
    }
}

pub(super) fn unmet<'a>(expectations: &'a [Expectation], finished: &Finished) -> Vec<&'a Expectation> {
    let Finished { status, stdout, stderr } = finished;
    let mut json = BTreeSet::new();
    if let Ok(value) = serde_json::from_str(stdout) {
        add_json_facts("", &value, &mut json);
    }
    let has_metrics = expectations.iter().any(|it| matches!(it, Expectation::Metric(_)));
    let metrics = if has_metrics { metric_facts(stdout) } else { BTreeSet::new() };
    let has = |text: &str| stdout.contains(text) || stderr.contains(text);
    let is_met = |expectation: &Expectation| match expectation {
        Expectation::Exit(code) => status.code() == Some(*code),
        Expectation::Has(text) => has(text),
        Expectation::Lacks(text) => !has(text),
        Expectation::Line(text) => stdout.lines().any(|line| line.trim() == text),
        Expectation::Json(fact) => json.contains(fact),
        Expectation::Metric(fact) => metrics.contains(fact),
    };
    expectations.iter().filter(|expectation| !is_met(expectation)).collect()
}

fn add_json_facts(path: &str, value: &Value, facts: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    facts.extend([path.to_owned(), format!("{path} is {kind}")]);
    match value {
        Value::Array(elements) => {
            for element in elements {
                add_json_facts(&format!("{path}[]"), element, facts);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                add_json_facts(&format!("{path}.{name}"), field, facts);
            }
        }
        _ => _ = facts.insert(format!("{path} = {value}")),
    }
}

fn metric_facts(exposition: &str) -> BTreeSet<String> {
    let label = Regex::new(r#"(\w+)="[^"]*""#).unwrap();
    let mut facts = BTreeSet::new();
    for sample in exposition.lines().filter(|line| !line.starts_with('#')) {
        let name = sample.split(['{', ' ']).next().unwrap();
        facts.insert(name.to_owned());
        for found in label.captures_iter(sample) {
            facts.extend([format!("{name} {}", &found[0]), format!("{name} {}", &found[1])]);
        }
    }
    facts
}
