//! A problem's manifests as bundles have them.
//!
//! KernelIndex refuses an operation whose name it holds under another digest, and a digest covers the
//! module's address. So a bundle cites a module in a way that depends on its bytes alone.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Manifest, canonical, digest_of};
use super::objects::{UPSTREAM, file_url};
use crate::base::digest::Digest;
use crate::model::layout::module_path;
use crate::model::names;

/// The commit whose modules KernelIndex has published.
const PUBLISHED_COMMIT: &str = "423217d9fda91e0c2d67e4a43bf62f96f6d104f1";

/// KernelIndex takes a submission of up to this many UTF-16 code units.
pub const LONGEST_BUNDLE: usize = 262_144;

#[derive(Deserialize)]
struct UpstreamModule {
    level: String,
    problem: String,
    module_digest: String,
    published_operation: Option<Digest>,
}

static UPSTREAM_MODULES: LazyLock<Vec<UpstreamModule>> = LazyLock::new(|| {
    let rows =
        csv::Reader::from_reader(&include_bytes!("upstream_modules.csv")[..]).into_deserialize();
    rows.collect::<Result<_, _>>()
        .expect("upstream_modules.csv has the columns of a row")
});

impl UpstreamModule {
    fn name(&self) -> String {
        names::slug(&format!(
            "kernelbench-{}",
            names::problem_tag(&self.level, &self.problem, None)
        ))
    }

    fn url(&self) -> String {
        file_url(
            UPSTREAM,
            PUBLISHED_COMMIT,
            &module_path(&self.level, &self.problem),
        )
    }
}

/// The names that KernelIndex holds, each with its operation's digest.
pub fn published_operations() -> HashMap<String, Digest> {
    UPSTREAM_MODULES
        .iter()
        .filter_map(|module| Some((module.name(), module.published_operation?)))
        .collect()
}

fn upstream_module(digest: &Value) -> Option<&'static UpstreamModule> {
    UPSTREAM_MODULES
        .iter()
        .find(|module| *digest == module.module_digest)
}

/// Cuts a name so that its ending survives.
fn ending_in(name: &str, ending: &str) -> String {
    let start: String = name
        .chars()
        .take(names::LONGEST_NAME - ending.len() - 1)
        .collect();
    format!("{}-{ending}", start.trim_end_matches('-'))
}

/// A manifest in canonical form.
#[derive(Debug, Clone)]
pub struct Object {
    pub digest: Digest,
    pub text: String,
}

impl From<Manifest> for Object {
    fn from(manifest: Manifest) -> Self {
        Self {
            digest: manifest.digest,
            text: manifest.text,
        }
    }
}

impl Object {
    fn of(document: &Value) -> Self {
        Self {
            digest: digest_of(document),
            text: canonical(document),
        }
    }
}

/// `cast_to` is the dtype of its floating inputs, if that is not how the module writes them.
pub fn operation(mut document: Value, cast_to: Option<&str>) -> Object {
    let module_digest = document["spec"]["reference"]["artifact"]["digest"].clone();
    let upstream = upstream_module(&module_digest);
    let uri = upstream.map_or_else(
        || format!("urn:{}", module_digest.as_str().unwrap_or_default()),
        UpstreamModule::url,
    );
    document["spec"]["reference"]["artifact"]["uri"] = json!(uri);
    let name = match upstream {
        Some(module) => {
            document["spec"]["family"] = json!(names::family(&module.level, &module.problem));
            document["metadata"]["title"] =
                json!(names::fit_title(&names::problem_title(&module.problem)));
            document["metadata"]["sourceRefs"] = json!([{ "url": uri }]);
            cast_to.map_or_else(|| module.name(), |dtype| ending_in(&module.name(), dtype))
        }
        None => name_ending_in_digest(&document),
    };
    document["metadata"]["name"] = json!(name);
    Object::of(&document)
}

pub fn workload(mut document: Value, operation: Digest) -> Object {
    document["spec"]["operationSpecDigest"] = json!(operation);
    Object::of(&document)
}

/// `license` is the source's, for a module that is not KernelBench's.
pub fn implementation(mut document: Value, operation: Digest, license: Option<&str>) -> Object {
    document["spec"]["operation"]["specDigest"] = json!(operation);
    let module_digest = document["spec"]["source"]["contentDigest"].clone();
    if let Some(module) = upstream_module(&module_digest) {
        document["spec"]["source"]["fileName"] = json!(module.problem);
        document["metadata"]["sourceRefs"] = json!([{ "url": module.url() }]);
        return Object::of(&document);
    }
    if !is_earlier_upstream_module(&module_digest) {
        document["spec"]["licensing"] =
            license.map_or(json!({}), |license| json!({ "declared": license }));
    }
    document["metadata"]["name"] = json!(name_ending_in_digest(&document));
    Object::of(&document)
}

/// Whether KernelBench had it, under its MIT licence, at some commit before the published one.
fn is_earlier_upstream_module(digest: &Value) -> bool {
    let hex = digest
        .as_str()
        .and_then(|digest| digest.strip_prefix("sha256:"));
    include_str!("earlier_upstream_modules.txt")
        .lines()
        .any(|line| Some(line) == hex)
}

fn name_ending_in_digest(document: &Value) -> String {
    ending_in(
        document["metadata"]["name"].as_str().unwrap_or_default(),
        &digest_of(document).hex()[..8],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_names_are_the_published_ones() {
        let listed = include_str!("../../fixtures/expected/published_operations.tsv")
            .lines()
            .skip(1);
        let listed = listed
            .map(|line| Vec::from_iter(line.split('\t')))
            .map(|row| (row[0].into(), row[1].parse().unwrap()));
        assert_eq!(published_operations(), listed.collect());
    }

    #[test]
    fn an_ending_survives_the_cut() {
        let long = format!("{}-{}", "a".repeat(94), "b".repeat(5));
        assert_eq!(ending_in(&long, "bf16"), format!("{}-bf16", "a".repeat(94)));
    }
}
