//! The table `trials`, streamed from the kept timing files one at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::streamed::streamed;
use super::{Engine, Query, Relation, query};
use crate::base::error::Result;
use crate::dataset::trials::FileTrials;
use crate::dataset::{Dataset, Revision, select};
use crate::tables::{Table, rows};

const PLACES: Query<Place> = query!("commands/measurements_with_trials");

#[derive(Clone, Deserialize)]
struct Place {
    source: String,
    revision: String,
    file: String,
    level: String,
    problem: String,
    measurement_id: String,
}

#[derive(Serialize)]
struct Row<'a> {
    measurement_id: &'a str,
    trial: i64,
    ms: f64,
}

/// The measurements that one file of a revision recorded.
struct Recording {
    revision: Revision,
    places: Vec<Place>,
}

impl Recording {
    async fn rows(self: Arc<Self>, dataset: Dataset) -> Result<RecordBatch> {
        let trials = FileTrials::read(&dataset, &self.revision, &self.places[0].file).await?;
        let mut found = Vec::new();
        for place in &self.places {
            for (trial, ms) in (1..).zip(trials.of(&place.level, &place.problem)) {
                found.push(Row {
                    measurement_id: &place.measurement_id,
                    trial,
                    ms: *ms,
                });
            }
        }
        rows::to_batch(Table::Trials.schema(), &found)
    }
}

pub(super) async fn table(engine: &Engine) -> Result<Relation> {
    let places = engine.query(&PLACES).rows().await?;
    let mut recordings = Vec::new();
    for of_file in places
        .chunk_by(|a, b| (&a.source, &a.revision, &a.file) == (&b.source, &b.revision, &b.file))
    {
        let state = engine.snapshot.source(&of_file[0].source)?;
        let revision = select::revision_of(state, &of_file[0].revision)?;
        recordings.push(Arc::new(Recording {
            revision: revision.clone(),
            places: of_file.to_vec(),
        }));
    }
    let dataset = engine.dataset.clone();
    streamed(Table::Trials.schema(), move || {
        let dataset = dataset.clone();
        stream::iter(recordings.clone())
            .then(move |recording| recording.rows(dataset.clone()))
            .boxed()
    })
}
