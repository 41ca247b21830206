//! A manifest as a JSON document: its canonical form and its digest.

use std::io;

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Value, json};

use crate::base::digest::Digest;
use crate::model::names;

pub(super) const API_VERSION: &str = "kernelindex.dev/v1alpha1";

/// The RFC 8785 form of a value.
pub fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).expect("a `Value` holds only finite numbers")
}

/// Writes numbers as RFC 8785 does, which is as JavaScript does.
struct JavaScriptNumbers;

impl Formatter for JavaScriptNumbers {
    fn write_f64<W: ?Sized + io::Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        out.write_all(ryu_js::Buffer::new().format(number).as_bytes())
    }
}

/// The same for a part of one of our own manifests, several times as quickly. Their keys are ASCII
/// and their integers fit a double, so sorting and the numbers' form are all that RFC 8785 asks.
pub(super) fn canonical_part(mut part: Value) -> String {
    part.sort_all_objects();
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, JavaScriptNumbers);
    part.serialize(&mut serializer)
        .expect("writing to memory does not fail");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// The digest of any manifest, worked out from its JSON alone.
pub fn digest_of(document: &Value) -> Digest {
    let mut body = document.clone();
    if let Some(members) = body.as_object_mut() {
        members.remove("metadata");
    }
    Digest::of(canonical(&body))
}

/// The same for the text of a manifest that kernlake made.
pub fn digest_of_own(text: &str) -> Option<Digest> {
    let mut body: Value = serde_json::from_str(text).ok()?;
    body.as_object_mut()?.remove("metadata");
    Some(Digest::of(canonical_part(body)))
}

#[derive(Debug, Clone)]
pub struct Manifest {
    pub kind: &'static str,
    pub digest: Digest,
    /// The whole document in canonical form, metadata included.
    pub text: String,
}

impl Manifest {
    pub(super) fn new(kind: &'static str, metadata: Value, spec: Value) -> Self {
        // The members are in canonical order, so the spec is serialised once for both uses.
        let head = format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{kind}","#);
        let tail = format!(r#""spec":{}}}"#, canonical_part(spec));
        Self {
            kind,
            digest: Digest::of(format!("{head}{tail}")),
            text: format!(r#"{head}"metadata":{},{tail}"#, canonical_part(metadata)),
        }
    }
}

/// Drops the members that are `null`: manifests leave an absent field out.
pub(super) fn present(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

pub(super) fn metadata(name: &str, title: &str) -> Value {
    json!({ "name": names::slug(name), "title": names::fit_title(title) })
}
