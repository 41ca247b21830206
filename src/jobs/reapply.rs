//! `run --reapply`: which stored revisions are corrected, and what they are then declared as.

use std::collections::HashMap;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc};

use super::error::RunError;
use super::source_job::SourceJob;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{time, words};
use crate::dataset::{Dataset, Revision, SourceState, select};
use crate::model::conditions::Conditions;
use crate::model::declarations::{Correction, Declarations, host_matches};
use crate::tables::Table;
use crate::tables::rows::HostRow;

#[derive(Clone)]
pub struct Reapply {
    /// With neither, every revision is corrected.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The host that the flags are true of, if not all.
    pub host: Option<String>,
    /// The flags then replace nothing that is stated or declared.
    pub fill_in: bool,
}

/// What `--reapply` does to one source.
pub struct Corrected {
    pub span: Span,
    /// By the digest of a revision's declarations, those that replace them. With none, today's do.
    pub declarations: HashMap<Digest, Declarations>,
}

/// The revisions that are corrected.
pub struct Span {
    first: Option<End>,
    last: Option<End>,
}

/// On the branch it is a place. What a rewrite took off the branch has none, and goes by its date.
struct End {
    seq: Option<u64>,
    at: DateTime<Utc>,
}

impl Span {
    pub fn contains(&self, revision: &Revision) -> bool {
        self.contains_place(seq_on_head(revision), revision.observed_at)
    }

    pub fn contains_place(&self, seq: Option<u64>, at: DateTime<Utc>) -> bool {
        let order = |end: &End| match (seq, end.seq) {
            (Some(seq), Some(end)) => seq.cmp(&end),
            _ => at.cmp(&end.at),
        };
        self.first.iter().all(|first| order(first).is_ge())
            && self.last.iter().all(|last| order(last).is_le())
    }
}

fn seq_on_head(revision: &Revision) -> Option<u64> {
    revision.on_head.then_some(revision.seq)
}

/// When its timings were first committed, which a rebase does not change.
fn first_dates(state: &SourceState, revision: &Revision) -> impl Iterator<Item = DateTime<Utc>> {
    let originals = revision
        .originals
        .iter()
        .filter_map(|id| state.revision(id));
    originals.map(|original| original.observed_at)
}

/// A date starts with that day's first revision.
fn first_end(state: &SourceState, since: &str) -> Result<End> {
    let Some(day) = time::parse_day(since) else {
        let revision = select::revision_of(state, since)?;
        let at = first_dates(state, revision)
            .min()
            .unwrap_or(revision.observed_at);
        return Ok(End {
            seq: seq_on_head(revision),
            at,
        });
    };
    let at = day.and_time(NaiveTime::MIN).and_utc();
    let later = state
        .revisions
        .iter()
        .filter(|revision| revision.observed_at >= at);
    let seq = later
        .filter_map(seq_on_head)
        .min()
        .ok_or(RunError::NoRevisionSince { day })?;
    Ok(End { seq: Some(seq), at })
}

fn last_end(state: &SourceState, until: &str) -> Result<End> {
    let named = select::revision_of(state, until);
    let Some(day) = time::parse_day(until) else {
        let revision = named?;
        let at = first_dates(state, revision)
            .max()
            .unwrap_or(revision.observed_at);
        return Ok(End {
            seq: seq_on_head(revision),
            at,
        });
    };
    let at =
        day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::days(1) - TimeDelta::nanoseconds(1);
    match named {
        Ok(revision) => Ok(End {
            seq: Some(revision.seq),
            at,
        }),
        // All that there was by then has been squashed.
        Err(_)
            if state
                .revisions
                .iter()
                .any(|revision| revision.observed_at <= at) =>
        {
            Ok(End { seq: None, at })
        }
        Err(error) => Err(error),
    }
}

impl Reapply {
    pub fn span(&self, state: &SourceState) -> Result<Span> {
        let first = self.since.as_ref().map(|since| first_end(state, since));
        let last = self.until.as_ref().map(|until| last_end(state, until));
        let span = Span {
            first: first.transpose().map_err(|error| error.at("--since"))?,
            last: last.transpose().map_err(|error| error.at("--until"))?,
        };
        if span.first.is_some()
            && !state
                .revisions
                .iter()
                .any(|revision| span.contains(revision))
        {
            return Err(RunError::SinceAfterUntil.into());
        }
        Ok(span)
    }

    /// The declarations for the nights to come.
    pub fn for_later_nights(&self, flags: &Declarations, stored: &Declarations) -> Declarations {
        if self.until.is_some() || self.fill_in {
            stored.clone()
        } else {
            self.laid_over(flags, stored)
        }
    }

    fn laid_over(&self, flags: &Declarations, stored: &Declarations) -> Declarations {
        let Some(host) = &self.host else {
            let mut declared = flags.clone().over(stored);
            for of_host in declared.hosts.values_mut() {
                *of_host = flags.conditions.clone().or(of_host);
            }
            return declared;
        };
        let mut declared = Declarations {
            conditions: Conditions::default(),
            ..flags.clone()
        }
        .over(stored);
        let of_host = declared.hosts.entry(host.clone()).or_default();
        *of_host = flags.conditions.clone().or(of_host);
        declared
    }

    /// `None` for a source that lacks the revisions named, which belong to another source of the run.
    pub async fn correct(
        &self,
        dataset: &Dataset,
        job: &SourceJob,
        state: &SourceState,
    ) -> Result<Option<Corrected>> {
        let Ok(span) = self.span(state) else {
            return Ok(None);
        };
        let mut declarations = HashMap::new();
        // Flags correct only what they name, so that a wrong precision does not cost the past its drivers.
        if job.adds_to_stored && job.declarations != Declarations::default() {
            self.check_host(dataset, state, &span).await?;
            for revision in &state.revisions {
                let stored = &dataset.declarations_of(revision).await?;
                declarations
                    .entry(revision.declarations)
                    .or_insert_with(|| self.corrected(&job.declarations, stored));
            }
        }
        Ok(Some(Corrected { span, declarations }))
    }

    fn corrected(&self, flags: &Declarations, stored: &Declarations) -> Declarations {
        let correction = Correction {
            host: self.host.clone(),
            conditions: flags.conditions.clone(),
            has_no_start: self.since.is_none(),
        };
        if self.fill_in {
            let mut declared = stored.clone();
            declared.fillings.retain(|earlier| *earlier != correction);
            declared.fillings.push(correction);
            return declared;
        }
        let mut declared = self.laid_over(flags, stored);
        if correction.conditions != Conditions::default() {
            declared
                .corrections
                .retain(|earlier| *earlier != correction);
            declared.corrections.push(correction);
        }
        declared
    }

    async fn check_host(&self, dataset: &Dataset, state: &SourceState, span: &Span) -> Result<()> {
        let Some(wanted) = &self.host else {
            return Ok(());
        };
        let mut hosts = std::collections::BTreeSet::new();
        for revision in state
            .revisions
            .iter()
            .rev()
            .filter(|revision| span.contains(revision))
        {
            hosts.extend(
                dataset
                    .rows_at::<HostRow>(revision, Table::Hosts)
                    .await?
                    .into_iter()
                    .map(|row| row.host),
            );
            if hosts.iter().any(|host| host_matches(wanted, host)) {
                return Ok(());
            }
        }
        Err(RunError::NoSuchHost {
            wanted: wanted.clone(),
            hosts: words::some_of(hosts, 8),
        }
        .into())
    }
}
