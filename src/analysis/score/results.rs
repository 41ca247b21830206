//! Reads a results file, with what the folder around it says of its level, precision and kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::digest::Digest;
use crate::base::error::{Context, Result, failed};
use crate::base::words::some_of;
use crate::base::{limits, text};
use crate::model::conditions::Precision;
use crate::parse::eval::{self, Config, Sample};

pub const RESULTS_FILE: &str = "eval_results.json";
pub const CONFIG_FILE: &str = "generation_config.yaml";

/// By level, problem and sample.
pub type KernelFiles = BTreeMap<(String, i64, i64), PathBuf>;

#[derive(Default)]
pub struct Surroundings {
    pub config: Config,
    pub kernels: KernelFiles,
}

impl Surroundings {
    pub fn read(folder: &Path) -> Result<Self> {
        let (mut found, doing) = (Self::default(), format!("cannot read {}", folder.display()));
        for entry in std::fs::read_dir(folder).context(&doing)? {
            let entry = entry.context(&doing)?;
            if let Some(name) = eval::kernel_name(&entry.file_name().to_string_lossy())
                && let Some(twin) = found.kernels.insert(name, entry.path())
            {
                return Err(failed!(
                    "{} and {} are the same sample; keep one",
                    twin.display(),
                    entry.path().display()
                ));
            }
        }
        let path = folder.join(CONFIG_FILE);
        if path.is_file() {
            let config =
                text::read(&path, limits::GENERATION_CONFIG_BYTES).and_then(|text| Config::parse(&text));
            found.config = config.map_err(|cause| failed!("{} {cause}", path.display()))?;
        }
        Ok(found)
    }

    /// The level of samples that state none. The error is a phrase that follows the file's name.
    fn level(&self, asked: Option<&str>, warnings: &mut Vec<String>) -> Result<String, String> {
        let of_kernels: BTreeSet<&str> = self.kernels.keys().map(|(level, ..)| &**level).collect();
        let configured = self.config.level.as_deref();
        let stated: BTreeSet<&str> = of_kernels.iter().copied().chain(configured).collect();
        let listed = some_of(&stated, 4);
        let level = match (asked, configured, stated.first()) {
            (Some(asked), ..) if stated.is_empty() || stated.contains(asked) => asked,
            (Some(asked), ..) => return Err(format!("lies in a folder that says {listed}, not {asked}")),
            (None, _, Some(only)) if stated.len() == 1 => only,
            (None, Some(configured), _) if of_kernels.contains(configured) => configured,
            (None, _, Some(_)) => {
                return Err(format!("lies in a folder that names {listed}; say which it is with --level"));
            }
            (None, _, None) => {
                return Err("does not say its level, and nor does its folder; pass --level".into());
            }
        };
        if stated.len() > 1 {
            warnings.push(format!("the folder names {listed}, and its results are taken as {level}"));
        }
        Ok(level.into())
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
    pub precision: Option<Precision>,
    pub warnings: Vec<String>,
}

impl Results {
    pub fn read(path: &Path, surroundings: &Surroundings, stated: &Stated) -> Result<Self> {
        Self::from_file(path, surroundings, stated).map_err(|cause| failed!("{} {cause}", path.display()))
    }

    fn from_file(path: &Path, surroundings: &Surroundings, stated: &Stated) -> Result<Self, String> {
        let source = text::read(path, limits::EVAL_FILE_BYTES)?;
        let (labelled, bare): (Vec<Sample>, Vec<Sample>) =
            eval::parse(&source)?.into_iter().partition(|sample| sample.level.is_some());
        let (mut levels, mut warnings) = (BTreeMap::<String, Vec<Sample>>::new(), Vec::new());
        if let (Some(_), Some(bare)) = (labelled.first(), bare.first()) {
            return Err(format!("states the level of some samples, but not for problem {}", bare.problem_id));
        }
        if !bare.is_empty() {
            levels.insert(surroundings.level(stated.level.as_deref(), &mut warnings)?, bare);
        }
        for sample in labelled {
            levels.entry(sample.level.clone().unwrap_or_default()).or_default().push(sample);
        }
        if let Some(asked) = stated.level.as_ref().filter(|_| !levels.is_empty()) {
            if !levels.contains_key(asked) {
                return Err(format!("has no {asked}; it has {}", some_of(levels.keys(), 8)));
            }
            levels.retain(|level, _| level == asked);
        }
        for samples in levels.values_mut() {
            samples.sort_by_key(|sample| (sample.problem_id, sample.sample_id));
        }
        let configured = surroundings.config.precision.as_ref();
        if let Some((given, configured)) = stated.precision.as_ref().zip(configured).filter(|(a, b)| a != b) {
            warnings
                .push(format!("the samples are taken as {given}, though {CONFIG_FILE} says {configured}"));
        }
        let precision = stated.precision.as_ref().or(configured).cloned();
        Ok(Self { digest: Digest::of(&source), levels, precision, warnings })
    }
}
