//! Puts a run's record together from its row and from what it refers to.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use super::types::{Comparison, Implementation, Project, Record, Replications, Run, WorkloadFacts};
use super::wording;
use crate::base::error::Result;
use crate::base::secrets::redact_json;
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, query};
use crate::manifest::{
    COMPARABILITY_FAMILY, COMPARATOR, Environment, PROTOCOL_FACTS, ProblemNames, RunMetadata,
    SYMBOL, UPSTREAM, file_url, protocol,
};
use crate::model::mode::Mode;
use crate::model::note::{Artifact, Note, NoteType, NotedMeasurement};
use crate::model::{faults, names};
use crate::tables::columns::cell;
use crate::tables::rows::{EnvironmentRow, HostRow};
use crate::tables::{RunRows, Table};

const ARTIFACTS: Query<Artifact> = query!("commands/artifacts");

#[derive(Default)]
pub struct Lookups {
    workloads: HashMap<String, WorkloadFacts>,
    environments: HashMap<String, Environment>,
    /// By source and host.
    labels: HashMap<(String, String), String>,
    /// By source.
    repositories: HashMap<String, String>,
    notes: Vec<Note>,
    /// By measurement.
    noted: HashMap<String, Vec<NotedMeasurement>>,
    artifacts: Vec<Artifact>,
}

impl Lookups {
    pub async fn load(engine: &Engine, revisions: &[Selected<'_>]) -> Result<Self> {
        let (dataset, mut lookups) = (&engine.dataset, Self::default());
        for at in revisions {
            for row in dataset
                .rows_at::<WorkloadFacts>(at.revision, Table::Workloads)
                .await?
            {
                lookups.workloads.insert(row.workload_digest.clone(), row);
            }
            for row in dataset
                .rows_at::<EnvironmentRow>(at.revision, Table::Environments)
                .await?
            {
                lookups
                    .environments
                    .insert(row.environment_digest, row.environment);
            }
            for row in dataset
                .rows_at::<HostRow>(at.revision, Table::Hosts)
                .await?
            {
                lookups
                    .labels
                    .insert((at.source.to_owned(), row.host), row.label);
            }
            let declarations = dataset.declarations_of(at.revision).await?;
            if let Some(repository) = declarations.repository.filter(|_| at.revision.is_in_git) {
                lookups
                    .repositories
                    .insert(at.source.to_owned(), repository);
            }
        }
        lookups.notes = dataset
            .rows_of_sources(&engine.snapshot, Table::Notes)
            .await?;
        if !lookups.notes.is_empty() {
            lookups.noted = dataset
                .rows_of_sources::<NotedMeasurement>(&engine.snapshot, Table::NotedMeasurements)
                .await?
                .into_iter()
                .into_group_map_by(|row| row.anchor.timing_id().clone());
            lookups.artifacts = engine.query(&ARTIFACTS).rows().await?;
        }
        Ok(lookups)
    }

    fn notes_on(&self, run: &Run) -> Vec<Note> {
        let ids = run.measurement_id.iter().chain(&run.moved_from);
        let noted = Vec::from_iter(ids.filter_map(|id| self.noted.get(id)).flatten());
        let is_on_run = |note: &&Note| noted.iter().any(|row| row.note_id == note.note_id);
        self.notes.iter().filter(is_on_run).cloned().collect()
    }

    /// `stored` is the run's one row.
    pub fn record(&self, mut run: Run, stored: &RunRows<'_>) -> Result<Record> {
        if let Some(extra) = &mut run.extra {
            *extra = redact_json(parsed(&extra)?).to_string();
        }
        let label = self
            .labels
            .get(&(run.source.clone(), run.host.clone()))
            .unwrap_or(&run.host);
        let mode = run.mode.parse::<Mode>().ok();
        let subject = format!(
            "{} · {}",
            names::problem_title(&run.problem),
            mode.map_or(&*run.mode, |mode| mode.title())
        );
        let title = format!("{subject} · {label}");
        let workload = run
            .workload_digest
            .as_ref()
            .and_then(|digest| self.workloads.get(digest));
        let environment = run
            .environment_digest
            .as_ref()
            .and_then(|digest| self.environments.get(digest));
        let protocol_manifest = run
            .samples
            .filter(|_| run.protocol_digest.is_some())
            .map(|samples| parsed(protocol(samples).text))
            .transpose()?;
        let environment_manifest = environment.map(|environment| {
            parsed(
                environment
                    .manifest(&run.host, label, run.hardware.as_deref())
                    .text,
            )
        });
        let repository = self.repositories.get(&run.source);
        let permalink = repository.map(|repository| file_url(repository, &run.revision, &run.file));
        let notes = self.notes_on(&run);
        let kinds = || notes.iter().map(|note| note.statement.kind);
        let count = |wanted: NoteType| kinds().filter(|kind| *kind == wanted).count();
        let is_attached =
            |artifact: &&Artifact| notes.iter().any(|note| note.note_id == artifact.note_id);
        let [_, _, primary_statistic] = PROTOCOL_FACTS;
        let mut record = Record {
            manifest: manifest(stored, label)?,
            citation: wording::citation(&run, &title, permalink.as_deref()),
            implementation: mode.map(|mode| Implementation {
                title: subject,
                symbol: SYMBOL,
                interface: mode.interface(),
            }),
            project: Project {
                name: "PyTorch",
                revision: environment.and_then(|environment| environment.torch.clone()),
            },
            comparison: Comparison {
                kind: "source_native",
                comparator: COMPARATOR,
                primary_statistic,
                family: COMPARABILITY_FAMILY,
            },
            licence: repository
                .is_some_and(|repository| repository == UPSTREAM)
                .then_some("MIT"),
            is_withdrawn: run.withdrawn,
            replications: Replications {
                reproduced: count(NoteType::Reproduced),
                could_not_reproduce: count(NoteType::CouldNotReproduce),
            },
            artifacts: self.artifacts.iter().filter(is_attached).cloned().collect(),
            protocol: protocol_manifest
                .as_ref()
                .map(|manifest| manifest["spec"].clone()),
            environment_manifest: environment_manifest.transpose()?,
            environment: environment.cloned(),
            workload: workload.cloned(),
            notices: Vec::new(),
            trials: None,
            efficiency: None,
            known_faults: faults::of_code(run.timed_code_digest.as_deref())
                .filter(|fault| fault.matters_in(&run.mode))
                .collect(),
            rivals: Vec::new(),
            elsewhere: Vec::new(),
            protocol_manifest,
            permalink,
            notes,
            title,
            run,
        };
        record.notices = wording::notices(&record);
        Ok(record)
    }
}

fn parsed(text: impl AsRef<[u8]>) -> Result<Value> {
    Ok(serde_json::from_slice(text.as_ref())?)
}

fn manifest(only_row: &RunRows<'_>, host_label: &str) -> Result<Option<Value>> {
    if cell(only_row.run_digest, 0).is_none() {
        return Ok(None);
    }
    let (level, problem, precision) = only_row.problem(0);
    let problem = &ProblemNames::new(level, problem, precision);
    let metadata = RunMetadata {
        problem,
        mode: only_row.mode(0)?,
        host_label,
        drift: only_row.drift(0),
    };
    let mut text = Vec::new();
    only_row.facts.of(0).write(&metadata, &mut text);
    parsed(text).map(Some)
}
