//! Series that once passed, and keep failing.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::analysis::series::{EntryName, Measurements};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::Dataset;
use crate::model::news::{Item, Slowdown};
use crate::tables::Table;
use crate::tables::rows::FileRow;

const FAILURES_RUNNING: usize = 3;
/// From a first morning to a third, with room for a job that starts early.
const THIRD_MORNING: TimeDelta = TimeDelta::hours(36);

#[derive(Serialize)]
pub struct Failing {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub failing_since: DateTime<Utc>,
    pub last_passed_at: DateTime<Utc>,
    #[serde(skip)]
    pub item: Item,
}

/// The digests of files, by sitting and path.
struct Versions<'a> {
    dataset: &'a Dataset,
    measured: &'a Measurements<'a>,
    read: HashMap<usize, HashMap<String, Option<Digest>>>,
}

impl Versions<'_> {
    /// `None` if that revision lacks the file.
    async fn at(&mut self, sitting: usize, file: &str) -> Result<Option<Option<Digest>>> {
        if let Entry::Vacant(slot) = self.read.entry(sitting) {
            let revision = self.measured.sittings[sitting].revision;
            let files: Vec<FileRow> = self.dataset.rows_at(revision, Table::Files).await?;
            slot.insert(
                files
                    .into_iter()
                    .map(|row| (row.file, row.digest))
                    .collect(),
            );
        }
        Ok(self.read[&sitting].get(file).copied())
    }

    /// For a file in which nothing passes, the sitting that brought the head's version. `None` if the head lacks it.
    async fn emptied_at(&mut self, last_pass: usize, file: &str) -> Result<Option<usize>> {
        let head = self.measured.head;
        let Some(today) = self.at(head, file).await? else {
            return Ok(None);
        };
        for sitting in last_pass + 1..=head {
            if self.at(sitting, file).await? == Some(today) {
                return Ok(Some(sitting));
            }
        }
        Ok(None)
    }

    /// The sitting that brought the file's third version.
    async fn third(&mut self, failures: &BTreeMap<usize, &str>) -> Result<Option<usize>> {
        let mut versions = HashSet::new();
        for (sitting, file) in failures {
            versions.insert(self.at(*sitting, file).await?);
            if versions.len() == FAILURES_RUNNING {
                return Ok(Some(*sitting));
            }
        }
        Ok(None)
    }
}

/// An entry counts once it has failed in three versions of its file. A dead GPU writes the same bytes every night,
/// so a file in which nothing passes counts on its third morning.
///
/// `is_shared` tells the sittings that an earlier source has too. It answers for a file that its fork has not changed.
pub async fn failing(
    dataset: &Dataset,
    source: &str,
    measured: &Measurements<'_>,
    is_shared: &[bool],
    now: DateTime<Utc>,
) -> Result<Vec<Failing>> {
    let head = measured.head;
    let passing = measured
        .subjects
        .iter()
        .filter(|one| one.is_measured && !measured.failures_from(one, head).contains_key(&head));
    let living_files: HashSet<_> = passing.map(|subject| &subject.entry.file).collect();
    let mut versions = Versions {
        dataset,
        measured,
        read: HashMap::new(),
    };

    let last_shared = is_shared.iter().rposition(|shared| *shared);
    let mut failing = Vec::new();
    for (series, subject) in measured
        .series
        .iter()
        .zip(&measured.subjects)
        .filter(|(_, subject)| subject.is_latest)
    {
        let EntryName {
            file,
            level,
            problem,
        } = &subject.entry;
        let Some(last) = series.points.last() else {
            continue;
        };
        let last_pass = last.sitting;
        let since = measured.failures_from(subject, last_pass + 1);
        let first = if since.contains_key(&head) {
            since.keys().next().copied()
        } else if subject.is_measured || living_files.contains(file) {
            None
        } else {
            versions.emptied_at(last_pass, file).await?
        };
        let Some(first) = first else { continue };
        if let Some(parting) = last_shared
            && is_shared[last_pass]
            && is_shared[first]
            && versions.at(parting, file).await? == versions.at(head, file).await?
        {
            continue;
        }
        let third_morning = measured.sittings[first].at + THIRD_MORNING;
        let confirming = if !living_files.contains(file) && now >= third_morning {
            measured
                .sittings
                .iter()
                .find(|sitting| sitting.at >= third_morning)
        } else if let Some(third) = versions.third(&since).await? {
            Some(&measured.sittings[third])
        } else {
            continue;
        };
        let last_passed_at = measured.sittings[last_pass].revision.observed_at;
        // Under the name that it had then, a rename is no news.
        let passed_as = format!("{level}/{}", measured.entry_of(last).problem);
        failing.push(Failing {
            source: source.into(),
            host: series.host.clone(),
            mode: series.mode.clone(),
            level: level.to_string(),
            problem: problem.to_string(),
            failing_since: measured.sittings[first].revision.observed_at,
            last_passed_at,
            item: Item {
                key: format!(
                    "{} fails in {} after {last_passed_at}",
                    measured.host_of(last),
                    series.mode
                ),
                former_keys: Vec::new(),
                extent: [(passed_as, Slowdown::default())].into(),
                known_since: confirming.map(|sitting| sitting.revision.ingested_at),
            },
        });
    }
    failing.sort_by(|a, b| (&a.host, &a.mode).cmp(&(&b.host, &b.mode)));
    Ok(failing)
}
