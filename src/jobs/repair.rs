//! Brings a damaged dataset back to one that `verify` accepts, without any source.
//!
//! What can be done about a damaged file depends on what it held:
//!
//! | Damaged | Remedy |
//! |---|---|
//! | the newest snapshot | its copy in `current.json`, or else the newest that can be read |
//! | a file that is stored twice | its twin |
//! | derived rows | derive the revision again from its stored source files |
//! | stored source files | keep the rows, and let the next run fetch the files again |
//! | both, or the list of a revision's files | give the revision up, and say so |
//!
//! The first two are restored in place, by `dataset/salvage.rs`. The rest is one ordinary commit.
//! Last, the older snapshots that can no longer be read whole are dropped, and `current/` is written
//! again. A dry run does the same work in a temporary folder, and so reports the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::commit::refresh_after;
use super::options::RunOptions;
use super::source_job::SourceJob;
use super::source_report::SourceReport;
use super::update::SourceUpdate;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::words::{count, short, some_of};
use crate::dataset::compact::{Effort, compact};
use crate::dataset::packs::RevisionFiles;
use crate::dataset::salvage::{Dropping, LostSnapshot, Salvage};
use crate::dataset::transaction::{Staged, transact};
use crate::dataset::{
    Current, DataFile, Dataset, Draft, EvalSource, Partition, Revision, SourceState,
    partition_files, salvage,
};
use crate::publish::current::Refresh;
use crate::tables::Table;

#[derive(Default, Serialize)]
pub struct Repaired {
    pub snapshot: u64,
    pub dry_run: bool,
    /// What was wrong, and how it was put right.
    pub mended: Vec<String>,
    /// What could not be restored, each with what to do about it.
    pub lost: Vec<String>,
    /// Older snapshots that could no longer be read whole.
    pub snapshots_dropped: Vec<u64>,
    /// Whether it gave up stored bytes that no table shows.
    #[serde(skip)]
    has_given_up_bytes: bool,
}

pub async fn repair(dataset: &Dataset, dry_run: bool, progress: &Progress) -> Result<Repaired> {
    mend(dataset, dry_run, Dropping::Any, progress).await
}

async fn mend(
    dataset: &Dataset,
    dry_run: bool,
    dropping: Dropping,
    progress: &Progress,
) -> Result<Repaired> {
    let dataset = &if dry_run {
        dataset.rehearsal()?
    } else {
        dataset.clone()
    };
    progress.step(format!("checking {}", dataset.location()), 1);
    let mut salvage = Salvage::new(dataset);
    let lost_snapshot = salvage.restore_head().await?;
    let outcome = transact(dataset, async |transaction| {
        let (head, draft) = (transaction.existing_head()?, transaction.draft());
        let mut repairer = Repairer {
            salvage: &mut salvage,
            draft: &draft,
            progress,
            report: Repaired::default(),
        };
        let mut change = transaction.change("repair: mended damaged files".into());
        for (name, state) in &mut change.next.sources {
            *state = repairer.source(name, state).await?;
        }
        for (name, source) in &mut change.next.evals {
            repairer.experiments(name, source).await?;
        }
        let mut report = repairer.report;
        let next = &mut change.next;
        for damage in salvage.damage_in(&head.tables).await?.into_values() {
            next.tables.set(Table::Revisions, Vec::new());
            report.mended.push(format!("{damage}: written again"));
        }
        let is_changed = (&next.sources, &next.evals, &next.tables)
            != (&head.sources, &head.evals, &head.tables);
        if !is_changed || dry_run {
            return Ok((Staged::Nothing, (report, is_changed)));
        }
        change.drafts.push(draft);
        Ok((Staged::Commit(change), (report, true)))
    })
    .await?;

    let (mut report, is_changed) = outcome.result;
    (report.snapshot, report.dry_run) = (outcome.snapshot, dry_run);
    let newest = outcome.snapshot + u64::from(dry_run && is_changed);
    report.snapshots_dropped = salvage.drop_damaged_snapshots(newest, dropping).await?;
    if let Some(LostSnapshot {
        number,
        replaced_by,
    }) = lost_snapshot
    {
        let state = replaced_by.map_or("empty".into(), |older| format!("as at snapshot {older}"));
        report.lost.push(format!("snapshot {number} is lost, and the dataset is {state}. `kernlake run` fetches again what the sources still have; notes written since must be written again"));
    }
    let mended = &mut report.mended;
    for path in &salvage.restored {
        mended.push(format!("{path}: restored from its copy"));
    }
    for path in damaged_current_files(dataset).await? {
        mended.push(format!("{path}: written again"));
    }
    if !dry_run {
        let what = Refresh {
            reads_files: true,
            ..Refresh::default()
        };
        refresh_after(dataset, report.snapshot, &what, progress).await?;
    }
    Ok(report)
}

/// For a run: mends missing files where that loses nothing, and otherwise refuses to go on.
///
/// A file may be away only for a moment, as on a slow mount, so only `repair` gives one up.
pub async fn mend_missing_files(dataset: &Dataset, options: &RunOptions) -> Result<Vec<String>> {
    let Some(head) = dataset.head_to_build_on().await? else {
        return Ok(Vec::new());
    };
    let damage = match salvage::check_presence(dataset, &head).await {
        Err(damage @ Error::Damaged { .. }) => damage,
        checked => return checked.map(|()| Vec::new()),
    };
    if options.dry_run {
        return Err(damage);
    }
    let rehearsed = mend(dataset, true, Dropping::OnlyRedundant, &Progress::Silent).await?;
    if !rehearsed.lost.is_empty() || rehearsed.has_given_up_bytes {
        return Err(damage);
    }
    let repaired = mend(dataset, false, Dropping::OnlyRedundant, &options.progress).await?;
    let mut lines = repaired.mended;
    lines.extend(repaired.lost);
    if !repaired.snapshots_dropped.is_empty() {
        lines.push(format!(
            "dropped the snapshots that needed those files: {}",
            some_of(repaired.snapshots_dropped, 8)
        ));
    }
    Ok(lines)
}

async fn damaged_current_files(dataset: &Dataset) -> Result<Vec<String>> {
    let current = match Current::load(dataset).await {
        Ok(Some(current)) => current,
        Ok(None) | Err(Error::Damaged { .. }) => {
            return Ok(vec![crate::dataset::CURRENT_INDEX.into()]);
        }
        Err(error) => return Err(error),
    };
    let mut damaged = Vec::new();
    for (path, file) in current.files {
        if dataset.store().digest(&path).await? != Some(file.digest) {
            damaged.push(path);
        }
    }
    Ok(damaged)
}

struct Repairer<'a, 'b> {
    salvage: &'a mut Salvage<'b>,
    draft: &'a Draft,
    progress: &'a Progress,
    report: Repaired,
}

/// What is to become of a revision.
enum Verdict {
    Sound,
    /// Only derived files are damaged.
    Derive {
        damage: String,
    },
    /// Only packs are, so its rows stay. These are the files whose bytes are gone.
    LacksFiles {
        damage: String,
        files: Vec<String>,
    },
    Lost {
        damage: String,
    },
}

/// What went with one damaged pack.
#[derive(Default)]
struct LostBytes {
    files: BTreeSet<String>,
    revisions: Vec<String>,
}

impl Repairer<'_, '_> {
    async fn source(&mut self, name: &str, before: &SourceState) -> Result<SourceState> {
        let mut state = SourceState {
            revisions: Vec::new(),
            forgotten_parents: Vec::new(),
            ..before.clone()
        };
        for parent in &before.forgotten_parents {
            if matches!(self.judge(parent).await?, Verdict::Sound) {
                state.forgotten_parents.push(parent.clone());
            } else {
                self.report.has_given_up_bytes = true;
                self.report.lost.push(format!(
                    "a forgotten revision of {name}, {}, is damaged, so the timings that remain from it lose their dates and take the conditions of the next revision. Only a backup has them",
                    short(&parent.id)
                ));
            }
        }
        // Revisions share files, so each damaged one is reported once.
        let mut without_bytes: BTreeMap<String, LostBytes> = BTreeMap::new();
        let mut derived_again: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for mut revision in before.revisions.iter().cloned() {
            let id = short(&revision.id).to_owned();
            match self.judge(&revision).await? {
                Verdict::Sound => {}
                Verdict::Derive { damage } => {
                    revision.recipe = Digest::of("stale");
                    derived_again.entry(damage).or_default().push(id);
                }
                Verdict::LacksFiles { damage, files } => {
                    revision.lacks_files = true;
                    let lost = without_bytes.entry(damage).or_default();
                    lost.files.extend(files);
                    lost.revisions.push(id);
                }
                Verdict::Lost { damage } => {
                    let remedy = if revision.is_in_git {
                        "`kernlake run` fetches it again"
                    } else {
                        "A directory keeps no history, so only a backup has it"
                    };
                    self.report.lost.push(format!(
                        "{damage}, so the revision {id} of {name} is lost, with {}. {remedy}",
                        count(revision.counts.runs, "run")
                    ));
                    state.absent_recipes.insert(revision.id, revision.recipe);
                    continue;
                }
            }
            state.revisions.push(revision);
        }
        let mut needs_deriving = !derived_again.is_empty();
        for (damage, revisions) in derived_again {
            self.report.mended.push(format!(
                "{damage}: {name} at {} is derived again",
                some_of(revisions, 4)
            ));
        }
        for (damage, LostBytes { files, revisions }) in without_bytes {
            let (files, revisions) = (some_of(files, 4), some_of(revisions, 4));
            self.report.lost.push(format!("{damage}, so the stored bytes of {files} are lost for {name} at {revisions}. Their rows stay, and `kernlake run` stores the bytes again if the source still has them"));
        }
        let has_lost_some = state.stored_revisions().count() < before.stored_revisions().count();
        self.unlist_damaged_files(&mut state).await?;
        needs_deriving |= self.own_tables(name, &mut state).await?;
        if needs_deriving {
            state = self.derive(name, state).await?;
        }
        if has_lost_some {
            compact(self.draft, &mut state, Effort::Least).await?;
        }
        Ok(state)
    }

    async fn judge(&mut self, revision: &Revision) -> Result<Verdict> {
        if let Some(damage) = self.salvage.damage_of(&revision.partition).await? {
            return Ok(Verdict::Lost { damage });
        }
        let dataset = self.draft.dataset();
        let partition = dataset.partition(&revision.partition).await?;
        let damage = self.salvage.damage_in(&partition.tables).await?;
        if damage.is_empty() {
            return Ok(Verdict::Sound);
        }
        let first_in = |parts: &[i64], is_wanted: fn(Table) -> bool| {
            let is_own = |file: &DataFile| {
                revision.contents.is_none() || parts.iter().any(|part| file.parts.contains(part))
            };
            let mut own = partition
                .tables
                .all()
                .filter(|(table, file)| is_wanted(*table) && is_own(file));
            own.find_map(|(_, file)| damage.get(&file.path).cloned())
        };
        if let Some(damage) = first_in(revision.contents.as_slice(), |table| {
            table == Table::Contents
        }) {
            return Ok(Verdict::Lost { damage });
        }
        let parts = dataset.parts_of(revision).await?;
        if let Some(damage) = first_in(&parts, |table| table == Table::Files) {
            return Ok(Verdict::Lost { damage });
        }
        let kept = RevisionFiles::of_revision(dataset, revision).await?;
        let in_damaged_packs = Vec::from_iter(
            kept.0
                .iter()
                .filter_map(|file| Some((file, damage.get(file.pack.as_ref()?)?))),
        );
        let derived = first_in(&parts, |table| table != Table::Packs);
        Ok(match (in_damaged_packs.first(), derived) {
            (None, None) => Verdict::Sound,
            (None, Some(damage)) if !revision.lacks_files => Verdict::Derive { damage },
            (Some((_, pack)), None) => Verdict::LacksFiles {
                damage: (*pack).clone(),
                files: in_damaged_packs
                    .iter()
                    .map(|(file, _)| file.file.clone())
                    .collect(),
            },
            (_, Some(derived)) => Verdict::Lost {
                damage: format!(
                    "{derived}, and stored files that it was derived from are damaged too"
                ),
            },
        })
    }

    /// Writes each partition that lists a damaged file again, without it.
    async fn unlist_damaged_files(&mut self, state: &mut SourceState) -> Result<()> {
        let mut mended = BTreeMap::new();
        for file in partition_files(&Vec::from_iter(state.stored_revisions())) {
            let mut partition = Partition::clone(&*self.draft.dataset().partition(file).await?);
            let damage = self.salvage.damage_in(&partition.tables).await?;
            if !damage.is_empty() {
                let tables = &mut partition.tables;
                tables.remove(|file| damage.contains_key(&file.path));
                let written = self.draft.write_partition(&partition).await?;
                mended.insert(file.path.clone(), written);
            }
        }
        for revision in state
            .forgotten_parents
            .iter_mut()
            .chain(&mut state.revisions)
        {
            if let Some(file) = mended.get(&revision.partition.path) {
                revision.partition = file.clone();
            }
        }
        Ok(())
    }

    /// The tables that belong to the source and to no revision. Gives whether one must be derived again.
    async fn own_tables(&mut self, name: &str, state: &mut SourceState) -> Result<bool> {
        let damage = self.salvage.damage_in(&state.tables).await?;
        let mut needs_deriving = false;
        for (table, file) in state.tables.clone().all() {
            let Some(damage) = damage.get(&file.path) else {
                continue;
            };
            match table {
                Table::FileVersions => self.report.mended.push(format!("{damage}: it is no longer needed")),
                Table::Packs => {
                    state.tip_modules = Some(Digest::of("stale"));
                    self.report.has_given_up_bytes = true;
                    self.report.mended.push(format!("{damage}: the next run stores the modules of the newest commit of {name} again"));
                }
                Table::TipModules | Table::TipCosts => {
                    (state.tip_modules, needs_deriving) = (None, true);
                    self.report.mended.push(format!("{damage}: until the next run, the modules of the newest revision of {name} are used for its newest commit"));
                }
                Table::Artifacts => self.report.lost.push(format!("{damage}, so a file that was attached to a note of {name} is lost. Attach it to a new note")),
                _ => {
                    state.tables.0.retain(|table, _| !matches!(table, Table::Notes | Table::NotedMeasurements));
                    self.report.lost.push(format!("{damage}, so the notes of {name} are lost. Write them again"));
                }
            }
        }
        state.tables.remove(|file| damage.contains_key(&file.path));
        Ok(needs_deriving)
    }

    async fn experiments(&mut self, name: &str, source: &mut EvalSource) -> Result<()> {
        for (experiment, stored) in source.experiments.clone() {
            let Some((_, damage)) = self.salvage.damage_in(&stored.tables).await?.pop_first()
            else {
                continue;
            };
            let baseline = &stored.baseline;
            let against = format!("{}@{}", baseline.host, short(&baseline.revision));
            self.report.lost.push(format!("{damage}, so the experiment {experiment} of {name} is lost. `kernlake run --evals` reads it again from {}; it was scored against {against}", source.origin));
            source.experiments.remove(&experiment);
        }
        Ok(())
    }

    /// Each stale revision is derived under the declarations that it had, so no condition changes.
    async fn derive(&self, name: &str, state: SourceState) -> Result<SourceState> {
        let options = RunOptions {
            progress: self.progress.clone(),
            ..RunOptions::default()
        };
        let mut report = SourceReport {
            name: name.into(),
            ..SourceReport::default()
        };
        SourceUpdate {
            job: &SourceJob::default(),
            options: &options,
            draft: self.draft,
            state,
            seen_tip: None,
            last_head: None,
            report: &mut report,
        }
        .run(None)
        .await
    }
}
