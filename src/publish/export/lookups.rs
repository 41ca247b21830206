//! The manifests that one revision's runs refer to.

use ahash::{AHashMap, AHashSet};
use serde::Deserialize;
use serde_json::Value;

use super::error::ExportError;
use crate::base::error::Result;
use crate::dataset::{Dataset, Revision};
use crate::manifest::bundled::Object;
use crate::manifest::{Environment, RunFacts, bundled};
use crate::model::upstream;
use crate::tables::Table;
use crate::tables::rows::{EnvironmentRow, FileRow, HostRow, ObjectRow};

#[derive(Deserialize)]
struct Workload {
    workload_digest: String,
    operation_digest: String,
    inputs: Vec<Input>,
    module_inputs: String,
}

#[derive(Deserialize)]
struct Input {
    dtype: String,
}

impl Workload {
    /// The dtype that a precision gave an input in place of the module's own.
    fn cast_to(&self) -> Option<&str> {
        let as_written = self
            .module_inputs
            .split(' ')
            .filter_map(|input| input.split('[').next());
        self.inputs
            .iter()
            .map(|input| &*input.dtype)
            .zip(as_written)
            .find(|(now, written)| now != written)
            .map(|(now, _)| now)
    }
}

/// The manifests that describe a run's module.
pub struct Cited {
    pub operation: Object,
    pub workload: Object,
    pub implementation: Object,
    /// The dtype that a precision gave an input in place of the module's own.
    pub cast_to: Option<String>,
}

impl Cited {
    pub fn as_bundles_do(&self, license: Option<&str>) -> Result<Self> {
        let document = |object: &Object| serde_json::from_str::<Value>(&object.text);
        let operation = bundled::operation(document(&self.operation)?, self.cast_to.as_deref());
        Ok(Self {
            workload: bundled::workload(document(&self.workload)?, operation.digest),
            implementation: bundled::implementation(
                document(&self.implementation)?,
                operation.digest,
                license,
            ),
            operation,
            cast_to: self.cast_to.clone(),
        })
    }
}

/// Everything is found by the digest that it has in the dataset.
#[derive(Default)]
pub struct Lookups {
    pub objects: AHashMap<String, Object>,
    workloads: AHashMap<String, Workload>,
    pub environments: AHashMap<String, Environment>,
    /// By host.
    pub labels: AHashMap<String, String>,
    /// The paths of KernelBench's own timing files, for rows that are too old to say so.
    pub upstream_files: AHashSet<String>,
}

impl Lookups {
    pub async fn load(dataset: &Dataset, revision: &Revision) -> Result<Self> {
        let mut lookups = Self::default();
        for row in dataset
            .rows_at::<ObjectRow>(revision, Table::Objects)
            .await?
        {
            lookups.objects.insert(
                row.digest.to_string(),
                Object {
                    digest: row.digest,
                    text: row.manifest,
                },
            );
        }
        for row in dataset
            .rows_at::<Workload>(revision, Table::Workloads)
            .await?
        {
            lookups.workloads.insert(row.workload_digest.clone(), row);
        }
        for row in dataset
            .rows_at::<EnvironmentRow>(revision, Table::Environments)
            .await?
        {
            lookups
                .environments
                .insert(row.environment_digest, row.environment);
        }
        for row in dataset.rows_at::<HostRow>(revision, Table::Hosts).await? {
            lookups.labels.insert(row.host, row.label);
        }
        for row in dataset.rows_at::<FileRow>(revision, Table::Files).await? {
            if row.digest.and_then(upstream::conditions).is_some() {
                lookups.upstream_files.insert(row.file);
            }
        }
        Ok(lookups)
    }

    pub fn cite(&self, run: &RunFacts<'_>) -> Result<Cited> {
        let workload = find(&self.workloads, run.workload)?;
        Ok(Cited {
            operation: find(&self.objects, &workload.operation_digest)?.clone(),
            workload: find(&self.objects, run.workload)?.clone(),
            implementation: find(&self.objects, run.implementation)?.clone(),
            cast_to: workload.cast_to().map(Into::into),
        })
    }
}

pub fn find<'a, T>(map: &'a AHashMap<String, T>, key: &str) -> Result<&'a T> {
    map.get(key)
        .ok_or_else(|| ExportError::MissingReference { key: key.into() }.into())
}
