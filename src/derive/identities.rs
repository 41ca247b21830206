//! The digests that a run shares with others: its workload, implementation, environment and protocol.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashMap;

use super::Shared;
use super::entries::Entries;
use super::grouping::{GroupPlan, PlannedFile};
use super::objects::Module;
use crate::base::digest::Digest;
use crate::base::words;
use crate::manifest;
use crate::manifest::Environment;
use crate::model::finding::{Code, FileFindings, Finding};
use crate::model::hardware::UNKNOWN;
use crate::model::layout::file_name;
use crate::model::mode::Mode;
use crate::model::states::Status;
use crate::model::workload::Dtype;
use crate::model::{hardware, names};
use crate::tables::columns::{Interner, NO_KEY};

/// All that decides a row's [`Identity`]. A group has few, however many rows it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    problem: u32,
    gpu: u32,
    precision: Option<Dtype>,
    mode: Option<Mode>,
    /// Set only for a run that passed.
    samples: Option<i64>,
}

/// What a host's entries of one hardware string have in common.
#[derive(PartialEq, Eq, Hash)]
pub struct Gpu {
    /// As spelled or as declared.
    pub name: Option<String>,
    pub is_declared: bool,
    environment: Digest,
    is_known: bool,
    fits_schema: bool,
}

pub struct Identity {
    pub gpu: u32,
    pub workload: Option<String>,
    pub implementation: Option<String>,
    pub environment: Option<String>,
    pub protocol: Option<String>,
    pub comparison_key: Option<String>,
    /// Equal where the comparison keys are.
    pub contest: Option<u32>,
}

pub struct Identities<'a> {
    /// For each row, an index into `distinct`.
    pub of_row: Vec<u32>,
    pub has_manifest: Vec<bool>,
    pub distinct: Vec<Identity>,
    pub gpus: Interner<Gpu>,
    /// By the key of the problem.
    pub modules: Vec<Option<&'a Module>>,
    pub findings: Vec<Finding>,
    /// How many entries each `(level, problem)` without a readable module has.
    pub without_module: BTreeMap<(String, String), i64>,
}

struct Builder<'a, 'b> {
    shared: &'a Shared,
    entries: &'b Entries,
    keys: AHashMap<Key, u32>,
    /// By the key without its mode, each contest's number and comparison key.
    contests: AHashMap<Key, (u32, String)>,
    comparison_keys: Interner<Digest>,
    out: Identities<'a>,
}

impl<'a> Identities<'a> {
    pub fn new(shared: &'a Shared, plan: &GroupPlan, entries: &Entries) -> Self {
        let module = |key| {
            let (level, problem) = entries.problem_name(key);
            shared.objects.module(level, problem)
        };
        let out = Self {
            of_row: Vec::with_capacity(entries.len()),
            has_manifest: Vec::with_capacity(entries.len()),
            distinct: Vec::new(),
            gpus: Interner::default(),
            modules: (0..entries.problems.len() as u32).map(module).collect(),
            findings: Vec::new(),
            without_module: BTreeMap::new(),
        };
        let (keys, contests, comparison_keys) = Default::default();
        let mut builder = Builder { shared, entries, keys, contests, comparison_keys, out };
        let mut gpus_of_host: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
        for rows in entries.file.chunk_by(|a, b| a == b) {
            let (file, start) = (&plan.files[rows[0] as usize], builder.out.of_row.len());
            gpus_of_host
                .entry(&file.host)
                .or_default()
                .extend(builder.add_file(file, start..start + rows.len()));
        }
        let mut out = builder.out;
        out.report_mixed_hosts(gpus_of_host);
        out.count_without_module(entries);
        out
    }

    fn report_mixed_hosts(&mut self, gpus_of_host: BTreeMap<&str, BTreeSet<u32>>) {
        for (host, gpus) in gpus_of_host {
            let names: BTreeSet<&String> =
                gpus.iter().filter_map(|gpu| self.gpus[*gpu as usize].name.as_ref()).collect();
            if names.len() > 1 {
                let message = format!("the host {host} has entries of {}", words::some_of(names, 4));
                self.findings.push(Finding::new(Code::MixedHardware, None, message));
            }
        }
    }

    fn count_without_module(&mut self, entries: &Entries) {
        let mut counts = vec![0; self.modules.len()];
        entries.problem.iter().for_each(|problem| counts[*problem as usize] += 1);
        for (key, module) in self.modules.iter().enumerate() {
            if module.is_none_or(|module| module.reading.workload.is_err()) {
                let (level, problem) = entries.problem_name(key as u32);
                self.without_module.insert((level.into(), problem.into()), counts[key]);
            }
        }
    }
}

impl Builder<'_, '_> {
    /// Gives the GPUs that the file's entries have.
    fn add_file(&mut self, file: &PlannedFile, rows: std::ops::Range<usize>) -> Vec<u32> {
        let entries = self.entries;
        let mut findings = FileFindings::new(&file.row.file);
        let mut gpus: AHashMap<u32, u32> = AHashMap::new();
        let benchmark_fits =
            names::schema_length(&file.host) + 1 + names::schema_length(file_name(&file.row.file)) <= 200;
        for row in rows {
            let (spelled, status) = (entries.hardware[row], entries.status[row]);
            let is_timed = status.has_usable_mean();
            // An entry that failed and names no hardware has no environment, not an unknown one.
            let gpu = match is_timed || spelled != NO_KEY || file.facts.hardware.is_some() {
                true => *gpus.entry(spelled).or_insert_with(|| self.gpu(file, entries.text(spelled))),
                false => NO_KEY,
            };
            let samples = entries.numbers[row].samples.filter(|_| status == Status::Passed);
            let key = Key {
                problem: entries.problem[row],
                gpu,
                precision: file.facts.precision,
                mode: file.mode,
                samples,
            };
            let index = self.keys.get(&key).copied().unwrap_or_else(|| self.add_identity(key));
            self.out.of_row.push(index);

            let (level, problem) = entries.problem_name(key.problem);
            let gpu = self.out.gpus.get_index(gpu as usize).filter(|_| is_timed);
            match gpu {
                Some(Gpu { name: None, .. }) => {
                    findings.about_entry(Code::MissingHardware, level, problem, "no hardware")
                }
                Some(Gpu { name: Some(name), is_known: false, .. }) => {
                    findings.about_entry(
                        Code::UnknownHardware,
                        level,
                        problem,
                        &format!("the architecture of {name:?} is not known"),
                    );
                }
                _ => {}
            }
            let identity = &self.out.distinct[index as usize];
            let could_have_manifest = identity.implementation.is_some() && identity.protocol.is_some();
            // With the benchmark's limit, this keeps the external id and the module's URL in theirs.
            let fits = benchmark_fits
                && level.len() + problem.len() <= 200
                && gpu.is_some_and(|gpu| gpu.fits_schema);
            if could_have_manifest && !fits {
                findings.about_entry(Code::NameTooLong, level, problem, "a name is over 200 characters");
            }
            self.out.has_manifest.push(could_have_manifest && fits);
        }
        self.out.findings.extend(findings.finish());
        gpus.into_values().collect()
    }

    fn gpu(&mut self, file: &PlannedFile, spelled: Option<&str>) -> u32 {
        let facts = file.facts.clone();
        let name = spelled.map(str::to_owned).or(facts.hardware);
        let hardware = hardware::identify(name.as_deref(), &self.shared.revision.declarations.hardware_rows);
        let (is_known, fits_schema) =
            (hardware.architecture != UNKNOWN, names::schema_length(&hardware.product) <= 200);
        let environment =
            Environment { hardware, torch: facts.torch, cuda: facts.cuda, driver: facts.driver };
        let environment = self.shared.objects.environment(environment);
        let is_declared = spelled.is_none() && name.is_some();
        self.out.gpus.insert_full(Gpu { name, is_declared, environment, is_known, fits_schema }).0 as u32
    }

    fn add_identity(&mut self, key: Key) -> u32 {
        let objects = &self.shared.objects;
        let module = self.out.modules[key.problem as usize];
        let case = module.and_then(|module| objects.case(module, key.precision));
        let implementation = || objects.implementation(module?, case?, key.mode?);
        let environment = self.out.gpus.get_index(key.gpu as usize).map(|gpu| gpu.environment);
        let protocol = key.samples.map(|samples| objects.protocol(samples));

        let contest =
            protocol.zip(environment).filter(|_| key.mode.is_some()).map(|(protocol, environment)| {
                let contest = self.contests.entry(Key { mode: None, ..key }).or_insert_with(|| {
                    let (level, problem) = self.entries.problem_name(key.problem);
                    let [operation, workload] = match case {
                        Some(case) => {
                            [&case.operation, &case.manifest].map(|manifest| manifest.digest.to_string())
                        }
                        None => [(); 2].map(|()| format!("{level}/{problem}")),
                    };
                    let comparison_key =
                        manifest::comparison_key(&operation, &workload, protocol, environment);
                    (self.comparison_keys.insert_full(comparison_key).0 as u32, comparison_key.to_string())
                });
                contest.clone()
            });
        let (contest, comparison_key) = contest.unzip();
        let text = |digest: Option<Digest>| digest.map(|digest| digest.to_string());
        self.out.distinct.push(Identity {
            gpu: key.gpu,
            workload: text(case.map(|case| case.manifest.digest)),
            implementation: text(implementation()),
            environment: text(environment),
            protocol: text(protocol),
            comparison_key,
            contest,
        });
        let index = self.out.distinct.len() as u32 - 1;
        self.keys.insert(key, index);
        index
    }
}
