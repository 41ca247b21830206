//! Judges timings that are not in the dataset, each against its series' present level and noise.
//!
//! Each source on the command line is one sitting, which `offered` reads. The timings are grouped by host and mode,
//! and the risk of a false alarm is split among the groups. For each problem, `history` finds the series that it
//! would continue, or the reason why it continues none. The matched problems of a group are then decided together,
//! by the rule that `compare` uses.

mod history;
mod offered;
mod timing;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use self::history::HostHistory;
pub use self::offered::Offered;
use self::offered::TipModule;
use self::timing::Timing;
use super::answer::{Answer, SideNames};
use crate::analysis::series;
use crate::base::error::{Error, Result};
use crate::base::words::{day, some_of};
use crate::dataset::select::{self, Selected};
use crate::engine::Engine;
use crate::model::changes::decision::{self, Problem, RISK, Rule, Sample};
use crate::model::conditions::Difference;
use crate::model::states::Verdict;
use crate::tables::Table;

#[derive(Debug, thiserror::Error)]
enum CheckError {
    #[error(
        "--against takes a host without a revision, since new timings are judged against that host's current times"
    )]
    AgainstRevision,
    #[error(
        "nothing to judge: the dataset has every timing of {name} already; `kernlake compare` sets those side by side"
    )]
    NothingNew { name: String },
    #[error("{first} and {second} hold the same timings, so they are one sitting; name it once")]
    SameSitting { first: String, second: String },
}

impl From<CheckError> for Error {
    fn from(error: CheckError) -> Self {
        Self::failed(error)
    }
}

/// What the new timings are set against.
#[derive(Clone, Copy)]
pub struct Against<'a> {
    /// `None` for each host's own past.
    pub host: Option<&'a str>,
    pub source: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Checked {
    /// Problems that are slower or newly fail.
    pub regressions: usize,
    pub judged: usize,
    pub hosts: Vec<CheckedHost>,
    pub notes: Vec<String>,
}

/// One host in one mode.
#[derive(Default, Serialize)]
pub struct CheckedHost {
    pub host: String,
    pub mode: String,
    /// `None` if the dataset lacks the host.
    pub against: Option<String>,
    #[serde(flatten)]
    pub answer: Option<Answer>,
    pub geomean_speedup: Option<f64>,
    pub newly_failing: Vec<String>,
    /// The problems, by the reason.
    pub not_judged: BTreeMap<String, Vec<String>>,
    /// From the measurements that give the usual times to the new ones.
    pub conditions: BTreeSet<Difference>,
    /// The conditions that the dataset's measurements had to share, where some recent ones did not.
    pub required_conditions: BTreeSet<String>,
    pub problems: Vec<CheckedProblem>,
}

#[derive(Serialize)]
pub struct CheckedProblem {
    pub level: String,
    pub problem: String,
    pub new_ms: f64,
    pub usual_ms: f64,
    /// The dataset's newest measurement.
    pub last_ms: f64,
    pub speedup: f64,
    pub speedup_low: f64,
    pub speedup_high: f64,
    pub verdict: Verdict,
    pub is_unsure: bool,
    /// Whether the module's code differs from what the dataset last timed.
    pub is_edited: bool,
}

/// One new timing of a problem.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    /// An index into the offered sittings.
    sitting: usize,
    timing: &'a Timing,
}

impl<'a> Against<'a> {
    /// The host of the dataset that stands for a new one.
    pub async fn find(self, engine: &'a Engine, new_host: &str) -> Result<(Selected<'a>, String)> {
        let host = self.host.unwrap_or(new_host);
        select::host_within(&engine.dataset, &engine.snapshot, host, self.source, None).await
    }
}

pub async fn check(engine: &Engine, offered: &[Offered], against: Against<'_>) -> Result<Checked> {
    let groups = group(offered, against)?;
    let rule = Rule {
        min_effect: engine.min_effect,
        risk: RISK / groups.len() as f64,
        is_one_machine: true,
    };
    let (mut hosts, mut measured) = (Vec::new(), BTreeMap::new());
    for ((host, mode), problems) in groups {
        let mut checked = CheckedHost {
            host: host.into(),
            mode: mode.into(),
            ..CheckedHost::default()
        };
        let (at, old_host) = match against.find(engine, host).await {
            Ok(found) => found,
            Err(error) if against.host.is_some() => return Err(error),
            Err(error) => {
                let reason = format!("{error}. --against names the host to judge it by");
                for attempts in problems.values() {
                    checked.leave_out(attempts[0].timing, &reason);
                }
                hosts.push(checked);
                continue;
            }
        };
        let head = Selected {
            revision: at.state.head().unwrap_or(at.revision),
            ..at
        };
        if against
            .host
            .is_some_and(|argument| !argument.ends_with(&old_host))
        {
            return Err(CheckError::AgainstRevision.into());
        }
        if let Entry::Vacant(slot) = measured.entry(at.source) {
            slot.insert(series::read(engine, head).await?);
        }
        // An entry that failed may state no conditions.
        let mut timings = problems.values().flatten().map(|attempt| attempt.timing);
        let passed = timings.find(|timing| timing.value().is_some());
        let first = passed.unwrap_or(problems[0][0].timing);
        let history =
            HostHistory::read(engine, &measured[at.source], &old_host, at.revision, first).await?;
        checked.against = Some(old_host);
        checked.judge(problems.into_values(), &history, offered, &rule);
        checked.required_conditions = history.required;
        hosts.push(checked);
    }
    let sources = Vec::from_iter(measured.into_keys());
    Ok(Checked {
        regressions: hosts
            .iter()
            .map(|host| host.slower().count() + host.newly_failing.len())
            .sum(),
        judged: hosts.iter().map(|host| host.problems.len()).sum(),
        notes: Vec::from_iter(edited_but_not_timed(engine, offered, &sources).await?),
        hosts,
    })
}

/// By host and mode, and then by level, problem and precision.
type Groups<'a> = BTreeMap<(&'a str, &'a str), IndexMap<(String, &'a str), Vec<Attempt<'a>>>>;

/// Sittings in different folders are of one machine if `--against` names one for them all.
fn group<'a>(offered: &'a [Offered], against: Against<'_>) -> Result<Groups<'a>> {
    let mut groups = Groups::new();
    let has_one_host = |sitting: &Offered| sitting.timings.iter().map(|one| &one.host).all_equal();
    let values = |sitting: &Offered| Vec::from_iter(sitting.timings.iter().map(Timing::value));
    let is_one_host = against.host.is_some() && offered.iter().all(has_one_host);
    for (number, sitting) in offered.iter().enumerate() {
        if sitting.timings.is_empty() {
            return Err(CheckError::NothingNew {
                name: sitting.name.clone(),
            }
            .into());
        }
        let own = values(sitting);
        if own.iter().any(Option::is_some)
            && let Some(earlier) = offered[..number].iter().find(|one| values(one) == own)
        {
            return Err(CheckError::SameSitting {
                first: earlier.name.clone(),
                second: sitting.name.clone(),
            }
            .into());
        }
        for timing in &sitting.timings {
            let host = if is_one_host {
                &offered[0].timings[0].host
            } else {
                &timing.host
            };
            let problems = groups.entry((host, &timing.mode)).or_default();
            problems
                .entry((timing.name(), &timing.precision_key))
                .or_default()
                .push(Attempt {
                    sitting: number,
                    timing,
                });
        }
    }
    Ok(groups)
}

impl CheckedHost {
    pub fn slower(&self) -> impl Iterator<Item = &CheckedProblem> {
        self.problems
            .iter()
            .filter(|problem| problem.verdict == Verdict::Slower)
    }

    fn judge<'a>(
        &mut self,
        by_problem: impl Iterator<Item = Vec<Attempt<'a>>>,
        history: &HostHistory<'_>,
        offered: &[Offered],
        rule: &Rule,
    ) {
        let (mut problems, mut subjects) = (Vec::new(), Vec::new());
        for attempts in by_problem {
            let passed = attempts.iter().find(|one| one.timing.value().is_some());
            let Some(&Attempt { timing: new, .. }) = passed else {
                let failed = attempts[0].timing;
                if history.passes(failed) {
                    self.newly_failing.push(failed.name());
                } else {
                    self.leave_out(failed, "it fails, and does not pass in the dataset either");
                }
                continue;
            };
            let found = match history.find(new) {
                Ok(found) => found,
                Err(reason) => {
                    self.leave_out(new, &reason);
                    continue;
                }
            };
            for point in found.usual_points {
                let usual = history.measured.conditions_of(point);
                for attempt in &attempts {
                    let mut differences = usual.differences_to(&attempt.timing.conditions);
                    differences.retain(Difference::is_known_on_both_sides);
                    self.conditions.extend(differences);
                }
            }

            let alike = attempts.iter().filter(|other| other.timing.may_repeat(new));
            let values = alike.filter_map(|one| Some((one.sitting, one.timing.value()?)));
            problems.push(Problem {
                a: Sample::new(values),
                b: found.sample,
            });
            subjects.push((new, found.last_point));
        }
        let Some(decision) = decision::decide(problems, rule) else {
            return;
        };
        for ((new, last_point), judged) in subjects.iter().zip(&decision.problems) {
            let codes = history
                .measured
                .code_of(last_point)
                .zip(new.timed_code_digest.as_deref());
            self.problems.push(CheckedProblem {
                level: new.level.clone(),
                problem: new.problem.clone(),
                new_ms: judged.a_ms,
                usual_ms: judged.b_ms,
                last_ms: last_point.value.exp(),
                speedup: judged.speedup.ratio,
                speedup_low: judged.speedup.low,
                speedup_high: judged.speedup.high,
                verdict: judged.verdict,
                is_unsure: judged.is_unsure,
                is_edited: codes.is_some_and(|(old, new)| old != new),
            });
        }
        let sittings = &history.measured.sittings;
        self.geomean_speedup = Some(decision.overall.ratio);
        self.answer = Some(Answer::new(
            &decision,
            &Vec::from_iter(subjects.iter().map(|(new, _)| new.name())),
            &SideNames {
                name: &format!("{} in {}", self.host, self.mode),
                sitting: &|number| offered[number].name.clone(),
            },
            &SideNames {
                name: &format!(
                    "the dataset's {}",
                    self.against.as_deref().unwrap_or_default()
                ),
                sitting: &|number| day(sittings[number].revision.observed_at),
            },
        ));
    }

    fn leave_out(&mut self, timing: &Timing, reason: &str) {
        let problems = self.not_judged.entry(reason.into()).or_default();
        problems.push(timing.name());
    }
}

/// An edit that nobody timed must not look as if it had passed.
async fn edited_but_not_timed(
    engine: &Engine,
    offered: &[Offered],
    sources: &[&str],
) -> Result<Option<String>> {
    let timings = offered.iter().flat_map(|sitting| &sitting.timings);
    let timed: HashSet<String> = timings.map(Timing::name).collect();
    let mut stored: Vec<TipModule> = engine
        .dataset
        .rows_of_sources(&engine.snapshot, Table::TipModules)
        .await?;
    stored.retain(|module| sources.contains(&&*module.source));
    let mut names = BTreeSet::new();
    for module in offered.iter().flat_map(|sitting| &sitting.modules) {
        let mut namesakes = stored
            .iter()
            .filter(|old| old.level == module.level && old.problem == module.problem)
            .peekable();
        let name = format!("{}/{}", module.level, module.problem);
        if namesakes.peek().is_some()
            && namesakes.all(|old| old.code_digest != module.code_digest)
            && !timed.contains(&name)
        {
            names.insert(name);
        }
    }
    Ok((!names.is_empty()).then(|| {
        format!(
            "Not timed, although the module's code differs from the dataset's: {}.",
            some_of(names, 6)
        )
    }))
}
