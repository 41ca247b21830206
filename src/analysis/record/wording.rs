//! A run's record in words, so that the terminal and the report say the same.

use chrono::Utc;
use serde::Serialize;
use serde_json::Value;

use super::{Named, Record, Run, WorkloadFacts};
use crate::base::words;
use crate::base::words::{count, day, short, three_digits};
use crate::manifest::Environment;
use crate::model::states::{Drift, Status};

/// After this many days a timing may no longer hold for today's software.
pub const STALE_DAYS: i64 = 180;

pub(super) fn notices(run: &Run, workload: Option<&WorkloadFacts>) -> Vec<String> {
    let mut notices = vec![
        "The evidence is only reported, not reproduced, and the source checks no correctness.".to_owned(),
    ];
    let age = (Utc::now() - run.observed_at).num_days();
    if age >= STALE_DAYS {
        notices.push(format!(
            "Observed {} ago, over {STALE_DAYS} days: it may not hold for today's software.",
            count(age, "day")
        ));
    }
    let (then, now) = (
        run.timed_inputs.as_deref().unwrap_or_default(),
        workload.map_or("", |workload| &workload.module_inputs),
    );
    notices.extend(match run.drift {
        _ if run.status != Status::Passed => {
            Some(format!("The entry is {}, so it is neither ranked nor exported.", run.status))
        }
        _ if run.rank.is_none() => {
            Some("Its file states no known mode, so it is neither ranked nor exported.".into())
        }
        Drift::Inputs => {
            Some(format!("The module's inputs have changed since it was timed, from {then} to {now}."))
        }
        Drift::Code => Some("The module's code has changed since it was timed.".into()),
        _ if run.tip_drift == Drift::Inputs => {
            let tip = run.tip_inputs.as_deref().unwrap_or_default();
            Some(format!(
                "At the branch's newest commit the module's inputs have changed, from {then} to {tip}."
            ))
        }
        _ if run.tip_drift == Drift::Code => {
            Some("At the branch's newest commit the module's code has changed.".into())
        }
        _ if workload.is_none() => Some("It has no readable module, and so no manifest.".into()),
        Drift::Unknown => {
            Some("Drift is unknown: the module is only assumed to be the one that was timed.".into())
        }
        _ => None,
    });
    notices
}

pub(super) fn citation(run: &Run, title: &str, repository: Option<&str>) -> String {
    let digest = run.run_digest.as_ref().map(|digest| format!(" Run {digest}.")).unwrap_or_default();
    let (place, revision) = (repository.unwrap_or(&run.source), short(&run.revision));
    format!(
        "{title}. KernelBench baseline timing, {place} at {revision}, observed {}.{digest}",
        day(run.observed_at)
    )
}

/// `3.73 ± 0.354 ms`, or the status of a run that has no time to show.
pub fn time_words(status: Status, mean_ms: Option<f64>, half_interval_ms: Option<f64>) -> String {
    match (mean_ms, half_interval_ms) {
        (Some(mean), Some(half)) => format!("{} ± {} ms", three_digits(mean), three_digits(half)),
        (Some(mean), None) if status == Status::Incomplete => {
            format!("{} ms, incomplete", three_digits(mean))
        }
        _ => status.to_string(),
    }
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub facts: Vec<(String, String)>,
}

fn section<'a>(title: &'static str, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Section {
    let facts = facts
        .into_iter()
        .filter_map(|(label, value)| Some((label.to_owned(), value.filter(|value| !value.is_empty())?)));
    Section { title, facts: facts.collect() }
}

impl Record {
    pub fn headline(&self) -> String {
        let run = &self.run;
        let time = time_words(run.status, run.mean_ms, run.half_interval_ms);
        let samples = run
            .samples
            .filter(|_| run.status == Status::Passed)
            .map(|samples| format!("mean of {}", count(samples, "sample")));
        let rank = run.rank.map(|rank| format!("rank {rank} of {}", self.rivals.len() + 1));
        [Some(time), samples, rank].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// Set when `elsewhere` shows only some.
    pub fn elsewhere_note(&self) -> Option<String> {
        let others = self.elsewhere.first()?.measurements? - 1;
        (others > self.elsewhere.len() as i64)
            .then(|| format!("The newest {} of {}.", self.elsewhere.len(), words::grouped(others)))
    }

    /// The facts in words, so that the terminal and the report say the same.
    pub fn sections(&self) -> Vec<Section> {
        let run = &self.run;
        let ms = |value: Option<f64>| value.map(|value| format!("{value} ms"));
        let interval = run
            .ci95_low_ns
            .zip(run.ci95_high_ns)
            .map(|(low, high)| format!("{} to {} ns", words::grouped(low), words::grouped(high)));
        let recorded = run
            .recorded_at
            .zip(run.recorded_revision.as_deref())
            .map(|(at, revision)| format!("{} at {}", words::moment(at), short(revision)));
        let mut sections = vec![
            section(
                "Measurements",
                [
                    ("mean", ms(run.mean_ms)),
                    ("95% interval", interval),
                    ("median", ms(run.median_ms)),
                    ("std", ms(run.std_ms)),
                    ("min", ms(run.min_ms)),
                    ("max", ms(run.max_ms)),
                    ("extra", run.extra.clone()),
                ],
            ),
            section(
                "Provenance",
                [
                    ("source", Some(run.source.clone())),
                    ("file", Some(run.file.clone())),
                    (
                        "observed",
                        Some(format!("{} at {}", words::moment(run.observed_at), short(&run.revision))),
                    ),
                    ("recorded", recorded.or(Some("not known".into()))),
                    ("drift", Some(run.drift.to_string())),
                    ("drift at the tip", (run.tip_drift != run.drift).then(|| run.tip_drift.to_string())),
                ],
            ),
        ];
        sections.extend(self.workload.as_ref().map(|workload| {
            let named = |items: &[Named]| {
                Some(
                    items
                        .iter()
                        .map(|item| format!("{}={}", item.name, item.value))
                        .collect::<Vec<_>>()
                        .join(", "),
                )
            };
            let tensors = workload
                .inputs
                .iter()
                .map(|input| ("tensor", Some(format!("{}: {} {:?}", input.name, input.dtype, input.shape))));
            let facts = [("family", Some(workload.family.clone())), ("axes", named(&workload.axes))]
                .into_iter()
                .chain(tensors);
            section(
                "Workload",
                facts.chain([
                    ("scalars", named(&workload.scalars)),
                    ("input size", Some(words::bytes(workload.input_bytes))),
                ]),
            )
        }));
        sections.extend(self.environment.clone().map(|Environment { hardware, torch, cuda, driver }| {
            let is_undeclared = torch.is_none() && cuda.is_none() && driver.is_none();
            section(
                "Environment",
                [
                    ("hardware", run.hardware.clone().or(Some(hardware.product))),
                    ("architecture", Some(format!("{} {}", hardware.vendor, hardware.architecture))),
                    ("precision", run.precision.clone().or(Some("not declared; fp32 is assumed".into()))),
                    ("software", is_undeclared.then(|| "not recorded".into())),
                    ("PyTorch", torch),
                    ("CUDA", cuda),
                    ("driver", driver),
                ],
            )
        }));
        sections.extend(self.protocol.as_ref().map(|spec| {
            let stated = |path| spec.pointer(path).and_then(Value::as_str).map(String::from);
            section(
                "Protocol",
                [
                    ("harness", stated("/harness/name")),
                    ("timer", run.timer.clone().or_else(|| stated("/measurement/timer"))),
                    ("L2 cache", run.l2_cache.clone()),
                    ("warm-ups", run.warmups.map(|count| count.to_string())),
                    ("notes", stated("/comparability/notes")),
                ],
            )
        }));
        sections.push(section(
            "Identity",
            [
                ("run", run.run_digest.clone()),
                ("measurement", run.measurement_id.clone()),
                ("workload", run.workload_digest.clone()),
                ("operation", self.workload.as_ref().map(|workload| workload.operation_digest.clone())),
                ("implementation", run.implementation_digest.clone()),
                ("environment", run.environment_digest.clone()),
                ("protocol", run.protocol_digest.clone()),
                ("comparison key", run.comparison_key.clone()),
                ("module", run.module_digest.clone()),
            ],
        ));
        sections.retain(|section| !section.facts.is_empty());
        sections
    }
}
