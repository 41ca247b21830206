//! Derives a revision's partition from its kept files, its declarations and its ancestors' partitions.

mod ancestry;
mod anchors;
mod conditions;
mod entries;
mod group;
mod grouping;
mod host_files;
mod host_review;
mod identities;
mod modules;
mod objects;
mod recording;
mod replaced;
mod review;
pub mod stand_ins;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::modules::ObjectTables;
use crate::base::digest::Digest;
pub use ancestry::{Ancestry, FileVersions};
pub use anchors::{follow_baselines, follow_measurements};
use arrow::array::RecordBatch;
pub use modules::{ModuleCache, set_tip};
pub use replaced::replaced;
use serde::Serialize;

use self::group::Group;
use self::grouping::{GroupPlan, PlannedFile};
use self::host_files::HostFiles;
use self::objects::Objects;
use crate::base::error::{Result, failed};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::words::{count, short};
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Counts, DataFile, Draft, Partition, TableFiles};
use crate::engine::checks;
use crate::engine::checks::References;
use crate::model::declarations::Declarations;
use crate::model::finding::Finding;
use crate::model::history::Commit;
use crate::model::layout::FileKind;
use crate::model::names;
use crate::store::IN_FLIGHT;
use crate::tables::rows::{FileRow, FindingRow, HostRow, InRevision};
use crate::tables::{Table, rows};

/// Raise this when the same files would give other rows. Each stored partition is then rebuilt.
pub const RULES_VERSION: u32 = 3;
/// The version of the rules since which a dataset records what `changes --new` has shown.
pub const RECORDS_NEWS_SINCE: u32 = 3;

pub struct Derivation {
    pub source: String,
    pub commit: Commit,
    pub declarations: Declarations,
    pub keeps_format_1_conditions: bool,
    pub kept: Arc<RevisionFiles>,
    pub ancestry: Ancestry,
    pub draft: Draft,
}

pub struct Derived {
    pub partition: DataFile,
    pub counts: Counts,
    pub findings: Vec<Finding>,
    /// The modules that new entries say they timed, and that were not among its files.
    pub unseen_modules: BTreeSet<Digest>,
}

/// What every group of one revision shares.
struct Shared {
    revision: Derivation,
    objects: Objects,
    host_files: HostFiles,
    stem: String,
}

impl Shared {
    async fn new(
        revision: Derivation,
        host_files: HostFiles,
        modules: &mut ModuleCache,
    ) -> Result<Self> {
        let objects = Objects::new(&revision, modules).await?;
        Ok(Self {
            stem: revision.draft.stem(),
            objects,
            host_files,
            revision,
        })
    }

    fn table<T: Serialize>(
        &self,
        table: Table,
        rows: impl IntoIterator<Item = T>,
    ) -> Result<RecordBatch> {
        let (source, revision) = (&*self.revision.source, &*self.revision.commit.id);
        let rows: Vec<_> = rows
            .into_iter()
            .map(|row| InRevision {
                source,
                revision,
                row,
            })
            .collect();
        rows::to_batch(table.schema(), &rows)
    }

    fn must_hold(&self, failures: Vec<String>) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        let revision = short(&self.revision.commit.id);
        Err(failed!(
            "a data check failed at {revision}, so nothing was committed: {}",
            failures.join("; ")
        ))
    }
}

impl Derivation {
    pub async fn run(self, modules: &mut ModuleCache, progress: &Progress) -> Result<Derived> {
        let host_files = HostFiles::read(&self).await?;
        let plans = grouping::groups(&self, &host_files);
        let hosts = hosts(&plans);
        let files = count(
            plans.iter().map(|plan| plan.files.len()).sum::<usize>(),
            "timing file",
        );
        progress.step(
            format!(
                "{}: ranking {} ({files})",
                self.source,
                short(&self.commit.id)
            ),
            plans.len(),
        );

        let shared = Arc::new(Shared::new(self, host_files, modules).await?);
        let jobs = plans.into_iter().enumerate().map(|(index, plan)| {
            let (shared, progress) = (shared.clone(), progress.clone());
            async move {
                group::derive(&shared, index, plan)
                    .await
                    .inspect(|_| progress.advance())
            }
        });
        let groups = parallel::all(parallel::workers() + 1, jobs.collect::<Vec<_>>()).await?;
        finish(&shared, &hosts, groups, &mut modules.object_tables).await
    }
}

/// Has another core plan every query of an ingest on an empty revision, while the real files are still being read.
pub fn warm_up() {
    let nothing = Derivation {
        source: String::new(),
        commit: Commit::default(),
        declarations: Declarations::default(),
        keeps_format_1_conditions: false,
        kept: Arc::default(),
        ancestry: Ancestry::default(),
        draft: Draft::in_memory(),
    };
    // Nobody waits for it: a query that cannot be planned fails the first real group too.
    tokio::spawn(async move {
        let shared =
            Shared::new(nothing, HostFiles::default(), &mut ModuleCache::default()).await?;
        group::plan_queries(&shared).await
    });
}

fn hosts(plans: &[GroupPlan]) -> Vec<HostRow> {
    let mut files: Vec<_> = plans.iter().flat_map(|plan| &plan.files).collect();
    files.dedup_by_key(|file| &file.host);
    let row = |file: &PlannedFile| HostRow {
        host: file.host.clone(),
        label: file
            .declared
            .label
            .clone()
            .unwrap_or_else(|| names::published_label(&file.host).into()),
    };
    files.into_iter().map(row).collect()
}

/// Writes the small tables and the partition that lists it all.
async fn finish(
    shared: &Shared,
    hosts: &[HostRow],
    groups: Vec<Group>,
    last: &mut Option<ObjectTables>,
) -> Result<Derived> {
    let Derivation {
        source,
        commit,
        declarations,
        kept,
        draft,
        ..
    } = &shared.revision;
    let mut tables = BTreeMap::from([(Table::Packs, kept.packs.clone())]);
    let (mut references, mut learned) = (References::default(), Vec::new());
    let mut counts = Counts {
        hosts: hosts.len() as u64,
        ..Counts::default()
    };
    for group in groups {
        tables.entry(Table::Runs).or_default().push(group.runs);
        tables
            .entry(Table::Speedups)
            .or_default()
            .push(group.speedups);
        references.merge(group.references);
        counts.add(group.learned.counts);
        learned.push(group.learned);
    }
    let mut files: Vec<FileRow> = learned
        .iter()
        .flat_map(|group| &group.files)
        .cloned()
        .collect();
    let findings = review::findings(shared, &files, &learned).await?;
    files.extend(
        kept.files
            .iter()
            .filter(|file| file.kind != FileKind::Timing)
            .cloned(),
    );
    files.sort_by(|a, b| (&a.file, a.kind).cmp(&(&b.file, b.kind)));

    let fingerprint = shared.objects.fingerprint();
    let mut objects = match last.take().filter(|last| last.fingerprint == fingerprint) {
        Some(same) => same,
        None => ObjectTables {
            fingerprint,
            batches: shared.objects.tables()?,
            files: Vec::new(),
        },
    };
    tables.extend(objects.files.clone());
    let mut small = objects.batches.clone();
    small.insert(Table::Hosts, shared.table(Table::Hosts, hosts)?);
    small.insert(Table::Files, shared.table(Table::Files, &files)?);
    let finding_rows = findings.iter().map(|finding| FindingRow {
        severity: finding.code.severity(),
        finding,
    });
    small.insert(
        Table::Findings,
        shared.table(Table::Findings, finding_rows)?,
    );
    let unwritten = small
        .clone()
        .into_iter()
        .filter(|(table, _)| !tables.contains_key(table));
    let writes = unwritten.map(|(table, batch)| {
        let (draft, stem) = (draft.clone(), shared.stem.clone());
        async move { Ok((table, vec![draft.write(table, &stem, 0, &batch).await?])) }
    });
    let (written, failures) = tokio::join!(
        parallel::all(IN_FLIGHT, writes.collect::<Vec<_>>()),
        checks::of_revision(&small, &references)
    );
    shared.must_hold(failures?)?;
    tables.extend(written?);
    objects.files = objects
        .batches
        .keys()
        .map(|table| (*table, tables[table].clone()))
        .collect();
    *last = Some(objects);

    let partition = Partition {
        source: source.clone(),
        revision: commit.id.clone(),
        declarations: declarations.clone(),
        tables: TableFiles(tables),
    };

    let unseen_modules = learned
        .into_iter()
        .flat_map(|group| group.unseen_modules)
        .collect();
    Ok(Derived {
        partition: draft.write_partition(&shared.stem, &partition).await?,
        counts,
        findings,
        unseen_modules,
    })
}
