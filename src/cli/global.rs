//! The flags that every command has, and the dataset that they name.

use std::path::Path;

use crate::analysis::trends;
use crate::base::error::{Error, Result};
use crate::dataset::Dataset;
use crate::engine::Options;
use crate::store::Location;

pub struct GlobalFlags {
    pub dataset: Option<String>,
    pub assume_fp32: bool,
}

impl GlobalFlags {
    pub fn engine_options(&self, options: &Options) -> Options {
        Options {
            assume_fp32: self.assume_fp32,
            trends: Some(trends::tables),
            ..options.clone()
        }
    }

    pub fn open_or(&self, pipeline: Option<&Location>) -> Result<Dataset> {
        let variable = std::env::var_os("KERNLAKE_DATASET").filter(|value| !value.is_empty());
        let dataset = if let Some(flag) = &self.dataset {
            location(flag)?
        } else if let Some(variable) = variable {
            let text = variable.to_str();
            location(text.ok_or_else(|| Error::usage("KERNLAKE_DATASET is not UTF-8"))?)?
        } else {
            pipeline.cloned().unwrap_or(Location::Local("lake".into()))
        };
        Dataset::open(&dataset)
    }

    pub fn open(&self) -> Result<Dataset> {
        self.open_or(None)
    }
}

pub fn location(text: &str) -> Result<Location> {
    Location::parse(text, Path::new(""))
}
