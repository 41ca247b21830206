//! The columns that cite a revision, which are worked out when they are read.
//!
//! A run's digest covers its revision's date, and in a source with a repository, the digests of the manifests
//! of its module cover the commit. Storing them would store every run again for each revision. SQL and the
//! readers in Rust both go by [`computed_columns`].

use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock};

use ahash::AHashMap;
use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringViewArray, StringViewBuilder};

use super::error::DatasetError;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::manifest::{self, citing};
use crate::tables::columns::{cell, several, typed};
use crate::tables::{FactRows, Table};

type Texts = Result<AHashMap<String, String>>;

/// Stored manifests by their stored digests. Most queries ask for none, so they are decoded at the first use.
pub struct Templates(LazyLock<Texts, Box<dyn FnOnce() -> Texts + Send>>);

impl Default for Templates {
    fn default() -> Self {
        Self::new(|| Ok(Vec::new()))
    }
}

impl Templates {
    /// `load` gives rows of `objects`.
    pub fn new(load: impl FnOnce() -> Result<Vec<RecordBatch>> + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| {
            let mut texts = AHashMap::new();
            for rows in load()? {
                let [digests, manifests] =
                    several::<StringViewArray, 2>(&rows, ["digest", "manifest"])?;
                for (digest, manifest) in digests.iter().flatten().zip(manifests.iter().flatten()) {
                    if !texts.contains_key(digest) {
                        texts.insert(digest.to_owned(), manifest.to_owned());
                    }
                }
            }
            Ok(texts)
        })))
    }

    fn stored(&self, digest: &str) -> Result<&str> {
        let texts = self.0.as_ref().map_err(Error::clone)?;
        let text = texts.get(digest).ok_or_else(|| lacks(digest))?;
        Ok(text)
    }

    fn text_at(&self, commit: &str, stored: &str) -> Result<String> {
        let operation =
            citing::operation_in(stored).map(|operation| self.digest_at(commit, operation));
        Ok(citing::at_commit(stored, commit, operation.transpose()?))
    }

    fn digest_at(&self, commit: &str, digest: &str) -> Result<Digest> {
        let text = self.text_at(commit, self.stored(digest)?)?;
        citing::digest_of_canonical(&text).ok_or_else(|| lacks(digest))
    }
}

fn lacks(digest: &str) -> Error {
    DatasetError::MissingManifest {
        digest: digest.into(),
    }
    .into()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Computed {
    pub name: &'static str,
    formula: Formula,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Digest,
    Manifest,
    ComparisonKey,
    RunDigest,
}

/// Those that change with the commit that is cited. Each reads the ones before it as they are after that.
pub fn cited_columns(table: Table) -> Vec<Computed> {
    let listed: &[_] = match table {
        Table::Runs => &[
            ("comparison_key", Formula::ComparisonKey),
            ("workload_digest", Formula::Digest),
            ("implementation_digest", Formula::Digest),
        ],
        Table::Workloads => &[
            ("workload_digest", Formula::Digest),
            ("operation_digest", Formula::Digest),
        ],
        Table::Implementations => &[
            ("implementation_digest", Formula::Digest),
            ("operation_digest", Formula::Digest),
        ],
        Table::Objects => &[("digest", Formula::Digest), ("manifest", Formula::Manifest)],
        _ => &[],
    };
    listed
        .iter()
        .map(|&(name, formula)| Computed { name, formula })
        .collect()
}

/// All that a table's stored rows lack, in the order in which to work them out.
pub fn computed_columns(table: Table, cites_commits: bool) -> Vec<Computed> {
    let mut columns = if cites_commits {
        cited_columns(table)
    } else {
        Vec::new()
    };
    if table == Table::Runs {
        columns.push(Computed {
            name: "run_digest",
            formula: Formula::RunDigest,
        });
    }
    columns
}

impl Computed {
    /// The columns that it is worked out from.
    pub fn inputs(self) -> Vec<&'static str> {
        match self.formula {
            Formula::Digest | Formula::Manifest => vec!["cited_commit", self.name],
            Formula::ComparisonKey => vec![
                "cited_commit",
                self.name,
                "workload_digest",
                "protocol_digest",
                "environment_digest",
            ],
            Formula::RunDigest => [&["has_manifest"][..], &FactRows::COLUMNS].concat(),
        }
    }

    pub fn of(self, rows: &RecordBatch, templates: &Templates) -> Result<ArrayRef> {
        match self.formula {
            Formula::Digest => self.cite(rows, |commit, digest, _| {
                Ok(templates.digest_at(commit, digest)?.to_string())
            }),
            Formula::Manifest => self.cite(rows, |commit, text, _| templates.text_at(commit, text)),
            Formula::ComparisonKey => self.comparison_keys(rows, templates),
            Formula::RunDigest => run_digests(rows),
        }
    }

    /// `at_commit` takes the commit, the stored value and the row. It is asked once for each pair of the first two.
    fn cite(
        self,
        rows: &RecordBatch,
        at_commit: impl Fn(&str, &str, usize) -> Result<String>,
    ) -> Result<ArrayRef> {
        let [commits, stored] = several::<StringViewArray, 2>(rows, ["cited_commit", self.name])?;
        let mut cited =
            StringViewBuilder::with_capacity(rows.num_rows()).with_deduplicate_strings();
        let mut known = AHashMap::new();
        for (row, pair) in commits.iter().zip(stored).enumerate() {
            let (Some(commit), Some(stored)) = pair else {
                cited.append_option(pair.1);
                continue;
            };
            match known.entry((commit, stored)) {
                Entry::Occupied(value) => cited.append_value(value.get()),
                Entry::Vacant(place) => {
                    cited.append_value(place.insert(at_commit(commit, stored, row)?))
                }
            }
        }
        Ok(Arc::new(cited.finish()))
    }

    fn comparison_keys(self, rows: &RecordBatch, templates: &Templates) -> Result<ArrayRef> {
        let [workloads, protocols, environments] = several::<StringViewArray, 3>(
            rows,
            ["workload_digest", "protocol_digest", "environment_digest"],
        )?;
        self.cite(rows, |commit, stored, row| {
            // The key of a run without a module has its problem's name, and no digest that cites anything.
            let Some(workload) = cell(workloads, row) else {
                return Ok(stored.into());
            };
            let operation =
                citing::operation_in(templates.stored(workload)?).ok_or_else(|| lacks(workload))?;
            let digest = |column: &StringViewArray| {
                column.value(row).parse::<Digest>().map_err(Error::failed)
            };
            let key = manifest::comparison_key(
                &templates.digest_at(commit, operation)?.to_string(),
                &templates.digest_at(commit, workload)?.to_string(),
                digest(protocols)?,
                digest(environments)?,
            );
            Ok(key.to_string())
        })
    }
}

fn run_digests(rows: &RecordBatch) -> Result<ArrayRef> {
    let facts = FactRows::new(rows)?;
    let mut digests = StringViewBuilder::with_capacity(rows.num_rows());
    for (row, has_manifest) in typed::<BooleanArray>(rows, "has_manifest")?
        .iter()
        .enumerate()
    {
        if has_manifest == Some(true) {
            digests.append_value(String::from_utf8_lossy(&facts.of(row).digest().text()));
        } else {
            digests.append_null();
        }
    }
    Ok(Arc::new(digests.finish()))
}
