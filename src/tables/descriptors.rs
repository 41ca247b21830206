//! Every stored table, with the words that `kernlake tables` and the reference give for it.
//!
//! All that lists tables, from SQL's catalog to `gc`, reads this. A column that an older file lacks is null.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::kinds::Kind::{
    Bytes, Flag, Float, Inputs, Integer, NamedFloats, NamedIntegers, Text, Texts, Time,
};
use super::kinds::{Audience, Column, Descriptor, Key, Scope, column};

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident = $descriptor:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Table {
            $($(#[$doc])* $table,)*
        }

        impl Table {
            pub const ALL: &[Self] = &[$(Self::$table),*];

            pub fn descriptor(self) -> Descriptor {
                match self {
                    $(Self::$table => const { $descriptor },)*
                }
            }
        }
    };
}

const SOURCE: Column = column("source", Text, "The source's name.");
const REVISION: Column = column("revision", Text, "The revision's full id.");
const OBSERVED_AT: Column = column(
    "observed_at",
    Time,
    "The revision's date, which can be long after a run was timed.",
);
const EVALS_SOURCE: Column = column("source", Text, "The name of the folder of experiments.");
const EXPERIMENT: Column = column("experiment", Text, "The experiment's path in that folder.");
const HOST: Column = column("host", Text, "The folder that holds the timing file.");
const MODE: Column = column(
    "mode",
    Text,
    "How PyTorch ran the module, or the file's stem if that is not known.",
);
const LEVEL: Column = column("level", Text, "Such as `level1`.");
const PROBLEM_ID: Column = column(
    "problem_id",
    Integer,
    "The number that the problem's name starts with.",
);
const PROBLEM: Column = column("problem", Text, "The module's file name.");
const HARDWARE: Column = column(
    "hardware",
    Text,
    "As the entry spells it, or as declared where the entry names none.",
);
const MEAN_MS: Column = column("mean_ms", Float, "The mean, as the file has it.");
const MODULE_DIGEST: Column = column(
    "module_digest",
    Text,
    "Of the module's bytes at this revision.",
);
const WORKLOAD_DIGEST: Column = column("workload_digest", Text, "Of the workload's manifest.");
const OPERATION_DIGEST: Column = column("operation_digest", Text, "Of the operation's manifest.");
const IMPLEMENTATION_DIGEST: Column = column(
    "implementation_digest",
    Text,
    "Of the implementation's manifest.",
);
const ENVIRONMENT_DIGEST: Column =
    column("environment_digest", Text, "Of the environment's manifest.");
const PROTOCOL_DIGEST: Column = column("protocol_digest", Text, "Of the protocol's manifest.");
const SAMPLES: Column = column("samples", Integer, "How many trials were timed.");
const DRIFT: Column = column(
    "drift",
    Text,
    "How the module has changed since: `none`, `code`, `inputs` or `unknown`.",
);
const TIMED_CODE_DIGEST: Column = column(
    "timed_code_digest",
    Text,
    "Of the timed module's syntax tree, without comments or docstrings.",
);
const FLOPS_MATMUL: Column = column("flops_matmul", Integer, "FLOPs of matrix products.");
const FLOPS_CONV: Column = column("flops_conv", Integer, "FLOPs of convolutions.");
const FLOPS_ATTENTION: Column = column("flops_attention", Integer, "FLOPs of fused attention.");
const FLOPS_RECURRENT: Column = column("flops_recurrent", Integer, "FLOPs of recurrent layers.");
const FLOATS_READ: Column = column(
    "floats_read",
    Integer,
    "How many floating-point numbers its inputs, parameters and buffers have.",
);
const FLOATS_WRITTEN: Column = column("floats_written", Integer, "How many its outputs have.");
const OTHER_BYTES_READ: Column = column(
    "other_bytes_read",
    Integer,
    "The bytes of the integers and booleans that it reads.",
);
const OTHER_BYTES_WRITTEN: Column = column("other_bytes_written", Integer, "Those that it writes.");
const DTYPE: Column = column(
    "dtype",
    Text,
    "The precision that the module is written in.",
);
const NOTE_ID: Column = column("note_id", Text, "The note's id.");
const NOTE_TYPE: Column = column(
    "type",
    Text,
    "Such as `environment_note`, `reproduced`, `withdrawn` or `expected`.",
);
const INCIDENT_ID: Column = column(
    "incident_id",
    Text,
    "The incident's id, which stays as nights are added.",
);
const PACK: Column = column(
    "pack",
    Text,
    "The file of the dataset that holds the bytes.",
);
const FILE_DIGEST: Column = column(
    "digest",
    Text,
    "Of the file's bytes. Null for a file over its size limit.",
);

const PART: Column = column("part", Integer, "The part that the row belongs to.");
const HAS_MANIFEST: Column = column("has_manifest", Flag, "Whether the run has a `run_digest`.");
const SUMMARY: Column = column(
    "summary",
    Text,
    "What a revision needs to know of the host's runs, as JSON.",
);

impl Table {
    pub fn hidden_columns(self) -> &'static [Column] {
        match self {
            Self::Runs => &[PART, HAS_MANIFEST],
            Self::Hosts => &[PART, SUMMARY],
            _ if self.is_in_parts() => &[PART],
            _ => &[],
        }
    }
}

tables! {
    Runs = Descriptor {
        grain: "One row per entry at each source's head, by `source` and `external_id`.",
        scope: Scope::Revision,
        key: Key::None,
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            SOURCE,
            REVISION,
            OBSERVED_AT,
            HOST,
            MODE,
            LEVEL,
            PROBLEM_ID,
            PROBLEM,
            column("external_id", Text, "`<host>/<mode>/<level>/<problem>`. A file with its own precision has its stem there."),
            column("file", Text, "The timing file's path in the source."),
            column("status", Text, "`passed`, `failed`, `incomplete` or `invalid`."),
            HARDWARE,
            column("hardware_declared", Flag, "Whether `hardware` comes from a declaration."),
            column("device", Text, "The entry's device, such as `cuda:0`."),
            column("precision", Text, "As stated or declared when the run was recorded. Null is unknown, unless `timed_as_written`."),
            SAMPLES,
            column("extra", Text, "The entry's other fields, as JSON."),
            MEAN_MS,
            column("std_ms", Float, "The population's standard deviation, as the file has it."),
            column("min_ms", Float, "The fastest trial, as the file has it."),
            column("max_ms", Float, "The slowest trial, as the file has it."),
            column("mean_ns", Integer, "The mean in nanoseconds. Null unless passed or incomplete."),
            column("std_ns", Integer, "The standard deviation in nanoseconds."),
            column("min_ns", Integer, "The fastest trial in nanoseconds."),
            column("max_ns", Integer, "The slowest trial in nanoseconds."),
            column("ci95_low_ns", Integer, "Where the mean's 95% interval starts. Null unless passed."),
            column("ci95_high_ns", Integer, "Where it ends."),
            column("comparison_key", Text, "Shared by the runs that compete. Null unless passed in a known mode."),
            column("rank", Integer, "Dense rank by `mean_ns` within source, revision, host, precision, timed code and comparison key."),
            column("run_digest", Text, "Of the run's manifest. Null if it has none."),
            WORKLOAD_DIGEST,
            IMPLEMENTATION_DIGEST,
            ENVIRONMENT_DIGEST,
            PROTOCOL_DIGEST,
            MODULE_DIGEST,
            column(
                "recorded_revision",
                Text,
                "Where these numbers first appeared. Null if not known, or not passed.",
            ),
            column("recorded_at", Time, "The entry's `timed_at`, or else the date of that revision."),
            column("carried_over", Flag, "Whether an earlier revision recorded the numbers."),
            column(
                "timed_module_digest",
                Text,
                "The module when the run was recorded. Assumed if `drift` is `unknown`.",
            ),
            column("timed_inputs", Text, "That module's inputs, such as `fp32[64,128]`."),
            DRIFT,
            column("measurement_id", Text, "Shared by the runs of one timing, in every source. Null unless passed."),
            TIMED_CODE_DIGEST,
            column("l2_cache", Text, "`warm` or `cold`. Null unless stated or declared."),
            column("warmups", Integer, "How many passes came before the trials. Null unless stated or declared."),
            column("timer", Text, "What timed the trials. Null unless stated or declared."),
            column("median_ms", Float, "The entry's `median`, if it has one."),
            column("timed_module_assumed", Flag, "Whether it is only assumed which module was timed."),
            column("moved_from", Text, "For a file that moved unchanged, the `measurement_id` that this one repeats."),
            column("timed_as_written", Flag, "Whether it is one of KernelBench's own timings, taken in the module's own precision."),
            column("steady_ms", Float, "The mean of its `trials` without the few that stalled. Null if the entry has no trials."),
        ],
    };

    Speedups = Descriptor {
        grain: "The view of that name.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            SOURCE,
            HOST,
            MODE,
            LEVEL,
            PROBLEM_ID,
            PROBLEM,
            HARDWARE,
            column("eager_ms", Float, "The mean of the host's `torch` run."),
            MEAN_MS,
            column("speedup", Float, "`eager_ms / mean_ms`: above 1, the mode is the faster."),
            column("speedup_low", Float, "The lowest speedup that the two margins allow."),
            column("speedup_high", Float, "The highest. Null when the margins set no bound."),
            column("verdict", Text, "`faster`, `slower` or `same`."),
            column("precision", Text, "Of both runs. Null if they state none."),
            column("protocol_difference", Text, "How the two differ in `l2_cache`, `warmups` or `timer`, eager first. Null if they do not."),
        ],
    };

    Workloads = Descriptor {
        grain: "One row per workload digest.",
        scope: Scope::Revision,
        key: Key::Digest("workload_digest"),
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            WORKLOAD_DIGEST,
            OPERATION_DIGEST,
            MODULE_DIGEST,
            LEVEL,
            PROBLEM,
            column("title", Text, "The problem's name in words."),
            column("family", Text, "Such as `gemm` or `conv`, told from the name."),
            column("inputs", Inputs, "Each input tensor's `name`, `shape` and `dtype`."),
            column("axes", NamedIntegers, "The constants that the shapes use: `name` and `value`."),
            column("scalars", NamedFloats, "The numbers that the model is built with: `name` and `value`."),
            column("input_bytes", Integer, "The size of all input tensors."),
            column("module_inputs", Text, "The inputs as the module writes them, before any declared precision."),
        ],
    };

    Environments = Descriptor {
        grain: "One row per environment digest.",
        scope: Scope::Revision,
        key: Key::Digest("environment_digest"),
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            ENVIRONMENT_DIGEST,
            column("vendor", Text, "Such as `nvidia`, or `unknown`."),
            column("product", Text, "Such as `NVIDIA H100`."),
            column("architecture", Text, "Such as `sm_90`, or `unknown`."),
            column("form_factor", Text, "Such as `PCIe`."),
            column("torch", Text, "PyTorch's version, if declared."),
            column("cuda", Text, "The CUDA toolkit's version, if declared."),
            column("driver", Text, "The driver's version, if declared."),
        ],
    };

    Implementations = Descriptor {
        grain: "One row per implementation digest.",
        scope: Scope::Revision,
        key: Key::Digest("implementation_digest"),
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            IMPLEMENTATION_DIGEST,
            OPERATION_DIGEST,
            MODE,
            column("title", Text, "The problem and the mode in words."),
        ],
    };

    Protocols = Descriptor {
        grain: "One row per protocol digest.",
        scope: Scope::Revision,
        key: Key::Digest("protocol_digest"),
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            PROTOCOL_DIGEST,
            column("harness", Text, "What ran the trials."),
            column("timer", Text, "What timed them."),
            column("statistic", Text, "What runs are ranked by."),
            SAMPLES,
        ],
    };

    Objects = Descriptor {
        grain: "One row per manifest of an operation, workload, implementation or protocol.",
        scope: Scope::Revision,
        key: Key::Digest("digest"),
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            column("digest", Text, "Of the manifest."),
            column("kind", Text, "The manifest's `kind`."),
            column("manifest", Text, "The whole manifest, as canonical JSON."),
        ],
    };

    Hosts = Descriptor {
        grain: "One row per source, revision and host.",
        scope: Scope::Revision,
        key: Key::InRevision("host"),
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[SOURCE, REVISION, HOST, column("label", Text, "The host's name in titles.")],
    };

    Revisions = Descriptor {
        grain: "One row per source and stored revision.",
        scope: Scope::Dataset,
        key: Key::None,
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            SOURCE,
            REVISION,
            column("seq", Integer, "Its place in the source's history, from 1 for the oldest."),
            column("parent_revision", Text, "Its first parent, whether or not the dataset has that one."),
            column("on_head", Flag, "False for a revision that is no longer on the branch."),
            column("is_head", Flag, "Whether `runs` shows this revision."),
            OBSERVED_AT,
            column("ingested_at", Time, "When it first entered the dataset."),
            column("runs", Integer, "How many runs it has."),
            column("passed", Integer, "How many of them passed."),
            column("parent_revisions", Texts, "All its parents: the nearest ancestors that are revisions."),
        ],
    };

    Findings = Descriptor {
        grain: "One row per cause in a file or a revision.",
        scope: Scope::Revision,
        key: Key::None,
        audience: Audience::SqlAndCurrent,
        is_stored_twice: false,
        columns: &[
            SOURCE,
            REVISION,
            column("severity", Text, "`error`, `warning` or `notice`."),
            column("code", Text, "The kind of cause."),
            column("file", Text, "The timing file or module that it is about."),
            column("entry", Text, "The first entry that it is about, as `<level>/<problem>`."),
            column("entries", Integer, "How many entries share the cause."),
            column("message", Text, "The cause."),
        ],
    };

    Files = Descriptor {
        grain: "One row per source, revision and file read. Their bytes are in `packs`.",
        scope: Scope::Revision,
        key: Key::InRevision("file"),
        audience: Audience::Sql,
        is_stored_twice: true,
        columns: &[
            SOURCE,
            REVISION,
            column("file", Text, "The file's path in the source."),
            column("kind", Text, "`timing`, `module`, `host` (a `host.toml`), `unreachable`, `held_back`, `timed_module` or `costs`."),
            FILE_DIGEST,
            column("size", Integer, "In bytes."),
            column("folder", Text, "A timing file's host before any declaration."),
            HOST,
            MODE,
            column("entries", Integer, "How many entries a timing file has. Null if it cannot be read."),
            column("usable", Integer, "How many of them have a usable mean."),
            PACK,
        ],
    };

    TipModules = Descriptor {
        grain: "One row per source and module at its branch's newest commit, which may be no revision.",
        scope: Scope::Source,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: true,
        columns: &[
            SOURCE,
            LEVEL,
            PROBLEM,
            column("module_digest", Text, "Of the module's bytes."),
            column("code_digest", Text, "Of its syntax tree, as `timed_code_digest` is."),
            column("module_inputs", Text, "Its inputs, such as `fp32[64,128]`. Null if it is unreadable."),
            PACK,
        ],
    };

    Notes = Descriptor {
        grain: "One row per note.",
        scope: Scope::Source,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: true,
        columns: &[
            NOTE_ID,
            NOTE_TYPE,
            column("body", Text, "The note's text."),
            column("author", Text, "Who wrote it, if given."),
            column("created_at", Time, "When it was written."),
            SOURCE,
            column("target", Text, "What it was put on: `EXTERNAL_ID@REV`, `HOST@REV` or an incident's id."),
            column("target_kind", Text, "`run`, `sitting` or `incident`."),
            column("url", Text, "An https address with more on it."),
            column("observed_ms", Float, "The time that its author measured."),
            column("environment", Text, "Where its author measured that."),
        ],
    };

    NotedMeasurements = Descriptor {
        grain: "One row per note and measurement that it is about.",
        scope: Scope::Source,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: true,
        columns: &[
            NOTE_ID,
            NOTE_TYPE,
            column("measurement_id", Text, "Kept up to date when a backfill changes it."),
            SOURCE,
            column("revision", Text, "With the next three, a run that carries the measurement."),
            column("file", Text, "The timing file's path in the source."),
            LEVEL,
            PROBLEM,
            column("ratio", Float, "For a note on an incident, the ratio that this series' change had then."),
            column("moved_from", Text, "Of that run. The note is about all runs with that id or that `moved_from` too."),
        ],
    };

    Artifacts = Descriptor {
        grain: "One row per file that is attached to a note.",
        scope: Scope::Source,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            NOTE_ID,
            column("name", Text, "The file's name."),
            column("media_type", Text, "Told from the name."),
            column("digest", Text, "Of its bytes."),
            column("size", Integer, "In bytes."),
            column("bytes", Bytes, "The file itself."),
        ],
    };

    Experiments = Descriptor {
        grain: "One row per experiment and level.",
        scope: Scope::Experiment,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            EVALS_SOURCE,
            EXPERIMENT,
            LEVEL,
            column("model", Text, "The model that wrote the kernels, if known."),
            column("precision", Text, "What the samples ran in. `precision_from` says how that is known."),
            column("backend", Text, "Such as `cuda` or `triton`, if known."),
            column("baseline_source", Text, "The source of the host that it is scored against."),
            column("baseline_host", Text, "That host."),
            column("baseline_revision", Text, "The revision of its timings."),
            column("ingested_at", Time, "When this state of the folder was read."),
            column("precision_from", Text, "`flag`, `samples`, `config`, or `default` where nothing states one."),
        ],
    };

    Samples = Descriptor {
        grain: "One row per generated kernel that was evaluated.",
        scope: Scope::Experiment,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            EVALS_SOURCE,
            EXPERIMENT,
            LEVEL,
            column("problem_id", Integer, "The problem that it was written for."),
            column("sample_id", Integer, "Its number among the samples of that problem."),
            column("compiled", Flag, "Whether it compiled."),
            column("correct", Flag, "Whether it gave the right output."),
            column("runtime_ms", Float, "Its mean time. Null if it was not timed."),
            column("hardware", Text, "The GPU that it ran on."),
            column("speedup", Float, "Over the eager baseline. Null unless it is correct, timed and has one."),
            column("flags", Text, "Any of `excessive_speedup`, `speedup_over_10` and `under_floor`, with commas. Null for none."),
            column("error", Text, "What the evaluation said went wrong."),
            column("kernel_digest", Text, "Of its file, which `kernels` has. Null if the folder had none."),
            column("is_first", Flag, "Whether it is the first sample of its problem, which the scores count."),
            column("std_ms", Float, "The standard deviation of its trials."),
            column("trials", Integer, "How many trials were timed."),
            column("ref_runtime_ms", Float, "The evaluation's own time for the PyTorch module."),
            column("excessive_speedup", Flag, "Whether the evaluation itself flagged it."),
        ],
    };

    Kernels = Descriptor {
        grain: "One row per experiment and distinct kernel.",
        scope: Scope::Experiment,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            EVALS_SOURCE,
            EXPERIMENT,
            column("kernel_digest", Text, "Of the bytes of its file."),
            column("code", Text, "Its source, which kernlake never runs."),
        ],
    };

    Baselines = Descriptor {
        grain: "One row per experiment and run that it is scored against.",
        scope: Scope::Experiment,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            EVALS_SOURCE,
            EXPERIMENT,
            LEVEL,
            MODE,
            PROBLEM_ID,
            PROBLEM,
            column("status", Text, "A run counts if it is `passed` or `incomplete`, and not withdrawn."),
            MEAN_MS,
            column("std_ms", Float, "The standard deviation of its trials."),
            column("max_ms", Float, "Its slowest trial."),
            SAMPLES,
            HARDWARE,
            column("precision", Text, "What it was timed in."),
            column("drift", Text, "Its `tip_drift` when the experiment was ingested."),
            column("measurement_id", Text, "The measurement that it is."),
            column("moved_from", Text, "The measurement that it was before its file moved."),
            column("caveats", Text, "What a reader of the scores against this level and mode should know."),
            TIMED_CODE_DIGEST,
        ],
    };

    Changes = Descriptor {
        grain: "One row per lasting change of a series.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            SOURCE,
            HOST,
            MODE,
            LEVEL,
            PROBLEM_ID,
            PROBLEM,
            column("precision", Text, "Of the series, with fp32 for undeclared."),
            column("revision", Text, "Of the first measurement at the new level."),
            column("recorded_at", Time, "The date of that revision."),
            column("before_ms", Float, "The level before."),
            column("after_ms", Float, "The level after."),
            column("ratio", Float, "`after_ms / before_ms`: above 1, it got slower."),
            column("gradual", Flag, "Whether it crept there, and did not step."),
            column("recovered", Flag, "Whether the series has since come back."),
            INCIDENT_ID,
            column("is_return", Flag, "Whether it is the step back from its incident, and not one that began it."),
            column("is_open", Flag, "Whether the series is still measured, and still at its incident's level."),
        ],
    };

    Incidents = Descriptor {
        grain: "One row per group of changes with one onset, direction and likely cause.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            INCIDENT_ID,
            SOURCE,
            column("started_at", Time, "The date of its onset."),
            column("revision", Text, "The revision of its onset."),
            column("confirmed_at", Time, "The date of the revision that confirmed it."),
            column("direction", Text, "`slower` or `faster`."),
            column("series", Integer, "How many series it moved."),
            column("ratio", Float, "The geometric mean of their ratios."),
            column("hosts", Texts, "The hosts that it touches."),
            column("modes", Texts, "The modes."),
            column("families", Texts, "The operator families."),
            column("cause", Text, "What changed at the onset: conditions, a module or a name. Null if nothing did."),
            column("state", Text, "`open`, `recovered`, `ended` or `expected`."),
            column("recovered_at", Time, "For a recovered one, the first measurement that was back, in the series that came back last."),
            column("open_series", Integer, "How many of its series are still measured, and still at the new level."),
            column("open_hosts", Texts, "Their hosts."),
            column("least_ratio", Float, "The ratio of the smallest move among those series, or with none, among all."),
            column("greatest_ratio", Float, "That of the largest."),
        ],
    };

    Trials = Descriptor {
        grain: "One row per trial of each measurement whose entry has `trials_ms`.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            column("measurement_id", Text, "The measurement that it is a trial of."),
            column("trial", Integer, "Its place in the order of timing, from 1."),
            column("ms", Float, "Its time."),
        ],
    };

    Costs = Descriptor {
        grain: "One row per module's code whose work has been counted.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            TIMED_CODE_DIGEST,
            LEVEL,
            PROBLEM,
            column("flops", Integer, "The FLOPs that reach the output, of the next four kinds."),
            FLOPS_MATMUL,
            FLOPS_CONV,
            FLOPS_ATTENTION,
            FLOPS_RECURRENT,
            column("bytes_read", Integer, "The bytes that it must read, in the precision `dtype`."),
            column("bytes_written", Integer, "The bytes that it must write, in that precision."),
            DTYPE,
            FLOATS_READ,
            FLOATS_WRITTEN,
            OTHER_BYTES_READ,
            OTHER_BYTES_WRITTEN,
        ],
    };

    Peaks = Descriptor {
        grain: "One row per name of a GPU whose peaks are known.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            column("hardware", Text, "As PyTorch names the GPU."),
            column("gb_per_s", Float, "The bandwidth of its memory."),
            column("fp32_tflops", Float, "TFLOP/s in fp32, without tensor cores."),
            column("tf32_tflops", Float, "Dense TFLOP/s in TF32. Null if it has none."),
            column("fp16_tflops", Float, "The same in fp16, with sums in fp32."),
            column("bf16_tflops", Float, "The same in bf16."),
            column("l2_mib", Float, "Its last cache. Null if that is not known."),
            column("source", Text, "Where the figures come from: addresses, or `declared`."),
        ],
    };

    KnownFaults = Descriptor {
        grain: "One row per known fault of a problem, and code that it holds for.",
        scope: Scope::Computed,
        key: Key::None,
        audience: Audience::Sql,
        is_stored_twice: false,
        columns: &[
            LEVEL,
            PROBLEM_ID,
            PROBLEM,
            TIMED_CODE_DIGEST,
            column("fault", Text, "`constant_output`, `algebraic_shortcut` or `never_compiled`."),
            column("detail", Text, "The fault in words."),
            column("source", Text, "A public address that shows it."),
        ],
    };

    TipCosts = Descriptor {
        grain: "One row per source and row of the `costs.csv` at its branch's newest commit.",
        scope: Scope::Source,
        key: Key::None,
        audience: Audience::Internal,
        is_stored_twice: true,
        columns: &[
            LEVEL,
            PROBLEM,
            column("module_sha256", Text, "Of the module's bytes."),
            FLOPS_MATMUL,
            FLOPS_CONV,
            FLOPS_ATTENTION,
            FLOPS_RECURRENT,
            FLOATS_READ,
            FLOATS_WRITTEN,
            OTHER_BYTES_READ,
            OTHER_BYTES_WRITTEN,
            DTYPE,
        ],
    };

    Contents = Descriptor {
        grain: "One row per revision and part that it holds.",
        scope: Scope::Revision,
        key: Key::None,
        audience: Audience::Internal,
        is_stored_twice: true,
        columns: &[
            SOURCE,
            REVISION,
            OBSERVED_AT,
            column("cited_commit", Text, "The commit that its manifests cite, if they cite one."),
            column("member", Integer, "The part."),
            column("fingerprint", Integer, "Of all that the part was derived from."),
            column("runs", Integer, "How many runs the part has."),
            column("is_new", Flag, "Whether this revision stored the part, and did not take it from a parent."),
        ],
    };
    FileVersions = Descriptor {
        grain: "One row per revision and timing file that its parents did not have with these bytes.",
        scope: Scope::Revision,
        key: Key::None,
        audience: Audience::Internal,
        is_stored_twice: false,
        columns: &[column("version", Integer, "A hash of the file's path and bytes."), REVISION],
    };

    Packs = Descriptor {
        grain: "One row per distinct file. Revisions share packs.",
        scope: Scope::Revision,
        key: Key::None,
        audience: Audience::Internal,
        is_stored_twice: false,
        columns: &[PACK, FILE_DIGEST, column("bytes", Bytes, "The file as it was read.")],
    };
}
