//! Metrics as data, and in Prometheus's text format 0.0.4, which node_exporter's textfile collector reads too.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Number;

const PREFIX: &str = "weftsm_";

/// A set of metrics. `Display` gives the text format.
#[derive(Default, Serialize, Deserialize)]
pub struct Exposition {
    metrics: Vec<Metric>,
}

#[derive(Serialize, Deserialize)]
pub struct Metric {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    help: String,
    #[serde(skip)]
    label_names: &'static [&'static str],
    samples: Vec<Sample>,
}

#[derive(Serialize, Deserialize)]
struct Sample {
    labels: Labels,
    value: Number,
}

/// A sample's labels. Clones share the text, which saves memory because each port has many samples.
#[derive(Clone, Serialize, Deserialize)]
pub struct Labels(Arc<LabelSet>);

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct LabelSet {
    values: BTreeMap<String, String>,
    #[serde(skip)]
    text: OnceLock<String>,
}

impl Labels {
    /// The values may be any text.
    pub fn new(names: &[&str], values: &[&dyn Display]) -> Self {
        debug_assert_eq!(names.len(), values.len(), "{names:?}");
        let values = names.iter().zip(values).map(|(name, text)| (name.to_string(), text.to_string())).collect();
        Self(Arc::new(LabelSet { values, text: OnceLock::new() }))
    }

    fn to_text(&self) -> String {
        let pair = |(label, text): (&String, &String)| format!("{label}=\"{}\"", escape(text).replace('"', "\\\""));
        let pairs = Vec::from_iter(self.0.values.iter().map(pair));
        if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
    }
}

/// What a sample can have as its value.
pub trait Value {
    fn number(self) -> Option<Number>;
}

impl Exposition {
    /// `name` is without the prefix `weftsm_`.
    pub fn gauge(&mut self, name: &str, label_names: &'static [&'static str], help: &str) -> &mut Metric {
        self.declare("gauge", name, label_names, help)
    }

    /// `name` is without the prefix `weftsm_`, and must end in `_total`.
    pub fn counter(&mut self, name: &str, label_names: &'static [&'static str], help: &str) -> &mut Metric {
        self.declare("counter", name, label_names, help)
    }

    /// The table of metrics for the manual.
    pub fn to_markdown(&self) -> String {
        let mut table = String::from("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n");
        for Metric { name, kind, label_names, help, .. } in &self.metrics {
            let labels = Vec::from_iter(label_names.iter().map(|label| format!("`{label}`"))).join(", ");
            table += &format!("| `{name}` | {kind} | {labels} | {help} |\n");
        }
        table
    }

    fn declare(&mut self, kind: &str, name: &str, label_names: &'static [&'static str], help: &str) -> &mut Metric {
        let name = format!("{PREFIX}{name}");
        self.metrics.push_mut(Metric { name, kind: kind.into(), help: help.into(), label_names, samples: Vec::new() })
    }
}

impl Metric {
    /// A value that is `None` adds no sample.
    pub fn add(&mut self, label_values: &[&dyn Display], value: impl Value) -> &mut Self {
        self.add_with(&Labels::new(self.label_names, label_values), value)
    }

    pub fn add_with(&mut self, labels: &Labels, value: impl Value) -> &mut Self {
        self.samples.extend(value.number().map(|value| Sample { labels: labels.clone(), value }));
        self
    }

    /// Adds one sample for each value of a single label.
    pub fn add_each(&mut self, samples: impl IntoIterator<Item = (impl Display, impl Value)>) {
        for (label_value, value) in samples {
            self.add(&[&label_value], value);
        }
    }
}

impl Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Metric { name, kind, help, samples, .. } in &self.metrics {
            writeln!(f, "# HELP {name} {}\n# TYPE {name} {kind}", escape(help))?;
            for Sample { labels, value } in samples {
                writeln!(f, "{name}{} {value}", labels.0.text.get_or_init(|| labels.to_text()))?;
            }
        }
        Ok(())
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}

impl Value for u64 {
    fn number(self) -> Option<Number> {
        Some(self.into())
    }
}

impl Value for usize {
    fn number(self) -> Option<Number> {
        Some(self.into())
    }
}

impl Value for bool {
    fn number(self) -> Option<Number> {
        u64::from(self).number()
    }
}

/// A duration is given in seconds.
impl Value for std::time::Duration {
    fn number(self) -> Option<Number> {
        Number::from_f64(self.as_secs_f64())
    }
}

impl<V: Value> Value for Option<V> {
    fn number(self) -> Option<Number> {
        self?.number()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn no_label_can_end_its_sample() {
        let mut exposition = Exposition::default();
        exposition.counter("a_total", &["node", "port"], "One\\").add(&[&"x\"} 1\nb \\", &7], u64::MAX);
        exposition.gauge("b_seconds", &[], "Two").add(&[], Duration::from_millis(1500)).add(&[], None::<bool>);
        let expected = r#"# HELP weftsm_a_total One\\
# TYPE weftsm_a_total counter
weftsm_a_total{node="x\"} 1\nb \\",port="7"} 18446744073709551615
# HELP weftsm_b_seconds Two
# TYPE weftsm_b_seconds gauge
weftsm_b_seconds 1.5
"#;
        assert_eq!(exposition.to_string(), expected);
    }
}
