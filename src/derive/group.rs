//! One group of hosts, from kept bytes to its file of runs.
//!
//! SQL sees only row ids, integer keys and numbers. The text columns are attached afterwards.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, StringBuilder,
    TimestampMicrosecondArray, UInt32Array,
};
use strum::VariantNames;

use super::entries::Entries;
use super::grouping::{GroupPlan, PlannedFile};
use super::identities::{Identities, Identity};
use super::{Shared, provenance};
use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::dataset::{Counts, DataFile};
use crate::engine::checks::References;
use crate::engine::transform::Transform;
use crate::engine::{checks, query};
use crate::manifest::{RunFacts, observed_text};
use crate::model::finding::Finding;
use crate::model::layout::file_name;
use crate::model::names;
use crate::model::states::Status;
use crate::tables::columns::{several, spread, typed};
use crate::tables::rows::FileRow;
use crate::tables::{Table, columns};

static INTERVALS: Transform = Transform::new(query!("transform/intervals"));
static RANKS: Transform = Transform::new(query!("transform/ranks"));
static SPEEDUPS: Transform = Transform::new(query!("views/speedups"));

type Columns = Vec<(&'static str, ArrayRef)>;

/// What is left of a group once its runs are written.
pub struct Group {
    pub runs: DataFile,
    pub speedups: DataFile,
    pub files: Vec<FileRow>,
    pub findings: Vec<Finding>,
    pub without_module: BTreeMap<(String, String), i64>,
    pub references: References,
    pub counts: Counts,
}

/// A group's rows, and what was learned on the way to them.
struct Ranked {
    runs: RecordBatch,
    files: Vec<FileRow>,
    findings: Vec<Finding>,
    without_module: BTreeMap<(String, String), i64>,
    counts: Counts,
}

pub async fn derive(shared: &Shared, index: usize, plan: GroupPlan) -> Result<Group> {
    let Ranked { runs, files, findings, without_module, counts } = rank(shared, &plan).await?;
    let write = |table: Table, batch: RecordBatch| {
        let (draft, stem) = (shared.revision.draft.clone(), shared.stem.clone());
        async move { draft.write(table, &stem, index, &batch).await }
    };
    let writing = tokio::spawn(write(Table::Runs, runs.clone()));
    let speedups = async { write(Table::Speedups, check_and_pair(shared, &runs, &files).await?).await }.await;
    let written = writing.await??;
    let paths = || files.iter().map(|file| file.file.clone());
    Ok(Group {
        runs: DataFile { timing_files: paths().min().zip(paths().max()).map(Into::into), ..written },
        speedups: speedups?,
        references: References::of_runs(&runs)?,
        files,
        findings,
        without_module,
        counts,
    })
}

/// Takes an empty group through every query, so that another core plans them while the first real
/// group is still being read.
pub async fn plan_queries(shared: &Shared) -> Result<()> {
    let empty = rank(shared, &GroupPlan::default()).await?;
    check_and_pair(shared, &empty.runs, &empty.files).await?;
    checks::of_revision(&BTreeMap::new(), &References::default()).await.map(drop)
}

async fn rank(shared: &Shared, plan: &GroupPlan) -> Result<Ranked> {
    let rows: Vec<&FileRow> = plan.files.iter().map(|file| &file.row).collect();
    let entries =
        Entries::read(plan, &shared.revision.kept.load(shared.revision.draft.dataset(), rows).await?)?;
    let identities = Identities::new(shared, plan, &entries);

    let numbers = entries.number_columns();
    let provenance = provenance::trace(shared, plan, &entries, &identities, &numbers).await?;
    let flags = [
        ("is_usable", Arc::new(entries.with_status(Status::has_usable_mean)) as ArrayRef),
        ("is_passed", Arc::new(entries.with_status(|status| status == Status::Passed))),
    ];
    let measured = columns::batch(numbers.iter().cloned().chain(flags))?;
    let intervals = INTERVALS.run(&[("entries", &measured)]).await?;
    let external_ids = external_ids(plan, &entries)?;

    let mut columns = text_columns(shared, plan, &entries, &identities);
    columns.push(("rank", ranks(plan, &entries, &identities, &intervals).await?));
    columns.push((
        "run_digest",
        run_digests(shared, plan, &entries, &identities, &external_ids, &measured, &intervals)?,
    ));
    columns.push(("external_id", Arc::new(external_ids)));
    columns.extend(numbers.into_iter().chain(provenance.columns));

    let mut counts = Counts::default();
    entries.status.iter().for_each(|status| counts.add_run(*status));
    Ok(Ranked {
        runs: in_schema_order(columns, &intervals)?,
        files: entries.files,
        findings: [entries.findings, identities.findings, provenance.findings].concat(),
        without_module: identities.without_module,
        counts,
    })
}

/// Runs the data checks, and gives the group's rows of `speedups`.
async fn check_and_pair(shared: &Shared, runs: &RecordBatch, files: &[FileRow]) -> Result<RecordBatch> {
    shared.must_hold(checks::of_group(runs, &shared.table(Table::Files, files)?).await?)?;
    let speedups = SPEEDUPS.run(&[("runs", runs)]).await?;
    columns::batch(
        Table::Speedups
            .columns()
            .iter()
            .map(|column| column.name)
            .zip(speedups.columns().iter().map(columns::gather)),
    )
}

fn in_schema_order(columns: Columns, intervals: &RecordBatch) -> Result<RecordBatch> {
    let mut by_name: HashMap<&str, ArrayRef> = columns.into_iter().collect();
    let ordered = Table::Runs.columns().iter().map(|column| match by_name.remove(column.name) {
        Some(array) => Ok((column.name, array)),
        None => Ok((column.name, columns::any(intervals, column.name)?.clone())),
    });
    columns::batch(ordered.collect::<Result<Vec<_>>>()?)
}

fn text_columns(
    shared: &Shared,
    plan: &GroupPlan,
    entries: &Entries,
    identities: &Identities<'_>,
) -> Columns {
    let revision = &shared.revision;
    let everywhere = vec![0; entries.len()];
    let observed_at =
        TimestampMicrosecondArray::from_value(revision.commit.observed_at.timestamp_micros(), entries.len());
    let of_file = |pick: fn(&PlannedFile) -> Option<&str>| spread(plan.files.iter().map(pick), &entries.file);
    let of_identity = |pick: fn(&Identity) -> Option<&String>| {
        spread(identities.distinct.iter().map(pick), &identities.of_row)
    };
    let texts = |keys: &[u32]| spread(entries.texts.iter().map(Some), keys);

    let problems = || (0..entries.problems.len() as u32).map(|key| entries.problem_name(key));
    let problem_ids: Vec<Option<i64>> = problems().map(|(_, problem)| names::problem_id(problem)).collect();
    let module_digests = identities.modules.iter().map(|module| Some(module.as_ref()?.digest?.to_string()));
    let statuses: Vec<u32> = entries.status.iter().map(|status| *status as u32).collect();
    let gpus: Vec<u32> =
        identities.of_row.iter().map(|identity| identities.distinct[*identity as usize].gpu).collect();
    let is_declared =
        gpus.iter().map(|gpu| identities.gpus.get_index(*gpu as usize).is_some_and(|gpu| gpu.is_declared));
    vec![
        ("source", spread([Some(&revision.source)], &everywhere)),
        ("revision", spread([Some(&revision.commit.id)], &everywhere)),
        ("observed_at", Arc::new(observed_at.with_timezone("UTC"))),
        ("host", of_file(|file| Some(&file.host))),
        ("mode", of_file(|file| Some(&file.mode_name))),
        ("file", of_file(|file| Some(&file.row.file))),
        ("precision", of_file(|file| file.facts.precision.map(|precision| precision.name()))),
        ("level", spread(problems().map(|(level, _)| Some(level)), &entries.problem)),
        ("problem", spread(problems().map(|(_, problem)| Some(problem)), &entries.problem)),
        (
            "problem_id",
            Arc::new(Int64Array::from_iter(entries.problem.iter().map(|key| problem_ids[*key as usize]))),
        ),
        ("module_digest", spread(module_digests, &entries.problem)),
        ("status", spread(Status::VARIANTS.iter().map(Some), &statuses)),
        ("hardware", spread(identities.gpus.iter().map(|gpu| gpu.name.as_ref()), &gpus)),
        ("hardware_declared", Arc::new(BooleanArray::from(is_declared.collect::<Vec<_>>()))),
        ("device", texts(&entries.device)),
        ("extra", texts(&entries.extra)),
        ("comparison_key", of_identity(|identity| identity.comparison_key.as_ref())),
        ("workload_digest", of_identity(|identity| identity.workload.as_ref())),
        ("implementation_digest", of_identity(|identity| identity.implementation.as_ref())),
        ("environment_digest", of_identity(|identity| identity.environment.as_ref())),
        ("protocol_digest", of_identity(|identity| identity.protocol.as_ref())),
    ]
}

fn external_ids(plan: &GroupPlan, entries: &Entries) -> Result<StringArray> {
    let mut ids = StringBuilder::with_capacity(entries.len(), entries.len() * 80);
    let mut id = String::new();
    for (file, problem) in entries.file.iter().zip(&entries.problem) {
        let (file, (level, problem)) = (&plan.files[*file as usize], entries.problem_name(*problem));
        id.clear();
        id.extend([&file.host, "/", &file.mode_name, "/", level, "/", problem]);
        if ids.values_slice().len() + id.len() > 1 << 30 {
            return Err(failed!("the names in {} come to more than the limit of 1 GiB", file.row.file));
        }
        ids.append_value(&id);
    }
    Ok(ids.finish())
}

async fn ranks(
    plan: &GroupPlan,
    entries: &Entries,
    identities: &Identities<'_>,
    intervals: &RecordBatch,
) -> Result<ArrayRef> {
    let contests = entries.file.iter().zip(&identities.of_row).map(|(file, identity)| {
        let contest = identities.distinct[*identity as usize].contest?;
        Some(i64::from(plan.files[*file as usize].host_index) << 32 | i64::from(contest))
    });
    let narrow = columns::batch([
        ("row_id", Arc::new(UInt32Array::from_iter_values(0..entries.len() as u32)) as ArrayRef),
        ("contest", Arc::new(Int64Array::from_iter(contests))),
        ("mean_ns", columns::any(intervals, "mean_ns")?.clone()),
    ])?;
    let ranked = RANKS.run(&[("entries", &narrow)]).await?;
    let mut ranks = vec![None; entries.len()];
    for (row, rank) in
        typed::<UInt32Array>(&ranked, "row_id")?.values().iter().zip(typed::<Int64Array>(&ranked, "rank")?)
    {
        ranks[*row as usize] = rank;
    }
    Ok(Arc::new(Int64Array::from(ranks)))
}

fn run_digests(
    shared: &Shared,
    plan: &GroupPlan,
    entries: &Entries,
    identities: &Identities<'_>,
    external_ids: &StringArray,
    measured: &RecordBatch,
    intervals: &RecordBatch,
) -> Result<ArrayRef> {
    let milliseconds: [&Float64Array; 4] = several(measured, ["mean_ms", "std_ms", "min_ms", "max_ms"])?;
    let nanoseconds: [&Int64Array; 4] = several(intervals, ["mean_ns", "std_ns", "min_ns", "max_ns"])?;
    let interval: [&Int64Array; 2] = several(intervals, ["ci95_low_ns", "ci95_high_ns"])?;
    let observed_at = observed_text(shared.revision.commit.observed_at);
    let file_names: Vec<&str> = plan.files.iter().map(|file| file_name(&file.row.file)).collect();
    let mut digests = StringBuilder::with_capacity(entries.len(), entries.len() * Digest::TEXT_LEN);
    let (mut starts, mut scratch) = (vec![None; identities.distinct.len()], Vec::new());
    for row in 0..entries.len() {
        let (file, identity) =
            (entries.file[row] as usize, &identities.distinct[identities.of_row[row] as usize]);
        let facts = || {
            Some(RunFacts {
                external_id: external_ids.value(row),
                host: &plan.files[file].host,
                file_name: file_names[file],
                observed_at: &observed_at,
                environment: identity.environment.as_ref()?,
                implementation: identity.implementation.as_ref()?,
                protocol: identity.protocol.as_ref()?,
                workload: identity.workload.as_ref()?,
                samples: entries.numbers[row].samples?,
                milliseconds: milliseconds.map(|column| column.value(row)),
                nanoseconds: nanoseconds.map(|column| column.value(row)),
                interval_ns: interval.map(|column| column.value(row)),
            })
        };
        let text = identities.has_manifest[row].then(facts).flatten().map(|facts| {
            let start = starts[identities.of_row[row] as usize].get_or_insert_with(|| facts.start());
            facts.digest_after(start, &mut scratch).text()
        });
        digests.append_option(text.as_ref().and_then(|text| std::str::from_utf8(text).ok()));
    }
    Ok(Arc::new(digests.finish()))
}
