//! The manifests that runs refer to.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::document::{Manifest, canonical, metadata, present};
use crate::base::digest::Digest;
use crate::model::conditions::Conditions;
use crate::model::hardware::Hardware;
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::workload::{Dtype, Workload};

pub const UPSTREAM: &str = "https://github.com/ScalingIntelligence/KernelBench";

pub const COMPARATOR: &str = "not_asserted";
pub const COMPARABILITY_FAMILY: &str = "kernelbench_baseline_timing";
pub const SYMBOL: &str = "Model.forward";

const UNSAFE_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}')
    .add(b'[')
    .add(b']');

/// The address of a file at a commit.
pub fn file_url(repository: &str, commit: &str, path: &str) -> String {
    format!(
        "{repository}/blob/{commit}/{}",
        utf8_percent_encode(path, UNSAFE_IN_URL)
    )
}

fn correctness() -> Value {
    json!({ "comparator": COMPARATOR })
}

pub fn project() -> Manifest {
    let spec = json!({
        "name": "PyTorch",
        "kind": "library",
        "repository": "https://github.com/pytorch/pytorch",
        "host": { "kind": "github", "id": "pytorch/pytorch" },
    });
    Manifest::new("SoftwareProject", json!({ "name": "pytorch" }), spec)
}

/// The protocol's harness, timer and statistic.
pub const PROTOCOL_FACTS: [&str; 3] = ["KernelBench timing scripts", "cuda_events", "mean"];

pub fn protocol(samples: i64) -> Manifest {
    let [harness, timer, statistic] = PROTOCOL_FACTS;
    // The notes are part of the published digest, so they must stay word for word.
    let notes = format!(
        "Mean of {samples} timed forward passes (CUDA events, warm-up excluded) of the reference \
         module on fixed inputs; the 95% interval is the mean's, from the reported standard \
         deviation. The upstream JSON records no torch or CUDA version. Comparable only within \
         one problem and one timing host."
    );
    let spec = json!({
        "harness": { "name": harness, "repository": UPSTREAM },
        "measurement": { "timer": timer, "primaryStatistic": statistic },
        "comparability": { "family": COMPARABILITY_FAMILY, "notes": notes },
    });
    let metadata = metadata("kernelbench-timing-v1", "KernelBench baseline timing");
    Manifest::new("BenchmarkProtocol", metadata, spec)
}

/// Runs with one key compete. A run without a module gives `<level>/<problem>` for the first two.
pub fn comparison_key(
    operation: &str,
    workload: &str,
    protocol: Digest,
    environment: Digest,
) -> Digest {
    static CORRECTNESS: LazyLock<Digest> =
        LazyLock::new(|| Digest::of(canonical(&json!({ "correctness": correctness() }))));
    let (operation, workload) = (Value::from(operation), Value::from(workload));
    // Written in canonical order, as there are thousands in each group of runs.
    Digest::of(format!(
        r#"{{"correctness":"{}","environment":"{environment}","metric":"latency:mean:ns","operation":{operation},"protocol":"{protocol}","v":1,"workload":{workload}}}"#,
        *CORRECTNESS
    ))
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Environment {
    #[serde(flatten)]
    pub hardware: Hardware,
    pub torch: Option<String>,
    pub cuda: Option<String>,
    pub driver: Option<String>,
}

impl Environment {
    pub fn versions(&self) -> Conditions {
        let Self {
            torch,
            cuda,
            driver,
            ..
        } = self.clone();
        Conditions {
            torch,
            cuda,
            driver,
            ..Conditions::default()
        }
    }

    /// The host, its label and the hardware string name the manifest but are outside its digest.
    pub fn manifest(&self, host: &str, label: &str, spelled: Option<&str>) -> Manifest {
        let Hardware {
            vendor,
            product,
            architecture,
            form_factor,
        } = &self.hardware;
        let framework = self
            .torch
            .as_ref()
            .map(|version| json!({ "name": "pytorch", "version": version }));
        let spec = json!({
            "hardware": present(json!({
                "vendor": vendor,
                "product": product,
                "architecture": architecture,
                "formFactor": form_factor,
            })),
            "software": present(json!({
                "framework": framework,
                "cudaToolkit": self.cuda,
                "driver": self.driver,
            })),
        });
        let gpu = spelled.unwrap_or("unknown");
        let title = format!(
            "KernelBench host · {} ({label})",
            gpu.strip_prefix("NVIDIA ").unwrap_or(gpu)
        );
        Manifest::new(
            "ExecutionEnvironment",
            metadata(&format!("kernelbench-{host}"), &title),
            spec,
        )
    }
}

/// A problem's module at one revision, in one precision.
pub struct Problem<'a> {
    pub level: &'a str,
    pub file_name: &'a str,
    /// In the repository.
    pub path: &'a str,
    pub module_digest: Digest,
    pub module_bytes: i64,
    /// The repository's URL and the commit, where both are known.
    pub commit: Option<(&'a str, &'a str)>,
    pub precision: Option<Dtype>,
    /// With `precision` already applied.
    pub workload: &'a Workload,
}

impl Problem<'_> {
    fn url(&self) -> Option<String> {
        let (repository, commit) = self.commit?;
        Some(file_url(repository, commit, self.path))
    }

    fn metadata(&self, name_suffix: &str, title_suffix: &str) -> Value {
        let tag = names::problem_tag(self.level, self.file_name, self.precision.map(Dtype::name));
        let title = names::problem_title(self.file_name);
        let title = if title_suffix.is_empty() {
            title
        } else {
            format!("{title} · {title_suffix}")
        };
        metadata(&format!("kernelbench-{tag}-{name_suffix}"), &title)
    }

    fn citing_module(&self, mut metadata: Value) -> Value {
        if let Some(url) = self.url() {
            metadata["sourceRefs"] = json!([{ "url": url }]);
        }
        metadata
    }

    pub fn operation(&self) -> Manifest {
        let axis_names = self
            .workload
            .axes()
            .into_iter()
            .map(|(name, _)| name)
            .chain(["out"]);
        let axes: Map<_, _> = axis_names
            .map(|name| {
                (
                    name.to_owned(),
                    json!({ "role": "variable", "type": "integer" }),
                )
            })
            .collect();
        let inputs = self.workload.inputs.iter().map(|input| {
            let dims =
                input.dims.iter().map(|dim| dim.axis.as_ref().map_or(json!(dim.size), |axis| json!(axis)));
            json!({ "name": input.name, "tensor": { "shape": Value::from_iter(dims), "dtype": input.dtype } })
        });
        let uri = self
            .url()
            .unwrap_or_else(|| format!("urn:{}", self.module_digest));
        let spec = json!({
            "family": names::family(self.level, self.file_name),
            "axes": axes,
            "inputs": Value::from_iter(inputs),
            "outputs": [{ "name": "out", "tensor": { "shape": ["out"], "dtype": "float" } }],
            "semantics": { "mutation": "none", "determinism": "unspecified" },
            "reference": { "language": "python", "artifact": { "uri": uri, "digest": self.module_digest } },
        });
        Manifest::new(
            "OperationSpec",
            self.citing_module(self.metadata("", "")),
            spec,
        )
    }

    pub fn case(&self, operation: Digest) -> Manifest {
        let axes = self.workload.axes();
        let tensors = self.workload.inputs.iter().map(|input| {
            (
                input.name.as_str(),
                json!({ "shape": input.shape(), "dtype": input.dtype }),
            )
        });
        let scalars = self.workload.scalars.iter().map(|scalar| {
            let dtype = if scalar.value.fract() == 0.0 {
                Dtype::Int32
            } else {
                Dtype::Fp32
            };
            (
                scalar.name.as_str(),
                json!({ "dtype": dtype, "value": scalar.value }),
            )
        });
        let spec = present(json!({
            "operationSpecDigest": operation,
            "axes": Value::from_iter(axes.iter().copied()),
            "tensors": Value::from_iter(tensors),
            "scalars": (!self.workload.scalars.is_empty()).then(|| Value::from_iter(scalars)),
            "correctness": correctness(),
        }));
        let sizes: Vec<String> = axes
            .iter()
            .map(|(name, size)| format!("{name}={size}"))
            .collect();
        Manifest::new(
            "WorkloadCase",
            self.metadata("case", &sizes.join(", ")),
            spec,
        )
    }

    pub fn implementation(&self, operation: Digest, mode: Mode) -> Manifest {
        let mut metadata = self.citing_module(self.metadata(mode.name(), mode.title()));
        if mode == Mode::EAGER {
            metadata["labels"] = json!({ "role": "baseline" });
        }
        let spec = json!({
            "projectRevision": {},
            "operation": { "specDigest": operation },
            "callable": { "language": "python", "symbol": SYMBOL, "interface": mode.interface() },
            "support": { "hardwareArchitectures": [], "dtypes": [] },
            "source": {
                "contentDigest": self.module_digest,
                "fileName": self.file_name,
                "sizeBytes": self.module_bytes,
            },
            "licensing": { "declared": "MIT", "concluded": "MIT" },
        });
        Manifest::new("ImplementationRevision", metadata, spec)
    }
}
