//! The pipeline file.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer};

use super::SourceJob;
use crate::base::error::{Error, Result, usage};
use crate::base::paths::local_path;
use crate::base::time::parse_time;
use crate::base::{limits, text, words};
use crate::model::declarations;
use crate::model::declarations::{Declarations, HostFacts};
use crate::model::hardware::HardwareRow;
use crate::model::mode::Mode;
use crate::model::workload::Dtype;
use crate::publish::export::{ExportFormat, ExportJob, Filter};
use crate::publish::report::ReportJob;
use crate::source::Address;
use crate::store::Location;

#[derive(Default)]
pub struct Pipeline {
    pub dataset: Option<Location>,
    pub sources: Vec<SourceJob>,
    pub exports: Vec<ExportJob>,
    pub report: Option<ReportJob>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    dataset: Option<String>,
    #[serde(default)]
    sources: Vec<SourceSection>,
    #[serde(default)]
    hardware: Vec<HardwareRow>,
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
    as_host: Option<String>,
    as_mode: Option<Mode>,
    hardware: Option<String>,
    #[serde(default, deserialize_with = "declarations::precision")]
    precision: Option<Dtype>,
    #[serde(default)]
    hosts: BTreeMap<String, HostFacts>,
    #[serde(default)]
    modes: BTreeMap<String, Mode>,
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
    parse_time(&text).map(Some).map_err(serde::de::Error::custom)
}

pub fn timing_folder(text: &str) -> Result<String, String> {
    let parts: Vec<&str> = text.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() || parts.contains(&"..") || text.starts_with('/') {
        return Err("the timing folder is a path below the source's top, like results/timing".into());
    }
    Ok(parts.join("/"))
}

impl Pipeline {
    pub fn load(path: &Path) -> Result<Self> {
        let shown = path.display();
        let text = text::read(path, limits::PIPELINE_BYTES).map_err(|cause| match path.is_dir() {
            true => usage!("{shown} is a folder, not a pipeline file; did you mean --source {shown}?"),
            false => usage!("the pipeline file {shown} {cause}"),
        })?;
        let file: File = toml::from_str(&text).map_err(|error| misread(&text, &error).at(&shown))?;
        file.resolve(path.parent().unwrap_or(Path::new(""))).map_err(|error| error.at(&shown))
    }
}

fn misread(text: &str, error: &toml::de::Error) -> Error {
    let message = error
        .message()
        .trim_end()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let message = match quoted.split_first().filter(|_| message.starts_with("unknown key")) {
        Some((wrong, known)) => match words::suggestion(wrong, known) {
            hint if hint.is_empty() => message,
            hint => format!("unknown key `{wrong}`{hint}"),
        },
        None => message,
    };
    match error.span() {
        Some(span) => usage!("{}: {message}", text::place(text.as_bytes(), span.start)),
        None => usage!("{message}"),
    }
}

impl File {
    fn resolve(self, base: &Path) -> Result<Pipeline> {
        if self.sources.is_empty() {
            return Err(usage!("it names no source; add a [[sources]] section with `from`"));
        }
        let sources = self.sources.into_iter().enumerate().map(|(index, section)| {
            let place = format!("source {}", section.name.clone().unwrap_or_else(|| (index + 1).to_string()));
            section.resolve(base, &self.hardware).map_err(|error| error.at(place))
        });
        let exports = self.exports.into_iter().map(|section| {
            Ok(ExportJob {
                to: Location::parse(&section.to, base)?,
                format: section.format,
                source: section.source,
                revision: None,
                hosts: section.hosts,
                filter: Filter {
                    recorded_since: section.recorded_since,
                    exclude_drifted: section.exclude_drifted,
                },
            })
        });
        let report = self.report.map(|section| {
            Location::parse(&section.to, base).map(|to| ReportJob { to, hosts: section.hosts })
        });
        let pipeline = Pipeline {
            dataset: self.dataset.map(|dataset| Location::parse(&dataset, base)).transpose()?,
            sources: sources.collect::<Result<_>>()?,
            exports: exports.collect::<Result<_>>()?,
            report: report.transpose()?,
        };
        for (index, export) in pipeline.exports.iter().enumerate() {
            if pipeline.exports[..index]
                .iter()
                .any(|earlier| earlier.to.is_within(&export.to) && export.to.is_within(&earlier.to))
            {
                return Err(usage!("two exports go to {}, and each would replace the other", export.to));
            }
        }
        Ok(pipeline)
    }
}

impl SourceSection {
    fn resolve(self, base: &Path, hardware_rows: &[HardwareRow]) -> Result<SourceJob> {
        let Self { repository, as_host, as_mode, hardware, precision, hosts, modes, .. } = self;
        let hardware_rows = hardware_rows.to_vec();
        let declarations =
            Declarations { repository, as_host, as_mode, hardware, precision, hosts, modes, hardware_rows };
        SourceJob {
            name: self.name,
            address: Some(Address::parse(&self.from, base)?),
            rev: self.rev,
            timing_folder: self
                .timing_folder
                .as_deref()
                .map(timing_folder)
                .transpose()
                .map_err(Error::Usage)?,
            problems: self.problems.map(|problems| local_path(&problems, base)),
            observed_at: self.observed_at,
            declarations,
            adds_to_stored: false,
        }
        .validated()
    }
}

impl SourceJob {
    /// Refuses what cannot apply to this kind of source, which would otherwise be ignored.
    pub fn validated(mut self) -> Result<Self> {
        let is_directory = matches!(self.address, Some(Address::Directory(_)));
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err(usage!("a source's name cannot be empty"));
        }
        if self.rev.is_some() && (is_directory || self.address.is_none()) {
            return Err(usage!("--rev needs a source with commits: git:PATH or github:OWNER/REPO"));
        }
        if !is_directory && (self.problems.is_some() || self.observed_at.is_some()) {
            return Err(usage!(
                "--problems and --observed-at are for a path; a commit has its own modules and date"
            ));
        }
        self.declarations = self.declarations.validated().map_err(Error::Usage)?;
        Ok(self)
    }
}
