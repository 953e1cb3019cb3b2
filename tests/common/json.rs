//! Reads the output of `weft --json`.

use serde_json::Value;

use super::Finished;

impl Finished {
    /// The standard output as JSON, whatever the exit status.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    /// Asserts status 0, and returns the standard output as JSON.
    #[track_caller]
    pub(crate) fn success_json(&self) -> Value {
        assert!(self.status.success(), "{self:?}");
        self.json()
    }
}

#[track_caller]
pub(crate) fn elements(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}
