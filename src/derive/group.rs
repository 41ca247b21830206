//! One group of hosts, from kept bytes to runs that lack only what SQL gives them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, DictionaryArray, Int64Array, RecordBatch, StringArray, StringBuilder,
    TimestampMicrosecondArray,
};
use arrow::datatypes::UInt32Type;
use strum::VariantNames;

use super::conditions::RunConditions;
use super::context::{GroupRows, RevisionContext};
use super::derived::{Host, Part, Summary};
use super::entries::Entries;
use super::error::DeriveError;
use super::grouping::{GroupPlan, PlannedFile, PlannedHost};
use super::identities::{Identities, Identity};
use super::recording::{self, Link};
use super::stored::{RunsToRead, StoredRuns};
use super::{host_review, too_fast};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::Counts;
use crate::model::finding::{Code, FileFindings, Finding};
use crate::model::names;
use crate::model::states::Status;
use crate::tables::columns::{self, Interner, spread, typed};

type Columns = Vec<(&'static str, ArrayRef)>;

pub struct Group {
    pub runs: RecordBatch,
    pub hosts: Vec<DerivedHost>,
}

pub struct DerivedHost {
    pub name: String,
    pub part: Part,
    /// They are about what this revision changed, so they do not go with the part.
    pub findings_of_the_change: Vec<Finding>,
    /// The modules that new entries say they timed, and that are not among the revision's files.
    pub unseen_modules: BTreeSet<Digest>,
}

/// `earlier` has the runs that each ancestor has of the group's files.
pub async fn derive(
    shared: &RevisionContext,
    plan: GroupPlan,
    earlier: Vec<RunsToRead>,
) -> Result<Group> {
    let mut findings = Vec::from_iter(
        plan.files
            .iter()
            .map(|file| FileFindings::new(&file.row.file)),
    );
    let contents = shared
        .packs
        .load(&shared.dataset, plan.files.iter().map(|file| &file.row))
        .await?;
    let entries = Entries::read(&plan, &contents, &mut findings)?;
    drop(contents);
    let problems = (0..entries.problems.len() as u32).map(|key| entries.problem_name(key));
    let modules =
        Vec::from_iter(problems.map(|(level, problem)| shared.objects.module(level, problem)));
    let group = GroupRows {
        shared,
        plan: &plan,
        entries: &entries,
        modules: &modules,
    };
    host_review::refuse_twins(group)?;

    let mut stored = Vec::new();
    for runs in earlier {
        stored.push(runs.read(&shared.dataset).await?);
    }
    let stored = stored
        .iter()
        .map(StoredRuns::columns)
        .collect::<Result<Vec<_>>>()?;
    let links = recording::link(group, &stored, &mut findings);
    let mut columns = recording::recording_columns(group, &links);
    columns.extend(recording::module_columns(group, &links, &mut findings));
    let conditions = RunConditions::new(group, &links, &mut findings);
    let identities = Identities::new(group, &conditions, &mut findings);
    columns.extend(conditions.columns());
    columns.extend(entries.columns());
    columns.extend(text_columns(group, &identities));
    columns.push(("external_id", Arc::new(external_ids(&plan, &entries)?)));
    let runs = with_contests(&columns::batch(columns)?, &identities)?;
    too_fast::review(group, &runs, &conditions, &identities, &mut findings).await?;

    let mut findings = findings.into_iter().map(FileFindings::finish);
    let hosts = plan.hosts.iter().map(|host| {
        let of_files = findings.by_ref().take(host.files.len()).flatten().collect();
        sum_up(group, host, &links, &conditions, &identities, of_files)
    });
    Ok(Group {
        runs,
        hosts: hosts.collect(),
    })
}

fn sum_up(
    group: GroupRows<'_>,
    host: &PlannedHost,
    links: &[Link<'_>],
    conditions: &RunConditions,
    identities: &Identities,
    mut findings: Vec<Finding>,
) -> DerivedHost {
    let (entries, rows) = (group.entries, group.entries.rows_of_files(&host.files));
    let is_of_the_change =
        |finding: &mut Finding| matches!(finding.code, Code::EntriesVanished | Code::Contradiction);
    let findings_of_the_change = findings.extract_if(.., is_of_the_change).collect();
    findings.extend(host_review::findings(
        group,
        &host.name,
        rows.clone(),
        conditions,
        identities,
    ));
    let mut counts = Counts {
        hosts: 1,
        ..Counts::default()
    };
    for status in &entries.status[rows.clone()] {
        counts.add_run(*status);
    }
    let lacks_precision =
        |row: usize| entries.status[row].has_usable_mean() && !conditions.of(row).has_precision();
    let summary = Summary {
        counts,
        uses: identities.uses(rows.clone()),
        lacks_precision: rows.clone().any(lacks_precision),
        without_module: without_module(group, rows.clone()),
    };
    let label = group.plan.files[host.files.start].declared.label.clone();
    let label = label.unwrap_or_else(|| names::published_label(&host.name).into());
    DerivedHost {
        name: host.name.clone(),
        part: Part {
            id: host.part,
            fingerprint: host.fingerprint,
            files: entries.files[host.files.clone()]
                .iter()
                .cloned()
                .map(Arc::new)
                .collect(),
            findings,
            host: Some(Host {
                name: host.name.clone(),
                label,
                summary,
            }),
        },
        findings_of_the_change,
        unseen_modules: recording::unseen_modules(group, links, rows),
    }
}

fn without_module(
    group: GroupRows<'_>,
    rows: Range<usize>,
) -> BTreeMap<String, BTreeMap<String, i64>> {
    let mut counts = BTreeMap::<String, BTreeMap<String, i64>>::new();
    if !group.shared.objects.has_modules() {
        return counts;
    }
    for key in &group.entries.problem[rows] {
        if group.modules[*key as usize].is_none_or(|module| module.facts.workload.is_err()) {
            let (level, problem) = group.entries.problem_name(*key);
            *counts
                .entry(level.into())
                .or_default()
                .entry(problem.into())
                .or_default() += 1;
        }
    }
    counts
}

/// Adds a number that is equal for the runs of a host that compete.
fn with_contests(runs: &RecordBatch, identities: &Identities) -> Result<RecordBatch> {
    let timed_code: &DictionaryArray<UInt32Type> = typed(runs, "timed_code_digest")?;
    let mut numbers = Interner::default();
    let contest_of = |row| {
        let (number, _) = numbers.insert_full((identities.of(row).contest?, timed_code.key(row)));
        Some(number as i64)
    };
    let contests = Int64Array::from_iter((0..runs.num_rows()).map(contest_of));
    columns::with(runs, "contest", Arc::new(contests))
}

fn text_columns(
    GroupRows {
        shared,
        plan,
        entries,
        modules,
    }: GroupRows<'_>,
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
    let parts = entries
        .file
        .iter()
        .map(|file| plan.hosts[plan.files[*file as usize].host_index].part);
    vec![
        ("part", Arc::new(Int64Array::from_iter_values(parts))),
        (
            "has_manifest",
            Arc::new(BooleanArray::from(identities.has_manifest.clone())),
        ),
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
            let file = file.row.file.clone();
            return Err(DeriveError::NamesTooLong { file }.into());
        }
        ids.append_value(&id);
    }
    Ok(ids.finish())
}
