//! Reads a captured MAD from the folder `captures`.

use std::fmt::Display;

use weft_mad::{Attribute, MAD_SIZE, Smp};

pub(crate) struct Capture {
    pub request: Smp,
    pub answer: Smp,
    text: String,
}

impl Capture {
    pub(crate) fn load(name: &str) -> Self {
        let path = format!("{}/tests/wire/captures/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        let smp = |mark: char| {
            let words = text.lines().filter_map(|line| line.strip_prefix(mark)).flat_map(str::split_whitespace);
            let bytes: Vec<u8> = words.flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_be_bytes()).collect();
            assert_eq!(bytes.len(), MAD_SIZE);
            Smp::decode(&bytes).unwrap()
        };
        Self { request: smp('>'), answer: smp('<'), text }
    }

    pub(crate) fn attribute<A: Attribute>(&self) -> A {
        assert_eq!(self.answer.header().attribute(), A::ID);
        self.answer.attribute()
    }

    /// `smpquery` prints a field as `Name:......value`.
    #[track_caller]
    pub(crate) fn assert_field(&self, name: &str, decoded: impl Display) {
        let value = self.text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        assert_eq!(value.map(|value| value.trim_start_matches('.')), Some(decoded.to_string().as_str()), "{name}");
    }

    pub(crate) fn has_printed(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    #[track_caller]
    pub(crate) fn assert_printed(&self, text: &str) {
        assert!(self.has_printed(text), "no {text:?} in\n{}", self.text);
    }
}
