//! A run's facts in words, under headings, for both the terminal and the report.

use serde::Serialize;
use serde_json::Value;

use super::types::{NamedValue, Record};
use crate::base::words::{self, short};
use crate::manifest::Environment;
use crate::model::conditions::CUDA_EVENTS;
use crate::model::hardware::UNKNOWN;
use crate::model::note::Note;
use crate::model::states::Drift;

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub facts: Vec<(String, String)>,
}

fn section<'a>(
    title: &'static str,
    facts: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> Option<Section> {
    let known = facts.into_iter().filter_map(|(label, value)| {
        Some((label.to_owned(), value.filter(|value| !value.is_empty())?))
    });
    Some(Section {
        title,
        facts: known.collect(),
    })
    .filter(|section| !section.facts.is_empty())
}

fn some_text(text: impl ToString) -> Option<String> {
    Some(text.to_string())
}

fn note_words(note: &Note) -> String {
    let statement = &note.statement;
    let details = [
        statement
            .observed_ms
            .map(|time| format!("observed {time} ms")),
        statement
            .environment
            .as_ref()
            .map(|environment| format!("on {environment}")),
        statement.url.clone(),
        statement
            .author
            .as_ref()
            .map(|author| format!("by {author}")),
        some_text(words::day(note.created_at)),
        some_text(format!("note {}", note.note_id)),
    ];
    format!(
        "{} ({})",
        statement.body,
        Vec::from_iter(details.into_iter().flatten()).join(", ")
    )
}

impl Record {
    pub fn sections(&self) -> Vec<Section> {
        let parts = [
            Self::measurements,
            Self::limits,
            Self::notes_and_artifacts,
            Self::provenance,
            Self::implementation,
            Self::workload,
            Self::environment,
            Self::protocol,
            Self::identity,
        ];
        parts.iter().filter_map(|part| part(self)).collect()
    }

    /// The run's manifest, then those that a published record has beside it.
    pub fn manifests(&self) -> Vec<(&'static str, &Value)> {
        let all = [
            ("Manifest", &self.manifest),
            ("Protocol manifest", &self.protocol_manifest),
            ("Environment manifest", &self.environment_manifest),
        ];
        all.into_iter()
            .filter_map(|(title, manifest)| {
                Some((
                    title,
                    manifest.as_ref().filter(|_| self.manifest.is_some())?,
                ))
            })
            .collect()
    }

    fn measurements(&self) -> Option<Section> {
        let run = &self.run;
        let ms = |value: Option<f64>| value.map(|value| format!("{value} ms"));
        let ends = run.ci95_low_ns.zip(run.ci95_high_ns);
        section(
            "Measurements",
            [
                (
                    "status",
                    some_text(if self.is_withdrawn {
                        "passed, but withdrawn".into()
                    } else {
                        run.status.to_string()
                    }),
                ),
                ("mean", ms(run.mean_ms)),
                (
                    "95% interval",
                    ends.map(|(low, high)| {
                        format!("{} to {} ns", words::grouped(low), words::grouped(high))
                    }),
                ),
                ("median", ms(run.median_ms)),
                ("std", ms(run.std_ms)),
                ("min", ms(run.min_ms)),
                ("max", ms(run.max_ms)),
                ("extra", run.extra.clone()),
            ],
        )
    }

    fn limits(&self) -> Option<Section> {
        let efficiency = self.efficiency.as_ref()?;
        let [floor, tflops, gb_per_s] =
            [efficiency.floor_ms, efficiency.tflops, efficiency.gb_per_s].map(words::three_digits);
        section(
            "Limits of the hardware",
            [
                (
                    "share of peak",
                    some_text(words::percent(Some(efficiency.share_of_peak))),
                ),
                (
                    "floor",
                    some_text(format!("{floor} ms, bound by {}", efficiency.bound)),
                ),
                (
                    "compute",
                    some_text(format!(
                        "{} FLOPs, at {tflops} TFLOP/s",
                        words::grouped(efficiency.flops)
                    )),
                ),
                (
                    "memory",
                    some_text(format!(
                        "{}, at {gb_per_s} GB/s",
                        words::bytes(efficiency.bytes as u64)
                    )),
                ),
            ],
        )
    }

    fn notes_and_artifacts(&self) -> Option<Section> {
        let replications = match (
            self.replications.reproduced,
            self.replications.could_not_reproduce,
        ) {
            (0, 0) => "none".into(),
            (agreed, disagreed) => format!("{agreed} reproduced it, and {disagreed} could not"),
        };
        let mut facts = vec![("replications".to_owned(), replications)];
        facts.extend(self.notes.iter().map(|note| {
            (
                note.statement.kind.to_string().replace('_', " "),
                note_words(note),
            )
        }));
        if self.artifacts.is_empty() {
            facts.push(("artifacts".into(), "none".into()));
        }
        facts.extend(self.artifacts.iter().map(|file| {
            (
                "artifact".into(),
                format!(
                    "{} ({}, {}, {})",
                    file.name,
                    file.media_type,
                    words::bytes(file.size),
                    file.digest
                ),
            )
        }));
        Some(Section {
            title: "Replications, notes and artifacts",
            facts,
        })
    }

    fn provenance(&self) -> Option<Section> {
        let run = &self.run;
        let dated = |at, revision: &str| format!("{} at {}", words::moment(at), short(revision));
        let recorded = run.recorded_at.map(|at| match &run.recorded_revision {
            Some(revision) => dated(at, revision),
            None => words::moment(at),
        });
        section(
            "Provenance",
            [
                ("source", some_text(&run.source)),
                ("licence", self.licence.map(Into::into)),
                ("file", some_text(&run.file)),
                ("recorded", recorded.or(some_text("not known"))),
                ("observed", some_text(dated(run.observed_at, &run.revision))),
                ("drift", some_text(run.drift)),
                (
                    "drift at the tip",
                    (run.tip_drift != run.drift).then(|| run.tip_drift.to_string()),
                ),
            ],
        )
    }

    fn implementation(&self) -> Option<Section> {
        let implementation = self.implementation.as_ref()?;
        section(
            "Implementation",
            [
                ("name", some_text(&implementation.title)),
                (
                    "callable",
                    some_text(format!(
                        "{}, through {}",
                        implementation.symbol, implementation.interface
                    )),
                ),
                ("project", some_text(self.project.name)),
                (
                    "project revision",
                    self.project.revision.clone().or(some_text("not recorded")),
                ),
            ],
        )
    }

    fn workload(&self) -> Option<Section> {
        let workload = self.workload.as_ref()?;
        let named = |items: &[NamedValue]| {
            some_text(
                Vec::from_iter(
                    items
                        .iter()
                        .map(|item| format!("{}={}", item.name, item.value)),
                )
                .join(", "),
            )
        };
        let label = |as_timed, as_today| {
            if self.run.drift == Drift::Inputs {
                as_today
            } else {
                as_timed
            }
        };
        let mut facts = vec![
            (
                "inputs timed",
                self.run
                    .timed_inputs
                    .clone()
                    .filter(|_| self.run.drift == Drift::Inputs),
            ),
            ("family", some_text(&workload.family)),
            (label("axes", "axes today"), named(&workload.axes)),
        ];
        let tensors = workload
            .inputs
            .iter()
            .map(|input| some_text(format!("{}: {} {:?}", input.name, input.dtype, input.shape)));
        facts.extend(tensors.map(|tensor| (label("tensor", "tensor today"), tensor)));
        facts.push((label("scalars", "scalars today"), named(&workload.scalars)));
        facts.push((
            label("input size", "size today"),
            some_text(words::bytes(workload.input_bytes)),
        ));
        section("Workload", facts)
    }

    fn environment(&self) -> Option<Section> {
        let Environment {
            hardware,
            torch,
            cuda,
            driver,
        } = self.environment.clone()?;
        let unstated = if self.run.timed_as_written == Some(true) {
            "as the module is written"
        } else {
            "not stated"
        };
        let is_undeclared = torch.is_none() && cuda.is_none() && driver.is_none();
        section(
            "Environment",
            [
                (
                    "hardware",
                    self.run.hardware.clone().or(Some(hardware.product)),
                ),
                (
                    "architecture",
                    (hardware.architecture != UNKNOWN)
                        .then(|| format!("{} {}", hardware.vendor, hardware.architecture)),
                ),
                (
                    "precision",
                    self.run.precision.clone().or(some_text(unstated)),
                ),
                ("software", is_undeclared.then(|| "not recorded".into())),
                ("PyTorch", torch),
                ("CUDA", cuda),
                ("driver", driver),
            ],
        )
    }

    fn protocol(&self) -> Option<Section> {
        let (spec, run, comparison) = (self.protocol.as_ref()?, &self.run, &self.comparison);
        let stated = |path| spec.pointer(path).and_then(Value::as_str).map(String::from);
        // The protocol's words are fixed by its digest, and describe KernelBench's own files.
        let device = run.others.get("device").and_then(Value::as_str);
        let is_on_cpu = device.is_some_and(|device| device.starts_with("cpu"));
        let timer = run.timer.clone();
        let timer = timer.or_else(|| stated("/measurement/timer").filter(|_| !is_on_cpu));
        let has_versions = self
            .environment
            .as_ref()
            .is_some_and(|environment| environment.torch.is_some() || environment.cuda.is_some());
        let notes_hold = timer.as_deref() == Some(CUDA_EVENTS) && !has_versions;
        section(
            "Protocol",
            [
                ("harness", stated("/harness/name")),
                ("timer", timer),
                ("L2 cache", run.l2_cache.clone()),
                ("warm-ups", run.warmups.map(|count| count.to_string())),
                ("primary statistic", some_text(comparison.primary_statistic)),
                (
                    "comparison",
                    some_text(format!(
                        "{}: only with runs of the same source, host and problem",
                        comparison.kind
                    )),
                ),
                (
                    "comparator",
                    some_text(format!(
                        "{}: the output was not checked",
                        comparison.comparator
                    )),
                ),
                ("comparability", some_text(comparison.family)),
                (
                    "notes",
                    stated("/comparability/notes").filter(|_| notes_hold),
                ),
            ],
        )
    }

    fn identity(&self) -> Option<Section> {
        let run = &self.run;
        section(
            "Identity",
            [
                ("run", run.run_digest.clone()),
                ("measurement", run.measurement_id.clone()),
                ("workload", run.workload_digest.clone()),
                (
                    "operation",
                    self.workload
                        .as_ref()
                        .map(|workload| workload.operation_digest.clone()),
                ),
                ("implementation", run.implementation_digest.clone()),
                ("environment", run.environment_digest.clone()),
                ("protocol", run.protocol_digest.clone()),
                ("comparison key", run.comparison_key.clone()),
                ("module", run.module_digest.clone()),
            ],
        )
    }
}
