//! The three shapes of an export. Every document is put together in canonical order.

use std::collections::HashSet;

use super::error::ExportError;
use super::runs::RunManifests;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::manifest;
use crate::manifest::bundled::{LONGEST_BUNDLE, Object};
use crate::model::names::schema_length;
use crate::publish::folder::Staging;

fn project() -> Object {
    manifest::project().into()
}

/// A run with its protocol and environment, as KernelIndex's run pages give it.
fn published_record(record: &RunManifests<'_>) -> String {
    let run = String::from_utf8_lossy(record.run);
    format!(
        r#"{{"environment":{},"protocol":{},"run":{run}}}"#,
        record.environment.text, record.protocol.text
    )
}

/// One manifest a line, each after those that it refers to.
#[derive(Default)]
pub struct Lines {
    written: ahash::AHashSet<Digest>,
    buffer: Vec<u8>,
}

impl Lines {
    pub fn add(&mut self, record: &RunManifests<'_>) {
        let project = self.written.is_empty().then(project);
        let objects = [
            record.operation,
            record.workload,
            record.implementation,
            record.protocol,
            record.environment,
        ];
        let unwritten = project
            .iter()
            .chain(objects)
            .filter(|object| self.written.insert(object.digest));
        for line in unwritten
            .map(|object| object.text.as_bytes())
            .chain([record.run])
        {
            self.buffer.extend_from_slice(line);
            self.buffer.push(b'\n');
        }
    }

    /// Takes the lines gathered so far.
    pub fn take(&mut self) -> Vec<u8> {
        let next = Vec::with_capacity(self.buffer.len() + self.buffer.len() / 8);
        std::mem::replace(&mut self.buffer, next)
    }
}

/// A file for each run and for each object, named by its digest.
#[derive(Default)]
pub struct Files {
    written: HashSet<Digest>,
}

impl Files {
    pub fn add(&mut self, record: &RunManifests<'_>, staging: &mut Staging) -> Result<()> {
        let project = self.written.is_empty().then(project);
        for object in
            project
                .iter()
                .chain([record.operation, record.workload, record.implementation])
        {
            if self.written.insert(object.digest) {
                staging.add(
                    &format!("objects/{}.json", object.digest.hex()),
                    format!("{}\n", object.text),
                )?;
            }
        }
        let in_dataset: Digest = record
            .digest
            .parse()
            .map_err(|cause| ExportError::BadDigest { cause })?;
        let digest = record.digest_in_export.unwrap_or(in_dataset);
        staging.add(
            &format!("runs/{}.json", digest.hex()),
            published_record(record) + "\n",
        )
    }
}

/// Submissions that are each complete in themselves.
#[derive(Default)]
pub struct Bundles {
    finished: usize,
    included: HashSet<Digest>,
    implementations: Vec<String>,
    operations: Vec<String>,
    runs: Vec<String>,
    workloads: Vec<String>,
    /// In UTF-16 code units, as KernelIndex counts.
    length: usize,
}

impl Bundles {
    /// Enough for the project and the members' names.
    const FRAME_LENGTH: usize = 1024;

    pub fn add(&mut self, record: &RunManifests<'_>, staging: &mut Staging) -> Result<()> {
        let if_new = |object: &Object| {
            (!self.included.contains(&object.digest)).then(|| object.text.clone())
        };
        let implementation = if_new(record.implementation)
            .map(|text| format!(r#"{{"manifest":{text},"projectSlug":"pytorch"}}"#));
        let operation = if_new(record.operation);
        let workload = if_new(record.workload);
        let run = published_record(record);
        let length: usize = [&implementation, &operation, &workload]
            .into_iter()
            .flatten()
            .chain([&run])
            .map(|text| schema_length(text) + 1)
            .sum();
        if Self::FRAME_LENGTH + self.length + length > LONGEST_BUNDLE {
            if self.length == 0 {
                return Err(ExportError::RunTooLarge {
                    digest: record.digest.into(),
                }
                .into());
            }
            self.finish(staging)?;
            return self.add(record, staging);
        }
        self.length += length;
        self.included.extend(
            [record.implementation, record.operation, record.workload].map(|object| object.digest),
        );
        self.implementations.extend(implementation);
        self.operations.extend(operation);
        self.workloads.extend(workload);
        self.runs.push(run);
        Ok(())
    }

    /// Writes the bundle in hand, if it holds anything.
    pub fn finish(&mut self, staging: &mut Staging) -> Result<()> {
        if self.length == 0 {
            return Ok(());
        }
        let full = std::mem::replace(
            self,
            Self {
                finished: self.finished + 1,
                ..Self::default()
            },
        );
        let [implementations, operations, runs, workloads] = [
            full.implementations,
            full.operations,
            full.runs,
            full.workloads,
        ]
        .map(|list| list.join(","));
        let project = project().text;
        let bundle = format!(
            r#"{{"implementations":[{implementations}],"operations":[{operations}],"projects":[{project}],"runs":[{runs}],"workloads":[{workloads}]}}"#
        );
        staging.add(&format!("bundle-{}.json", self.finished), bundle + "\n")
    }
}
