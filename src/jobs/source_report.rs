//! What a run tells of each source.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::base::error::Error;
use crate::dataset::{Counts, SeenTip};
use crate::derive::Derived;
use crate::model::conditions::Difference;
use crate::model::finding::{Code, Finding, Severity};

/// What a run did to one source, or would do.
#[derive(Debug, Clone, Default, Serialize)]
pub struct SourceReport {
    pub name: String,
    pub head: Option<String>,
    pub observed_at: Option<DateTime<Utc>>,
    /// Of the head.
    pub counts: Counts,
    pub changed: bool,
    pub revisions_added: Vec<String>,
    pub revisions_rebuilt: Vec<String>,
    pub revisions_held: usize,
    /// Of the head, if this run derived it.
    pub findings: Vec<Finding>,
    /// How many errors and warnings of each code the other revisions that it derived have.
    pub older_findings: BTreeMap<Code, usize>,
    pub notices: Vec<String>,
    pub replaced: Vec<Replaced>,
    #[serde(skip)]
    pub seen_tip: Option<SeenTip>,
    /// Whether this was one step of a long backfill, and more are to come.
    #[serde(skip)]
    pub has_more: bool,
    #[serde(serialize_with = "error_message")]
    pub error: Option<Error>,
}

impl SourceReport {
    pub(super) fn add_revision(&mut self, derived: &Derived, is_new: bool, is_head: bool) {
        let listed = if is_new {
            &mut self.revisions_added
        } else {
            &mut self.revisions_rebuilt
        };
        listed.push(derived.id.clone());
        if is_head {
            self.findings = derived.sorted_findings();
            return;
        }
        for finding in derived
            .findings()
            .filter(|finding| finding.code.severity() != Severity::Notice)
        {
            *self.older_findings.entry(finding.code).or_default() += 1;
        }
    }

    pub(super) fn add_replaced(
        &mut self,
        revision: &str,
        found: BTreeMap<(String, Difference), u64>,
    ) {
        for ((host, difference), runs) in found {
            let is_same =
                |known: &&mut Replaced| known.host == host && known.difference == difference;
            match self.replaced.iter_mut().find(is_same) {
                Some(known) => {
                    known.runs += runs;
                    known.last_revision = revision.into();
                }
                None => self.replaced.push(Replaced {
                    host,
                    difference,
                    runs,
                    first_revision: revision.into(),
                    last_revision: revision.into(),
                }),
            }
        }
    }

    /// Takes in the next step of a backfill.
    pub fn add_step(&mut self, step: Self) {
        self.add_rebuilt(&step);
        if step.head.is_some() {
            (self.head, self.observed_at, self.counts) = (step.head, step.observed_at, step.counts);
            self.revisions_held = step.revisions_held;
        }
        for (code, number) in step.older_findings {
            *self.older_findings.entry(code).or_default() += number;
        }
        self.revisions_added.extend(step.revisions_added);
        self.notices.extend(step.notices);
        self.notices.dedup();
        self.replaced.extend(step.replaced);
        (self.findings, self.seen_tip, self.has_more, self.error) =
            (step.findings, step.seen_tip, step.has_more, step.error);
    }

    /// Takes from a later step only which revisions it derived again.
    pub fn add_rebuilt(&mut self, step: &Self) {
        for id in &step.revisions_rebuilt {
            if !self.revisions_added.contains(id) && !self.revisions_rebuilt.contains(id) {
                self.revisions_rebuilt.push(id.clone());
            }
        }
        self.changed |= step.changed;
    }
}

pub(super) fn error_message<S: serde::Serializer>(
    error: &Option<Error>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    error
        .as_ref()
        .map(|error| crate::base::secrets::redact(&error.to_string()))
        .serialize(serializer)
}

/// A value that `--reapply` took from some of a host's runs.
#[derive(Debug, Clone, Serialize)]
pub struct Replaced {
    pub host: String,
    #[serde(flatten)]
    pub difference: Difference,
    pub runs: u64,
    pub first_revision: String,
    pub last_revision: String,
}
