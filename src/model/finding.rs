//! What a user should know about the input: each cause has a code, a severity and a remedy.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Makes a run exit 1 if its newest revision has it, unless `--keep-going`.
    Error,
    /// Stops a run under `--strict`.
    Warning,
    Notice,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Notice => "notice",
        }
    }
}

macro_rules! codes {
    ($($variant:ident $name:literal $severity:ident $meaning:literal $remedy:literal)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }

            pub fn remedy(self) -> &'static str {
                match self { $(Self::$variant => $remedy,)* }
            }
        }
    };
}

codes! {
    UnreadableFile "unreadable_file" Error
        "A timing file or a `host.toml` cannot be read, so its last readable version is used."
        "Write or fetch the file again."
    NoUsableMean "no_usable_mean" Error
        "No entry of the revision has a usable mean."
        "Check that the timing script could use the GPU, and time again."
    EmptyFile "empty_file" Warning
        "A timing file holds no entry."
        "Time the host again, or remove the file."
    MostlyFailed "mostly_failed" Warning
        "More than half of a file's entries have no usable mean."
        "Look for one cause in the timing script's log, such as a lost GPU."
    HostVanished "host_vanished" Warning
        "A host that the previous revision had is gone."
        "If that was a mistake, restore its folder. Its runs stay in `run_history`."
    FileVanished "file_vanished" Warning
        "A host has lost a timing file since the previous revision."
        "If that was a mistake, restore the file. Its runs stay in `run_history`."
    EntriesVanished "entries_vanished" Warning
        "A timing file lacks entries that it had in the previous revision."
        "See whether the timing script stopped early. The runs stay in `run_history`."
    UnreachableFolder "unreachable_folder" Warning
        "The timing folder holds a submodule or a link whose files are not in the commit."
        "Commit the files themselves, or name the checkout without `git:` to read the files on disk."
    BeforeParent "before_parent" Warning
        "These files are older than the ones ingested last. They are stored after those, with the same date."
        "Ingest a folder's versions oldest first: `forget` the source and start again, or use another `--name`."
    FutureDate "future_date" Warning
        "A file's modification time is in the future, so it counts as now."
        "Set the clock of the machine that wrote it, and `touch` the file."
    InvalidEntry "invalid_entry" Warning
        "An entry's numbers are impossible, so it is not ranked."
        "Time the problem again."
    IncompleteEntry "incomplete_entry" Warning
        "An entry has a mean but lacks another number, so it is not ranked."
        "Record `std`, `min`, `max` and `num_trials` too."
    RepeatedProblem "repeated_problem" Warning
        "A file lists a problem more than once. It is one run, invalid if the entries differ."
        "Keep one entry for each problem."
    NotALevel "not_a_level" Warning
        "A top-level key is not a level, so the entries under it are not read."
        "Put entries in an object under a key that starts with `level`."
    UnreadField "unread_field" Warning
        "An entry's field has a value that kernlake cannot use, so it is only kept in `extra`."
        "Write it as the message says."
    UnknownPrecision "unknown_precision" Warning
        "An entry names a precision that kernlake does not know. It is compared only with entries that name the same, and is not exported."
        "Write fp32, tf32, bf16, fp16 or fp64, if it is one of them."
    Contradiction "contradiction" Warning
        "A timing file contradicts what is declared for it. The file's value is used."
        "Correct the declaration, or remove it."
    MixedProtocol "mixed_protocol" Warning
        "One host's runs were timed in different ways, so their speedups mean little."
        "Time every mode with the same `l2_cache`, `warmups` and `timer`."
    UnknownMode "unknown_mode" Warning
        "A file's name does not say which mode was timed, so its runs are neither ranked nor exported."
        "Pass `--as-mode`, or map the file under `[sources.modes]`."
    MissingHardware "missing_hardware" Warning
        "An entry names no hardware, so its environment says `unknown`."
        "Pass `--hardware`, or declare `hardware` for the host."
    UnknownHardware "unknown_hardware" Warning
        "kernlake does not know this hardware's architecture, so its environment says `unknown`."
        "Add a `[[hardware]]` row to the pipeline file."
    MixedHardware "mixed_hardware" Warning
        "One host's entries name several GPUs. They are ranked separately, and not compared with each other."
        "Time the host again on one GPU."
    MissingModule "missing_module" Warning
        "A problem has no module. Its runs are ranked but not exported."
        "Point `--problems` at the KernelBench checkout that was timed."
    UnreadableModule "unreadable_module" Warning
        "A module's inputs cannot be worked out without running it. Its runs are ranked but not exported."
        "Build the inputs from constants, with `torch.rand` and the like."
    UnreadableCosts "unreadable_costs" Warning
        "A `costs.csv` cannot be read, so only the built-in costs are used."
        "Remove it, and run `python -m kernlake.costs` again."
    TooFast "too_fast" Warning
        "Many of a file's timings are faster than its GPU can be. Its modules or its precision are not what is declared."
        "If other modules were timed, undo the ingest with `restore` or `forget`, and ingest the folder again with `--problems` pointing at their checkout. Correct a wrong precision with `run --reapply`."
    NameTooLong "name_too_long" Warning
        "A name is too long for a manifest. The run is ranked but not exported."
        "Shorten the host, file, problem or hardware name."
    UnusedDeclaration "unused_declaration" Warning
        "A declaration matches no host or file of the revision."
        "Correct its spelling, or remove it."
    FailedEntry "failed_entry" Notice
        "The timing script recorded a failure in place of a time."
        "Time the problem again if you need it. The `coverage` view counts failures."
    Drift "drift" Notice
        "A module has changed since its run was timed."
        "Time it again. An export cites the module that was timed. See the `drifted_runs` view."
    AssumedPrecision "assumed_precision" Notice
        "Some timings state no precision. They are not compared with other hosts, scored against or exported."
        "KernelBench's local script times in bf16. Its Modal script times eager in fp32 and only the compiled mode in the chosen precision. Declare `precision` for the source, the host or the file. For timings that are stored already, run `kernlake run --reapply --all --fill-in --name SOURCE --host HOST --precision P`."
    DeclaredLater "declared_later" Notice
        "Timings that have not changed keep the conditions that they were first stored with, not those declared now."
        "Nothing, unless the old ones were wrong. Then give the right values to `run --reapply --since REV`."
    NotCompiled "not_compiled" Notice
        "torch.compile made no graph of a module, so its time in that mode is the eager one."
        "Nothing, if the module cannot be compiled. Read its speedup as 1."
    SplitByTrials "split_by_trials" Notice
        "A problem's modes have different numbers of trials. They are ranked separately, so each has rank 1."
        "Use the `speedups` view, which compares them, or time every mode with the same number."
    Metadata "metadata" Notice
        "Some of a file's top-level metadata is not read."
        "If any of it matters, declare it in the pipeline file. The `files` table keeps the whole file."
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub file: Option<String>,
    /// The first entry that the finding is about, as `<level>/<problem>`.
    pub entry: Option<String>,
    /// How many entries share the cause.
    pub entries: Option<i64>,
    pub message: String,
}

impl Finding {
    pub fn new(code: Code, file: Option<&str>, message: impl Into<String>) -> Self {
        let file = file.map(str::to_owned);
        Self {
            code,
            file,
            entry: None,
            entries: None,
            message: message.into(),
        }
    }

    /// The place and the cause, on one line.
    pub fn line(&self) -> String {
        let entry = match (&self.entry, self.entries) {
            // A module's path already names its problem.
            (Some(entry), _) if self.file.as_ref().is_some_and(|file| file.ends_with(entry)) => {
                None
            }
            (Some(first), Some(all @ 2..)) => Some(format!("{first} and {} more", all - 1)),
            (entry, _) => entry.clone(),
        };
        let parts = [self.file.as_deref(), entry.as_deref(), Some(&self.message)];
        parts.into_iter().flatten().join(": ")
    }
}

/// Collects one file's findings, folding the entries that share a cause into one.
pub struct FileFindings<'a> {
    file: &'a str,
    findings: Vec<Finding>,
}

impl<'a> FileFindings<'a> {
    /// Past this many, further causes of a code are counted but not described.
    const MOST_CAUSES: usize = 100;

    pub fn new(file: &'a str) -> Self {
        Self {
            file,
            findings: Vec::new(),
        }
    }

    pub fn about_file(&mut self, code: Code, message: impl Into<String>) {
        self.findings
            .push(Finding::new(code, Some(self.file), message));
    }

    pub fn about_entry(&mut self, code: Code, level: &str, problem: &str, message: &str) {
        let find = |findings: &[Finding], message: &str| {
            findings
                .iter()
                .rposition(|known| known.code == code && known.message == message)
        };
        let is_full = self.findings.len() >= Self::MOST_CAUSES;
        let message = match find(&self.findings, message) {
            None if is_full => "further causes of this kind",
            _ => message,
        };
        match find(&self.findings, message) {
            Some(index) => *self.findings[index].entries.get_or_insert(0) += 1,
            None => self.findings.push(Finding {
                entry: Some(format!("{level}/{problem}")),
                entries: Some(1),
                ..Finding::new(code, Some(self.file), message)
            }),
        }
    }

    pub fn finish(self) -> Vec<Finding> {
        self.findings
    }
}

/// Findings by cause, the gravest first.
pub fn by_code(findings: &[Finding]) -> impl Iterator<Item = (Code, Vec<&Finding>)> {
    let mut groups = std::collections::BTreeMap::<Code, Vec<&Finding>>::new();
    for finding in findings {
        groups.entry(finding.code).or_default().push(finding);
    }
    groups.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/findings.md");

    const PREAMBLE: &str = "# Findings

Generated from the definitions. A finding is something that you should know about the input. `kernlake run` prints the
findings of a source's new head on standard error, each cause once. The `findings` table has them for every revision,
with one row for all the entries of a file that share a cause:

```sql
SELECT code, file, entry, entries, message FROM findings JOIN revisions USING (source, revision) WHERE is_head
```

- An **error** in a new head makes `run` exit 1, unless you pass `--keep-going`. In an older revision it is only stored.
- A **warning** stops nothing, unless you pass `--strict`. Then a warning or an error in any revision since the last run
  keeps the source from being committed, and the exit code is 3. That goes on until one run without `--strict` accepts
  the revision.
- A **notice** never stops anything. Single failed entries and drift are only notices, since KernelBench itself has had
  both for months at a time.

| Code | Severity | Meaning | Remedy |
|---|---|---|---|
";

    /// `UPDATE_DOCS=1` writes the page again.
    #[test]
    fn the_findings_in_the_docs_come_from_the_definitions() {
        let mut page = PREAMBLE.to_owned();
        for code in Code::ALL {
            page += &format!(
                "| `{}` | {} | {} | {} |\n",
                code.name(),
                code.severity().name(),
                code.meaning(),
                code.remedy()
            );
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, &page).unwrap();
        }
        assert!(
            std::fs::read_to_string(PAGE).unwrap() == page,
            "{PAGE} is out of date; run the tests with UPDATE_DOCS=1"
        );
    }

    #[test]
    fn entries_that_share_a_cause_are_one_finding_and_none_is_lost() {
        let mut findings = FileFindings::new("f.json");
        (0..240).for_each(|id| {
            findings.about_entry(Code::FailedEntry, "level1", &format!("{id}.py"), "null")
        });
        (0..5000).for_each(|id| {
            findings.about_entry(Code::InvalidEntry, "level2", "x.py", &format!("cause {id}"))
        });
        let findings = findings.finish();
        assert_eq!(findings[0].line(), "f.json: level1/0.py and 239 more: null");
        assert_eq!(
            (
                findings.len(),
                findings.iter().filter_map(|finding| finding.entries).sum()
            ),
            (101, 5240i64)
        );
    }
}
