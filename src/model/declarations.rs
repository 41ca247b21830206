//! What timing files do not record, as the user declares it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::conditions::{Conditions, check_length};
use super::hardware;
use super::hardware::HardwareRow;
use super::layout::file_name;
use super::mode::Mode;
use super::peaks::Peak;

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
    /// For the whole source.
    #[serde(flatten)]
    pub conditions: Conditions,
    /// By name, or by a pattern such as `node*`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, Conditions>,
    /// By file name, or by `<host>/<file name>`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modes: BTreeMap<String, Mode>,
    /// By the same keys.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Conditions>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hardware_rows: Vec<HardwareRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peaks: Vec<Peak>,
    /// By a hardware string, the other string that it stands for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub same_as: BTreeMap<String, String>,
    /// They also overrule a `host.toml`. The newest is last, and only stored revisions have any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    /// The same for `--fill-in`, which overrules nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fillings: Vec<Correction>,
}

/// The flags of one `--reapply`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// A name or a pattern. With none, it is for every host.
    pub host: Option<String>,
    pub conditions: Conditions,
    /// It had no `--since`, so it is also true of the revisions that were forgotten.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_start: bool,
}

fn first_that_apply<'a>(
    corrections: impl Iterator<Item = &'a Correction>,
    host: &str,
) -> Conditions {
    let applying =
        corrections.filter(|one| one.host.as_ref().is_none_or(|key| host_matches(key, host)));
    applying
        .map(|one| &one.conditions)
        .fold(Conditions::default(), Conditions::or)
}

pub fn host_matches(key: &str, host: &str) -> bool {
    key == host || WildMatch::new(key).matches(host)
}

/// The keys that can name a timing file, the narrower first.
pub fn file_keys(host: &str, path: &str) -> [String; 2] {
    [
        format!("{host}/{}", file_name(path)),
        file_name(path).to_owned(),
    ]
}

impl Declarations {
    /// Flags are laid over what is stored: one left out keeps its value.
    pub fn over(self, stored: &Self) -> Self {
        let stored = stored.clone();
        Self {
            repository: self.repository.or(stored.repository),
            as_host: self.as_host.or(stored.as_host),
            as_mode: self.as_mode.or(stored.as_mode),
            conditions: self.conditions.or(&stored.conditions),
            ..stored
        }
    }

    /// What is declared for the host, then for the patterns that match it, the longest first, then for the source.
    pub fn of_host(&self, host: &str) -> Conditions {
        let mut matching: Vec<_> = self
            .hosts
            .iter()
            .filter(|(key, _)| host_matches(key, host))
            .collect();
        matching.sort_by_key(|(key, _)| (*key != host, std::cmp::Reverse(key.len())));
        let widening = matching
            .into_iter()
            .map(|(_, conditions)| conditions)
            .chain([&self.conditions]);
        widening.fold(Conditions::default(), Conditions::or)
    }

    pub fn corrections_of(&self, host: &str) -> Conditions {
        first_that_apply(self.corrections.iter().rev(), host)
    }

    pub fn fillings_of(&self, host: &str) -> Conditions {
        first_that_apply(self.fillings.iter(), host)
    }

    /// The conditions of a timing that a forgotten revision recorded, which `--reapply` could not derive again.
    /// `own` is what its entry and its file say, and no correction overrules that.
    pub fn correct_forgotten(
        &self,
        host: &str,
        recorded: &Conditions,
        own: &Conditions,
    ) -> Conditions {
        let has_no_start = |one: &&Correction| one.has_no_start;
        let corrections =
            first_that_apply(self.corrections.iter().rev().filter(has_no_start), host);
        let fillings = first_that_apply(self.fillings.iter().filter(has_no_start), host);
        own.only_facts_of(&corrections)
            .or(&corrections)
            .or(recorded)
            .or(&fillings)
    }

    pub fn of_file(&self, host: &str, path: &str) -> Conditions {
        file_keys(host, path)
            .iter()
            .filter_map(|key| self.files.get(key))
            .fold(Conditions::default(), Conditions::or)
    }

    /// `as_mode` fills in for names that state no mode, and overrules a source's only file.
    pub fn mode(&self, host: &str, path: &str, is_only_file: bool) -> Option<Mode> {
        let mapped = file_keys(host, path)
            .iter()
            .find_map(|key| self.modes.get(key))
            .copied();
        let stated = Mode::of_stem(stem(path)).filter(|_| path.ends_with(".json"));
        let stated = stated.or_else(|| stem(path).parse().ok());
        mapped
            .or(self.as_mode.filter(|_| is_only_file))
            .or(stated)
            .or(self.as_mode)
    }

    /// The one name of a GPU that goes by several.
    pub fn gpu_name<'a>(&'a self, spelled: &'a str) -> &'a str {
        self.same_as
            .get(spelled.trim())
            .map_or(spelled.trim(), String::as_str)
    }

    /// Checks what the manifests' schemas would refuse, and spells the repository one way.
    pub fn validated(mut self) -> Result<Self, String> {
        if let Some(repository) = &mut self.repository {
            *repository = repository_url(repository).ok_or(
                "the repository must be an https URL without a password, like https://github.com/OWNER/REPO",
            )?;
        }
        check_length("as-host", &self.as_host, 150)?;
        if let Some((file, _)) = self
            .files
            .iter()
            .find(|(_, conditions)| conditions.label.is_some())
        {
            return Err(format!(
                "the file {file:?} cannot have a `label`; declare that for its host"
            ));
        }
        let narrower = self.hosts.values_mut().chain(self.files.values_mut());
        narrower
            .chain([&mut self.conditions])
            .try_for_each(Conditions::validate)?;
        hardware::validate(&self.hardware_rows)?;
        self.peaks.iter().try_for_each(Peak::validate)?;
        if let Some((name, target)) = self
            .same_as
            .iter()
            .find(|(_, target)| self.same_as.contains_key(*target))
        {
            return Err(format!(
                "{name:?} is `same_as` {target:?}, which is `same_as` too; name the GPU itself"
            ));
        }
        Ok(self)
    }
}

/// What stands for the mode of a file whose name states none.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.')
        .map(|(stem, _)| stem)
        .filter(|stem| !stem.is_empty())
        .unwrap_or(name)
}

pub fn repository_url(text: &str) -> Option<String> {
    let url = url::Url::parse(text).ok()?;
    let is_bare =
        url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
    let text = url.as_str().trim_end_matches('/');
    (url.scheme() == "https" && is_bare && text.len() <= 500)
        .then(|| text.strip_suffix(".git").unwrap_or(text).to_owned())
}
