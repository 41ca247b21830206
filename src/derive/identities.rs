//! The digests that a run shares with others: its workload, implementation, environment and protocol.

use std::collections::BTreeSet;
use std::ops::Range;

use ahash::AHashMap;

use super::conditions::RunConditions;
use super::context::GroupRows;
use super::grouping::PlannedFile;
use super::objects::{Use, Uses};
use crate::base::digest::Digest;
use crate::manifest;
use crate::manifest::Environment;
use crate::model::conditions::{CUDA_EVENTS, Conditions, Precision};
use crate::model::finding::{Code, FileFindings};
use crate::model::hardware::UNKNOWN;
use crate::model::layout::file_name;
use crate::model::mode::Mode;
use crate::model::states::Status;
use crate::model::{hardware, names};
use crate::tables::columns::{Interner, NO_KEY};

/// All that decides a row's [`Identity`]. A group has few, however many rows it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    problem: u32,
    gpu: u32,
    conditions: u32,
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
    environment: Environment,
    environment_digest: Digest,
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
    /// Equal where the comparison keys and the precisions are.
    pub contest: Option<u32>,
    could_have_manifest: bool,
    /// Its module's place, and which of the module's manifests it refers to.
    used: Option<(u32, Use)>,
    samples: Option<i64>,
}

#[derive(Default)]
pub struct Identities {
    /// For each row, an index into `distinct`.
    pub of_row: Vec<u32>,
    pub has_manifest: Vec<bool>,
    pub distinct: Vec<Identity>,
    pub gpus: Interner<Gpu>,
}

struct Builder<'a> {
    group: GroupRows<'a>,
    conditions: &'a RunConditions,
    keys: AHashMap<Key, u32>,
    /// By the key without its mode, each contest's number and comparison key.
    contests: AHashMap<Key, (u32, String)>,
    contest_numbers: Interner<(Digest, Precision)>,
    out: Identities,
}

impl Identities {
    pub fn new(
        group: GroupRows<'_>,
        conditions: &RunConditions,
        findings: &mut [FileFindings<'_>],
    ) -> Self {
        let mut builder = Builder {
            group,
            conditions,
            keys: AHashMap::new(),
            contests: AHashMap::new(),
            contest_numbers: Interner::default(),
            out: Self::default(),
        };
        for ((file, rows), findings) in group
            .plan
            .files
            .iter()
            .zip(&group.entries.rows_of_file)
            .zip(findings)
        {
            builder.add_file(file, rows.clone(), findings);
        }
        builder.out
    }

    /// What some rows refer to.
    pub fn uses(&self, rows: Range<usize>) -> Uses {
        let (mut uses, mut gpus) = (Uses::default(), BTreeSet::new());
        for identity in rows.map(|row| self.of(row)) {
            if let Some((place, used)) = identity.used {
                uses.modules_in(used).insert(place..place + 1);
            }
            uses.samples.extend(identity.samples);
            gpus.insert(identity.gpu);
        }
        for gpu in gpus
            .into_iter()
            .filter_map(|gpu| self.gpus.get_index(gpu as usize))
        {
            uses.environments
                .insert(gpu.environment_digest.to_string(), gpu.environment.clone());
        }
        uses
    }

    pub fn of(&self, row: usize) -> &Identity {
        &self.distinct[self.of_row[row] as usize]
    }
}

impl Builder<'_> {
    fn add_file(
        &mut self,
        file: &PlannedFile,
        rows: Range<usize>,
        findings: &mut FileFindings<'_>,
    ) {
        let (entries, all_conditions) = (self.group.entries, self.conditions);
        let mut gpus: AHashMap<(u32, u32), u32> = AHashMap::new();
        let benchmark_fits =
            names::schema_length(&file.host) + 1 + names::schema_length(file_name(&file.row.file))
                <= 200;
        for row in rows {
            let (spelled, status, conditions) = (
                entries.hardware[row],
                entries.status[row],
                all_conditions.of_row[row],
            );
            let is_timed = status.has_usable_mean();
            // An entry that failed and names no hardware has no environment, not an unknown one.
            let gpu = if is_timed || spelled != NO_KEY || all_conditions.of(row).hardware.is_some()
            {
                *gpus
                    .entry((spelled, conditions))
                    .or_insert_with(|| self.gpu(entries.text(spelled), all_conditions.of(row)))
            } else {
                NO_KEY
            };
            let samples = entries.numbers[row]
                .samples
                .filter(|_| status == Status::Passed);
            let key = Key {
                problem: entries.problem[row],
                gpu,
                conditions,
                mode: file.mode,
                samples,
            };
            let index = self
                .keys
                .get(&key)
                .copied()
                .unwrap_or_else(|| self.add_identity(key));
            self.out.of_row.push(index);

            let (level, problem) = entries.name(row);
            let gpu = self.out.gpus.get_index(gpu as usize).filter(|_| is_timed);
            match gpu {
                Some(Gpu {
                    is_known: false, ..
                }) if entries.ran_on_cpu(row) => {}
                Some(Gpu { name: None, .. }) => {
                    findings.about_entry(Code::MissingHardware, level, problem, "no hardware")
                }
                Some(Gpu {
                    name: Some(name),
                    is_known: false,
                    ..
                }) if hardware::is_generic(name) => {
                    let cause = format!("{name:?} is what ROCm calls many different GPUs");
                    findings.about_entry(Code::MissingHardware, level, problem, &cause);
                }
                Some(Gpu {
                    name: Some(name),
                    is_known: false,
                    ..
                }) => {
                    let cause = format!("the architecture of {name:?} is not known");
                    findings.about_entry(Code::UnknownHardware, level, problem, &cause);
                }
                _ => {}
            }
            let could_have_manifest = self.out.distinct[index as usize].could_have_manifest;
            // With the benchmark's limit, this keeps the external id and the module's URL in theirs.
            let fits = benchmark_fits
                && level.len() + problem.len() <= 200
                && gpu.is_some_and(|gpu| gpu.fits_schema);
            if could_have_manifest && !fits {
                findings.about_entry(
                    Code::NameTooLong,
                    level,
                    problem,
                    "a name is over 200 characters",
                );
            }
            self.out.has_manifest.push(could_have_manifest && fits);
        }
    }

    fn gpu(&mut self, spelled: Option<&str>, conditions: &Conditions) -> u32 {
        let Conditions {
            hardware: declared,
            torch,
            cuda,
            driver,
            ..
        } = conditions.clone();
        let revision = &self.group.shared.revision;
        let is_declared = declared.is_some() && spelled.is_none_or(hardware::is_generic);
        let name = if is_declared {
            declared
        } else {
            spelled.map(str::to_owned)
        };
        let meant = match &name {
            Some(name) if !revision.keeps_format_1_conditions => {
                Some(revision.declarations.gpu_name(name))
            }
            as_spelled => as_spelled.as_deref(),
        };
        let hardware = hardware::identify(meant, &revision.declarations.hardware_rows);
        let (is_known, fits_schema) = (
            hardware.architecture != UNKNOWN,
            names::schema_length(&hardware.product) <= 200,
        );
        let environment = Environment {
            hardware,
            torch,
            cuda,
            driver,
        };
        let environment_digest = self.group.shared.objects.environment_digest(&environment);
        self.out
            .gpus
            .insert_full(Gpu {
                name,
                is_declared,
                environment,
                environment_digest,
                is_known,
                fits_schema,
            })
            .0 as u32
    }

    fn add_identity(&mut self, key: Key) -> u32 {
        let (objects, conditions) = (
            &self.group.shared.objects,
            &self.conditions.distinct[key.conditions as usize],
        );
        let module = self.group.modules[key.problem as usize];
        let case = module.and_then(|module| match &conditions.precision {
            None => objects.case(module, None),
            Some(precision) => objects.case(module, Some(precision.dtype()?)),
        });
        let implementation = || Some(objects.implementation(module?, case?, key.mode?)?.digest);
        let used = module.zip(case).map(|(module, case)| {
            (
                module.place,
                Use {
                    precision: case.precision,
                    mode: key.mode,
                },
            )
        });
        let environment = self
            .out
            .gpus
            .get_index(key.gpu as usize)
            .map(|gpu| gpu.environment_digest);
        let protocol = key.samples.map(|samples| objects.protocol(samples));

        let contest = protocol
            .zip(environment)
            .filter(|_| key.mode.is_some())
            .map(|(protocol, environment)| {
                let contest = self
                    .contests
                    .entry(Key { mode: None, ..key })
                    .or_insert_with(|| {
                        let (level, problem) = self.group.entries.problem_name(key.problem);
                        let [operation, workload] = match case {
                            Some(case) => [&case.operation, &case.manifest]
                                .map(|manifest| manifest.digest.to_string()),
                            None => [(); 2].map(|()| format!("{level}/{problem}")),
                        };
                        let comparison_key =
                            manifest::comparison_key(&operation, &workload, protocol, environment);
                        let precision = conditions.precision.clone().unwrap_or(Precision::Fp32);
                        (
                            self.contest_numbers
                                .insert_full((comparison_key, precision))
                                .0 as u32,
                            comparison_key.to_string(),
                        )
                    });
                contest.clone()
            });
        let (contest, comparison_key) = contest.unzip();
        let has_published_timer = conditions
            .timer
            .as_ref()
            .is_none_or(|timer| timer == CUDA_EVENTS);
        let text = |digest: Option<Digest>| digest.map(|digest| digest.to_string());
        self.out.distinct.push(Identity {
            gpu: key.gpu,
            workload: text(case.map(|case| case.manifest.digest)),
            implementation: text(implementation()),
            environment: text(environment),
            protocol: text(protocol),
            comparison_key,
            contest,
            used,
            samples: key.samples,
            could_have_manifest: implementation().is_some()
                && protocol.is_some()
                && has_published_timer,
        });
        let index = self.out.distinct.len() as u32 - 1;
        self.keys.insert(key, index);
        index
    }
}
