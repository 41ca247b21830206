//! Finds the files whose timings the GPU cannot have reached, and what they would fit.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arrow::array::{DictionaryArray, RecordBatch, StringArray};
use arrow::datatypes::UInt32Type;

use super::conditions::RunConditions;
use super::context::GroupRows;
use super::floors::OnGpu;
use super::identities::Identities;
use crate::base::error::Result;
use crate::base::words::count;
use crate::model::conditions::Precision;
use crate::model::costs;
use crate::model::finding::{Code, FileFindings};
use crate::model::states::Status;
use crate::tables::columns::typed;

/// GeForce cards run above their rated clock, so only a timing this far under its floor counts as impossible.
const OVERCLOCK: f64 = 1.25;
/// Many timings are at least this many, and at least one in [`ONE_IN`].
const FEWEST: usize = 3;
const ONE_IN: usize = 20;
/// It has the lowest floors, so it stands for a precision that is not stated.
const LIGHTEST: &str = "fp16";

struct Timing<'a> {
    name: (&'a str, &'a str),
    code: &'a str,
    precision: Option<&'a Precision>,
    mean_ms: f64,
}

#[derive(Default)]
struct Tally {
    with_floor: usize,
    under: usize,
    impossible: usize,
    /// How closely the times follow their floors, as the correlation of their logarithms.
    likeness: f64,
}

impl Timing<'_> {
    fn precision(&self) -> &str {
        self.precision.map_or(LIGHTEST, Precision::name)
    }
}

impl Tally {
    fn new(timings: &[Timing<'_>], floor_of: impl Fn(&Timing<'_>) -> Option<f64>) -> Self {
        let mut tally = Self::default();
        let mut logarithms = Vec::new();
        for timing in timings {
            if let Some(floor) = floor_of(timing) {
                tally.with_floor += 1;
                tally.under += usize::from(timing.mean_ms < floor);
                tally.impossible += usize::from(timing.mean_ms * OVERCLOCK < floor);
                if floor > 0.0 {
                    logarithms.push((timing.mean_ms.ln(), floor.ln()));
                }
            }
        }
        tally.likeness = correlation(&logarithms);
        tally
    }

    fn is_too_fast(&self) -> bool {
        self.impossible >= FEWEST && self.impossible * ONE_IN >= self.with_floor
    }

    /// Whether it explains the timings that `declared` could not. The true cause leaves next to none impossible.
    fn fits(&self, declared: &Self) -> bool {
        2 * self.with_floor > declared.with_floor && self.impossible < FEWEST
    }
}

fn correlation(pairs: &[(f64, f64)]) -> f64 {
    let mean = |term: fn(f64, f64) -> f64| {
        pairs.iter().map(|&(x, y)| term(x, y)).sum::<f64>() / pairs.len() as f64
    };
    let (mean_x, mean_y) = (mean(|x, _| x), mean(|_, y| y));
    let variance_x = mean(|x, _| x * x) - mean_x * mean_x;
    let variance_y = mean(|_, y| y * y) - mean_y * mean_y;
    (mean(|x, y| x * y) - mean_x * mean_y) / (variance_x * variance_y).sqrt()
}

pub async fn review(
    group: GroupRows<'_>,
    runs: &RecordBatch,
    conditions: &RunConditions,
    identities: &Identities,
    findings: &mut [FileFindings<'_>],
) -> Result<()> {
    let (entries, shared) = (group.entries, group.shared);
    let timed_code: &DictionaryArray<UInt32Type> = typed(runs, "timed_code_digest")?;
    let Some(codes) = timed_code.values().as_any().downcast_ref::<StringArray>() else {
        return Ok(());
    };
    if !codes
        .iter()
        .flatten()
        .any(|code| shared.floors.has_cost(code))
    {
        return Ok(());
    }
    for (rows, findings) in entries.rows_of_file.iter().zip(findings) {
        let mut by_gpu: BTreeMap<u32, Vec<Timing<'_>>> = BTreeMap::new();
        for row in rows
            .clone()
            .filter(|row| entries.status[*row] == Status::Passed)
        {
            if let (Some(key), Some(mean_ms)) = (timed_code.key(row), entries.numbers[row].mean) {
                let precision = conditions.of(row).precision.as_ref();
                let timing = Timing {
                    name: entries.name(row),
                    code: codes.value(key),
                    precision,
                    mean_ms,
                };
                by_gpu
                    .entry(identities.of(row).gpu)
                    .or_default()
                    .push(timing);
            }
        }
        for (gpu, timings) in by_gpu {
            let name = identities.gpus[gpu as usize]
                .name
                .as_deref()
                .unwrap_or_default();
            let name = shared.revision.declarations.gpu_name(name);
            if let Some(floors) = shared.floors.on(name).await?
                && let Some(message) = judge(&timings, name, &floors)
            {
                findings.about_file(Code::TooFast, message);
            }
        }
    }
    Ok(())
}

fn judge(timings: &[Timing<'_>], gpu: &str, floors: &OnGpu) -> Option<String> {
    let declared = Tally::new(timings, |timing| {
        floors.floor_ms(timing.code, timing.precision())
    });
    if !declared.is_too_fast() {
        return None;
    }
    let fits_precision = |precision: &&str| {
        Tally::new(timings, |timing| floors.floor_ms(timing.code, precision)).fits(&declared)
    };
    let mut would_fit = Vec::from_iter(
        ["tf32", "bf16", "fp16"]
            .into_iter()
            .find(fits_precision)
            .map(String::from),
    );
    would_fit.extend(older_modules(timings, floors, &declared));
    let remedy = match &would_fit[..] {
        [] => {
            "the modules, the precision, the GPU or the unit (milliseconds) is not what is declared"
                .into()
        }
        some => format!("they would fit {}", some.join(", or ")),
    };
    let precision = timings[0]
        .precision
        .map_or("any precision", Precision::name);
    Some(format!(
        "{} of {} are under the floor of {gpu} in {precision}; {remedy}",
        declared.under,
        count(declared.with_floor, "timing")
    ))
}

/// The newest commit of KernelBench whose modules fit the timings.
fn older_modules(timings: &[Timing<'_>], floors: &OnGpu, declared: &Tally) -> Option<String> {
    let mut versions: HashMap<(&str, &str), BTreeMap<&str, &str>> = HashMap::new();
    let mut commits = BTreeSet::new();
    for (cost, version) in costs::UPSTREAM.iter() {
        if let (Some(date), Some(commit)) = (&version.date, &version.commit) {
            versions
                .entry((&cost.level, &cost.problem))
                .or_default()
                .insert(date, &version.code_digest);
            commits.insert((date.as_str(), commit));
        }
    }
    let (date, commit) = commits.into_iter().rfind(|(date, _)| {
        let floor_then = |timing: &Timing<'_>| {
            let (_, code) = versions.get(&timing.name)?.range(..=*date).next_back()?;
            floors.floor_ms(code, timing.precision())
        };
        // The old modules are so small that almost any times lie above their floors.
        let then = Tally::new(timings, floor_then);
        then.fits(declared) && then.likeness > declared.likeness
    })?;
    let (day, _) = date.split_once('T')?;
    Some(format!(
        "the modules of KernelBench's commit {commit} of {day}"
    ))
}
