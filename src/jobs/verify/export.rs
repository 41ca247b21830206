//! Checks an export on its own: its index, its digests and its references.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::report::Verified;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::words;
use crate::manifest::bundled::{LONGEST_BUNDLE, published_operations};
use crate::manifest::{canonical, digest_of};
use crate::model::names;
use crate::publish::export::{
    EXPORT, INDEX_FILE, MANIFESTS_FILE, TRIALS_FOLDER, folder_number, is_export_name,
};
use crate::publish::folder::Index;
use crate::store::{Location, Store};

/// Where a manifest's `spec` refers to another, and the kind that it must find there.
const REFERENCES: [(&str, &str); 6] = [
    ("/spec/operationSpecDigest", "OperationSpec"),
    ("/spec/operation/specDigest", "OperationSpec"),
    ("/spec/workloadDigest", "WorkloadCase"),
    ("/spec/implementationDigest", "ImplementationRevision"),
    ("/spec/protocolDigest", "BenchmarkProtocol"),
    ("/spec/environmentDigest", "ExecutionEnvironment"),
];
const RUN: &str = "BenchmarkRun";

#[derive(Debug, thiserror::Error)]
enum VerifyError {
    #[error("there is no export at {location}")]
    NoExport { location: Location },
    #[error("{location} is a dataset; check it with `verify --dataset`")]
    IsDataset { location: Location },
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        Self::failed(error)
    }
}

#[derive(Default)]
struct Verifier {
    /// The kind of each manifest that can be referred to.
    kinds: HashMap<String, String>,
    /// The operation that KernelIndex would hold under each name, after the bundles so far.
    operations: HashMap<String, Digest>,
    runs: u64,
    found: Verified,
}

/// Takes an export's folder, or one file of lines or one bundle.
pub async fn export(location: &Location) -> Result<Verified> {
    let mut verifier = Verifier {
        operations: published_operations(),
        ..Verifier::default()
    };
    if let Some(path) = location.local().filter(|path| !path.is_dir()) {
        let (Some(folder), Some(name), true) = (path.parent(), path.file_name(), path.exists())
        else {
            return Err(VerifyError::NoExport {
                location: location.clone(),
            }
            .into());
        };
        let store = Store::open_unsynced(&Location::Local(std::path::Path::new(".").join(folder)))?;
        verifier
            .without_index(&store, &name.to_string_lossy())
            .await?;
        return Ok(verifier.found);
    }

    let listed = Store::open_unsynced(location)?.list_all("").await?;
    let numbered: BTreeSet<&str> = listed
        .iter()
        .filter_map(|file| Some(file.path.split_once('/')?.0))
        .filter(|name| folder_number(name).is_some())
        .collect();
    if numbered.is_empty() || listed.iter().any(|file| file.path == INDEX_FILE) {
        one_folder(&mut verifier, location).await?;
    }
    for name in numbered {
        let faults_before = verifier.found.faults.len();
        verifier.runs = 0;
        verifier.kinds.clear();
        one_folder(&mut verifier, &location.join(name)).await?;
        for fault in &mut verifier.found.faults[faults_before..] {
            *fault = format!("{name}/{fault}");
        }
    }
    Ok(verifier.found)
}

async fn one_folder(verifier: &mut Verifier, location: &Location) -> Result<()> {
    let store = Store::open_unsynced(location)?;
    let present: Vec<String> = store
        .list_all("")
        .await?
        .into_iter()
        .map(|file| file.path)
        .collect();
    let has = |name: &str| present.iter().any(|path| path == name);
    let journal = EXPORT.journal_name();
    if has(&journal) {
        let cause = "shows that an export was cut short; export again";
        verifier.found.fault(&journal, cause);
    }
    match store
        .get(INDEX_FILE)
        .await?
        .map(|bytes| serde_json::from_slice::<Index>(&bytes))
    {
        Some(Ok(index)) => verifier.with_index(&store, &index, &present).await?,
        Some(Err(error)) => verifier
            .found
            .fault(INDEX_FILE, format!("cannot be read: {error}")),
        None if has(MANIFESTS_FILE) => verifier.without_index(&store, MANIFESTS_FILE).await?,
        None if present.iter().any(|path| is_export_name(path)) => {
            verifier.found.fault(INDEX_FILE, "is missing")
        }
        None if has(crate::dataset::CURRENT_INDEX) => {
            return Err(VerifyError::IsDataset {
                location: location.clone(),
            }
            .into());
        }
        None if verifier.found.faults.is_empty() => {
            return Err(VerifyError::NoExport {
                location: location.clone(),
            }
            .into());
        }
        None => {}
    }
    Ok(())
}

impl Verifier {
    async fn without_index(&mut self, store: &Store, path: &str) -> Result<()> {
        self.found.notices.push(
            "without an index only form and references were checked, so a changed run would go unseen".into(),
        );
        self.file(store, path).await.map(drop)
    }

    async fn with_index(&mut self, store: &Store, index: &Index, present: &[String]) -> Result<()> {
        // Objects refer to operations in any order, so those are all known first.
        let mut objects: BTreeMap<&str, Value> = BTreeMap::new();
        for (path, stated) in &index.files {
            if store.url(path).is_err() {
                self.found.fault(
                    INDEX_FILE,
                    format!("lists {path:?}, which is outside the export"),
                );
                continue;
            }
            if !path.starts_with("objects/") {
                for (path, manifest) in std::mem::take(&mut objects) {
                    self.check_references(path, &manifest);
                }
            }
            let (digest, object) = self.file(store, path).await?;
            if let Some(object) = object {
                objects.insert(path.as_str(), object);
            }
            match digest {
                None => self.found.fault(path, "is missing"),
                Some(digest) if digest != *stated => self
                    .found
                    .fault(path, format!("does not match its digest in {INDEX_FILE}")),
                Some(_) => {}
            }
        }
        for (path, manifest) in &objects {
            self.check_references(path, manifest);
        }
        if self.found.faults.is_empty()
            && index.about.get("runs").and_then(Value::as_u64) != Some(self.runs)
        {
            self.found.fault(
                INDEX_FILE,
                format!("does not state the {} runs that are there", self.runs),
            );
        }
        for path in present
            .iter()
            .filter(|path| is_export_name(path) && !index.files.contains_key(*path))
        {
            self.found
                .fault(path, format!("is not listed in {INDEX_FILE}"));
        }
        Ok(())
    }

    /// Gives the file's digest if it is there, and its manifest if its references are still to check.
    async fn file(&mut self, store: &Store, path: &str) -> Result<(Option<Digest>, Option<Value>)> {
        self.found.files += 1;
        if path.ends_with(".jsonl") {
            return Ok((self.lines(store, path).await?, None));
        }
        let Some(bytes) = store.get(path).await? else {
            return Ok((None, None));
        };
        let mut object = None;
        if let Some(document) = self
            .document(path, &bytes)
            .filter(|_| !path.starts_with(TRIALS_FOLDER))
        {
            let named = if document.get("projects").is_some() {
                self.bundle(
                    path,
                    &document,
                    names::schema_length(&String::from_utf8_lossy(&bytes)),
                );
                None
            } else if document.get("run").is_some() {
                Some(self.record(path, &document))
            } else {
                Some(self.add(object.insert(document)))
            };
            if named.is_some_and(|digest| {
                is_export_name(path) && !path.ends_with(&format!("/{}.json", digest.hex()))
            }) {
                self.found
                    .fault(path, "holds a manifest with another digest than its name");
            }
        }
        Ok((Some(Digest::of(&bytes)), object))
    }

    async fn lines(&mut self, store: &Store, path: &str) -> Result<Option<Digest>> {
        let (mut pending, mut number) = (Vec::new(), 0);
        let mut line = |this: &mut Self, bytes: &[u8]| {
            number += 1;
            let place = format!("{path} line {number}");
            if let Some(manifest) = this.document(&place, bytes) {
                this.check_references(&place, &manifest);
                this.add(&manifest);
            }
        };
        let take_piece = |piece: &[u8]| {
            pending.extend_from_slice(piece);
            let whole = pending
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1);
            pending[..whole]
                .split_inclusive(|byte| *byte == b'\n')
                .for_each(|bytes| line(self, bytes));
            pending.drain(..whole);
            Ok(())
        };
        let digest = store.scan(path, take_piece).await?;
        if !pending.is_empty() {
            line(self, &pending);
        }
        Ok(digest)
    }

    fn document(&mut self, place: &str, bytes: &[u8]) -> Option<Value> {
        match serde_json::from_slice::<Value>(bytes) {
            Ok(document) => {
                if bytes.strip_suffix(b"\n") != Some(canonical(&document).as_bytes()) {
                    self.found.fault(place, "is not in canonical form");
                }
                Some(document)
            }
            Err(error) => {
                self.found.fault(place, format!("is not JSON: {error}"));
                None
            }
        }
    }

    fn add(&mut self, manifest: &Value) -> Digest {
        let (digest, kind) = (
            digest_of(manifest),
            manifest["kind"].as_str().unwrap_or_default(),
        );
        self.found.manifests += 1;
        if kind == RUN {
            self.runs += 1;
        } else {
            self.kinds.insert(digest.to_string(), kind.into());
        }
        digest
    }

    fn check_references(&mut self, place: &str, manifest: &Value) {
        if !manifest["kind"].is_string() || !manifest["spec"].is_object() {
            self.found
                .fault(place, "holds something that is not a manifest");
        }
        for (pointer, kind) in REFERENCES {
            let Some(digest) = manifest.pointer(pointer).and_then(Value::as_str) else {
                continue;
            };
            if self.kinds.get(digest).is_none_or(|found| found != kind) {
                self.found.fault(
                    place,
                    format!("refers to the {kind} {digest}, which is not there"),
                );
            }
        }
    }

    /// A record's run must refer to the protocol and the environment that stand beside it.
    fn record(&mut self, place: &str, record: &Value) -> Digest {
        let beside =
            [&record["protocol"], &record["environment"]].map(|manifest| self.add(manifest));
        self.check_references(place, &record["run"]);
        for digest in beside {
            self.kinds.remove(&digest.to_string());
        }
        self.add(&record["run"])
    }

    fn bundle(&mut self, place: &str, bundle: &Value, length: usize) {
        if length > LONGEST_BUNDLE {
            self.found.fault(
                place,
                format!(
                    "has more than the {} characters that KernelIndex takes",
                    words::grouped(LONGEST_BUNDLE)
                ),
            );
        }
        self.kinds.clear();
        let list = |name: &str| bundle[name].as_array().into_iter().flatten();
        let implementations =
            list("implementations").map(|implementation| &implementation["manifest"]);
        for manifest in list("projects")
            .chain(list("operations"))
            .chain(list("workloads"))
            .chain(implementations)
        {
            self.check_references(place, manifest);
            self.add(manifest);
        }
        let slug = |manifest: &Value| {
            names::slug(manifest["metadata"]["name"].as_str().unwrap_or_default())
        };
        for operation in list("operations") {
            let (name, digest) = (slug(operation), digest_of(operation));
            let is_held = || self.operations.values().any(|held| *held == digest);
            match self.operations.get(&name) {
                Some(held) if *held != digest && !is_held() => self.found.fault(
                    place,
                    format!("would be refused: the name {name} belongs to another operation"),
                ),
                Some(_) => {}
                None => {
                    self.operations.insert(name, digest);
                }
            }
        }
        if list("implementations")
            .any(|entry| !list("projects").any(|project| entry["projectSlug"] == slug(project)))
        {
            self.found
                .fault(place, "names a project that it does not hold");
        }
        for record in list("runs") {
            self.record(place, record);
        }
    }
}
