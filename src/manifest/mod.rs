//! KernelIndex's `v1alpha1` manifests: their canonical form, digests and names.

mod mode;
pub mod names;
mod objects;
mod run;
mod workload;

use serde_json::{Value, json};

pub use mode::Mode;
pub use objects::{Environment, Hardware, PROTOCOL_FACTS, Problem, comparison_key, project, protocol};
pub use run::{RunFacts, RunMetadata, observed_text};
pub use workload::{Dim, Dtype, Input, Scalar, Workload};

use crate::digest::Digest;
use crate::limits::EXACT_INTEGER;

const API_VERSION: &str = "kernelindex.dev/v1alpha1";

/// The RFC 8785 form of a value.
pub fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).expect("a `Value` holds only finite numbers")
}

/// The same, several times as quickly, for the values that serde_json already writes by RFC 8785.
fn canonical_quickly(mut value: Value) -> String {
    fn is_plain(value: &Value) -> bool {
        match value {
            Value::Number(number) => {
                number.as_i64().is_some_and(|whole| (0..=EXACT_INTEGER).contains(&whole))
            }
            Value::Array(items) => items.iter().all(is_plain),
            Value::Object(members) => members.iter().all(|(key, value)| key.is_ascii() && is_plain(value)),
            _ => true,
        }
    }
    value.sort_all_objects();
    serde_json::to_string(&value).ok().filter(|_| is_plain(&value)).unwrap_or_else(|| canonical(&value))
}

/// The digest of any manifest, worked out from its JSON alone.
pub fn digest_of(document: &Value) -> Digest {
    let mut body = document.clone();
    if let Some(members) = body.as_object_mut() {
        members.remove("metadata");
    }
    Digest::of(canonical(&body))
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub kind: &'static str,
    pub digest: Digest,
    /// The whole document in canonical form, metadata included.
    pub text: String,
}

impl Manifest {
    fn new(kind: &'static str, metadata: Value, spec: Value) -> Self {
        // The members are in canonical order, so the spec is serialised once for both uses.
        let head = format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{kind}","#);
        let tail = format!(r#""spec":{}}}"#, canonical_quickly(spec));
        Self {
            kind,
            digest: Digest::of(format!("{head}{tail}")),
            text: format!(r#"{head}"metadata":{},{tail}"#, canonical_quickly(metadata)),
        }
    }
}

/// Drops the members that are `null`: manifests leave an absent field out.
fn present(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn metadata(name: &str, title: &str) -> Value {
    json!({ "name": names::slug(name), "title": names::fit_title(title) })
}

#[cfg(test)]
mod tests;
