//! Keeps notes on their measurements when revisions are derived again, which can change the ids.

use std::collections::{BTreeSet, HashMap};

use super::stored::StoredRuns;
use crate::base::error::Result;
use crate::dataset::{Draft, SourceState};
use crate::model::note::NotedMeasurement;
use crate::tables::Table;

pub async fn follow_measurements(draft: &Draft, state: &mut SourceState, rebuilt: &[String]) -> Result<()> {
    let dataset = draft.dataset();
    let mut noted: Vec<NotedMeasurement> = dataset.rows(&state.tables, Table::NotedMeasurements).await?;
    let mut has_changed = false;
    for revision in rebuilt.iter().filter_map(|id| state.revision(id)) {
        let anchors: Vec<_> = noted
            .iter_mut()
            .map(|row| &mut row.anchor)
            .filter(|anchor| anchor.revision == revision.id)
            .collect();
        let files: BTreeSet<String> = anchors.iter().map(|anchor| anchor.file.clone()).collect();
        let files: BTreeSet<&str> = files.iter().map(String::as_str).collect();
        let runs = StoredRuns::load(dataset, &*dataset.partition(&revision.partition).await?, &files).await?;
        let runs = runs.columns()?;
        let named =
            files.iter().flat_map(|file| runs.of_file(file).map(move |run| ((*file, run.name()), run)));
        let by_name: HashMap<_, _> = named.collect();
        for anchor in anchors {
            let run = by_name.get(&(&*anchor.file, (&*anchor.level, &*anchor.problem)));
            if let Some(id) = run
                .and_then(|run| run.measurement_id())
                .filter(|id| *id != anchor.measurement_id)
                .map(str::to_owned)
            {
                (anchor.measurement_id, has_changed) = (id, true);
            }
        }
    }
    if has_changed {
        state.tables.set(Table::NotedMeasurements, draft.write_rows(Table::NotedMeasurements, &noted).await?);
    }
    Ok(())
}
