//! Adds a note to the dataset, or takes one back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{BinaryArray, StringViewArray};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::commit::commit_and_refresh;
use crate::analysis::target;
use crate::base::digest::Digest;
use crate::base::error::{Context, Error, Result};
use crate::base::{limits, time};
use crate::dataset::transaction::{Change, Staged, Transaction};
use crate::dataset::{DataFile, Dataset, Draft, SourceState};
use crate::engine::{Engine, Options};
use crate::model::note::{Artifact, Note, NoteType, NotedMeasurement, Statement, TargetKind};
use crate::tables::{Table, columns, rows};

#[derive(Debug, thiserror::Error)]
enum NoteError {
    #[error("{path} {}", limits::too_large(limits::ARTIFACT_BYTES))]
    AttachmentTooLarge { path: PathBuf },
    #[error("an incident cannot be withdrawn; mark it `expected`, or withdraw HOST@REV")]
    WithdrawnIncident,
    #[error("there is no note {note_id:?}; the `notes` table lists them")]
    NotFound { note_id: String },
}

impl From<NoteError> for Error {
    fn from(error: NoteError) -> Self {
        match error {
            NoteError::WithdrawnIncident => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

pub struct Attachment {
    name: String,
    bytes: Vec<u8>,
}

impl Attachment {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = limits::read_within(path, limits::ARTIFACT_BYTES)
            .context(format_args!("cannot read {}", path.display()))?;
        let bytes = bytes.ok_or_else(|| NoteError::AttachmentTooLarge { path: path.into() })?;
        Ok(Self {
            name: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            bytes,
        })
    }

    /// Each has a file of its own, so that a later note copies none of them.
    async fn write(&self, draft: &Draft, note_id: &str) -> Result<DataFile> {
        let artifact = Artifact {
            note_id: note_id.into(),
            media_type: mime_guess::from_path(&self.name)
                .first_or_octet_stream()
                .to_string(),
            name: self.name.clone(),
            digest: Digest::of(&self.bytes).to_string(),
            size: self.bytes.len() as u64,
        };
        let described = rows::to_batch(Table::Artifacts.schema(), &[artifact])?;
        let bytes = BinaryArray::from_iter_values([&self.bytes]);
        let row = columns::with(&described, "bytes", Arc::new(bytes))?;
        draft.write(Table::Artifacts, &row).await
    }
}

#[derive(Serialize)]
pub struct Noted {
    #[serde(flatten)]
    pub note: Note,
    pub measurements: usize,
    /// The date of the revision that it lies on, which may be earlier than the day that was named.
    pub observed_at: Option<DateTime<Utc>>,
    pub snapshot: u64,
}

impl Noted {
    fn new(note: Note, measurements: usize, state: &SourceState, snapshot: u64) -> Self {
        // An incident's name has no revision.
        let revision = note
            .target
            .rsplit_once('@')
            .and_then(|(_, id)| state.revision(id));
        Self {
            observed_at: revision.map(|revision| revision.observed_at),
            note,
            measurements,
            snapshot,
        }
    }
}

/// A source's notes, to be changed and written again.
struct Notebook {
    notes: Vec<Note>,
    measurements: Vec<NotedMeasurement>,
    artifacts: Vec<DataFile>,
}

impl Notebook {
    async fn load(dataset: &Dataset, state: &SourceState) -> Result<Self> {
        Ok(Self {
            notes: dataset.rows(&state.tables, Table::Notes).await?,
            measurements: dataset
                .rows(&state.tables, Table::NotedMeasurements)
                .await?,
            artifacts: state.tables.of(Table::Artifacts).to_vec(),
        })
    }

    async fn write(self, change: &mut Change, source: &str, draft: Draft) -> Result<()> {
        let notes = draft.write_rows(Table::Notes, &self.notes).await?;
        let measurements = draft
            .write_rows(Table::NotedMeasurements, &self.measurements)
            .await?;
        let tables = &mut change.next.sources.entry(source.into()).or_default().tables;
        tables.set(Table::Notes, notes);
        tables.set(Table::NotedMeasurements, measurements);
        tables.set(Table::Artifacts, self.artifacts);
        change.drafts.push(draft);
        Ok(())
    }
}

pub async fn add(
    dataset: &Dataset,
    argument: &str,
    statement: &Statement,
    attachments: &[Attachment],
    options: &Options,
) -> Result<Noted> {
    let note_id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
    let mut last_draft: Option<Draft> = None;
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let draft = transaction.draft();
        if let Some(overtaken) = last_draft.replace(draft.clone()) {
            overtaken.discard().await;
        }
        let head = transaction.existing_head()?;
        let engine = Engine::new(dataset.clone(), head.clone(), options).await?;
        let target = target::find(&engine, argument).await?;
        if (statement.kind, target.kind) == (NoteType::Withdrawn, TargetKind::Incident) {
            return Err(NoteError::WithdrawnIncident.into());
        }
        let note = Note {
            note_id: note_id.clone(),
            statement: statement.clone(),
            created_at: time::now(),
            source: target.source,
            target: target.name,
            target_kind: target.kind,
        };
        let state = head.source(&note.source)?;
        let mut notebook = Notebook::load(dataset, state).await?;
        notebook.notes.push(note.clone());
        let measurements = target.anchors.len();
        for anchor in target.anchors {
            notebook.measurements.push(NotedMeasurement {
                note_id: note_id.clone(),
                kind: statement.kind,
                anchor,
            });
        }
        for attachment in attachments {
            let file = attachment.write(&draft, &note_id).await?;
            notebook.artifacts.push(file);
        }
        let mut change = transaction.change(format!(
            "{}: added the note {note_id} ({})",
            note.source, statement.kind
        ));
        notebook.write(&mut change, &note.source, draft).await?;
        let noted = Noted::new(note, measurements, state, change.next.number);
        Ok((Staged::Commit(change), noted))
    });
    Ok(outcome.await?.result)
}

pub async fn remove(dataset: &Dataset, note_id: &str) -> Result<Noted> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let head = transaction.existing_head()?;
        let notes: Vec<Note> = dataset.rows_of_sources(head, Table::Notes).await?;
        let note = notes.into_iter().find(|note| note.note_id == note_id);
        let note = note.ok_or_else(|| NoteError::NotFound {
            note_id: note_id.into(),
        })?;
        let state = head.source(&note.source)?;
        let mut notebook = Notebook::load(dataset, state).await?;
        notebook.notes.retain(|other| other.note_id != note_id);
        let measurements = notebook
            .measurements
            .extract_if(.., |row| row.note_id == note_id)
            .count();
        for file in std::mem::take(&mut notebook.artifacts) {
            if !is_attached_to(dataset, &file, note_id).await? {
                notebook.artifacts.push(file);
            }
        }
        let mut change = transaction.change(format!("{}: removed the note {note_id}", note.source));
        let draft = transaction.draft();
        notebook.write(&mut change, &note.source, draft).await?;
        let noted = Noted::new(note, measurements, state, change.next.number);
        Ok((Staged::Commit(change), noted))
    });
    Ok(outcome.await?.result)
}

/// Gives the notes of a source that is forgotten to the forks that hold the same revisions.
pub(super) async fn hand_over(
    dataset: &Dataset,
    transaction: &Transaction,
    forgotten: &SourceState,
    change: &mut Change,
) -> Result<()> {
    let mut left = Notebook::load(dataset, forgotten).await?;
    for (heir, state) in change.next.sources.clone() {
        let is_held = |row: &mut NotedMeasurement| state.revision(&row.anchor.revision).is_some();
        let mut rows: Vec<_> = left.measurements.extract_if(.., is_held).collect();
        let is_handed_over = |note: &mut Note| rows.iter().any(|row| row.note_id == note.note_id);
        let notes: Vec<Note> = left.notes.extract_if(.., is_handed_over).collect();
        if notes.is_empty() {
            continue;
        }
        rows.retain(|row| notes.iter().any(|note| note.note_id == row.note_id));
        let mut notebook = Notebook::load(dataset, &state).await?;
        for mut row in rows {
            row.anchor.source.clone_from(&heir);
            notebook.measurements.push(row);
        }
        for note in notes {
            for file in &left.artifacts {
                if is_attached_to(dataset, file, &note.note_id).await? {
                    notebook.artifacts.push(file.clone());
                }
            }
            notebook.notes.push(Note {
                source: heir.clone(),
                ..note
            });
        }
        notebook.write(change, &heir, transaction.draft()).await?;
    }
    Ok(())
}

async fn is_attached_to(dataset: &Dataset, artifact: &DataFile, note_id: &str) -> Result<bool> {
    let wanted = Table::Artifacts.schema_of(&["note_id"])?;
    let rows = dataset.decode(artifact, &wanted, None).await?;
    Ok(columns::typed::<StringViewArray>(&rows, "note_id")?
        .iter()
        .any(|id| id == Some(note_id)))
}
