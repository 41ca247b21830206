//! The pipeline file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer};

use super::evals::EvalJob;
use super::source_job::SourceJob;
use crate::analysis::level_name;
use crate::analysis::score::fit::Allowed;
use crate::analysis::score::results::Stated;
use crate::base::error::{Error, Result};
use crate::base::paths::local_path;
use crate::base::time::parse_time;
use crate::base::{limits, text};
use crate::model::conditions::{Conditions, L2Cache, Precision};
use crate::model::declarations::Declarations;
use crate::model::hardware::HardwareRow;
use crate::model::mode::Mode;
use crate::model::peaks::Peak;
use crate::parse::toml_file;
use crate::publish::export::{ExportFormat, ExportJob, Filter, served_at};
use crate::publish::report::ReportJob;
use crate::source::Address;
use crate::store::Location;

#[derive(Debug, thiserror::Error)]
enum ConfigError {
    #[error("the hardware row {name:?} is given twice")]
    DuplicateHardware { name: String },
    #[error(
        "the hardware row {name:?} needs either `same_as` alone, or `vendor`, `product` and \
         `architecture`, or peaks such as `gb_per_s`"
    )]
    IncompleteHardware { name: String },
    #[error("the `level` of the evals from {from} is {level}, not a number")]
    InvalidLevel { from: String, level: String },
    #[error("{path} is a folder, not a pipeline file; did you mean --source {path}?")]
    IsFolder { path: PathBuf },
    #[error("the pipeline file {path} {cause}")]
    Unreadable { path: PathBuf, cause: String },
    #[error("it names no source; add a [[sources]] section with `from`")]
    NoSource,
    #[error("`url`: {cause}")]
    InvalidUrl { cause: String },
    #[error("two exports go to {to}, and each would replace the other")]
    DuplicateExport { to: Location },
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}

#[derive(Default)]
pub struct Pipeline {
    pub dataset: Option<Location>,
    pub assume_fp32: bool,
    pub sources: Vec<SourceJob>,
    pub evals: Vec<EvalJob>,
    pub exports: Vec<ExportJob>,
    pub report: Option<ReportJob>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    dataset: Option<String>,
    #[serde(default)]
    assume_fp32: bool,
    #[serde(default)]
    sources: Vec<SourceSection>,
    #[serde(default)]
    evals: Vec<EvalsSection>,
    #[serde(default)]
    hardware: Vec<HardwareSection>,
    #[serde(default)]
    exports: Vec<ExportSection>,
    report: Option<ReportSection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceSection {
    name: Option<String>,
    from: String,
    rev: Option<String>,
    timing_folder: Option<String>,
    problems: Option<String>,
    #[serde(default, deserialize_with = "time")]
    observed_at: Option<DateTime<Utc>>,
    repository: Option<String>,
    license: Option<String>,
    as_host: Option<String>,
    as_mode: Option<Mode>,
    hardware: Option<String>,
    precision: Option<Precision>,
    torch: Option<String>,
    cuda: Option<String>,
    driver: Option<String>,
    l2_cache: Option<L2Cache>,
    warmups: Option<u32>,
    timer: Option<String>,
    #[serde(default)]
    hosts: BTreeMap<String, Conditions>,
    #[serde(default)]
    modes: BTreeMap<String, Mode>,
    #[serde(default)]
    files: BTreeMap<String, Conditions>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HardwareSection {
    name: String,
    same_as: Option<String>,
    vendor: Option<String>,
    product: Option<String>,
    architecture: Option<String>,
    form_factor: Option<String>,
    gb_per_s: Option<f64>,
    fp32_tflops: Option<f64>,
    tf32_tflops: Option<f64>,
    fp16_tflops: Option<f64>,
    bf16_tflops: Option<f64>,
    l2_mib: Option<f64>,
}

/// Declarations that hold only the `[[hardware]]` rows.
fn hardware_declarations(sections: Vec<HardwareSection>) -> Result<Declarations> {
    let (mut declared, mut names) = (Declarations::default(), BTreeSet::new());
    for row in sections {
        let name = row.name.trim().to_owned();
        if !names.insert(name.clone()) {
            return Err(ConfigError::DuplicateHardware { name }.into());
        }
        let peak = Peak {
            hardware: name.clone(),
            gb_per_s: row.gb_per_s,
            fp32_tflops: row.fp32_tflops,
            tf32_tflops: row.tf32_tflops,
            fp16_tflops: row.fp16_tflops,
            bf16_tflops: row.bf16_tflops,
            l2_mib: row.l2_mib,
            source: "declared".into(),
        };
        let form_factor = row.form_factor;
        match (row.same_as, row.vendor, row.product, row.architecture) {
            (Some(other), None, None, None) if form_factor.is_none() && peak.is_empty() => {
                declared.same_as.insert(name, other.trim().into());
            }
            (None, Some(vendor), Some(product), Some(architecture)) => {
                declared.hardware_rows.push(HardwareRow {
                    name,
                    vendor,
                    product,
                    architecture,
                    form_factor,
                });
            }
            (None, None, None, None) if form_factor.is_none() && !peak.is_empty() => {}
            _ => {
                return Err(ConfigError::IncompleteHardware { name }.into());
            }
        }
        if !peak.is_empty() {
            declared.peaks.push(peak);
        }
    }
    Ok(declared)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EvalsSection {
    from: String,
    against: String,
    name: Option<String>,
    level: Option<toml::Value>,
    model: Option<String>,
    precision: Option<Precision>,
    #[serde(default)]
    allow_other_hardware: bool,
    #[serde(default)]
    allow_other_precision: bool,
    #[serde(default)]
    allow_other_inputs: bool,
}

impl EvalsSection {
    fn resolve(self, base: &Path) -> Result<EvalJob> {
        let level = self.level.map(|level| match level {
            toml::Value::Integer(number) => Ok(level_name(&number.to_string())),
            toml::Value::String(name) => Ok(level_name(&name)),
            other => Err(ConfigError::InvalidLevel {
                from: self.from.clone(),
                level: other.to_string(),
            }),
        });
        Ok(EvalJob {
            path: local_path(&self.from, base),
            name: self.name,
            against: self.against,
            model: self.model,
            stated: Stated {
                level: level.transpose()?,
                precision: self.precision,
            },
            allowed: Allowed {
                other_hardware: self.allow_other_hardware,
                other_precision: self.allow_other_precision,
                other_inputs: self.allow_other_inputs,
            },
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExportSection {
    to: String,
    #[serde(default)]
    format: ExportFormat,
    source: Option<String>,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default, deserialize_with = "time")]
    recorded_since: Option<DateTime<Utc>>,
    #[serde(default)]
    exclude_drifted: bool,
    #[serde(default)]
    new: bool,
    url: Option<String>,
}

impl ExportSection {
    fn resolve(self, base: &Path) -> Result<ExportJob> {
        let url = self.url.as_deref().map(served_at).transpose();
        Ok(ExportJob {
            to: Location::parse(&self.to, base)?,
            format: self.format,
            source: self.source,
            revision: None,
            only_new: self.new,
            url: url.map_err(|cause| ConfigError::InvalidUrl { cause })?,
            assume_fp32: false,
            hosts: self.hosts,
            filter: Filter {
                recorded_since: self.recorded_since,
                exclude_drifted: self.exclude_drifted,
            },
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportSection {
    to: String,
    #[serde(default)]
    hosts: Vec<String>,
}

/// TOML has dates of its own, and people quote them too.
fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        _ => String::new(),
    };
    parse_time(&text)
        .map(Some)
        .map_err(serde::de::Error::custom)
}

pub fn timing_folder(text: &str) -> Result<String, String> {
    let parts: Vec<&str> = text
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if parts.is_empty() || parts.contains(&"..") || text.starts_with('/') {
        return Err(
            "the timing folder is a path below the source's top, like results/timing".into(),
        );
    }
    Ok(parts.join("/"))
}

impl Pipeline {
    pub fn load(path: &Path) -> Result<Self> {
        let shown = path.display();
        let text = text::read(path, limits::PIPELINE_BYTES).map_err(|cause| {
            let path = path.to_owned();
            if path.is_dir() {
                ConfigError::IsFolder { path }
            } else {
                ConfigError::Unreadable { path, cause }
            }
        })?;
        let file: File = toml_file::parse(&text).map_err(|cause| Error::usage(cause).at(&shown))?;
        file.resolve(path.parent().unwrap_or(Path::new("")))
            .map_err(|error| error.at(&shown))
    }
}

impl File {
    fn resolve(self, base: &Path) -> Result<Pipeline> {
        if self.sources.is_empty() && self.evals.is_empty() {
            return Err(ConfigError::NoSource.into());
        }
        let hardware = hardware_declarations(self.hardware)?;
        let dataset = self.dataset.map(|dataset| Location::parse(&dataset, base));
        let mut pipeline = Pipeline {
            assume_fp32: self.assume_fp32,
            dataset: dataset.transpose()?,
            ..Pipeline::default()
        };
        for (index, section) in self.sources.into_iter().enumerate() {
            let name = section.name.clone().unwrap_or((index + 1).to_string());
            let job = section
                .resolve(base, &hardware)
                .map_err(|error| error.at(format!("source {name}")))?;
            pipeline.sources.push(job);
        }
        for section in self.evals {
            pipeline.evals.push(section.resolve(base)?);
        }
        for section in self.exports {
            pipeline.exports.push(section.resolve(base)?);
        }
        if let Some(ReportSection { to, hosts }) = self.report {
            let to = Location::parse(&to, base)?;
            pipeline.report = Some(ReportJob { to, hosts });
        }
        for (index, export) in pipeline.exports.iter().enumerate() {
            if pipeline.exports[..index]
                .iter()
                .any(|earlier| earlier.to.is_within(&export.to) && export.to.is_within(&earlier.to))
            {
                return Err(ConfigError::DuplicateExport {
                    to: export.to.clone(),
                }
                .into());
            }
        }
        Ok(pipeline)
    }
}

impl SourceSection {
    fn resolve(self, base: &Path, hardware_rows: &Declarations) -> Result<SourceJob> {
        let conditions = Conditions {
            hardware: self.hardware,
            precision: self.precision,
            torch: self.torch,
            cuda: self.cuda,
            driver: self.driver,
            l2_cache: self.l2_cache,
            warmups: self.warmups,
            timer: self.timer,
            ..Conditions::default()
        };
        let declarations = Declarations {
            repository: self.repository,
            as_host: self.as_host,
            as_mode: self.as_mode,
            conditions,
            hosts: self.hosts,
            modes: self.modes,
            files: self.files,
            ..hardware_rows.clone()
        };
        let folder = self.timing_folder.as_deref().map(timing_folder);
        SourceJob {
            name: self.name,
            address: Some(Address::parse(&self.from, base)?),
            rev: self.rev,
            timing_folder: folder.transpose().map_err(Error::usage)?,
            problems: self.problems.map(|problems| local_path(&problems, base)),
            observed_at: self.observed_at,
            license: self.license,
            declarations,
            ..SourceJob::default()
        }
        .validated()
    }
}
