//! Finds the measurements that a note is about.

use std::collections::HashMap;

use super::show;
use crate::analysis::series::EntryName;
use crate::analysis::trends;
use crate::base::error::{Error, Result};
use crate::base::words::short;
use crate::dataset::{Revision, select};
use crate::engine::{Engine, Query, query};
use crate::model::note::{Anchor, TargetKind};

const SITTING: Query<Anchor> = query!("commands/sitting");
const ANCHORS: Query<Anchor> = query!("commands/anchors");

#[derive(Debug, thiserror::Error)]
enum TargetError {
    #[error(
        "an older kernlake wrote this dataset; bring it up to date with `kernlake run` before adding a note"
    )]
    OlderRules,
    #[error("there is no run {argument:?}; name one as HOST/MODE/LEVEL/FILE")]
    NoSuchRun { argument: String },
    #[error("there is no incident {id:?}; `kernlake changes` lists them")]
    NoSuchIncident { id: String },
    #[error("{host} timed nothing new in the revision {}; name the day instead, as in {host}@2026-03-05", short(.revision))]
    NothingTimed { host: String, revision: String },
    #[error("{id} did not pass, and only a run that passed can have a note")]
    NotPassed { id: String },
}

impl From<TargetError> for Error {
    fn from(error: TargetError) -> Self {
        Self::failed(error)
    }
}

pub struct Target {
    pub kind: TargetKind,
    /// In a form that names the same thing on any later day.
    pub name: String,
    pub source: String,
    pub anchors: Vec<Anchor>,
}

pub async fn find(engine: &Engine, argument: &str) -> Result<Target> {
    if engine
        .snapshot
        .sources
        .values()
        .any(|state| state.rules_version < crate::derive::RULES_VERSION)
    {
        return Err(TargetError::OlderRules.into());
    }
    let no_host = match select::host(&engine.dataset, &engine.snapshot, argument).await {
        Ok((at, host)) => return sitting(engine, at, &host, argument).await,
        Err(error) => error,
    };
    if argument.starts_with(trends::ID_PREFIX) {
        return incident(engine, argument).await;
    }
    match show::find_run(engine, argument).await? {
        Some(found) => run(engine, found).await,
        None if argument.contains('/') => Err(TargetError::NoSuchRun {
            argument: argument.into(),
        }
        .into()),
        None => Err(no_host),
    }
}

async fn sitting(
    engine: &Engine,
    at: select::Selected<'_>,
    host: &str,
    argument: &str,
) -> Result<Target> {
    let revisions: Vec<&Revision> = if argument.ends_with(host) {
        at.state
            .revisions
            .iter()
            .filter(|revision| revision.on_head)
            .collect()
    } else if select::ends_in_day(argument) {
        select::up_to(at.state, at.revision)
    } else {
        vec![at.revision]
    };
    let runs = engine.recorded_at(&revisions).await?;
    let anchors = engine
        .query(&SITTING)
        .with("runs", &runs)
        .set("host", host)
        .rows()
        .await?;
    let Some(first) = anchors.first() else {
        return Err(TargetError::NothingTimed {
            host: host.into(),
            revision: at.revision.id.clone(),
        }
        .into());
    };
    Ok(Target {
        kind: TargetKind::Sitting,
        name: format!("{host}@{}", first.revision),
        source: at.source.into(),
        anchors,
    })
}

async fn run(engine: &Engine, found: show::FoundRun) -> Result<Target> {
    let at = select::revision(&engine.snapshot, Some(&found.source), &found.revision)?;
    let runs = engine.runs_at(&[at.revision]).await?;
    let anchors = engine
        .query(&ANCHORS)
        .with("runs", &runs)
        .set("id", &*found.external_id)
        .rows()
        .await?;
    if anchors.is_empty() {
        return Err(TargetError::NotPassed {
            id: found.external_id,
        }
        .into());
    }
    let name = format!("{}@{}", found.external_id, found.revision);
    Ok(Target {
        kind: TargetKind::Run,
        name,
        source: found.source,
        anchors,
    })
}

async fn incident(engine: &Engine, id: &str) -> Result<Target> {
    for at in select::heads(&engine.snapshot) {
        let mut onsets = trends::of_source(engine, at).await?.changes;
        onsets.retain(|change| change.incident_id == id && !change.is_return);
        if onsets.is_empty() {
            continue;
        }
        let mut revisions = Vec::from_iter(&at.state.revisions);
        revisions.retain(|revision| onsets.iter().any(|change| change.revision == revision.id));
        let runs = engine.runs_at(&revisions).await?;
        let ratios = HashMap::<_, _>::from_iter(
            onsets
                .iter()
                .map(|change| ((&change.revision, &change.recorded_as), change.ratio)),
        );
        let query = engine.query(&ANCHORS).with("runs", &runs);
        let mut anchors = query.set("id", None).rows().await?;
        for anchor in &mut anchors {
            let entry = EntryName::new(&anchor.file, &anchor.level, &anchor.problem);
            anchor.ratio = ratios.get(&(&anchor.revision, &entry)).copied();
        }
        anchors.retain(|anchor| anchor.ratio.is_some());
        return Ok(Target {
            kind: TargetKind::Incident,
            name: id.into(),
            source: at.source.into(),
            anchors,
        });
    }
    Err(TargetError::NoSuchIncident { id: id.into() }.into())
}
