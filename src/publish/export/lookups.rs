//! The manifests that one revision's runs refer to.

use ahash::AHashMap;
use serde::Deserialize;
use serde_json::Value;

use crate::base::error::{Result, failed};
use crate::dataset::{Dataset, Revision};
use crate::manifest::bundled::Object;
use crate::manifest::{Environment, bundled};
use crate::tables::Table;
use crate::tables::rows::{EnvironmentRow, HostRow, ObjectRow};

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
        let as_written = self.module_inputs.split(' ').filter_map(|input| input.split('[').next());
        self.inputs
            .iter()
            .map(|input| &*input.dtype)
            .zip(as_written)
            .find(|(now, written)| now != written)
            .map(|(now, _)| now)
    }
}

#[derive(Deserialize)]
struct Implementation {
    implementation_digest: String,
    operation_digest: String,
}

/// Everything is found by the digest that it has in the dataset.
#[derive(Default)]
pub struct Lookups {
    pub objects: AHashMap<String, Object>,
    /// By workload.
    pub operations: AHashMap<String, String>,
    pub environments: AHashMap<String, Environment>,
    /// By host.
    pub labels: AHashMap<String, String>,
}

impl Lookups {
    pub async fn load(dataset: &Dataset, revision: &Revision, is_for_bundles: bool) -> Result<Self> {
        let objects: Vec<ObjectRow> = dataset.rows_at(revision, Table::Objects).await?;
        let workloads: Vec<Workload> = dataset.rows_at(revision, Table::Workloads).await?;
        let environments: Vec<EnvironmentRow> = dataset.rows_at(revision, Table::Environments).await?;
        let hosts: Vec<HostRow> = dataset.rows_at(revision, Table::Hosts).await?;
        let object =
            |row: ObjectRow| (row.digest.to_string(), Object { digest: row.digest, text: row.manifest });
        let mut lookups = Self {
            objects: objects.into_iter().map(object).collect(),
            operations: workloads
                .iter()
                .map(|row| (row.workload_digest.clone(), row.operation_digest.clone()))
                .collect(),
            environments: environments
                .into_iter()
                .map(|row| (row.environment_digest, row.environment))
                .collect(),
            labels: hosts.into_iter().map(|row| (row.host, row.label)).collect(),
        };
        if is_for_bundles {
            lookups
                .cite_as_bundles_do(&workloads, &dataset.rows_at(revision, Table::Implementations).await?)?;
        }
        Ok(lookups)
    }

    fn cite_as_bundles_do(
        &mut self,
        workloads: &[Workload],
        implementations: &[Implementation],
    ) -> Result<()> {
        let document =
            |digest: &str| -> Result<Value> { Ok(serde_json::from_str(&find(&self.objects, digest)?.text)?) };
        let mut cited = AHashMap::new();
        for row in workloads {
            let operation = bundled::operation(document(&row.operation_digest)?, row.cast_to());
            cited.insert(
                row.workload_digest.clone(),
                bundled::workload(document(&row.workload_digest)?, operation.digest),
            );
            cited.insert(row.operation_digest.clone(), operation);
        }
        for Implementation { implementation_digest: digest, operation_digest } in implementations {
            let implementation =
                bundled::implementation(document(digest)?, find(&cited, operation_digest)?.digest);
            cited.insert(digest.clone(), implementation);
        }
        self.objects.extend(cited);
        Ok(())
    }
}

pub fn find<'a, T>(map: &'a AHashMap<String, T>, key: &str) -> Result<&'a T> {
    map.get(key).ok_or_else(|| {
        failed!("the dataset lacks {key}, which a run refers to; `kernlake verify` checks the rest")
    })
}
