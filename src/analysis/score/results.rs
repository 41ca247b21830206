//! Reads a results file, with what the folder around it says of its level, precision and kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::error::ScoreError;
use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::base::words::some_of;
use crate::base::{limits, text};
use crate::model::conditions::Precision;
use crate::parse::eval::{self, Config, Sample};

pub const RESULTS_FILE: &str = "eval_results.json";
pub const CONFIG_FILE: &str = "generation_config.yaml";

/// By level, problem and sample.
pub type BySample<T> = BTreeMap<(String, i64, i64), T>;

#[derive(Default)]
pub struct Surroundings {
    pub config: Config,
    pub kernels: BySample<PathBuf>,
}

impl Surroundings {
    pub fn read(folder: &Path) -> Result<Self> {
        let (mut found, doing) = (Self::default(), format!("cannot read {}", folder.display()));
        for entry in std::fs::read_dir(folder).context(&doing)? {
            let entry = entry.context(&doing)?;
            if let Some(name) = eval::kernel_name(&entry.file_name().to_string_lossy())
                && let Some(twin) = found.kernels.insert(name, entry.path())
            {
                return Err(ScoreError::SameSample {
                    first: twin,
                    second: entry.path(),
                }
                .into());
            }
        }
        let path = folder.join(CONFIG_FILE);
        if path.is_file() {
            let config = text::read(&path, limits::GENERATION_CONFIG_BYTES)
                .and_then(|text| Config::parse(&text));
            found.config = config.map_err(|cause| ScoreError::bad_file(&path, cause))?;
        }
        Ok(found)
    }

    /// The level of samples that state none. The error is a phrase that follows the file's name.
    fn level(
        &self,
        asked: Option<&str>,
        in_name: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<String, String> {
        let of_kernels: BTreeSet<&str> = self.kernels.keys().map(|(level, ..)| &**level).collect();
        let configured = self.config.level.as_deref();
        let stated: BTreeSet<&str> = of_kernels.iter().copied().chain(configured).collect();
        let listed = some_of(&stated, 4);
        if let Some(in_name) = in_name {
            let level = asked.or(configured).unwrap_or(in_name);
            if !has_number_of(level, in_name)
                || stated.iter().any(|other| !has_number_of(other, in_name))
            {
                let named = asked.into_iter().chain(stated);
                let others = some_of(named.filter(|other| *other != in_name), 4);
                return Err(format!(
                    "has {in_name} in its name, not {others}; rename it if that is wrong"
                ));
            }
            return Ok(level.into());
        }
        let level = match (asked, configured, stated.first()) {
            (Some(asked), ..) if stated.is_empty() || stated.contains(asked) => asked,
            (Some(asked), ..) => {
                return Err(format!("lies in a folder that says {listed}, not {asked}"));
            }
            (None, _, Some(only)) if stated.len() == 1 => only,
            (None, Some(configured), _) if of_kernels.contains(configured) => configured,
            (None, _, Some(_)) => {
                return Err(format!(
                    "lies in a folder that names {listed}; say which it is with --level"
                ));
            }
            (None, _, None) => {
                return Err("does not say its level, and nor does its folder; pass --level".into());
            }
        };
        if stated.len() > 1 {
            warnings.push(format!(
                "the folder names {listed}, and its results are taken as {level}"
            ));
        }
        Ok(level.into())
    }
}

/// A hyphen in a file's name need not start a level's suffix, so only the numbers must agree.
fn has_number_of(level: &str, in_name: &str) -> bool {
    let plain = in_name.split('-').next().unwrap_or(in_name);
    level
        .strip_prefix(plain)
        .is_some_and(|suffix| !suffix.starts_with(char::is_numeric))
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PrecisionFrom {
    Flag,
    Samples,
    Config,
    Default,
}

impl PrecisionFrom {
    pub fn words(self) -> &'static str {
        match self {
            Self::Flag => "as given",
            Self::Samples => "as the samples state",
            Self::Config => "assumed from the generation config",
            Self::Default => "by default",
        }
    }
}

/// What the user says of the samples.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Stated {
    pub level: Option<String>,
    pub precision: Option<Precision>,
}

pub struct Results {
    /// Of the file's text.
    pub digest: Digest,
    /// Each level's samples, by problem and sample. Empty if nothing has been evaluated yet.
    pub levels: BTreeMap<String, Vec<Sample>>,
    pub precision: Precision,
    pub precision_from: PrecisionFrom,
    pub warnings: Vec<String>,
}

impl Results {
    pub fn read(path: &Path, surroundings: &Surroundings, stated: &Stated) -> Result<Self> {
        Self::from_file(path, surroundings, stated)
            .map_err(|cause| ScoreError::bad_file(path, cause).into())
    }

    fn from_file(
        path: &Path,
        surroundings: &Surroundings,
        stated: &Stated,
    ) -> Result<Self, String> {
        let source = text::read(path, limits::EVAL_FILE_BYTES)?;
        let mut samples = eval::parse(&source)?;
        let in_name =
            eval::level_in_file_name(&path.file_name().unwrap_or_default().to_string_lossy());
        let (mut unstated, mut warnings) = (String::new(), Vec::new());
        if let Some(bare) = samples.iter().find(|sample| sample.level.is_none()) {
            if samples.iter().any(|sample| sample.level.is_some()) {
                return Err(format!(
                    "states the level of some samples, but not for problem {}",
                    bare.problem_id
                ));
            }
            let asked = stated.level.as_deref();
            unstated = surroundings.level(asked, in_name.as_deref(), &mut warnings)?;
        }
        samples.sort_by_key(|sample| (sample.problem_id, sample.sample_id));
        let mut levels = BTreeMap::<String, Vec<Sample>>::new();
        for sample in samples {
            let level = sample.level.as_ref().unwrap_or(&unstated).clone();
            levels.entry(level).or_default().push(sample);
        }
        let listed = some_of(levels.keys(), 8);
        if let Some(in_name) = in_name.filter(|_| !levels.is_empty())
            && !levels.keys().any(|level| has_number_of(level, &in_name))
        {
            return Err(format!("has {in_name} in its name, but holds {listed}"));
        }
        if let Some(asked) = stated.level.as_ref().filter(|_| !levels.is_empty()) {
            if !levels.contains_key(asked) {
                return Err(format!("has no {asked}; it has {listed}"));
            }
            levels.retain(|level, _| level == asked);
        }
        let samples: Vec<&Sample> = levels.values().flatten().collect();
        let (precision, precision_from) = precision(
            stated.precision.as_ref(),
            &samples,
            surroundings.config.precision.as_ref(),
            &mut warnings,
        )?;
        Ok(Self {
            digest: Digest::of(&source),
            levels,
            precision,
            precision_from,
            warnings,
        })
    }
}

/// The flag's, else the samples' own, else the config's, else fp32, which KernelBench evaluates in.
fn precision(
    given: Option<&Precision>,
    samples: &[&Sample],
    configured: Option<&Precision>,
    warnings: &mut Vec<String>,
) -> Result<(Precision, PrecisionFrom), String> {
    let mut own: Vec<&Precision> = samples
        .iter()
        .filter_map(|sample| sample.conditions.precision.as_ref())
        .collect();
    own.sort_by_key(|precision| precision.name());
    own.dedup();
    if let Some(given) = given {
        if let Some(other) = own.iter().find(|other| **other != given) {
            warnings.push(format!(
                "the samples are taken as {given}, though some say {other}"
            ));
        } else if let Some(other) = configured.filter(|other| *other != given && own.is_empty()) {
            warnings.push(format!(
                "the samples are taken as {given}, though {CONFIG_FILE} says {other}"
            ));
        }
        return Ok((given.clone(), PrecisionFrom::Flag));
    }
    let otherwise = configured.unwrap_or(&Precision::Fp32);
    let is_timed_but_silent = |sample: &&Sample| {
        sample.correct && sample.runtime_ms.is_some() && sample.conditions.precision.is_none()
    };
    if !own.is_empty() && !own.contains(&otherwise) && samples.iter().any(is_timed_but_silent) {
        own.push(otherwise);
    }
    match (&own[..], configured) {
        ([], None) => Ok((Precision::Fp32, PrecisionFrom::Default)),
        ([], Some(configured)) => Ok((configured.clone(), PrecisionFrom::Config)),
        ([only], _) => Ok(((*only).clone(), PrecisionFrom::Samples)),
        (several, _) => Err(format!(
            "has samples in {}, which do not make one score; give each precision a file of its own, or pass --precision",
            some_of(several, 4)
        )),
    }
}
