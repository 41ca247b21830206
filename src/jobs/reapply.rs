//! `run --reapply`: which stored revisions are corrected, and what they are then declared as.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::error::RunError;
use super::source_job::SourceJob;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{time, words};
use crate::dataset::{Dataset, SourceState, select};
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
    /// The `seq` of the revisions that it corrects.
    pub range: RangeInclusive<u64>,
    /// By the digest of a revision's declarations, those that replace them. With none, today's do.
    pub declarations: HashMap<Digest, Declarations>,
}

impl Reapply {
    pub fn range(&self, state: &SourceState) -> Result<RangeInclusive<u64>> {
        let first = match &self.since {
            Some(since) => first_since(state, since).map_err(|error| error.at("--since"))?,
            None => 0,
        };
        let last = match &self.until {
            Some(until) => {
                select::revision_of(state, until)
                    .map_err(|error| error.at("--until"))?
                    .seq
            }
            None => u64::MAX,
        };
        if first > last {
            return Err(RunError::SinceAfterUntil.into());
        }
        Ok(first..=last)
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
            return flags.clone().over(stored);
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
        let Ok(range) = self.range(state) else {
            return Ok(None);
        };
        let mut declarations = HashMap::new();
        // Flags correct only what they name, so that a wrong precision does not cost the past its drivers.
        if job.adds_to_stored && job.declarations != Declarations::default() {
            self.check_host(dataset, state, &range).await?;
            for revision in &state.revisions {
                let stored = &dataset.declarations_of(revision).await?;
                declarations
                    .entry(revision.declarations)
                    .or_insert_with(|| self.corrected(&job.declarations, stored));
            }
        }
        Ok(Some(Corrected {
            range,
            declarations,
        }))
    }

    fn corrected(&self, flags: &Declarations, stored: &Declarations) -> Declarations {
        let correction = Correction {
            host: self.host.clone(),
            conditions: flags.conditions.clone(),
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

    async fn check_host(
        &self,
        dataset: &Dataset,
        state: &SourceState,
        range: &RangeInclusive<u64>,
    ) -> Result<()> {
        let Some(wanted) = &self.host else {
            return Ok(());
        };
        let mut hosts = std::collections::BTreeSet::new();
        for revision in state
            .revisions
            .iter()
            .rev()
            .filter(|revision| range.contains(&revision.seq))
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

/// A date starts with that day's first revision.
fn first_since(state: &SourceState, since: &str) -> Result<u64> {
    let Some(day) = time::parse_day(since) else {
        return Ok(select::revision_of(state, since)?.seq);
    };
    let later = state
        .revisions
        .iter()
        .filter(|revision| revision.on_head && revision.observed_at.date_naive() >= day);
    later
        .map(|revision| revision.seq)
        .min()
        .ok_or_else(|| RunError::NoRevisionSince { day }.into())
}
