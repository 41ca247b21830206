//! Whether a baseline fits some samples, and what a reader of their score should know.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::baseline::{Baseline, Timing};
use super::scoring::Scored;
use crate::base::error::{Result, failed};
use crate::base::words::{count, some_of, three_digits};
use crate::model::conditions::Precision;
use crate::model::mode::Mode;
use crate::model::states::Drift;
use crate::parse::eval::Sample;

/// With the median speedup outside this, the baseline more likely timed something else.
const PLAUSIBLE_SPEEDUPS: std::ops::RangeInclusive<f64> = 0.05..=10.0;
/// Two times for one module that are further apart than this deserve a word.
const NOTABLE_RATIO: f64 = 1.1;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Allowed {
    pub other_hardware: bool,
    pub other_precision: bool,
}

/// What could not be checked, or is in doubt.
#[derive(Serialize)]
pub struct Doubts {
    pub drifted_baselines: usize,
    pub assumed_baselines: usize,
    pub samples_without_hardware: usize,
    pub baselines_without_hardware: usize,
    /// Problems that have results but no usable baseline.
    pub without_baseline: BTreeSet<i64>,
}

/// One level's samples beside one mode's timings.
pub struct Fit<'a> {
    pub baseline: &'a Baseline,
    pub timings: &'a [Timing],
    pub samples: &'a [Sample],
    pub precision: Option<&'a Precision>,
    /// The ids of the withdrawn measurements.
    pub withdrawn: &'a BTreeSet<String>,
}

impl Fit<'_> {
    fn is_withdrawn(&self, timing: &Timing) -> bool {
        timing.measurement_id.iter().chain(&timing.moved_from).any(|id| self.withdrawn.contains(id))
    }

    fn usable(&self) -> impl Iterator<Item = &Timing> {
        self.timings.iter().filter(|timing| timing.is_usable() && !self.is_withdrawn(timing))
    }

    /// The samples that get a speedup, each with its baseline.
    fn pairs(&self) -> Vec<(&Sample, &Timing)> {
        let by_id: HashMap<_, _> = self.usable().map(|timing| (timing.problem_id, timing)).collect();
        let timed = self.samples.iter().filter(|sample| sample.correct && sample.runtime_ms.is_some());
        timed.filter_map(|sample| Some((sample, *by_id.get(&Some(sample.problem_id))?))).collect()
    }

    /// Refuses another GPU or precision. Gives a warning for each that is allowed.
    pub fn check(&self, allowed: Allowed) -> Result<Vec<String>> {
        let (pairs, mut warnings) = (self.pairs(), Vec::new());
        let gpu = |name| self.baseline.declarations.gpu_name(name);
        let mut gpus = pairs
            .iter()
            .filter_map(|(sample, timing)| sample.hardware.as_deref().zip(timing.hardware.as_deref()));
        if let Some((own, other)) = gpus.find(|(own, other)| gpu(own) != gpu(other)) {
            let difference = format!("the samples ran on {own} but the baseline on {other}");
            if !allowed.other_hardware {
                return Err(failed!(
                    "{difference}; time a baseline on the same GPU, or pass --allow-other-hardware"
                ));
            }
            warnings.push(format!("{difference}, so speedups mix kernel and hardware"));
        }
        let own = self.precision.unwrap_or(&Precision::Fp32);
        if let Some(other) = pairs.iter().map(|(_, timing)| &timing.precision).find(|other| *other != own) {
            let difference = format!("the samples are {own} but the baseline is {other}");
            warnings.push(match self.precision {
                None => format!("the baseline is {other}, and the samples state no precision; pass --precision to have that checked"),
                Some(_) if allowed.other_precision => format!("{difference}, so speedups mix kernel and precision"),
                Some(_) => return Err(failed!("{difference}; time a baseline in {own}, or pass --allow-other-precision")),
            });
        }
        Ok(warnings)
    }

    pub fn doubts(&self) -> Doubts {
        let ids: BTreeSet<i64> = self.usable().filter_map(|timing| timing.problem_id).collect();
        Doubts {
            drifted_baselines: self.usable().filter(|timing| timing.drift.has_changed()).count(),
            assumed_baselines: self.usable().filter(|timing| timing.drift == Drift::Unknown).count(),
            samples_without_hardware: self
                .pairs()
                .iter()
                .filter(|(sample, _)| sample.hardware.is_none())
                .count(),
            baselines_without_hardware: self.usable().filter(|timing| timing.hardware.is_none()).count(),
            without_baseline: self
                .samples
                .iter()
                .map(|sample| sample.problem_id)
                .filter(|id| !ids.contains(id))
                .collect(),
        }
    }

    /// `scored` has this level and mode.
    pub fn warnings(&self, scored: &[&Scored]) -> Vec<String> {
        let doubts = self.doubts();
        let unusable = self.timings.iter().filter_map(|timing| match self.is_withdrawn(timing) {
            true => Some(format!("{} (withdrawn)", timing.problem)),
            false => (!timing.is_usable()).then(|| timing.problem.clone()),
        });
        let unusable: Vec<String> = unusable.collect();
        let resized = self.usable().filter(|timing| timing.drift == Drift::Inputs).count();
        let stalled = self.pairs().into_iter().map(|(_, timing)| timing).filter(|timing| has_stalled(timing));
        let stalled: BTreeSet<&String> = stalled.map(|timing| &timing.problem).collect();
        let late_starts = scored.iter().filter(|row| row.is_first && row.sample_id > Some(0)).count();
        let unchecked = "without a hardware string, so the GPUs could not be checked";
        let caveats: [(usize, &str, &str); 9] = [
            (
                resized,
                "baseline",
                "timed other inputs than the module now has, so those speedups mean nothing; time the host again",
            ),
            (
                doubts.drifted_baselines - resized,
                "baseline",
                "timed on a module whose code has changed since",
            ),
            (
                stalled.len(),
                "baseline",
                &format!(
                    "made longer by one stalled trial (see `max`), which flatters the kernels: {}",
                    some_of(&stalled, 3)
                ),
            ),
            (
                late_starts,
                "problem",
                "with no sample 0: the first sample counts, where KernelBench would score 0",
            ),
            (doubts.samples_without_hardware, "timed sample", unchecked),
            (doubts.baselines_without_hardware, "baseline", unchecked),
            (
                unusable.len(),
                "problem",
                &format!("left out for want of a passed, numbered baseline: {}", some_of(&unusable, 3)),
            ),
            (
                doubts.without_baseline.len(),
                "result",
                &format!("not scored, having no baseline: problem {}", some_of(&doubts.without_baseline, 8)),
            ),
            (
                doubts.assumed_baselines,
                "baseline",
                "with unknown drift: the module is only assumed to be the one that was timed",
            ),
        ];
        let caveats = caveats.iter().filter(|(number, ..)| *number > 0);
        let caveats = caveats.map(|(number, noun, what)| format!("{} {what}", count(number, noun)));
        implausible(scored).into_iter().chain(own_reference(scored)).chain(caveats).collect()
    }
}

/// Whether the mean would be notably lower without the slowest trial.
fn has_stalled(timing: &Timing) -> bool {
    let (Some(mean), Some(max), Some(trials @ 2..)) = (timing.mean_ms, timing.max_ms, timing.samples) else {
        return false;
    };
    let rest = (mean * trials as f64 - max) / (trials - 1) as f64;
    max > 2.0 * mean && mean > NOTABLE_RATIO * rest
}

fn implausible(scored: &[&Scored]) -> Option<String> {
    let mut speedups: Vec<f64> = scored.iter().filter_map(|row| row.speedup).collect();
    speedups.sort_by(f64::total_cmp);
    let median = *speedups.get(speedups.len() / 2).filter(|_| speedups.len() >= 3)?;
    (!PLAUSIBLE_SPEEDUPS.contains(&median)).then(|| {
        format!("the median speedup is {}×, which is implausible: check that the baseline has the same level, inputs and units", three_digits(median))
    })
}

/// The evaluation may have timed the eager module itself.
fn own_reference(scored: &[&Scored]) -> Option<String> {
    let eager = scored.iter().filter(|row| row.mode == Mode::EAGER.name());
    let both: Vec<(f64, f64)> =
        eager.filter_map(|row| Some((row.speedup?, row.ref_runtime_ms? / row.runtime_ms?))).collect();
    let ours = geometric_mean(both.iter().map(|(ours, _)| *ours))?;
    let theirs = geometric_mean(both.iter().map(|(_, theirs)| *theirs))?;
    (ours.max(theirs) / ours.min(theirs) > NOTABLE_RATIO).then(|| {
        let (ours, theirs) = (three_digits(ours), three_digits(theirs));
        format!("the samples' own `ref_runtime` gives {theirs}×, where this baseline gives {ours}×")
    })
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = values.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}
