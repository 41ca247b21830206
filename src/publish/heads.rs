//! The heads' tables and manifests, as `current/` has them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::{concat_batches, filter_record_batch};
use bytes::Bytes;

use super::export::MANIFESTS_FILE;
use super::export::formats::Lines;
use super::export::runs::{Choice, Part, Rules, RunStream, STEP_ROWS};
use crate::base::error::Result;
use crate::base::parallel::{self, Jobs};
use crate::dataset::runs::Piece;
use crate::dataset::{CURRENT_FOLDER, Dataset, Snapshot, current_path, select};
use crate::engine::{Engine, Options, Query, Relation, query};
use crate::model::note::NoteType;
use crate::store::{Upload, Uploaded};
use crate::tables::parquet::Joiner;
use crate::tables::{Key, Table, columns, parquet};

const SPEEDUPS: Query = query!("views/speedups");

pub fn manifests_path() -> String {
    format!("{CURRENT_FOLDER}/{MANIFESTS_FILE}")
}

/// Any table but `runs` and `speedups`, as a Parquet file.
pub async fn small_table(dataset: &Dataset, snapshot: &Snapshot, table: Table) -> Result<Bytes> {
    if table == Table::Revisions {
        return Ok(parquet::encode(&snapshot.revisions_table(true)?)?);
    }
    let mut batches = Vec::new();
    for head in snapshot.heads() {
        batches.push(dataset.table_at(head, table).await?);
    }
    let mut rows = concat_batches(&table.schema(), &batches)?;
    if let Key::Digest(key) = table.descriptor().key {
        let mut seen = HashSet::new();
        let keys: &StringViewArray = columns::typed(&rows, key)?;
        let is_first: BooleanArray = keys.iter().map(|key| Some(seen.insert(key))).collect();
        rows = filter_record_batch(&rows, &is_first)?;
    }
    Ok(parquet::encode(&rows)?)
}

/// A piece's runs, and its share of each file as Parquet.
struct Encoded {
    rows: RecordBatch,
    runs: Bytes,
    speedups: Bytes,
}

async fn encode(engine: &Engine, piece: Piece) -> Result<Encoded> {
    let rows = piece.read().await?;
    let runs = engine
        .mark_withdrawn(&Relation::of_batch(rows.clone())?)
        .await?;
    let paired = engine.paired(&runs).await?;
    let speedups = engine
        .query(&SPEEDUPS)
        .with("paired_runs", &paired)
        .batch()
        .await?;
    Ok(Encoded {
        runs: parquet::encode(&rows)?,
        speedups: parquet::encode(&columns::conform(&speedups, &Table::Speedups.schema())?)?,
        rows,
    })
}

/// The files that are being written, by path.
struct Uploads<'a>(BTreeMap<String, Upload<'a>>);

impl Uploads<'_> {
    async fn write(&mut self, path: &str, bytes: Vec<u8>) -> Result<()> {
        match self.0.get_mut(path) {
            Some(upload) => upload.write(bytes).await,
            None => Ok(()),
        }
    }
}

/// Writes those of `runs.parquet`, `speedups.parquet` and the manifests that are among `paths`.
///
/// One pass serves all three, so each run is read and digested once. Other cores encode the next pieces, while
/// this one writes the last one's manifests.
pub async fn write_runs(
    dataset: &Dataset,
    snapshot: &Snapshot,
    paths: BTreeSet<String>,
) -> Result<Vec<(String, Uploaded)>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    dataset.forget_batches();
    let has_manifests = paths.contains(&manifests_path());
    let (runs_path, speedups_path) = (current_path(Table::Runs), current_path(Table::Speedups));
    let start = |path: String| (path.clone(), dataset.store().upload(&path));
    let mut uploads = Uploads(paths.into_iter().map(start).collect());
    let options = Options {
        is_serial: true,
        ..Options::default()
    };
    let engine = Arc::new(Engine::new(dataset.clone(), snapshot.clone(), &options).await?);
    let rules = Rules {
        job: None,
        withdrawn: &dataset.noted(snapshot, NoteType::Withdrawn).await?,
        choice: Choice::Any,
        url: None,
    };
    let parts = Vec::from_iter(select::heads(snapshot).map(Part::whole));
    let (mut records, mut lines) = (RunStream::new(dataset, &parts, rules), Lines::default());
    let (mut runs, mut speedups) = (Joiner::new(Table::Runs)?, Joiner::new(Table::Speedups)?);
    while let Some(pieces) = records.next_part().await? {
        let mut append = async |done: Vec<Encoded>| -> Result<()> {
            for piece in done {
                uploads.write(&runs_path, runs.append(&piece.runs)?).await?;
                let bytes = speedups.append(&piece.speedups)?;
                uploads.write(&speedups_path, bytes).await?;
                for step in columns::pieces(&piece.rows, STEP_ROWS).filter(|_| has_manifests) {
                    records
                        .take(&step, |record| {
                            lines.add(record);
                            Ok(())
                        })
                        .await?;
                    uploads.write(&manifests_path(), lines.take()).await?;
                }
            }
            Ok(())
        };
        let mut jobs = Jobs::new(parallel::workers());
        for piece in pieces {
            let engine = engine.clone();
            let job = async move || encode(&engine, piece).await;
            append(jobs.start(job).await?).await?;
        }
        append(jobs.settle().await?).await?;
    }
    uploads.write(&runs_path, runs.finish()?).await?;
    uploads.write(&speedups_path, speedups.finish()?).await?;
    let mut written = Vec::new();
    for (path, upload) in uploads.0 {
        written.push((path, upload.finish().await?));
    }
    Ok(written)
}
