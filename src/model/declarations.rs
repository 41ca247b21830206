//! What timing files do not record, as the user declares it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::layout::file_name;
use super::mode::Mode;
use super::names;
use super::workload::Dtype;
use crate::model::hardware;
use crate::model::hardware::HardwareRow;

/// Absent members are not serialised, so that adding one later changes no stored fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declarations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_mode: Option<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<Dtype>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, HostFacts>,
    /// By file name, or by `<host>/<file name>`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modes: BTreeMap<String, Mode>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hardware_rows: Vec<HardwareRow>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostFacts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "precision")]
    pub precision: Option<Dtype>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
}

pub fn precision<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Dtype>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(serde::de::Error::custom)
}

impl Declarations {
    /// Flags are laid over what is stored: one left out keeps its value.
    pub fn over(self, stored: &Self) -> Self {
        let stored = stored.clone();
        Self {
            repository: self.repository.or(stored.repository),
            as_host: self.as_host.or(stored.as_host),
            as_mode: self.as_mode.or(stored.as_mode),
            hardware: self.hardware.or(stored.hardware),
            precision: self.precision.or(stored.precision),
            ..stored
        }
    }

    /// A host's own facts, with the source's in place of those it lacks.
    pub fn host(&self, host: &str) -> HostFacts {
        let own = self.hosts.get(host).cloned().unwrap_or_default();
        HostFacts {
            hardware: own.hardware.or_else(|| self.hardware.clone()),
            precision: own.precision.or(self.precision),
            ..own
        }
    }

    pub fn label(&self, host: &str) -> String {
        let declared = self.hosts.get(host).and_then(|facts| facts.label.as_deref());
        declared.unwrap_or(names::published_label(host)).to_owned()
    }

    /// `as_mode` fills in for names that state no mode, and overrules a source's only file.
    pub fn mode(&self, host: &str, path: &str, is_only_file: bool) -> Option<Mode> {
        let name = file_name(path);
        let mapped = self.modes.get(&format!("{host}/{name}")).or(self.modes.get(name)).copied();
        let stated = Mode::of_file(name).or_else(|| stem(path).parse().ok());
        mapped.or(self.as_mode.filter(|_| is_only_file)).or(stated).or(self.as_mode)
    }

    /// Checks what the manifests' schemas would refuse, and spells the repository one way.
    pub fn validated(mut self) -> Result<Self, String> {
        if let Some(repository) = &mut self.repository {
            *repository = repository_url(repository).ok_or(
                "the repository must be an https URL without a password, like https://github.com/OWNER/REPO",
            )?;
        }
        let mut texts = vec![("as-host", &self.as_host, 150), ("hardware", &self.hardware, 200)];
        for facts in self.hosts.values() {
            texts.extend([("label", &facts.label, 100), ("hardware", &facts.hardware, 200)]);
            texts.extend([
                ("torch", &facts.torch, 100),
                ("cuda", &facts.cuda, 100),
                ("driver", &facts.driver, 100),
            ]);
        }
        for (name, text, most) in texts {
            if text.as_ref().is_some_and(|text| text.trim().is_empty() || names::schema_length(text) > most) {
                return Err(format!("`{name}` must have from 1 to {most} characters"));
            }
        }
        hardware::validate(&self.hardware_rows)?;
        Ok(self)
    }
}

/// What stands for the mode of a file whose name states none.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

fn repository_url(text: &str) -> Option<String> {
    let url = url::Url::parse(text).ok()?;
    let is_bare = url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
    let text = url.as_str().trim_end_matches('/');
    (url.scheme() == "https" && is_bare && text.len() <= 500)
        .then(|| text.strip_suffix(".git").unwrap_or(text).to_owned())
}
