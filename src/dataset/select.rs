//! Finds the revisions and hosts that arguments name. An ambiguous one is refused with the choices.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::words::short;
use crate::base::{time, words};
use crate::dataset::{Dataset, Revision, Snapshot, SourceState};
use crate::model::layout::file_name;
use crate::tables::Table;
use crate::tables::rows::{FileRow, HostRow};

#[derive(Debug, thiserror::Error)]
enum SelectError {
    #[error("{argument:?} is ambiguous; say {choices}")]
    Ambiguous { argument: String, choices: String },
    #[error(
        "the dataset holds no revision {prefix:?}; the `revisions` table lists those that it \
         does"
    )]
    NoSuchRevision { prefix: String },
    #[error("there is no host {host:?}{at}{hint}")]
    NoSuchHost {
        host: String,
        at: String,
        hint: String,
    },
}

impl From<SelectError> for Error {
    fn from(error: SelectError) -> Self {
        Self::failed(error)
    }
}

#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub source: &'a str,
    pub state: &'a SourceState,
    pub revision: &'a Revision,
}

impl Selected<'_> {
    /// The date of the oldest ancestor that is held without a gap. A run whose recording is not
    /// known was already there.
    pub fn start_of_record(&self) -> DateTime<Utc> {
        let parent = |revision: &&Revision| self.state.revision(revision.parents.first()?);
        let line =
            std::iter::successors(Some(self.revision), parent).take(self.state.revisions.len());
        line.last().unwrap_or(self.revision).observed_at
    }
}

pub fn heads(snapshot: &Snapshot) -> impl Iterator<Item = Selected<'_>> {
    snapshot.sources.iter().filter_map(|(source, state)| {
        Some(Selected {
            source,
            state,
            revision: state.head()?,
        })
    })
}

/// The revisions whose ids start so, or for a date, the newest that was observed by the end of that day.
fn starting_with<'a>(
    state: &'a SourceState,
    prefix: &str,
) -> impl Iterator<Item = &'a Revision> + use<'a> {
    let (revisions, prefix) = (state.revisions.iter(), prefix.to_ascii_lowercase());
    let found: Vec<&Revision> = match time::parse_day(&prefix) {
        Some(day) => {
            let by_then = revisions
                .filter(|revision| revision.on_head && revision.observed_at.date_naive() <= day);
            Vec::from_iter(by_then.max_by_key(|revision| (revision.observed_at, revision.seq)))
        }
        None => revisions
            .filter(|revision| !prefix.is_empty() && revision.id.starts_with(&prefix))
            .collect(),
    };
    found.into_iter()
}

/// The one thing found, or an error that lists the choices.
pub fn only<T>(argument: &str, found: Vec<T>, spell: impl Fn(&T) -> String) -> Result<Option<T>> {
    if found.len() > 1 {
        return Err(SelectError::Ambiguous {
            argument: argument.into(),
            choices: words::some_of(found.iter().map(spell), 8),
        }
        .into());
    }
    Ok(found.into_iter().next())
}

fn no_revision(prefix: &str) -> Error {
    SelectError::NoSuchRevision {
        prefix: prefix.into(),
    }
    .into()
}

pub fn revision_of<'a>(state: &'a SourceState, prefix: &str) -> Result<&'a Revision> {
    only(prefix, starting_with(state, prefix).collect(), |revision| {
        revision.id.clone()
    })?
    .ok_or_else(|| no_revision(prefix))
}

/// Each source that an argument may be about, with what follows its `SOURCE:`, if it has one.
pub fn readings<'a, 'b>(
    snapshot: &'a Snapshot,
    only_source: Option<&str>,
    argument: &'b str,
) -> Result<Vec<(&'a str, &'a SourceState, &'b str)>> {
    if let Some(source) = only_source {
        snapshot.source(source)?;
    }
    let sources = || {
        snapshot
            .sources
            .iter()
            .filter(|(name, _)| only_source.is_none_or(|only| only == *name))
    };
    let named: Vec<_> = sources()
        .filter_map(|(name, state)| {
            Some((
                &**name,
                state,
                argument.strip_prefix(&**name)?.strip_prefix(':')?,
            ))
        })
        .collect();
    Ok(if named.is_empty() {
        sources()
            .map(|(name, state)| (&**name, state, argument))
            .collect()
    } else {
        named
    })
}

/// `[SOURCE:]REV`.
pub fn revision<'a>(
    snapshot: &'a Snapshot,
    source: Option<&str>,
    argument: &str,
) -> Result<Selected<'a>> {
    let found =
        readings(snapshot, source, argument)?
            .into_iter()
            .flat_map(|(source, state, prefix)| {
                starting_with(state, prefix).map(move |revision| Selected {
                    source,
                    state,
                    revision,
                })
            });
    let spell = |found: &Selected<'_>| format!("{}:{}", found.source, found.revision.id);
    only(argument, found.collect(), spell)?.ok_or_else(|| no_revision(argument))
}

/// The same, except that a date stands for a revision of each source that had one by then.
pub fn revisions<'a>(snapshot: &'a Snapshot, argument: &str) -> Result<Vec<Selected<'a>>> {
    let of_each = snapshot
        .sources
        .keys()
        .filter_map(|source| revision(snapshot, Some(source), argument).ok());
    match Vec::from_iter(of_each) {
        found if time::parse_day(argument).is_some() && !found.is_empty() => Ok(found),
        _ => Ok(vec![revision(snapshot, None, argument)?]),
    }
}

/// Splits off a trailing `@REV`, if the source has such a revision. A name may hold an `@` too.
pub fn at_revision<'a, 'b>(
    state: &'a SourceState,
    argument: &'b str,
) -> Result<(&'b str, Option<&'a Revision>)> {
    match argument
        .rsplit_once('@')
        .filter(|(_, prefix)| starting_with(state, prefix).next().is_some())
    {
        Some((name, prefix)) => Ok((name, Some(revision_of(state, prefix)?))),
        None => Ok((argument, None)),
    }
}

/// Whether an argument's `@REV` is a date.
pub fn ends_in_day(argument: &str) -> bool {
    argument
        .rsplit_once('@')
        .is_some_and(|(_, revision)| time::parse_day(revision).is_some())
}

/// A revision and those of the branch that are no later, the newest first.
pub fn up_to<'a>(state: &'a SourceState, last: &Revision) -> Vec<&'a Revision> {
    let mut revisions = state.newest_first();
    revisions.retain(|revision| revision.on_head && revision.observed_at <= last.observed_at);
    revisions.sort_by_key(|revision| std::cmp::Reverse((revision.observed_at, revision.seq)));
    revisions
}

/// The names and bytes of a host's timing files.
async fn files_of_host(
    dataset: &Dataset,
    revision: &Revision,
    host: &str,
) -> Result<BTreeSet<(String, Option<Digest>)>> {
    let files: Vec<FileRow> = dataset.rows_at(revision, Table::Files).await?;
    let of_host = files
        .iter()
        .filter(|file| file.host.as_deref() == Some(host));
    Ok(of_host
        .map(|file| (file_name(&file.file).into(), file.digest))
        .collect())
}

/// Leaves out each host that is only a fork's copy: an earlier source has or had the very same timing files.
pub async fn without_copies<'a>(
    dataset: &Dataset,
    mut hosts: Vec<(Selected<'a>, String)>,
) -> Result<Vec<(Selected<'a>, String)>> {
    if hosts.len() < 2 {
        return Ok(hosts);
    }
    hosts.sort_by_key(|(at, _)| at.state.first_ingested_at());
    let mut distinct: Vec<(Selected<'a>, String)> = Vec::new();
    'hosts: for (at, host) in hosts {
        let own = files_of_host(dataset, at.revision, &host).await?;
        for (earlier, _) in &distinct {
            for revision in earlier.state.newest_first() {
                if files_of_host(dataset, revision, &host).await? == own {
                    continue 'hosts;
                }
            }
        }
        distinct.push((at, host));
    }
    distinct.sort_by_key(|(at, _)| at.source);
    Ok(distinct)
}

/// `[SOURCE:]HOST[@REV]`. Without a revision it is the newest that has the host.
pub async fn host<'a>(
    dataset: &Dataset,
    snapshot: &'a Snapshot,
    argument: &str,
) -> Result<(Selected<'a>, String)> {
    host_within(dataset, snapshot, argument, None, None).await
}

pub async fn host_within<'a>(
    dataset: &Dataset,
    snapshot: &'a Snapshot,
    argument: &str,
    source: Option<&str>,
    pinned: Option<Selected<'a>>,
) -> Result<(Selected<'a>, String)> {
    let (mut found, mut others) = (Vec::new(), BTreeSet::new());
    let (mut wanted, mut searched_at) = (argument, None);
    for (source, state, rest) in readings(
        snapshot,
        pinned.map(|pinned| pinned.source).or(source),
        argument,
    )? {
        let (name, at) = at_revision(state, rest)?;
        let is_day = at.is_some() && ends_in_day(rest);
        let at = at.or(pinned.map(|pinned| pinned.revision));
        if at.is_some() || searched_at.is_none() {
            (wanted, searched_at) = (name, at);
        }
        let revisions = match at {
            Some(at) if is_day => up_to(state, at),
            Some(at) => vec![at],
            None => state.newest_first(),
        };
        for revision in revisions {
            let hosts: Vec<HostRow> = dataset.rows_at(revision, Table::Hosts).await?;
            if let Some(row) = hosts.iter().find(|row| row.host == name) {
                found.push((
                    Selected {
                        source,
                        state,
                        revision,
                    },
                    row.host.clone(),
                ));
                break;
            }
            others.extend(hosts.into_iter().map(|row| row.host));
        }
    }
    let found = without_copies(dataset, found).await?;
    only(argument, found, |(selected, host)| {
        format!("{}:{host}", selected.source)
    })?
    .ok_or_else(|| {
        if let Some((_, prefix)) = wanted
            .rsplit_once('@')
            .filter(|(name, _)| others.contains(*name))
        {
            return no_revision(prefix);
        }
        let at = searched_at
            .map(|revision| format!(" at {}", short(&revision.id)))
            .unwrap_or_default();
        let mut hint = words::suggestion(wanted, &others);
        if hint.is_empty() && !others.is_empty() {
            hint = format!("; there are {}", words::some_of(&others, 8));
        }
        SelectError::NoSuchHost {
            host: wanted.into(),
            at,
            hint,
        }
        .into()
    })
}
