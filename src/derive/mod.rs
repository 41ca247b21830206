//! Derives a revision's partition from its kept files, its declarations and its parent's partition.

mod entries;
mod group;
mod grouping;
mod identities;
mod objects;
mod provenance;
mod review;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
pub use objects::ModuleCache;
use serde::Serialize;

use self::group::Group;
use self::objects::Objects;
use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::base::words::{count, short};
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Counts, DataFile, Draft, Partition, Revision, TableFiles};
use crate::engine::checks;
use crate::engine::checks::References;
use crate::model::declarations::Declarations;
use crate::model::finding::Finding;
use crate::model::history::Commit;
use crate::model::layout::FileKind;
use crate::store::IN_FLIGHT;
use crate::tables::rows::{FileRow, FindingRow, HostRow, InRevision};
use crate::tables::{Table, rows};

/// Raise this when the same files would give other rows. Each stored partition is then rebuilt.
const RULES_VERSION: u32 = 1;

/// A fingerprint of all that a partition depends on. The id stands for the files.
pub fn recipe(commit: &Commit, declarations: Digest, is_root: bool, parent: Option<&Revision>) -> Digest {
    Digest::of_value(&(RULES_VERSION, commit, declarations, is_root, parent.map(|parent| parent.recipe)))
}

pub enum Ancestry {
    Root,
    /// There is a parent, or may be, but it is not held.
    Unknown,
    Held(Arc<Partition>),
}

pub struct Derivation {
    pub source: String,
    pub commit: Commit,
    pub declarations: Declarations,
    pub kept: Arc<RevisionFiles>,
    pub ancestry: Ancestry,
    pub draft: Draft,
}

pub struct Derived {
    pub partition: DataFile,
    pub counts: Counts,
    pub findings: Vec<Finding>,
}

/// What every group of one revision shares.
struct Shared {
    revision: Derivation,
    objects: Objects,
    stem: String,
}

impl Shared {
    fn table<T: Serialize>(&self, table: Table, rows: impl IntoIterator<Item = T>) -> Result<RecordBatch> {
        let (source, revision) = (&*self.revision.source, &*self.revision.commit.id);
        let rows: Vec<_> = rows.into_iter().map(|row| InRevision { source, revision, row }).collect();
        rows::to_batch(table.schema(), &rows)
    }

    fn must_hold(&self, failures: Vec<String>) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        let revision = short(&self.revision.commit.id);
        Err(failed!("a data check failed at {revision}, so nothing was committed: {}", failures.join("; ")))
    }
}

impl Derivation {
    pub async fn run(self, modules: &mut ModuleCache, progress: &Progress) -> Result<Derived> {
        let plans = grouping::groups(&self.kept.files, &self.declarations)?;
        let files = count(plans.iter().map(|plan| plan.files.len()).sum::<usize>(), "timing file");
        progress.step(format!("{}: ranking {} ({files})", self.source, short(&self.commit.id)), plans.len());

        let objects = Objects::new(&self, modules).await?;
        let shared = Arc::new(Shared { stem: self.draft.stem(), objects, revision: self });
        static PLANNING: std::sync::Once = std::sync::Once::new();
        PLANNING.call_once(|| {
            let shared = shared.clone();
            // A query that cannot be planned fails the first real group too.
            tokio::spawn(async move { drop(group::plan_queries(&shared).await) });
        });
        let jobs = plans.into_iter().enumerate().map(|(index, plan)| {
            let (shared, progress) = (shared.clone(), progress.clone());
            async move { group::derive(&shared, index, plan).await.inspect(|_| progress.advance()) }
        });
        let groups = parallel::all(parallel::workers() + 1, jobs.collect::<Vec<_>>()).await?;
        finish(&shared, groups).await
    }
}

/// Writes the small tables and the partition that lists it all.
async fn finish(shared: &Shared, mut groups: Vec<Group>) -> Result<Derived> {
    let Derivation { source, commit, declarations, kept, draft, .. } = &shared.revision;
    let mut files: Vec<FileRow> =
        groups.iter_mut().flat_map(|group| std::mem::take(&mut group.files)).collect();
    let findings = review::findings(shared, &files, &mut groups).await?;
    let mut hosts: Vec<&str> = files.iter().filter_map(|file| file.host.as_deref()).collect();
    hosts.dedup();
    let hosts: Vec<HostRow> =
        hosts.iter().map(|host| HostRow { host: (*host).into(), label: declarations.label(host) }).collect();
    files.extend(kept.files.iter().filter(|file| file.kind == FileKind::Module).cloned());
    files.sort_by(|a, b| (&a.file, a.kind).cmp(&(&b.file, b.kind)));

    let mut small = shared.objects.tables()?;
    small.insert(Table::Hosts, shared.table(Table::Hosts, &hosts)?);
    small.insert(Table::Files, shared.table(Table::Files, &files)?);
    let finding_rows =
        findings.iter().map(|finding| FindingRow { severity: finding.code.severity(), finding });
    small.insert(Table::Findings, shared.table(Table::Findings, finding_rows)?);

    let mut tables = BTreeMap::from([(Table::Packs, kept.packs.clone())]);
    let mut references = References::default();
    let mut counts = Counts { hosts: hosts.len() as u64, ..Counts::default() };
    for group in groups {
        tables.entry(Table::Runs).or_default().push(group.runs);
        tables.entry(Table::Speedups).or_default().push(group.speedups);
        references.merge(group.references);
        counts.add(group.counts);
    }
    let writes = small.clone().into_iter().map(|(table, batch)| {
        let (draft, stem) = (draft.clone(), shared.stem.clone());
        async move { Ok((table, vec![draft.write(table, &stem, 0, &batch).await?])) }
    });
    let (written, failures) = tokio::join!(
        parallel::all(IN_FLIGHT, writes.collect::<Vec<_>>()),
        checks::of_revision(&small, &references)
    );
    shared.must_hold(failures?)?;
    tables.extend(written?);

    let partition = Partition {
        source: source.clone(),
        revision: commit.id.clone(),
        declarations: declarations.clone(),
        tables: TableFiles(tables),
    };

    Ok(Derived { partition: draft.write_partition(&shared.stem, &partition).await?, counts, findings })
}
