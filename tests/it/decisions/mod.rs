//! An upgrade or a pull request is decided from all the evidence, where one sitting would mislead.

mod pull_requests;
mod renames;
mod upgrades;

use serde_json::{Value, json};

use crate::support::EAGER;
use crate::support::story::Story;

fn verdicts(problems: &Value) -> Vec<&str> {
    problems
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| problem["verdict"].as_str().unwrap_or("none"))
        .collect()
}

impl Story {
    fn time_each(&self, host: &str, times: &[f64]) {
        self.time_with(host, EAGER, times, &json!({}));
    }
}
