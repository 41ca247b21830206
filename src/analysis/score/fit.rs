//! Whether a baseline fits some samples, and what a reader of their score should know.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::baseline::{Baseline, Timing};
use super::error::ScoreError;
use super::scoring::Scored;
use crate::base::error::Result;
use crate::base::numbers::geometric_mean;
use crate::base::words::{count, some_of, three_digits};
use crate::model::conditions::{CUDA_EVENTS, Conditions, Difference, L2Cache, Precision};
use crate::model::mode::Mode;
use crate::model::states::Drift;
use crate::model::{hardware, names};
use crate::parse::eval::Sample;

/// With the median speedup outside this, the baseline more likely timed something else.
const PLAUSIBLE_SPEEDUPS: std::ops::RangeInclusive<f64> = 0.05..=10.0;
/// Two times for one module that are further apart than this deserve a word.
const NOTABLE_RATIO: f64 = 1.1;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Allowed {
    pub other_hardware: bool,
    pub other_precision: bool,
    /// Left out unless set, so that a stored experiment keeps its fingerprint.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub other_inputs: bool,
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
    pub precision: &'a Precision,
}

impl Fit<'_> {
    fn usable(&self) -> impl Iterator<Item = &Timing> {
        self.timings
            .iter()
            .filter(|timing| timing.is_usable() && !timing.withdrawn)
    }

    fn count_usable(&self, is_counted: impl Fn(&Timing) -> bool) -> usize {
        self.usable().filter(|timing| is_counted(timing)).count()
    }

    fn resized(&self) -> usize {
        self.count_usable(|timing| timing.drift == Drift::Inputs)
    }

    /// The usable timings, by their problem's number.
    fn by_id(&self) -> HashMap<i64, &Timing> {
        self.usable()
            .filter_map(|timing| Some((timing.problem_id?, timing)))
            .collect()
    }

    /// The samples that get a speedup, each with its baseline.
    fn pairs(&self) -> Vec<(&Sample, &Timing)> {
        let by_id = self.by_id();
        self.samples
            .iter()
            .filter(|sample| sample.correct && sample.runtime_ms.is_some())
            .filter_map(|sample| Some((sample, *by_id.get(&sample.problem_id)?)))
            .collect()
    }

    /// Refuses a baseline of something else. Gives a warning for each difference that is allowed.
    pub fn check(&self, allowed: Allowed) -> Result<Vec<String>> {
        if !self.timings.iter().any(Timing::is_usable)
            && self.timings.iter().any(Timing::lacks_only_precision)
        {
            return Err(self.baseline.unknown_precision.clone());
        }
        self.check_problems()?;
        self.check_inputs(allowed)?;
        let warnings = [
            self.check_hardware(allowed)?,
            self.check_precision(allowed)?,
        ];
        Ok(warnings.into_iter().flatten().collect())
    }

    /// Samples are joined by number, and KernelBench has given some numbers to other problems since.
    fn check_problems(&self) -> Result<(), ScoreError> {
        let letters = |name: &str| names::slug(&names::problem_title(name)).replace('-', "");
        let by_id = self.by_id();
        for sample in self.samples {
            if let Some(name) = &sample.problem_name
                && let Some(timing) = by_id.get(&sample.problem_id)
                && letters(&format!("0_{name}")) != letters(&timing.problem)
            {
                return Err(ScoreError::OtherProblem {
                    id: sample.problem_id,
                    name: name.clone(),
                    baseline: self.baseline.name.clone(),
                    problem: format!("{}/{}", timing.level, timing.problem),
                });
            }
        }
        Ok(())
    }

    fn check_inputs(&self, allowed: Allowed) -> Result<(), ScoreError> {
        let (resized, problems) = (self.resized(), self.usable().count());
        if 2 * resized > problems && !allowed.other_inputs {
            return Err(ScoreError::OtherInputs {
                baseline: self.baseline.name.clone(),
                resized,
                problems,
            });
        }
        Ok(())
    }

    fn is_same_gpu(&self, own: &str, other: &str) -> bool {
        let [own, other] = [own, other].map(|name| self.baseline.declarations.gpu_name(name));
        let may_be_any_amd = hardware::is_generic(own) || hardware::is_generic(other);
        own == other || (may_be_any_amd && own.starts_with("AMD") && other.starts_with("AMD"))
    }

    fn check_hardware(&self, allowed: Allowed) -> Result<Option<String>, ScoreError> {
        let mut gpus = self.pairs().into_iter().filter_map(|(sample, timing)| {
            sample.hardware.as_deref().zip(timing.hardware.as_deref())
        });
        let Some((own, other)) = gpus.find(|(own, other)| !self.is_same_gpu(own, other)) else {
            return Ok(None);
        };
        if !allowed.other_hardware {
            return Err(ScoreError::OtherHardware {
                samples: own.into(),
                baseline: other.into(),
            });
        }
        Ok(Some(format!(
            "the samples ran on {own} but the baseline on {other}, so speedups mix kernel and hardware"
        )))
    }

    fn check_precision(&self, allowed: Allowed) -> Result<Option<String>, ScoreError> {
        let own = self.precision.name();
        let mut others = self
            .pairs()
            .into_iter()
            .filter_map(|(_, timing)| timing.precision.as_deref());
        let Some(other) = others.find(|other| *other != own) else {
            return Ok(None);
        };
        if !allowed.other_precision {
            return Err(ScoreError::OtherPrecision {
                samples: own.into(),
                baseline: other.into(),
            });
        }
        Ok(Some(format!(
            "the samples are {own} but the baseline is {other}, so speedups mix kernel and precision"
        )))
    }

    /// Samples that state nothing are taken to be timed as KernelBench evaluates them.
    fn protocol_warnings(&self) -> BTreeSet<String> {
        let usual = Conditions {
            l2_cache: Some(L2Cache::Cold),
            timer: Some(CUDA_EVENTS.into()),
            ..Conditions::default()
        };
        let mut warnings = BTreeSet::new();
        for (sample, timing) in self.pairs() {
            let stated = sample.conditions.facts();
            let assumed = sample.conditions.clone().or(&usual);
            let mut differences = assumed.differences_to(&timing.protocol());
            differences.retain(Difference::is_of_protocol);
            for Difference { fact, old, new } in differences {
                let (own, other) = (old.unwrap_or_default(), new.unwrap_or_default());
                let is_stated = !stated.contains(&(fact, None));
                let whose = if is_stated {
                    "the samples have"
                } else {
                    "KernelBench's evaluation has"
                };
                warnings.insert(format!(
                    "the baseline was timed with {fact} {other}, but {whose} {own}"
                ));
            }
        }
        warnings
    }

    /// The user asked for this, so it is no warning, but a reader of the score should know it.
    pub fn assumption(&self) -> Option<String> {
        let assumed = self.count_usable(|timing| timing.is_precision_assumed);
        let baselines = count(assumed, "baseline");
        (assumed > 0).then(|| format!("{baselines} with no stated precision, taken as fp32"))
    }

    pub fn doubts(&self) -> Doubts {
        let by_id = self.by_id();
        let is_unnamed = |gpu: &Option<String>| gpu.as_deref().is_none_or(hardware::is_generic);
        let timed = self.pairs().into_iter().map(|(sample, _)| sample);
        let ids = self.samples.iter().map(|sample| sample.problem_id);
        Doubts {
            drifted_baselines: self.count_usable(|timing| timing.drift.has_changed()),
            assumed_baselines: self.count_usable(|timing| timing.drift == Drift::Unknown),
            samples_without_hardware: timed.filter(|sample| is_unnamed(&sample.hardware)).count(),
            baselines_without_hardware: self.count_usable(|timing| is_unnamed(&timing.hardware)),
            without_baseline: ids.filter(|id| !by_id.contains_key(id)).collect(),
        }
    }

    /// `scored` has this level and mode.
    pub fn warnings(&self, scored: &[&Scored]) -> Vec<String> {
        let doubts = self.doubts();
        let mut unusable = Vec::new();
        for timing in self.timings {
            if timing.withdrawn {
                unusable.push(format!("{} (withdrawn)", timing.problem));
            } else if timing.lacks_only_precision() {
                unusable.push(format!("{} (no stated precision)", timing.problem));
            } else if !timing.is_usable() {
                unusable.push(timing.problem.clone());
            }
        }
        let resized = self.resized();
        let paired = self.pairs().into_iter().map(|(_, timing)| timing);
        let stalled = paired.filter(|timing| has_stalled(timing));
        let stalled: BTreeSet<&String> = stalled.map(|timing| &timing.problem).collect();
        let late_starts = scored
            .iter()
            .filter(|row| row.is_first && row.sample_id.is_some_and(|id| id > 0))
            .count();
        let unchecked = "without a hardware string, so the GPUs could not be checked";
        let mut warnings = Vec::from_iter(implausible(scored));
        warnings.extend(own_reference(scored));
        warnings.extend(self.protocol_warnings());
        let mut warn = |number: usize, noun: &str, what: &str| {
            if number > 0 {
                warnings.push(format!("{} {what}", count(number, noun)));
            }
        };
        warn(
            resized,
            "baseline",
            "timed other inputs than the module now has, so those speedups mean nothing; time the host again",
        );
        warn(
            doubts.drifted_baselines - resized,
            "baseline",
            "timed on a module whose code has changed since",
        );
        warn(
            stalled.len(),
            "baseline",
            &format!(
                "made longer by one stalled trial (see `max`), which flatters the kernels: {}",
                some_of(&stalled, 3)
            ),
        );
        warn(
            late_starts,
            "problem",
            "with no sample 0: the first sample counts, where KernelBench would score 0",
        );
        warn(doubts.samples_without_hardware, "timed sample", unchecked);
        warn(doubts.baselines_without_hardware, "baseline", unchecked);
        warn(
            unusable.len(),
            "problem",
            &format!(
                "left out for want of a passed, numbered baseline: {}",
                some_of(&unusable, 3)
            ),
        );
        warn(
            doubts.without_baseline.len(),
            "result",
            &format!(
                "not scored, having no baseline: problem {}",
                some_of(&doubts.without_baseline, 8)
            ),
        );
        warn(
            doubts.assumed_baselines,
            "baseline",
            "may have timed other code: the module is only assumed to be the one that was timed",
        );
        warnings
    }
}

/// Whether the mean would be notably lower without the slowest trial.
fn has_stalled(timing: &Timing) -> bool {
    let (Some(mean), Some(max), Some(trials @ 2..)) =
        (timing.mean_ms, timing.max_ms, timing.samples)
    else {
        return false;
    };
    let rest = (mean * trials as f64 - max) / (trials - 1) as f64;
    max > 2.0 * mean && mean > NOTABLE_RATIO * rest
}

fn implausible(scored: &[&Scored]) -> Option<String> {
    let mut speedups: Vec<f64> = scored.iter().filter_map(|row| row.speedup).collect();
    speedups.sort_by(f64::total_cmp);
    let median = *speedups
        .get(speedups.len() / 2)
        .filter(|_| speedups.len() >= 3)?;
    (!PLAUSIBLE_SPEEDUPS.contains(&median)).then(|| {
        format!("the median speedup is {}×, which is implausible: check that the baseline has the same level, inputs and units", three_digits(median))
    })
}

/// The evaluation may have timed the eager module itself.
fn own_reference(scored: &[&Scored]) -> Option<String> {
    let eager = scored.iter().filter(|row| row.mode == Mode::EAGER.name());
    let both: Vec<(f64, f64)> = eager
        .filter_map(|row| Some((row.speedup?, row.ref_runtime_ms? / row.runtime_ms?)))
        .collect();
    let ours = geometric_mean(both.iter().map(|(ours, _)| *ours))?;
    let theirs = geometric_mean(both.iter().map(|(_, theirs)| *theirs))?;
    (ours.max(theirs) / ours.min(theirs) > NOTABLE_RATIO).then(|| {
        let (ours, theirs) = (three_digits(ours), three_digits(theirs));
        format!("the samples' own `ref_runtime` gives {theirs}×, where this baseline gives {ours}×")
    })
}
