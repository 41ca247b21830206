//! A run's notices, citation and headline, so that the terminal and the report say the same.

use chrono::Utc;
use serde::Serialize;

use super::types::{Record, Run};
use crate::base::words::{count, day, grouped, short, three_digits};
use crate::model::states::{Drift, Status};

/// After this many days a timing may no longer hold for today's software.
pub const STALE_DAYS: i64 = 180;
const WITHDRAWN: &str =
    "It is withdrawn by a note, so nothing is compared with it and it is not exported.";

#[derive(Serialize)]
pub struct Notice<'a> {
    text: &'a str,
    is_warning: bool,
}

pub(super) fn notices(record: &Record) -> Vec<String> {
    let evidence =
        "The evidence is only reported, not reproduced, and the source checks no correctness.";

    let mut notices = vec![evidence.to_owned()];
    if record.is_withdrawn {
        notices.push(WITHDRAWN.into());
    }
    notices.extend(age(&record.run));
    notices.extend(record.caveat());
    notices.extend(record.known_faults.iter().map(|fault| fault.sentence()));
    notices
}

/// From the recording. Where that is not known, the revision's date still bounds it.
fn age(run: &Run) -> Option<String> {
    let days = (Utc::now() - run.recorded_at.unwrap_or(run.observed_at)).num_days();
    let bound = if run.recorded_at.is_some() {
        ""
    } else {
        "at least "
    };
    (days >= STALE_DAYS).then(|| {
        format!(
            "Recorded {bound}{} ago, over {STALE_DAYS} days: it may not hold for today's software.",
            count(days, "day")
        )
    })
}

pub(super) fn citation(run: &Run, title: &str, permalink: Option<&str>) -> String {
    let revision = format!("{} at {}", run.source, short(&run.revision));
    let place = permalink.unwrap_or(&revision);
    let recorded = run.recorded_at.map(|at| format!("recorded {}, ", day(at)));
    let digest = run.run_digest.as_ref().map(|id| format!(" Run {id}."));
    let [recorded, digest] = [recorded, digest].map(Option::unwrap_or_default);
    let (observed, accessed) = (day(run.observed_at), day(Utc::now()));
    format!(
        "{title}. KernelBench baseline timing, {recorded}observed {observed}, {place} (accessed {accessed}).{digest}"
    )
}

/// `3.48 to 4.19`. The interval is cut off at the fastest trial, so it need not lie evenly around the mean.
pub fn interval_words(ends_ns: [Option<i64>; 2]) -> Option<String> {
    let [low, high] = ends_ns.map(|end| Some(three_digits(end? as f64 / 1e6)));
    Some(format!("{} to {}", low?, high?))
}

/// `3.73 ms (3.48 to 4.19)`, or the status of a run that has no time to show.
pub fn time_words(status: Status, mean_ms: Option<f64>, ends_ns: [Option<i64>; 2]) -> String {
    match (status, mean_ms.map(three_digits), interval_words(ends_ns)) {
        (Status::Passed, Some(mean), Some(interval)) => format!("{mean} ms ({interval})"),
        (Status::Incomplete | Status::Withdrawn, Some(mean), _) => format!("{mean} ms, {status}"),
        _ => status.to_string(),
    }
}

impl Record {
    /// The notices that stay true as days pass.
    pub fn lasting_notices(&self) -> Vec<Notice<'_>> {
        let age = age(&self.run);
        let has_drifted = self.run.drift.has_changed() || self.run.tip_drift.has_changed();
        let warning = self
            .caveat()
            .filter(|_| has_drifted || self.run.status != Status::Passed);
        let mut lasting = Vec::new();
        for text in &self.notices {
            if Some(text) != age.as_ref() {
                let is_warning = Some(text) == warning.as_ref() || text == WITHDRAWN;
                lasting.push(Notice { text, is_warning });
            }
        }
        lasting
    }

    /// The one thing that most limits what the run says, if anything does.
    pub fn caveat(&self) -> Option<String> {
        let run = &self.run;
        let then = run.timed_inputs.as_deref().unwrap_or_default();
        let at_tip = "At the branch's newest commit the module's";
        Some(match (run.drift, run.tip_drift, &self.workload) {
            _ if run.status != Status::Passed => {
                format!(
                    "The entry is {}, so it is neither ranked nor exported.",
                    run.status
                )
            }
            _ if run.rank.is_none() => {
                "Its file states no known mode, so it is neither ranked nor exported.".into()
            }
            (Drift::Inputs, _, Some(now)) => format!(
                "The module's inputs have changed since it was timed, from {then} to {}.",
                now.module_inputs
            ),
            (_, Drift::Inputs, _) => format!(
                "{at_tip} inputs have changed, from {then} to {}.",
                run.tip_inputs.as_deref().unwrap_or_default()
            ),
            (Drift::Code, ..) => "The module's code has changed since it was timed.".into(),
            (_, Drift::Code, _) => format!("{at_tip} code has changed."),
            (.., None) => {
                "It has no readable module, or no known precision, and so no manifest.".into()
            }
            (Drift::Unknown, ..) => {
                "The module is only assumed to be the one that was timed.".into()
            }
            _ => return None,
        })
    }

    pub fn headline(&self) -> String {
        let run = &self.run;
        let mut headline = time_words(run.status, run.mean_ms, [run.ci95_low_ns, run.ci95_high_ns]);
        if let Some(samples) = run.samples.filter(|_| run.status == Status::Passed) {
            headline += &format!(" · mean of {}", count(samples, "sample"));
        }
        if let Some(rank) = run.rank.filter(|_| !self.is_withdrawn) {
            headline += &format!(" · rank {rank}");
            // Runs of other code are listed, but are not ranked against it.
            let rivals = self.rivals.iter().filter(|rival| rival.verdict.is_some());
            let ranked = rivals.count() as i64 + 1;
            // A withdrawn rival keeps its rank, but is not listed.
            if rank <= ranked {
                headline += &format!(" of {ranked}");
            }
        }
        headline
    }

    /// Set when `elsewhere` shows only some.
    pub fn elsewhere_note(&self) -> Option<String> {
        let others = self.elsewhere.first()?.measurements? - 1;
        let shown = self.elsewhere.len() as i64;
        (others > shown).then(|| format!("The newest {shown} of {}.", grouped(others)))
    }
}
