//! Lines a group up with its parent revision's runs, for `provenance.sql` to judge.

use std::collections::HashMap;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{
    ArrayRef, BooleanArray, RecordBatch, StringViewArray, TimestampMicrosecondArray, UInt32Array,
};
use arrow::compute::{cast, concat_batches, filter_record_batch};
use arrow::datatypes::DataType;

use super::entries::Entries;
use super::grouping::GroupPlan;
use super::identities::Identities;
use super::{Ancestry, Shared};
use crate::base::error::Result;
use crate::engine::query;
use crate::engine::transform::Transform;
use crate::model::finding::{Code, FileFindings, Finding};
use crate::model::states::Status;
use crate::tables::columns::{Interner, NO_KEY, cell, spread, typed};
use crate::tables::{Table, columns};

static PROVENANCE: Transform = Transform::new(query!("transform/provenance"));

const DRIFTS: [&str; 4] = ["unknown", "none", "code", "inputs"];
const NUMBERS: [&str; 5] = ["mean_ms", "std_ms", "min_ms", "max_ms", "samples"];
const PARENT_FACTS: [&str; 12] = [
    "file",
    "level",
    "problem",
    "status",
    "hardware",
    "hardware_declared",
    "module_digest",
    "recorded_revision",
    "recorded_at",
    "timed_module_digest",
    "timed_inputs",
    "drift",
];

pub struct Provenance {
    pub columns: [(&'static str, ArrayRef); 6],
    pub findings: Vec<Finding>,
}

/// Digests, signatures and revision ids, keyed alike on both sides.
#[derive(Default)]
struct Texts(Interner<String>);

impl Texts {
    fn key(&mut self, text: Option<&str>) -> u32 {
        text.map_or(NO_KEY, |text| {
            self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32
        })
    }

    fn keys(&mut self, batch: &RecordBatch, name: &str) -> Result<Vec<u32>> {
        Ok(typed::<StringViewArray>(batch, name)?.iter().map(|text| self.key(text)).collect())
    }
}

fn key_column(keys: impl IntoIterator<Item = u32>) -> ArrayRef {
    Arc::new(columns::key_column(keys.into_iter().collect()))
}

fn flag_column(flags: impl IntoIterator<Item = bool>) -> ArrayRef {
    Arc::new(BooleanArray::from(flags.into_iter().collect::<Vec<_>>()))
}

/// The parent's passed runs from this group's files.
async fn parent_runs(shared: &Shared, files: &AHashMap<&str, u32>) -> Result<RecordBatch> {
    let wanted = [&PARENT_FACTS[..], &NUMBERS].concat();
    let schema = Table::Runs.schema();
    let positions =
        (0..schema.fields().len()).filter(|index| wanted.contains(&schema.field(*index).name().as_str()));
    let schema = Arc::new(schema.project(&positions.collect::<Vec<_>>())?);
    let mut batches = Vec::new();
    if let Ancestry::Held(parent) = &shared.revision.ancestry {
        for stored in parent.tables.of(Table::Runs) {
            let may_overlap =
                |[first, last]: &[String; 2]| files.keys().any(|file| (&**first..=&**last).contains(file));
            if !stored.timing_files.as_ref().is_some_and(may_overlap) {
                continue;
            }
            for batch in shared.revision.draft.dataset().batches(Table::Runs, stored, Some(&wanted)).await? {
                let rows = typed::<StringViewArray>(&batch, "file")?
                    .iter()
                    .zip(typed::<StringViewArray>(&batch, "status")?);
                let is_wanted =
                    rows.map(|(file, status)| Some(status == Some("passed") && files.contains_key(file?)));
                batches.push(filter_record_batch(&batch, &is_wanted.collect())?);
            }
        }
    }
    Ok(concat_batches(&schema, &batches)?)
}

/// What a carried run takes over from each row of the parent.
struct Inherited {
    recorded_revision: Vec<u32>,
    recorded_at: TimestampMicrosecondArray,
    timed_module: Vec<u32>,
    timed_inputs: Vec<u32>,
}

fn narrow_parent(
    parent: &RecordBatch,
    files: &AHashMap<&str, u32>,
    entries: &Entries,
    texts: &mut Texts,
) -> Result<(RecordBatch, Inherited)> {
    let text = |name| typed::<StringViewArray>(parent, name);
    let (file, level, problem) = (text("file")?, text("level")?, text("problem")?);
    let (module, drift, hardware) = (text("module_digest")?, text("drift")?, text("hardware")?);
    let is_declared: &BooleanArray = typed(parent, "hardware_declared")?;
    let problems: AHashMap<_, _> =
        (0..entries.problems.len() as u32).map(|key| (entries.problem_name(key), key)).collect();
    let inherited = Inherited {
        recorded_revision: texts.keys(parent, "recorded_revision")?,
        recorded_at: typed::<TimestampMicrosecondArray>(parent, "recorded_at")?.clone(),
        timed_module: texts.keys(parent, "timed_module_digest")?,
        timed_inputs: texts.keys(parent, "timed_inputs")?,
    };

    let rows = || 0..parent.num_rows();
    let problem_key = |row| problems.get(&(level.value(row), problem.value(row))).copied().unwrap_or(NO_KEY);
    // A declaration is not the entry's, so changing one records nothing anew.
    let hardware_key = |row| match cell(hardware, row).filter(|_| !is_declared.value(row)) {
        Some(spelled) => entries.texts.get_index_of(spelled).unwrap_or(entries.texts.len()) as u32,
        None => NO_KEY,
    };
    // A run that was recorded without a module takes the first that it meets, but only on trust.
    let is_assumed = |row: usize| {
        inherited.timed_module[row] == NO_KEY
            || (drift.value(row) == "unknown" && cell(module, row).is_some())
    };
    let mut narrow = vec![
        ("row_id", key_column(rows().map(|row| row as u32))),
        ("file_key", key_column(rows().map(|row| files.get(file.value(row)).copied().unwrap_or(NO_KEY)))),
        ("problem_key", key_column(rows().map(problem_key))),
        ("hardware_key", key_column(rows().map(hardware_key))),
        ("is_recorded", flag_column(inherited.recorded_revision.iter().map(|key| *key != NO_KEY))),
        ("is_module_assumed", flag_column(rows().map(is_assumed))),
        ("timed_module_key", key_column(inherited.timed_module.iter().copied())),
        ("timed_inputs_key", key_column(inherited.timed_inputs.iter().copied())),
    ];
    for name in NUMBERS {
        narrow.push((name, columns::any(parent, name)?.clone()));
    }
    Ok((columns::batch(narrow)?, inherited))
}

pub async fn trace(
    shared: &Shared,
    plan: &GroupPlan,
    entries: &Entries,
    identities: &Identities<'_>,
    numbers: &[(&'static str, ArrayRef)],
) -> Result<Provenance> {
    let mut texts = Texts::default();
    let mut module_keys = |module: &Option<&super::objects::Module>| {
        let digest = module.and_then(|module| module.digest).map(|digest| digest.to_string());
        (
            texts.key(digest.as_deref()),
            texts.key(module.and_then(|module| module.reading.signature.as_deref())),
        )
    };
    let modules: Vec<(u32, u32)> = identities.modules.iter().map(&mut module_keys).collect();
    let (mut timed_module, mut timed_inputs): (Vec<u32>, Vec<u32>) =
        entries.problem.iter().map(|key| modules[*key as usize]).unzip();

    let files: AHashMap<&str, u32> =
        plan.files.iter().enumerate().map(|(key, file)| (&*file.row.file, key as u32)).collect();
    let (parent, inherited) =
        narrow_parent(&parent_runs(shared, &files).await?, &files, entries, &mut texts)?;
    let is_parent_known = !matches!(shared.revision.ancestry, Ancestry::Unknown);
    let keys = [
        ("row_id", key_column(0..entries.len() as u32)),
        ("file_key", key_column(entries.file.iter().copied())),
        ("problem_key", key_column(entries.problem.iter().copied())),
        ("hardware_key", key_column(entries.hardware.iter().copied())),
        ("module_key", key_column(timed_module.iter().copied())),
        ("inputs_key", key_column(timed_inputs.iter().copied())),
        ("is_parent_known", flag_column(std::iter::repeat_n(is_parent_known, entries.len()))),
    ];
    let narrow = columns::batch(keys.into_iter().chain(numbers.iter().cloned()))?;
    let passed = filter_record_batch(&narrow, &entries.with_status(|status| status == Status::Passed))?;
    let judged = PROVENANCE.run(&[("entries", &passed), ("parent", &parent)]).await?;

    let commit = &shared.revision.commit;
    let here = is_parent_known.then(|| (texts.key(Some(&commit.id)), commit.observed_at.timestamp_micros()));
    let (mut recorded_revision, mut recorded_at) = (vec![NO_KEY; entries.len()], vec![None; entries.len()]);
    let (mut carried_over, mut drift) = (vec![false; entries.len()], vec![0; entries.len()]);
    let drifts = cast(columns::any(&judged, "drift")?, &DataType::Utf8View)?;
    let drifts = arrow::array::AsArray::as_string_view(&drifts);
    let parent_rows: &UInt32Array = typed(&judged, "parent_row")?;
    for (index, row) in
        typed::<UInt32Array>(&judged, "row_id")?.values().iter().map(|row| *row as usize).enumerate()
    {
        drift[row] = DRIFTS.iter().position(|name| *name == drifts.value(index)).unwrap_or_default() as u32;
        match (cell(parent_rows, index).map(|from| from as usize), here) {
            (Some(from), _) => {
                carried_over[row] = true;
                (recorded_revision[row], recorded_at[row]) =
                    (inherited.recorded_revision[from], cell(&inherited.recorded_at, from));
                if inherited.timed_module[from] != NO_KEY {
                    (timed_module[row], timed_inputs[row]) =
                        (inherited.timed_module[from], inherited.timed_inputs[from]);
                }
            }
            (None, Some((revision, at))) => (recorded_revision[row], recorded_at[row]) = (revision, Some(at)),
            (None, None) => {}
        }
    }

    let text_column = |keys: &[u32]| spread(texts.0.iter().map(Some), keys);
    let columns = [
        ("recorded_revision", text_column(&recorded_revision)),
        ("recorded_at", Arc::new(TimestampMicrosecondArray::from(recorded_at).with_timezone("UTC"))),
        ("carried_over", flag_column(carried_over)),
        ("timed_module_digest", text_column(&timed_module)),
        ("timed_inputs", text_column(&timed_inputs)),
        ("drift", spread(DRIFTS.map(Some), &drift)),
    ];
    Ok(Provenance { columns, findings: drift_findings(plan, entries, &drift) })
}

fn drift_findings(plan: &GroupPlan, entries: &Entries, drift: &[u32]) -> Vec<Finding> {
    let mut by_file: HashMap<u32, FileFindings<'_>> = HashMap::new();
    for (row, drift) in drift.iter().enumerate() {
        let cause = match DRIFTS[*drift as usize] {
            "code" => "the module's code has changed",
            "inputs" => "the module's inputs have changed",
            _ => continue,
        };
        let (file, (level, problem)) = (entries.file[row], entries.problem_name(entries.problem[row]));
        let findings =
            by_file.entry(file).or_insert_with(|| FileFindings::new(&plan.files[file as usize].row.file));
        findings.about_entry(Code::Drift, level, problem, cause);
    }
    by_file.into_values().flat_map(FileFindings::finish).collect()
}
