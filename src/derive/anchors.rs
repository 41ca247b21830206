//! Keeps notes and experiments on their measurements when revisions are derived again, which can change the ids.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{RecordBatch, StringViewArray};
use serde::Deserialize;

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::runs::Hosts;
use crate::dataset::{Draft, Experiment, Revision, SourceState};
use crate::model::note::NotedMeasurement;
use crate::tables::{Table, rows};

#[derive(Deserialize)]
struct NamedRun {
    file: String,
    level: String,
    problem: String,
    measurement_id: Option<String>,
    moved_from: Option<String>,
}

pub async fn follow_measurements(
    draft: &Draft,
    state: &mut SourceState,
    rebuilt: &[String],
) -> Result<()> {
    let dataset = draft.dataset();
    let mut noted: Vec<NotedMeasurement> = dataset
        .rows(&state.tables, Table::NotedMeasurements)
        .await?;
    let mut has_changed = false;
    for revision in rebuilt.iter().filter_map(|id| state.revision(id)) {
        let anchors: Vec<_> = noted
            .iter_mut()
            .map(|row| &mut row.anchor)
            .filter(|anchor| anchor.revision == revision.id)
            .collect();
        if anchors.is_empty() {
            continue;
        }
        let runs: Vec<NamedRun> = dataset
            .runs_at(
                revision,
                Hosts::All,
                &["file", "level", "problem", "measurement_id", "moved_from"],
            )
            .await?;
        let by_name = HashMap::<_, _>::from_iter(
            runs.iter()
                .map(|run| ((&run.file, &run.level, &run.problem), run)),
        );
        for anchor in anchors {
            if let Some(run) = by_name.get(&(&anchor.file, &anchor.level, &anchor.problem))
                && let Some(id) = &run.measurement_id
                && (*id != anchor.measurement_id || run.moved_from != anchor.moved_from)
            {
                anchor.measurement_id.clone_from(id);
                anchor.moved_from.clone_from(&run.moved_from);
                has_changed = true;
            }
        }
    }
    if has_changed {
        state.tables.set(
            Table::NotedMeasurements,
            draft.write_rows(Table::NotedMeasurements, &noted).await?,
        );
    }
    Ok(())
}

const CORRECTED: &str =
    "the baseline was corrected after this was scored; `run --evals` scores it again";

#[derive(Deserialize)]
struct BaselineRun {
    host: Option<String>,
    mode: String,
    level: String,
    problem: String,
    mean_ms: Option<f64>,
    hardware: Option<String>,
    precision: Option<String>,
    measurement_id: Option<String>,
    moved_from: Option<String>,
    caveats: Option<String>,
}

impl BaselineRun {
    /// One host may have a problem in several precisions, which its mean tells apart.
    fn key(&self) -> (String, String, String, Option<u64>) {
        (
            self.mode.clone(),
            self.level.clone(),
            self.problem.clone(),
            self.mean_ms.map(f64::to_bits),
        )
    }

    /// Takes on what the run says today. Gives whether that puts its score in doubt.
    fn follow(&mut self, today: Option<Self>) -> bool {
        let Some(today) = today else {
            return self.mean_ms.is_some();
        };
        let scored_as = self.precision.as_deref().unwrap_or("fp32");
        let is_corrected = self.hardware != today.hardware
            || today
                .precision
                .as_deref()
                .is_some_and(|precision| precision != scored_as);
        self.hardware = today.hardware;
        if is_corrected && today.precision.is_some() {
            self.precision = today.precision;
        }
        self.measurement_id = today.measurement_id;
        self.moved_from = today.moved_from;
        is_corrected && self.mean_ms.is_some()
    }
}

/// An experiment has a copy of its baseline. It names measurements, so that a note can withdraw them, and it must
/// not go on saying what a correction has shown to be false.
pub async fn follow_baselines(
    draft: &Draft,
    experiment: &mut Experiment,
    revision: &Revision,
) -> Result<()> {
    let dataset = draft.dataset();
    let wanted = [
        "host",
        "mode",
        "level",
        "problem",
        "mean_ms",
        "hardware",
        "precision",
        "measurement_id",
        "moved_from",
    ];
    let mut today = HashMap::new();
    for run in dataset
        .runs_at::<BaselineRun>(revision, Hosts::All, &wanted)
        .await?
    {
        if run.host.as_ref() == Some(&experiment.baseline.host) {
            today.insert(run.key(), run);
        }
    }
    let stored = dataset.table(&experiment.tables, Table::Baselines).await?;
    let mut baselines = rows::from_batch::<BaselineRun>(&stored)?;
    let mut corrected = BTreeSet::new();
    for run in &mut baselines {
        if run.follow(today.remove(&run.key())) {
            corrected.insert((run.level.clone(), run.mode.clone()));
        }
    }
    for run in baselines
        .iter_mut()
        .filter(|run| corrected.contains(&(run.level.clone(), run.mode.clone())))
    {
        run.caveats = match run.caveats.take() {
            Some(caveats) if caveats.starts_with(CORRECTED) => Some(caveats),
            Some(caveats) => Some(format!("{CORRECTED}. {caveats}")),
            None => Some(CORRECTED.into()),
        };
        // No baseline has this digest, so the next `run --evals` does score it again.
        experiment.baseline_rows = Digest::of(CORRECTED);
    }

    let mut columns = stored.columns().to_vec();
    let mut set = |name: &str, cell: fn(&BaselineRun) -> Option<&str>| -> Result<()> {
        columns[stored.schema().index_of(name)?] =
            Arc::new(StringViewArray::from_iter(baselines.iter().map(cell)));
        Ok(())
    };
    set("hardware", |run| run.hardware.as_deref())?;
    set("precision", |run| run.precision.as_deref())?;
    set("measurement_id", |run| run.measurement_id.as_deref())?;
    set("moved_from", |run| run.moved_from.as_deref())?;
    set("caveats", |run| run.caveats.as_deref())?;
    if columns != stored.columns() {
        let followed = RecordBatch::try_new(stored.schema(), columns)?;
        let file = draft.write(Table::Baselines, &followed).await?;
        experiment.tables.set(Table::Baselines, vec![file]);
    }
    Ok(())
}
