//! A run's whole record, as `show` prints it and as the report's run pages have it.
//!
//! Records are made for many runs at once, since the report needs thousands: each query covers all the subjects,
//! and `lookups` joins a run to its workload, environment and notes. `types` says what a record holds, and
//! `sections` and `wording` put it into words.

mod lookups;
mod sections;
mod types;
mod wording;

use std::collections::HashMap;

use itertools::Itertools;

use self::lookups::Lookups;
use self::types::Run;
pub use self::types::{Record, Related};
pub use self::wording::{STALE_DAYS, interval_words, time_words};
use super::efficiency::Efficiencies;
use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, Relation, query};
use crate::tables::{RunRows, rows};

const RECORDS: Query<Run> = query!("commands/records");
const RIVALS: Query<Related> = query!("commands/rivals");
const ELSEWHERE: Query<Related> = query!("commands/elsewhere");

/// The runs that records are made of, and those that they draw on.
pub struct Inputs<'a> {
    pub subjects: &'a Relation,
    /// At least the runs of the subjects' hosts at their revisions.
    pub peers: &'a Relation,
    /// At least the stored runs of the subjects' code and modes.
    pub paired_history: &'a Relation,
}

/// The records of the subjects, which lie in `revisions`.
pub async fn of_subjects(
    engine: &Engine,
    inputs: Inputs<'_>,
    revisions: &[Selected<'_>],
) -> Result<Vec<Record>> {
    let lookups = Lookups::load(engine, revisions).await?;
    let subjects = engine.paired(inputs.subjects).await?;
    let peers = engine.paired(inputs.peers).await?;
    let rivals = engine.query(&RIVALS).with("subjects", &subjects);
    let mut rivals = by_subject(rivals.with("peers", &peers).rows().await?);
    let elsewhere = engine.query(&ELSEWHERE).with("subjects", &subjects);
    let elsewhere = elsewhere.with("history", inputs.paired_history);
    let mut elsewhere = by_subject(elsewhere.rows().await?);
    let efficiencies = Efficiencies::of(engine, &subjects).await?;
    let mut records = Vec::new();
    for batch in engine
        .query(&RECORDS)
        .with("subjects", &engine.at_tip(inputs.subjects).await?)
        .batches()
        .await?
    {
        for (row, run) in rows::from_batch::<Run>(&batch)?.into_iter().enumerate() {
            let key = (run.source.clone(), run.external_id.clone());
            records.push(Record {
                efficiency: efficiencies
                    .get(&run.source, &run.revision, &run.external_id)
                    .cloned(),
                rivals: rivals.remove(&key).unwrap_or_default(),
                elsewhere: elsewhere.remove(&key).unwrap_or_default(),
                ..lookups.record(run, &RunRows::new(&batch.slice(row, 1))?)?
            });
        }
    }
    Ok(records)
}

fn by_subject(related: Vec<Related>) -> HashMap<(String, String), Vec<Related>> {
    let subject = |row: &Related| (row.subject_source.clone(), row.subject.clone());
    related.into_iter().into_group_map_by(subject)
}
