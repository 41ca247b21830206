//! Reads a side of `compare`: `[SOURCE:]HOST[@REV | @FROM..TO][,FACT=VALUE]…`

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use wildmatch::WildMatch;

use super::error::CompareError;
use crate::analysis::series::Measurements;
use crate::base::error::Result;
use crate::base::time::parse_day;
use crate::base::words::some_of;
use crate::dataset::select::{self, Selected};
use crate::engine::Engine;
use crate::model::conditions::{Conditions, Precision};

pub struct SideArgument<'a> {
    /// As the user wrote it.
    pub argument: &'a str,
    pub at: Selected<'a>,
    pub host: String,
    /// `None` for the runs of one revision.
    pub selection: Option<Selection<'a>>,
}

/// An empty end leaves the range open.
#[derive(Default)]
pub struct Selection<'a> {
    from: &'a str,
    to: &'a str,
    facts: Vec<(&'static str, String)>,
}

pub async fn parse<'a>(engine: &'a Engine, argument: &'a str) -> Result<SideArgument<'a>> {
    let selected = with_selection(engine, argument).await;
    if let Ok(Some(named)) = selected {
        return Ok(named);
    }
    // A host's own name may look like a range or a fact.
    match select::host(&engine.dataset, &engine.snapshot, argument).await {
        Ok((at, host)) => Ok(SideArgument {
            argument,
            at,
            host,
            selection: None,
        }),
        Err(error) => Err(selected.err().unwrap_or(error)),
    }
}

async fn with_selection<'a>(
    engine: &'a Engine,
    argument: &'a str,
) -> Result<Option<SideArgument<'a>>> {
    let (mut rest, mut selection) = (argument, Selection::default());
    while let Some((before, last)) = rest.rsplit_once(',')
        && let Some((name, value)) = last.split_once('=')
    {
        selection.facts.push(fact(name.trim(), value.trim())?);
        rest = before;
    }
    if let Some((host, revisions)) = rest.rsplit_once('@')
        && let Some(range) = revisions.split_once("..")
    {
        rest = host;
        (selection.from, selection.to) = range;
    } else if selection.facts.is_empty() {
        return Ok(None);
    }
    let (at, host) = select::host(&engine.dataset, &engine.snapshot, rest).await?;
    if let (name, Some(_)) = select::at_revision(at.state, rest)? {
        let revision = &rest[name.len() + 1..];
        (selection.from, selection.to) = (revision, revision);
    }
    Ok(Some(SideArgument {
        argument,
        at,
        host,
        selection: Some(selection),
    }))
}

fn fact(name: &str, value: &str) -> Result<(&'static str, String)> {
    let names = Conditions::default().facts().map(|(name, _)| name);
    match names.into_iter().find(|known| *known == name) {
        Some("precision") => Ok(("precision", Precision::as_written(value).to_string())),
        Some(known) => Ok((known, value.into())),
        None => Err(CompareError::UnknownFact {
            name: name.into(),
            known: names.to_vec(),
        }
        .into()),
    }
}

impl Selection<'_> {
    /// Whether a day lies within those ends of the range that are dates.
    pub fn has_day(&self, day: NaiveDate) -> bool {
        parse_day(self.from).is_none_or(|from| from <= day)
            && parse_day(self.to).is_none_or(|to| day <= to)
    }

    /// The sittings that lie within those ends of the range that are revisions.
    pub fn sittings(
        &self,
        at: Selected<'_>,
        measured: &Measurements<'_>,
    ) -> Result<RangeInclusive<usize>> {
        let sitting_of = |end: &str| -> Result<Option<usize>> {
            if end.is_empty() || parse_day(end).is_some() {
                return Ok(None);
            }
            let revision = select::revision_of(at.state, end)?.id.clone();
            let mut sittings = measured.sittings.iter();
            match sittings.position(|sitting| sitting.revision.id == revision) {
                None => Err(CompareError::OffBranch { revision }.into()),
                found => Ok(found),
            }
        };
        Ok(sitting_of(self.from)?.unwrap_or(0)..=sitting_of(self.to)?.unwrap_or(usize::MAX))
    }

    pub fn matches(&self, conditions: &Conditions) -> bool {
        let known = conditions.facts();
        self.facts.iter().all(|(fact, wanted)| {
            let value = known
                .iter()
                .find(|(name, _)| name == fact)
                .and_then(|(_, value)| value.as_ref());
            value.is_some_and(|value| WildMatch::new(wanted).matches(value))
        })
    }

    /// The values that the facts in question have in some conditions.
    pub fn values_in(&self, conditions: impl Iterator<Item = Conditions>) -> String {
        let mut values = BTreeSet::new();
        for (name, value) in conditions.flat_map(|conditions| conditions.facts()) {
            if self.facts.iter().any(|(fact, _)| *fact == name) {
                values.insert(
                    value.map_or_else(|| format!("no {name}"), |value| format!("{name}={value}")),
                );
            }
        }
        some_of(values, 8)
    }
}
