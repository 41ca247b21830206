//! A revision's modules, and the manifests that its runs refer to, each made once for all groups.

use std::collections::BTreeSet;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};

use super::Derivation;
use super::modules::{ModuleCache, ModuleFacts};
use crate::base::digest::Digest;
use crate::base::digest::Hasher;
use crate::base::error::Result;
use crate::manifest;
use crate::manifest::{Environment, Manifest, PROTOCOL_FACTS, Problem};
use crate::model::layout::{module_of, module_path};
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::workload::{Dtype, Workload};
use crate::tables::rows::{
    AxisRow, EnvironmentRow, ImplementationRow, InputRow, ProtocolRow, WorkloadRow,
};
use crate::tables::{Table, columns, rows};

pub struct Module {
    level: String,
    problem: String,
    path: String,
    size: u64,
    /// `None` for a module that was too large to keep.
    pub digest: Option<Digest>,
    pub facts: Arc<ModuleFacts>,
    /// By precision: as written, then each that can be declared.
    cases: [OnceLock<Case>; 5],
    made: Arc<Made>,
}

/// A module's manifests by precision. Unless they cite a commit, later revisions have the same.
pub type Made = [OnceLock<Arc<Manifests>>; 5];

pub struct Manifests {
    precision: Option<Dtype>,
    workload: Workload,
    pub operation: Manifest,
    pub manifest: Manifest,
    implementations: [OnceLock<Manifest>; Mode::COUNT],
}

/// A module in one precision.
pub struct Case {
    pub manifests: Arc<Manifests>,
    /// By mode, whether a run of this revision has asked for its implementation.
    is_implemented: [AtomicBool; Mode::COUNT],
}

impl Case {
    fn implementations(&self) -> impl Iterator<Item = (Mode, &Manifest)> {
        let asked =
            Mode::all().filter(|mode| self.is_implemented[mode.index()].load(Ordering::Relaxed));
        asked.filter_map(|mode| Some((mode, self.manifests.implementations[mode.index()].get()?)))
    }
}

pub struct Objects {
    modules: BTreeMap<String, Module>,
    /// By digest, of those and of the older ones that entries say they timed.
    facts: HashMap<String, Arc<ModuleFacts>>,
    /// The repository and the commit that manifests cite.
    cited: Option<(String, String)>,
    environments: Mutex<HashMap<Environment, Digest>>,
    protocols: Mutex<BTreeMap<i64, Manifest>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Objects {
    pub async fn new(revision: &Derivation, cache: &mut ModuleCache) -> Result<Self> {
        let read = cache.read(revision.draft.dataset(), &revision.kept).await?;
        let commit = revision
            .commit
            .is_in_git
            .then(|| revision.commit.id.clone());
        let cited = revision.declarations.repository.clone().zip(commit);
        let facts = read
            .iter()
            .filter_map(|(_, facts)| Some((facts.digest.clone()?, facts.clone())))
            .collect();
        let earlier = std::mem::take(&mut cache.manifests);
        let modules = read.into_iter().filter_map(|(file, facts)| {
            let (level, problem) = module_of(&file.file)?;
            let key = (file.file.clone(), file.digest, cited.clone());
            let made = earlier.get(&key).cloned().unwrap_or_default();
            cache.manifests.insert(key, made.clone());
            let module = Module {
                made,
                level: level.into(),
                problem: problem.into(),
                path: file.file.clone(),
                size: file.size,
                digest: file.digest,
                facts,
                cases: Default::default(),
            };
            Some((module_path(level, problem), module))
        });
        Ok(Self {
            modules: modules.collect(),
            facts,
            cited,
            environments: Mutex::default(),
            protocols: Mutex::default(),
        })
    }

    pub fn has_modules(&self) -> bool {
        !self.modules.is_empty()
    }

    pub fn facts_of(&self, digest: &str) -> Option<&ModuleFacts> {
        self.facts.get(digest).map(Arc::as_ref)
    }

    pub fn module(&self, level: &str, problem: &str) -> Option<&Module> {
        self.modules.get(&module_path(level, problem))
    }

    fn problem<'a>(
        &'a self,
        module: &'a Module,
        precision: Option<Dtype>,
        workload: &'a Workload,
    ) -> Option<Problem<'a>> {
        Some(Problem {
            level: &module.level,
            file_name: &module.problem,
            path: &module.path,
            module_digest: module.digest?,
            module_bytes: module.size as i64,
            commit: self
                .cited
                .as_ref()
                .map(|(repository, commit)| (&**repository, &**commit)),
            precision,
            workload,
        })
    }

    /// `None` for a module that cannot be read.
    pub fn case<'a>(&self, module: &'a Module, precision: Option<Dtype>) -> Option<&'a Case> {
        let declarable = [Dtype::Fp32, Dtype::Fp16, Dtype::Bf16, Dtype::Fp64];
        let slot = declarable
            .iter()
            .position(|dtype| Some(*dtype) == precision)
            .map_or(0, |at| at + 1);
        if module.made[slot].get().is_none() {
            let workload = module.facts.workload.as_ref().ok()?.in_precision(precision);
            let problem = self.problem(module, precision, &workload)?;
            let operation = problem.operation();
            let manifest = problem.case(operation.digest);
            let _ = module.made[slot].set(Arc::new(Manifests {
                precision,
                workload,
                operation,
                manifest,
                implementations: Default::default(),
            }));
        }
        let manifests = module.made[slot].get()?;
        Some(module.cases[slot].get_or_init(|| Case {
            manifests: manifests.clone(),
            is_implemented: Default::default(),
        }))
    }

    pub fn implementation(&self, module: &Module, case: &Case, mode: Mode) -> Option<Digest> {
        let Manifests {
            precision,
            workload,
            operation,
            implementations,
            ..
        } = &*case.manifests;
        let problem = self.problem(module, *precision, workload)?;
        case.is_implemented[mode.index()].store(true, Ordering::Relaxed);
        Some(
            implementations[mode.index()]
                .get_or_init(|| problem.implementation(operation.digest, mode))
                .digest,
        )
    }

    pub fn environment(&self, environment: Environment) -> Digest {
        let mut environments = locked(&self.environments);
        *environments
            .entry(environment)
            .or_insert_with_key(|environment| environment.manifest("", "", None).digest)
    }

    pub fn protocol(&self, samples: i64) -> Digest {
        locked(&self.protocols)
            .entry(samples)
            .or_insert_with(|| manifest::protocol(samples))
            .digest
    }

    /// Equal for two revisions whose tables would be.
    pub fn fingerprint(&self) -> Digest {
        let mut hasher = Hasher::default();
        for module in self.modules.values() {
            for (slot, case) in module
                .cases
                .iter()
                .enumerate()
                .filter_map(|(slot, case)| Some((slot, case.get()?)))
            {
                let modes = Vec::from_iter(case.implementations().map(|(mode, _)| mode.index()));
                hasher.update(Digest::of_value(&(&module.path, module.digest, slot, modes)).text());
            }
        }
        let environments = BTreeSet::from_iter(locked(&self.environments).values().copied());
        Digest::of_value(&(
            hasher.finish(),
            &self.cited,
            Vec::from_iter(locked(&self.protocols).keys()),
            environments,
        ))
    }

    /// The tables of all that runs have asked for, each digest once.
    pub fn tables(&self) -> Result<BTreeMap<Table, RecordBatch>> {
        let protocols = locked(&self.protocols);
        let (mut objects, mut seen) = (Vec::new(), HashSet::new());
        let mut is_new = |manifest: &Manifest| {
            let is_new = seen.insert(manifest.digest);
            objects.extend(is_new.then(|| manifest.clone()));
            is_new
        };

        let (mut workloads, mut implementations) = (Vec::new(), Vec::new());
        for module in self.modules.values() {
            let title = names::problem_title(&module.problem);
            for case in module.cases.iter().filter_map(OnceLock::get) {
                let made = &*case.manifests;
                is_new(&made.operation);
                if is_new(&made.manifest) {
                    workloads.push(workload_row(module, made, &title));
                }
                for (mode, implementation) in case
                    .implementations()
                    .filter(|(_, implementation)| is_new(implementation))
                {
                    implementations.push(ImplementationRow {
                        implementation_digest: implementation.digest,
                        operation_digest: made.operation.digest,
                        mode,
                        title: format!("{title} · {}", mode.title()),
                    });
                }
            }
        }
        let [harness, timer, statistic] = PROTOCOL_FACTS;
        let protocol_rows = protocols
            .iter()
            .filter(|(_, protocol)| is_new(protocol))
            .map(|(samples, protocol)| ProtocolRow {
                protocol_digest: protocol.digest,
                harness,
                timer,
                statistic,
                samples: *samples,
            });
        let protocol_rows: Vec<_> = protocol_rows.collect();
        let mut environments: Vec<EnvironmentRow> = locked(&self.environments)
            .iter()
            .map(|(environment, digest)| EnvironmentRow {
                environment_digest: digest.to_string(),
                environment: environment.clone(),
            })
            .collect();
        environments.sort_by(|a, b| a.environment_digest.cmp(&b.environment_digest));

        Ok(BTreeMap::from([
            (
                Table::Workloads,
                rows::to_batch(Table::Workloads.schema(), &workloads)?,
            ),
            (
                Table::Implementations,
                rows::to_batch(Table::Implementations.schema(), &implementations)?,
            ),
            (
                Table::Protocols,
                rows::to_batch(Table::Protocols.schema(), &protocol_rows)?,
            ),
            (
                Table::Environments,
                rows::to_batch(Table::Environments.schema(), &environments)?,
            ),
            (Table::Objects, objects_table(&objects)?),
        ]))
    }
}

fn objects_table(objects: &[Manifest]) -> Result<RecordBatch> {
    let digests = objects.iter().map(|object| object.digest.to_string());
    columns::batch([
        (
            "digest",
            Arc::new(StringViewArray::from_iter_values(digests)) as ArrayRef,
        ),
        (
            "kind",
            Arc::new(StringViewArray::from_iter_values(
                objects.iter().map(|object| object.kind),
            )),
        ),
        (
            "manifest",
            Arc::new(StringViewArray::from_iter_values(
                objects.iter().map(|object| &object.text),
            )),
        ),
    ])
}

fn workload_row<'a>(module: &'a Module, case: &'a Manifests, title: &str) -> WorkloadRow<'a> {
    let workload = &case.workload;
    let inputs = workload.inputs.iter().map(|input| InputRow {
        name: &input.name,
        shape: input.shape(),
        dtype: input.dtype,
    });
    WorkloadRow {
        workload_digest: case.manifest.digest,
        operation_digest: case.operation.digest,
        module_digest: module.digest,
        level: &module.level,
        problem: &module.problem,
        title: title.to_owned(),
        family: names::family(&module.level, &module.problem),
        inputs: inputs.collect(),
        axes: workload
            .axes()
            .into_iter()
            .map(|(name, value)| AxisRow { name, value })
            .collect(),
        scalars: &workload.scalars,
        input_bytes: workload.input_bytes(),
        module_inputs: module.facts.inputs.as_deref(),
    }
}
