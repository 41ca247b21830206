//! What `generation_config.yaml` says of an experiment.

use serde::Deserialize;

use super::keys;
use crate::model::conditions::Precision;

/// It leaves out the choice of problems, since a resumed generation overwrites that.
#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub level: Option<String>,
    pub model: Option<String>,
    pub precision: Option<Precision>,
    pub backend: Option<String>,
}

#[derive(Deserialize)]
struct File {
    level: Option<String>,
    model_name: Option<String>,
    precision: Option<String>,
    backend: Option<String>,
}

/// KernelBench writes Python's `None` as a word.
fn given(value: Option<String>) -> Option<String> {
    value
        .map(|text| text.trim().to_owned())
        .filter(|text| !["", "None"].contains(&text.as_str()))
}

impl Config {
    /// The error is a phrase that follows the file's name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let file: File = serde_norway::from_str(text)
            .map_err(|error| format!("cannot be read as YAML: {error}"))?;
        let level = given(file.level).map(|level| match keys::level_in(&level) {
            Some((number, suffix)) => Ok(keys::level_name(number, suffix.as_deref())),
            None => Err(format!(
                "has the `level` {:?}, which is not a number",
                String::from_iter(level.chars().take(40))
            )),
        });
        Ok(Self {
            level: level.transpose()?,
            model: given(file.model_name),
            precision: given(file.precision).as_deref().map(Precision::as_written),
            backend: given(file.backend),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Config, Precision};

    #[test]
    fn a_config_is_read_as_python_writes_it() {
        let text = "level: 2\r\nmodel_name: None\r\nprecision: BF16\r\nbackend: null\r\nsubset: !!python/tuple\r\n- 1\r\n- 5\r\n";
        let expected = Config {
            level: Some("level2".into()),
            precision: Some(Precision::Bf16),
            ..Config::default()
        };
        assert_eq!(Config::parse(text), Ok(expected));
        assert!(
            Config::parse("level: easy")
                .unwrap_err()
                .contains("`level` \"easy\"")
        );
        assert!(
            Config::parse("a: 1\nlevel: [1")
                .unwrap_err()
                .contains("line 2")
        );
    }
}
