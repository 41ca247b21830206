//! A run's trials as a file of the export, which its manifest cites as `rawSamples`.

use serde_json::{Value, json};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::manifest::{canonical, digest_of};

pub const TRIALS_FOLDER: &str = "trials/";

pub struct TrialsFile {
    pub text: String,
    digest: Digest,
}

impl TrialsFile {
    pub fn new(trials_ms: &[f64]) -> Option<Self> {
        if trials_ms.is_empty() {
            return None;
        }
        let text = canonical(&json!({ "trials_ms": trials_ms })) + "\n";
        Some(Self {
            digest: Digest::of(&text),
            text,
        })
    }

    pub fn path(&self) -> String {
        format!("{TRIALS_FOLDER}{}.json", self.digest.hex())
    }

    /// Gives the run's new digest. The schema has two places for the citation, and a reader may look in either.
    pub fn cite_in(&self, run: &mut Vec<u8>, url: &str) -> Result<Digest> {
        let citation = json!({ "uri": format!("{url}/{}", self.path()), "digest": self.digest });
        let mut manifest: Value = serde_json::from_slice(run)?;
        manifest["spec"]["evidence"] = json!({ "rawSamples": citation });
        manifest["spec"]["timing"]["rawSamples"] = citation;
        *run = canonical(&manifest).into_bytes();
        Ok(digest_of(&manifest))
    }
}

/// An address that manifests may publish, without a slash at its end.
pub fn served_at(text: &str) -> Result<String, String> {
    let url = url::Url::parse(text).ok().filter(|url| {
        let is_bare = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        matches!(url.scheme(), "https" | "http") && is_bare && url.as_str().len() <= 1800
    });
    let url = url.ok_or(
        "give an https address without a password or a query, like https://example.org/timings",
    )?;
    Ok(url.as_str().trim_end_matches('/').into())
}
