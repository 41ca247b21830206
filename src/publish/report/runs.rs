//! The list of runs, and each run's page.

use minijinja::context;

use super::addresses::{run_json, run_page};
use super::axis::Axis;
use super::chart::{ACROSS, Chart, Line, UPWARD};
use super::contents::Contents;
use super::coverage::Depth;
use super::notes::Notes;
use super::site::Site;
use crate::analysis::record::{self, Record};
use crate::base::error::Result;
use crate::base::secrets::redact_json;
use crate::dataset::select;
use crate::dataset::trials::FileTrials;
use crate::model::trials::Spread;

/// Gives how many runs have a page.
pub async fn write(site: &mut Site, contents: &Contents<'_>) -> Result<usize> {
    let (engine, coverage) = (contents.engine, &contents.coverage);
    let hosts = coverage.down_to(Depth::RunPages);
    let runs = Vec::from_iter(hosts.flat_map(|host| &host.runs));
    site.page("runs.html", "runs.html", context! { runs })?;

    let subjects = coverage.runs(engine, Depth::RunPages).await?;
    let inputs = record::Inputs {
        subjects: &subjects,
        peers: &subjects,
        paired_history: &contents.paired_history().await?,
    };
    let mut records =
        record::of_subjects(engine, inputs, &coverage.revisions(Depth::RunPages)).await?;
    records.sort_by(|a, b| (&a.run.source, &a.run.file).cmp(&(&b.run.source, &b.run.file)));
    for of_file in
        records.chunk_by_mut(|a, b| (&a.run.source, &a.run.file) == (&b.run.source, &b.run.file))
    {
        let mut trials = FileTrials::default();
        if let Some(Record { run, .. }) =
            of_file.iter().find(|record| record.run.steady_ms.is_some())
        {
            let at = select::revision(&engine.snapshot, Some(&run.source), &run.revision)?;
            trials = FileTrials::read(&engine.dataset, at.revision, &run.file).await?;
        }
        for record in of_file {
            write_page(site, record, &trials, &contents.notes)?;
        }
    }
    Ok(records.len())
}

fn write_page(
    site: &mut Site,
    record: &mut Record,
    trials: &FileTrials,
    notes: &Notes,
) -> Result<()> {
    let trials = trials.of(&record.run.level, &record.run.problem);
    record.trials = Spread::of(trials);
    record.notes.clear();
    let run = &record.run;
    let notes = notes.on(run.measurement_id.iter().chain(&run.moved_from));

    let (source, id) = (&run.source, &run.external_id);
    let manifests = record
        .manifests()
        .into_iter()
        .map(|(title, manifest)| (title, format!("{manifest:#}")));
    let content = context! {
        record => &*record,
        headline => record.headline(),
        notices => record.lasting_notices(),
        sections => record.sections(),
        elsewhere_note => record.elsewhere_note(),
        manifests => Vec::from_iter(manifests),
        trials_chart => trials_chart(trials),
        notes => &notes,
    };
    site.page(&run_page(source, id), "run.html", content)?;

    let mut json = redact_json(serde_json::to_value(&*record)?);
    json["notes"] = notes.iter().map(|note| note.note_id.as_str()).collect();
    site.staging
        .add(&run_json(source, id), format!("{json:#}\n"))
}

fn trials_chart(trials: &[f64]) -> Option<Chart> {
    let timed = || (1..).zip(trials).filter(|(_, ms)| **ms > 0.0);
    timed().nth(1)?;
    let x = Axis::linear("Trial, in the order of timing", trials.len() as f64, ACROSS);
    let y = Axis::log("Time (ms, log scale)", timed().map(|(_, ms)| *ms), UPWARD);
    let mut chart = Chart::new("The time of each trial", x, y);
    let places = Vec::from_iter(timed().map(|(number, ms)| chart.place(f64::from(number), *ms)));
    chart.lines.push(Line::through(&places, 0));
    Some(chart)
}
