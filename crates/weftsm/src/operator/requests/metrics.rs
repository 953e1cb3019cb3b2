//! `metrics`.

use serde::{Deserialize, Serialize};

use crate::operator::metrics::{self, Exposition};
use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Metrics {}

impl Request for Metrics {
    const COMMAND: &'static str = "metrics";
    type Answer = Exposition;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<Exposition, Refusal> {
        Ok(metrics::collect(caller.view()?))
    }
}
