//! Something that happened, in the list under a chart.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Program,
    Conditions,
    Change,
    Incident,
    Note,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Event {
    pub at: DateTime<Utc>,
    kind: Kind,
    text: String,
    /// The page that has more on it.
    pub address: Option<String>,
    pub hosts: String,
    /// With none, it concerns all.
    pub modes: BTreeSet<String>,
}

impl Event {
    pub fn new(at: DateTime<Utc>, kind: Kind, text: impl Into<String>) -> Self {
        Self {
            at,
            kind,
            text: text.into(),
            address: None,
            hosts: String::new(),
            modes: BTreeSet::new(),
        }
    }

    pub fn leading_to(self, address: String) -> Self {
        Self {
            address: Some(address),
            ..self
        }
    }

    pub fn concerns(&self, mode: &str) -> bool {
        self.modes.is_empty() || self.modes.contains(mode)
    }
}
