//! One group of hosts, from kept bytes to its file of runs.
//!
//! SQL sees only row ids, integer keys and numbers. The text columns are attached afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, DictionaryArray, Float64Array, Int64Array, RecordBatch,
    StringArray, StringBuilder, TimestampMicrosecondArray, UInt32Array,
};
use arrow::datatypes::UInt32Type;
use strum::VariantNames;

use super::conditions::RunConditions;
use super::entries::Entries;
use super::grouping::{GroupPlan, PlannedFile};
use super::identities::{Identities, Identity};
use super::recording::Rows;
use super::stored::StoredRuns;
use super::{Shared, host_review, recording};
use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::base::parallel;
use crate::dataset::{Counts, DataFile};
use crate::engine::checks::References;
use crate::engine::transform::Transform;
use crate::engine::{checks, query};
use crate::manifest::{RunFacts, observed_text};
use crate::model::finding::{FileFindings, Finding};
use crate::model::layout::file_name;
use crate::model::names;
use crate::model::states::Status;
use crate::tables::columns::{Interner, several, spread, typed};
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
    pub references: References,
    pub learned: Learned,
}

/// What was learned on the way to a group's rows.
pub struct Learned {
    pub files: Vec<FileRow>,
    pub findings: Vec<Finding>,
    /// How many entries each `(level, problem)` without a readable module has.
    pub without_module: BTreeMap<(String, String), i64>,
    pub hosts_without_precision: Vec<String>,
    pub unseen_modules: BTreeSet<Digest>,
    pub counts: Counts,
}

pub async fn derive(shared: &Shared, index: usize, plan: GroupPlan) -> Result<Group> {
    let (runs, learned) = rank(shared, &plan).await?;
    let write = |table: Table, batch: RecordBatch| {
        let (draft, stem) = (shared.revision.draft.clone(), shared.stem.clone());
        async move { draft.write(table, &stem, index, &batch).await }
    };
    let writing = parallel::spawn(write(Table::Runs, runs.clone()));
    let speedups = async {
        write(
            Table::Speedups,
            check_and_pair(shared, &runs, &learned.files).await?,
        )
        .await
    }
    .await;
    let written = writing.await??;
    let paths = || learned.files.iter().map(|file| file.file.clone());
    Ok(Group {
        runs: DataFile {
            timing_files: paths().min().zip(paths().max()).map(Into::into),
            ..written
        },
        speedups: speedups?,
        references: References::of_runs(&runs)?,
        learned,
    })
}

/// Takes an empty group through every query, and writes nothing.
pub async fn plan_queries(shared: &Shared) -> Result<()> {
    let (runs, _) = rank(shared, &GroupPlan::default()).await?;
    check_and_pair(shared, &runs, &[]).await?;
    checks::of_revision(&BTreeMap::new(), &References::default())
        .await
        .map(drop)
}

async fn rank(shared: &Shared, plan: &GroupPlan) -> Result<(RecordBatch, Learned)> {
    let mut findings: Vec<FileFindings<'_>> = plan
        .files
        .iter()
        .map(|file| FileFindings::new(&file.row.file))
        .collect();
    let rows: Vec<&FileRow> = plan.files.iter().map(|file| &file.row).collect();
    let contents = shared
        .revision
        .kept
        .load(shared.revision.draft.dataset(), rows)
        .await?;
    let entries = Entries::read(plan, &contents, &mut findings)?;
    drop(contents);
    let problems = (0..entries.problems.len() as u32).map(|key| entries.problem_name(key));
    let modules: Vec<_> = problems
        .map(|(level, problem)| shared.objects.module(level, problem))
        .collect();
    let group = Rows {
        shared,
        plan,
        entries: &entries,
        modules: &modules,
    };
    host_review::refuse_twins(group)?;

    let Traced {
        mut columns,
        conditions,
        unseen_modules,
    } = trace(
        group,
        &recording::earlier_runs(shared, plan).await?,
        &mut findings,
    )?;
    let identities = Identities::new(group, &conditions, &mut findings);
    let numbers = entries.number_columns();
    let flags = [
        (
            "is_usable",
            Arc::new(entries.with_status(Status::has_usable_mean)) as ArrayRef,
        ),
        (
            "is_passed",
            Arc::new(entries.with_status(|status| status == Status::Passed)),
        ),
    ];
    let measured = columns::batch(numbers.iter().cloned().chain(flags))?;
    let intervals = INTERVALS.run(&[("entries", &measured)]).await?;
    let external_ids = external_ids(plan, &entries)?;

    columns.extend(text_columns(group, &identities));
    let timed_code = columns::batch(
        columns
            .iter()
            .filter(|(name, _)| *name == "timed_code_digest")
            .cloned(),
    )?;
    columns.push((
        "rank",
        ranks(
            group,
            &identities,
            typed(&timed_code, "timed_code_digest")?,
            &intervals,
        )
        .await?,
    ));
    let steady = (0..entries.len()).map(|row| entries.facts(row).steady_ms);
    columns.push(("steady_ms", Arc::new(Float64Array::from_iter(steady))));
    columns.push((
        "run_digest",
        run_digests(group, &identities, &external_ids, &measured, &intervals)?,
    ));
    columns.push(("external_id", Arc::new(external_ids)));
    columns.push((
        "median_ms",
        Arc::new(Float64Array::from_iter(&entries.medians)),
    ));
    columns.extend(numbers.into_iter().chain(conditions.columns()));

    let mut counts = Counts::default();
    entries
        .status
        .iter()
        .for_each(|status| counts.add_run(*status));
    let of_files = findings.into_iter().flat_map(FileFindings::finish);
    let learned = Learned {
        findings: of_files
            .chain(host_review::findings(group, &conditions, &identities))
            .collect(),
        without_module: without_module(group),
        hosts_without_precision: host_review::without_precision(group, &conditions),
        files: entries.files.clone(),
        unseen_modules,
        counts,
    };
    Ok((in_schema_order(columns, &intervals)?, learned))
}

/// All that depends on the earlier revisions.
struct Traced {
    columns: Columns,
    conditions: RunConditions,
    unseen_modules: BTreeSet<Digest>,
}

fn trace(
    group: Rows<'_>,
    earlier: &[StoredRuns],
    findings: &mut [FileFindings<'_>],
) -> Result<Traced> {
    let earlier = earlier
        .iter()
        .map(StoredRuns::columns)
        .collect::<Result<Vec<_>>>()?;
    let links = recording::link(group, &earlier, findings);
    let mut columns = recording::recording_columns(group, &links);
    columns.extend(recording::module_columns(group, &links, findings));
    Ok(Traced {
        columns,
        conditions: RunConditions::new(group, &links, findings),
        unseen_modules: recording::unseen_modules(group, &links),
    })
}

fn without_module(
    Rows {
        entries, modules, ..
    }: Rows<'_>,
) -> BTreeMap<(String, String), i64> {
    let mut counts = BTreeMap::new();
    for key in &entries.problem {
        if modules[*key as usize].is_none_or(|module| module.facts.workload.is_err()) {
            let (level, problem) = entries.problem_name(*key);
            *counts.entry((level.into(), problem.into())).or_default() += 1;
        }
    }
    counts
}

/// Runs the data checks, and gives the group's rows of `speedups`.
async fn check_and_pair(
    shared: &Shared,
    runs: &RecordBatch,
    files: &[FileRow],
) -> Result<RecordBatch> {
    shared.must_hold(checks::of_group(runs, &shared.table(Table::Files, files)?).await?)?;
    let speedups = SPEEDUPS
        .run(&[("runs", &with_one_name_for_each_gpu(shared, runs)?)])
        .await?;
    columns::batch(
        Table::Speedups
            .columns()
            .iter()
            .map(|column| column.name)
            .zip(speedups.columns().iter().map(columns::gather)),
    )
}

/// A query that is planned once cannot know a source's `same_as` rows, so they are applied here.
fn with_one_name_for_each_gpu(shared: &Shared, runs: &RecordBatch) -> Result<RecordBatch> {
    let declarations = &shared.revision.declarations;
    if declarations.same_as.is_empty() {
        return Ok(runs.clone());
    }
    let spelled: &DictionaryArray<UInt32Type> = typed(runs, "hardware")?;
    let names = spelled
        .values()
        .as_string::<i32>()
        .iter()
        .map(|name| Some(declarations.gpu_name(name?)));
    let mut columns = runs.columns().to_vec();
    columns[runs.schema().index_of("hardware")?] =
        Arc::new(spelled.with_values(Arc::new(StringArray::from_iter(names))));
    Ok(RecordBatch::try_new(runs.schema(), columns)?)
}

fn in_schema_order(columns: Columns, intervals: &RecordBatch) -> Result<RecordBatch> {
    let mut by_name: HashMap<&str, ArrayRef> = columns.into_iter().collect();
    let ordered = Table::Runs
        .columns()
        .iter()
        .map(|column| match by_name.remove(column.name) {
            Some(array) => Ok((column.name, array)),
            None => Ok((column.name, columns::any(intervals, column.name)?.clone())),
        });
    columns::batch(ordered.collect::<Result<Vec<_>>>()?)
}

fn text_columns(
    Rows {
        shared,
        plan,
        entries,
        modules,
    }: Rows<'_>,
    identities: &Identities,
) -> Columns {
    let revision = &shared.revision;
    let everywhere = vec![0; entries.len()];
    let observed_at = TimestampMicrosecondArray::from_value(
        revision.commit.observed_at.timestamp_micros(),
        entries.len(),
    );
    let of_file =
        |pick: fn(&PlannedFile) -> Option<&str>| spread(plan.files.iter().map(pick), &entries.file);
    let of_identity = |pick: fn(&Identity) -> Option<&String>| {
        spread(identities.distinct.iter().map(pick), &identities.of_row)
    };
    let texts = |keys: &[u32]| spread(entries.texts.iter().map(Some), keys);

    let problems = || (0..entries.problems.len() as u32).map(|key| entries.problem_name(key));
    let problem_ids: Vec<Option<i64>> = problems()
        .map(|(_, problem)| names::problem_id(problem))
        .collect();
    let module_digests = modules
        .iter()
        .map(|module| module.as_ref()?.facts.digest.as_ref());
    let statuses: Vec<u32> = entries.status.iter().map(|status| *status as u32).collect();
    let gpus: Vec<u32> = identities
        .of_row
        .iter()
        .map(|identity| identities.distinct[*identity as usize].gpu)
        .collect();
    let is_declared = gpus.iter().map(|gpu| {
        identities
            .gpus
            .get_index(*gpu as usize)
            .is_some_and(|gpu| gpu.is_declared)
    });
    vec![
        ("source", spread([Some(&revision.source)], &everywhere)),
        ("revision", spread([Some(&revision.commit.id)], &everywhere)),
        ("observed_at", Arc::new(observed_at.with_timezone("UTC"))),
        ("host", of_file(|file| Some(&file.host))),
        ("mode", of_file(|file| Some(file.mode_name()))),
        ("file", of_file(|file| Some(&file.row.file))),
        (
            "level",
            spread(problems().map(|(level, _)| Some(level)), &entries.problem),
        ),
        (
            "problem",
            spread(
                problems().map(|(_, problem)| Some(problem)),
                &entries.problem,
            ),
        ),
        (
            "problem_id",
            Arc::new(Int64Array::from_iter(
                entries.problem.iter().map(|key| problem_ids[*key as usize]),
            )),
        ),
        ("module_digest", spread(module_digests, &entries.problem)),
        (
            "status",
            spread(Status::VARIANTS.iter().map(Some), &statuses),
        ),
        (
            "hardware",
            spread(identities.gpus.iter().map(|gpu| gpu.name.as_ref()), &gpus),
        ),
        (
            "hardware_declared",
            Arc::new(BooleanArray::from(is_declared.collect::<Vec<_>>())),
        ),
        ("device", texts(&entries.device)),
        ("extra", texts(&entries.extra)),
        (
            "comparison_key",
            of_identity(|identity| identity.comparison_key.as_ref()),
        ),
        (
            "workload_digest",
            of_identity(|identity| identity.workload.as_ref()),
        ),
        (
            "implementation_digest",
            of_identity(|identity| identity.implementation.as_ref()),
        ),
        (
            "environment_digest",
            of_identity(|identity| identity.environment.as_ref()),
        ),
        (
            "protocol_digest",
            of_identity(|identity| identity.protocol.as_ref()),
        ),
    ]
}

fn external_ids(plan: &GroupPlan, entries: &Entries) -> Result<StringArray> {
    let mut ids = StringBuilder::with_capacity(entries.len(), entries.len() * 80);
    let mut id = String::new();
    for (file, problem) in entries.file.iter().zip(&entries.problem) {
        let (file, (level, problem)) =
            (&plan.files[*file as usize], entries.problem_name(*problem));
        id.clear();
        id.extend([&file.host, "/", file.name_in_id(), "/", level, "/", problem]);
        if ids.values_slice().len() + id.len() > 1 << 30 {
            return Err(failed!(
                "the names in {} come to more than the limit of 1 GiB",
                file.row.file
            ));
        }
        ids.append_value(&id);
    }
    Ok(ids.finish())
}

async fn ranks(
    Rows { plan, entries, .. }: Rows<'_>,
    identities: &Identities,
    timed_code: &DictionaryArray<UInt32Type>,
    intervals: &RecordBatch,
) -> Result<ArrayRef> {
    let mut numbers = Interner::default();
    let contests = (0..entries.len()).map(|row| {
        let host = plan.files[entries.file[row] as usize].host_index;
        Some(
            numbers
                .insert_full((host, identities.of(row).contest?, timed_code.key(row)))
                .0 as i64,
        )
    });
    let narrow = columns::batch([
        (
            "row_id",
            Arc::new(UInt32Array::from_iter_values(0..entries.len() as u32)) as ArrayRef,
        ),
        ("contest", Arc::new(Int64Array::from_iter(contests))),
        ("mean_ns", columns::any(intervals, "mean_ns")?.clone()),
    ])?;
    let ranked = RANKS.run(&[("entries", &narrow)]).await?;
    let mut ranks = vec![None; entries.len()];
    for (row, rank) in typed::<UInt32Array>(&ranked, "row_id")?
        .values()
        .iter()
        .zip(typed::<Int64Array>(&ranked, "rank")?)
    {
        ranks[*row as usize] = rank;
    }
    Ok(Arc::new(Int64Array::from(ranks)))
}

fn run_digests(
    Rows {
        shared,
        plan,
        entries,
        ..
    }: Rows<'_>,
    identities: &Identities,
    external_ids: &StringArray,
    measured: &RecordBatch,
    intervals: &RecordBatch,
) -> Result<ArrayRef> {
    let milliseconds: [&Float64Array; 4] =
        several(measured, ["mean_ms", "std_ms", "min_ms", "max_ms"])?;
    let nanoseconds: [&Int64Array; 4] =
        several(intervals, ["mean_ns", "std_ns", "min_ns", "max_ns"])?;
    let interval: [&Int64Array; 2] = several(intervals, ["ci95_low_ns", "ci95_high_ns"])?;
    let observed_at = observed_text(shared.revision.commit.observed_at);
    let file_names: Vec<&str> = plan
        .files
        .iter()
        .map(|file| file_name(&file.row.file))
        .collect();
    let mut digests = StringBuilder::with_capacity(entries.len(), entries.len() * Digest::TEXT_LEN);
    let (mut starts, mut scratch) = (vec![None; identities.distinct.len()], Vec::new());
    for row in 0..entries.len() {
        let (file, identity) = (
            entries.file[row] as usize,
            &identities.distinct[identities.of_row[row] as usize],
        );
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
        let text = identities.has_manifest[row]
            .then(facts)
            .flatten()
            .map(|facts| {
                let start =
                    starts[identities.of_row[row] as usize].get_or_insert_with(|| facts.start());
                facts.digest_after(start, &mut scratch).text()
            });
        digests.append_option(
            text.as_ref()
                .and_then(|text| std::str::from_utf8(text).ok()),
        );
    }
    Ok(Arc::new(digests.finish()))
}
