//! A run's facts in words, under headings, for both the terminal and the report.

use itertools::Itertools;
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

impl Section {
    fn new(title: &'static str) -> Self {
        let facts = Vec::new();
        Self { title, facts }
    }

    /// An empty value is left out.
    fn fact(&mut self, label: &str, value: impl ToString) {
        let value = value.to_string();
        if !value.is_empty() {
            self.facts.push((label.into(), value));
        }
    }

    fn if_known(&mut self, label: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.fact(label, value);
        }
    }
}

fn note_words(note: &Note) -> String {
    let said = &note.statement;
    let details = [
        said.observed_ms.map(|time| format!("observed {time} ms")),
        said.environment.as_ref().map(|place| format!("on {place}")),
        said.url.clone(),
        said.author.as_ref().map(|author| format!("by {author}")),
        Some(words::day(note.created_at)),
        Some(format!("note {}", note.note_id)),
    ];
    format!("{} ({})", said.body, details.iter().flatten().join(", "))
}

impl Record {
    pub fn sections(&self) -> Vec<Section> {
        let all = [
            Some(self.measurements()),
            self.limits(),
            Some(self.notes_and_artifacts()),
            Some(self.provenance()),
            self.implementation(),
            self.workload(),
            self.environment(),
            self.protocol(),
            Some(self.identity()).filter(|section| !section.facts.is_empty()),
        ];
        all.into_iter().flatten().collect()
    }

    /// The run's manifest, then those that a published record has beside it.
    pub fn manifests(&self) -> Vec<(&'static str, &Value)> {
        if self.manifest.is_none() {
            return Vec::new();
        }
        let all = [
            ("Manifest", &self.manifest),
            ("Protocol manifest", &self.protocol_manifest),
            ("Environment manifest", &self.environment_manifest),
        ];
        all.into_iter()
            .filter_map(|(title, manifest)| Some((title, manifest.as_ref()?)))
            .collect()
    }

    fn measurements(&self) -> Section {
        let run = &self.run;
        let ms = |value: Option<f64>| value.map(|value| format!("{value} ms"));
        let mut section = Section::new("Measurements");
        if self.is_withdrawn {
            section.fact("status", "passed, but withdrawn");
        } else {
            section.fact("status", run.status);
        }
        section.if_known("mean", ms(run.mean_ms));
        if let (Some(low), Some(high)) = (run.ci95_low_ns, run.ci95_high_ns) {
            let [low, high] = [low, high].map(words::grouped);
            section.fact("95% interval", format!("{low} to {high} ns"));
        }
        section.if_known("median", ms(run.median_ms));
        section.if_known("std", ms(run.std_ms));
        section.if_known("min", ms(run.min_ms));
        section.if_known("max", ms(run.max_ms));
        section.if_known("extra", run.extra.as_ref());
        section
    }

    fn limits(&self) -> Option<Section> {
        let efficiency = self.efficiency.as_ref()?;
        let [floor, tflops, gb_per_s] =
            [efficiency.floor_ms, efficiency.tflops, efficiency.gb_per_s].map(words::three_digits);
        let share = words::percent(Some(efficiency.share_of_peak));
        let (flops, bound) = (words::grouped(efficiency.flops), &efficiency.bound);
        let bytes = words::bytes(efficiency.bytes as u64);
        let mut section = Section::new("Limits of the hardware");
        section.fact("share of peak", share);
        section.fact("floor", format!("{floor} ms, bound by {bound}"));
        section.fact("compute", format!("{flops} FLOPs, at {tflops} TFLOP/s"));
        section.fact("memory", format!("{bytes}, at {gb_per_s} GB/s"));
        Some(section)
    }

    fn notes_and_artifacts(&self) -> Section {
        let tries = &self.replications;
        let replications = match (tries.reproduced, tries.could_not_reproduce) {
            (0, 0) => "none".to_owned(),
            (agreed, disagreed) => format!("{agreed} reproduced it, and {disagreed} could not"),
        };
        let mut section = Section::new("Replications, notes and artifacts");
        section.fact("replications", replications);
        for note in &self.notes {
            let kind = note.statement.kind.to_string().replace('_', " ");
            section.fact(&kind, note_words(note));
        }
        if self.artifacts.is_empty() {
            section.fact("artifacts", "none");
        }
        for file in &self.artifacts {
            let size = words::bytes(file.size);
            let details = format!("{}, {size}, {}", file.media_type, file.digest);
            section.fact("artifact", format!("{} ({details})", file.name));
        }
        section
    }

    fn provenance(&self) -> Section {
        let run = &self.run;
        let dated = |at, revision: &str| format!("{} at {}", words::moment(at), short(revision));
        let recorded = match (run.recorded_at, &run.recorded_revision) {
            (Some(at), Some(revision)) => dated(at, revision),
            (Some(at), None) => words::moment(at),
            (None, _) => "not known".into(),
        };
        let mut section = Section::new("Provenance");
        section.fact("source", &run.source);
        section.if_known("licence", self.licence);
        section.fact("file", &run.file);
        section.fact("recorded", recorded);
        section.fact("observed", dated(run.observed_at, &run.revision));
        section.fact("drift", run.drift);
        if run.tip_drift != run.drift {
            section.fact("drift at the tip", run.tip_drift);
        }
        section
    }

    fn implementation(&self) -> Option<Section> {
        let implementation = self.implementation.as_ref()?;
        let (symbol, interface) = (implementation.symbol, &implementation.interface);
        let revision = self.project.revision.as_deref();
        let mut section = Section::new("Implementation");
        section.fact("name", &implementation.title);
        section.fact("callable", format!("{symbol}, through {interface}"));
        section.fact("project", self.project.name);
        section.fact("project revision", revision.unwrap_or("not recorded"));
        Some(section)
    }

    fn workload(&self) -> Option<Section> {
        let workload = self.workload.as_ref()?;
        let spell = |item: &NamedValue| format!("{}={}", item.name, item.value);
        let mut section = Section::new("Workload");
        let [axes, tensor, scalars, size] = if self.run.drift == Drift::Inputs {
            section.if_known("inputs timed", self.run.timed_inputs.as_ref());
            ["axes today", "tensor today", "scalars today", "size today"]
        } else {
            ["axes", "tensor", "scalars", "input size"]
        };
        section.fact("family", &workload.family);
        section.fact(axes, workload.axes.iter().map(spell).join(", "));
        for input in &workload.inputs {
            let described = format!("{}: {} {:?}", input.name, input.dtype, input.shape);
            section.fact(tensor, described);
        }
        section.fact(scalars, workload.scalars.iter().map(spell).join(", "));
        section.fact(size, words::bytes(workload.input_bytes));
        Some(section)
    }

    fn environment(&self) -> Option<Section> {
        let Environment {
            hardware,
            torch,
            cuda,
            driver,
        } = self.environment.as_ref()?;
        let run = &self.run;
        let unstated = if run.timed_as_written == Some(true) {
            "as the module is written"
        } else {
            "not stated"
        };
        let gpu = run.hardware.as_ref().unwrap_or(&hardware.product);
        let mut section = Section::new("Environment");
        section.fact("hardware", gpu);
        if hardware.architecture != UNKNOWN {
            let architecture = format!("{} {}", hardware.vendor, hardware.architecture);
            section.fact("architecture", architecture);
        }
        section.fact("precision", run.precision.as_deref().unwrap_or(unstated));
        if torch.is_none() && cuda.is_none() && driver.is_none() {
            section.fact("software", "not recorded");
        }
        section.if_known("PyTorch", torch.as_ref());
        section.if_known("CUDA", cuda.as_ref());
        section.if_known("driver", driver.as_ref());
        Some(section)
    }

    fn protocol(&self) -> Option<Section> {
        let (spec, run, comparison) = (self.protocol.as_ref()?, &self.run, &self.comparison);
        let stated = |path: &str| spec.pointer(path).and_then(Value::as_str);
        // The protocol's words are fixed by its digest, and describe KernelBench's own files.
        let device = run.others.get("device").and_then(Value::as_str);
        let is_on_cpu = device.is_some_and(|device| device.starts_with("cpu"));
        let usual_timer = stated("/measurement/timer").filter(|_| !is_on_cpu);
        let timer = run.timer.as_deref().or(usual_timer);
        let has_versions = self
            .environment
            .as_ref()
            .is_some_and(|environment| environment.torch.is_some() || environment.cuda.is_some());
        let (kind, comparator) = (comparison.kind, comparison.comparator);
        let compared = format!("{kind}: only with runs of the same source, host and problem");
        let checked = format!("{comparator}: the output was not checked");
        let mut section = Section::new("Protocol");
        section.if_known("harness", stated("/harness/name"));
        section.if_known("timer", timer);
        section.if_known("L2 cache", run.l2_cache.as_ref());
        section.if_known("warm-ups", run.warmups);
        section.fact("primary statistic", comparison.primary_statistic);
        section.fact("comparison", compared);
        section.fact("comparator", checked);
        section.fact("comparability", comparison.family);
        if timer == Some(CUDA_EVENTS) && !has_versions {
            section.if_known("notes", stated("/comparability/notes"));
        }
        Some(section)
    }

    fn identity(&self) -> Section {
        let run = &self.run;
        let mut section = Section::new("Identity");
        section.if_known("run", run.run_digest.as_ref());
        section.if_known("measurement", run.measurement_id.as_ref());
        section.if_known("workload", run.workload_digest.as_ref());
        if let Some(workload) = &self.workload {
            section.fact("operation", &workload.operation_digest);
        }
        section.if_known("implementation", run.implementation_digest.as_ref());
        section.if_known("environment", run.environment_digest.as_ref());
        section.if_known("protocol", run.protocol_digest.as_ref());
        section.if_known("comparison key", run.comparison_key.as_ref());
        section.if_known("module", run.module_digest.as_ref());
        section
    }
}
