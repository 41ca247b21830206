//! Turns the chosen runs into the files of one export, and says what a publisher should know.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::error::ExportError;
use super::formats::{Bundles, Files, Lines};
use super::job::{ExportFormat, ExportJob};
use super::layout::{MANIFESTS_FILE, folder_name};
use super::runs::{Choice, Part, Rules, RunManifests, RunStream, STEP_ROWS, Tally};
use crate::analysis::unknown_precision;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words::{self, count};
use crate::dataset::Dataset;
use crate::manifest::bundled::Object;
use crate::publish::folder::{Folder, Staging};
use crate::tables::columns;

#[derive(Debug, Default, Serialize)]
pub struct Exported {
    pub to: String,
    pub format: ExportFormat,
    /// By source.
    pub revisions: BTreeMap<String, String>,
    pub files: usize,
    #[serde(flatten)]
    pub tally: Tally,
    pub warnings: Vec<String>,
}

pub struct Exporter<'a> {
    pub dataset: &'a Dataset,
    pub job: &'a ExportJob,
    pub withdrawn: &'a BTreeSet<String>,
}

/// An export that is whole, but not yet in its folder.
pub struct Staged {
    staging: Staging,
    made_from: Digest,
    /// What its index says, besides listing the files.
    pub about: Value,
    pub exported: Exported,
}

impl Staged {
    pub fn refuse_if_all_left_out(&self) -> Result<()> {
        let tally = &self.exported.tally;
        match tally.left_out.iter().find(|(why, _)| why.would_misstate()) {
            Some((&why, &runs)) if tally.runs == 0 => {
                Err(ExportError::AllLeftOut { runs, why }.into())
            }
            _ => Ok(()),
        }
    }

    pub async fn write(self, folder: Folder) -> Result<Exported> {
        let to = folder.location().to_string();
        let files = folder
            .replace(self.staging, self.made_from, self.about)
            .await?;
        Ok(Exported {
            to,
            files,
            ..self.exported
        })
    }
}

impl Exporter<'_> {
    pub fn fingerprint(&self, parts: &[Part<'_>]) -> Digest {
        let recipes: Vec<_> = parts
            .iter()
            .map(|part| {
                (
                    part.selected.revision.recipe,
                    &part.hosts,
                    &part.selected.state.license,
                )
            })
            .collect();
        Digest::of_value(&(
            recipes,
            self.job.format,
            &self.job.filter,
            self.job.assume_fp32,
            &self.job.url,
            self.withdrawn,
        ))
    }

    /// `number` is that of the folder of `--new` that it is for.
    pub async fn stage(
        &self,
        parts: &[Part<'_>],
        choice: Choice<'_>,
        number: Option<u64>,
    ) -> Result<Staged> {
        let url = self.job.url.as_ref().map(|url| match number {
            Some(number) => format!("{url}/{}", folder_name(number)),
            None => url.clone(),
        });
        let (format, mut staging) = (self.job.format, Staging::new()?);
        let (mut lines, mut files, mut bundles) =
            (Lines::default(), Files::default(), Bundles::default());
        let (mut operation_names, mut run_digests) =
            (BTreeMap::<Digest, String>::new(), BTreeMap::new());
        let rules = Rules {
            job: Some(self.job),
            withdrawn: self.withdrawn,
            choice,
            url: url.as_deref(),
        };
        let mut records = RunStream::new(self.dataset, parts, rules);
        if format == ExportFormat::Jsonl {
            staging.append(MANIFESTS_FILE, &[])?;
        }
        while let Some(pieces) = records.next_part().await? {
            for piece in pieces {
                for step in columns::pieces(&piece.read().await?, STEP_ROWS) {
                    let add = |record: &RunManifests<'_>| {
                        if let Entry::Vacant(unseen) =
                            operation_names.entry(record.operation.digest)
                        {
                            unseen.insert(name_of(record.operation)?);
                        }
                        if let Some(file) = &record.trials {
                            staging.add(&file.path(), &file.text)?;
                        }
                        if let Some(own) = record.digest_in_export {
                            run_digests.insert(record.digest.to_owned(), own);
                        }
                        match format {
                            ExportFormat::Jsonl => lines.add(record),
                            ExportFormat::Files => files.add(record, &mut staging)?,
                            ExportFormat::Bundle => bundles.add(record, &mut staging)?,
                        }
                        Ok(())
                    };
                    records.take(&step, add).await?;
                    if format == ExportFormat::Jsonl {
                        staging.append(MANIFESTS_FILE, &lines.take())?;
                    }
                }
            }
        }
        bundles.finish(&mut staging)?;

        let tally = records.tally;
        let mut warnings = warnings(&tally, &operation_names);
        if !tally.without_precision.is_empty() {
            let hosts: Vec<(&str, &str)> = tally
                .without_precision
                .iter()
                .map(|(source, host)| (&**source, &**host))
                .collect();
            if tally.runs == 0 {
                return Err(unknown_precision::error(
                    self.dataset,
                    &hosts,
                    "there is nothing to export",
                ));
            }
            warnings.push(
                unknown_precision::error(self.dataset, &hosts, "they are left out").to_string(),
            );
        }
        let revisions: BTreeMap<_, _> = parts
            .iter()
            .map(|part| {
                (
                    part.selected.source.into(),
                    part.selected.revision.id.clone(),
                )
            })
            .collect();
        let mut about = json!({ "format": format, "runs": tally.runs, "revisions": revisions });
        if format == ExportFormat::Bundle || !run_digests.is_empty() {
            about["run_digests"] = json!(run_digests);
        }
        let exported = Exported {
            to: String::new(),
            format,
            revisions,
            files: 0,
            tally,
            warnings,
        };
        Ok(Staged {
            staging,
            made_from: self.fingerprint(parts),
            about,
            exported,
        })
    }
}

fn name_of(object: &Object) -> Result<String> {
    let manifest: Value = serde_json::from_str(&object.text)?;
    let name = manifest["metadata"]["name"].as_str();
    Ok(name.unwrap_or_default().into())
}

fn warnings(tally: &Tally, operation_names: &BTreeMap<Digest, String>) -> Vec<String> {
    let shared = tally
        .hosts_by_environment
        .values()
        .filter(|hosts| hosts.len() > 1);
    let mut warnings: Vec<String> = shared
        .map(|hosts| {
            format!(
                "the hosts {} share an environment digest, so KernelIndex would rank them together; \
                 export one with --host, or declare their software versions",
                words::some_of(hosts, 4)
            )
        })
        .collect();
    let clashes = Vec::from_iter(operation_names.values().duplicates().sorted());
    if !clashes.is_empty() {
        let clashes = words::some_of(clashes, 2);
        warnings.push(format!("KernelIndex refuses one operation name with two digests, as here: {clashes}. `--format bundle` gives names that it accepts"));
    }
    for (runs, what) in [
        (
            tally.drifted,
            "timed on a module that has changed since: they cite that older module, and are labelled `drift`",
        ),
        (
            tally.drift_unknown,
            "with unknown drift: the module is only assumed to be the one that was timed",
        ),
        (
            tally.date_unknown,
            "included although the date of recording is not known",
        ),
    ] {
        if runs > 0 {
            warnings.push(format!("{} {what}", count(runs, "run")));
        }
    }
    warnings
}
