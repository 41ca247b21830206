//! Two hosts, or two sets of sittings, side by side, on identical modules only.
//!
//! `selection` parses a side, and `side` gathers its newest run of each problem, with the measurements behind that
//! run. SQL pairs the runs, and gives the reason for each that has no partner. If both sides are single revisions,
//! the verdicts are SQL's, from the runs' own intervals. If either selects sittings, the pairs stay, and their
//! figures are replaced by a decision over all the measurements.

mod error;
mod selection;
mod side;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::error::CompareError;
pub use self::side::{HOST_RUNS, Scope, Side};
use self::side::{PairedRun, SideData};
use super::answer::{Answer, SideNames};
use super::conditions::{self, ChangedCondition};
use super::efficiency::median_share;
use super::unknown_precision;
use crate::analysis::series;
use crate::base::error::Result;
use crate::base::numbers::geometric_mean;
use crate::base::words::{count, day, shell_word};
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::changes::decision::{self, Problem, RISK, Rule};
use crate::model::states::Verdict;
use crate::tables::rows;

const PAIRS: Query = query!("commands/compare_pairs");

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unpaired {
    OtherModule,
    OtherPrecision,
    UnknownPrecision,
    NoModule,
    NotPassed,
    Withdrawn,
    OnlyA,
    OnlyB,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub level: String,
    pub problem: String,
    pub precision: Option<String>,
    pub left_out: Option<Unpaired>,
    pub a_ms: Option<f64>,
    pub b_ms: Option<f64>,
    #[serde(default)]
    pub a_share_of_peak: Option<f64>,
    #[serde(default)]
    pub b_share_of_peak: Option<f64>,
    /// How many times as fast A is as B.
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    /// Whether a stalled trial lengthens one of the two times.
    pub has_stall: bool,
    pub unstalled_speedup: Option<f64>,
    /// Of A against B.
    pub verdict: Option<Verdict>,
    pub is_assumed: Option<bool>,
    /// How A was timed otherwise than B.
    pub protocol_difference: Option<String>,
    /// With several sittings: whether it moved by more than the minimum effect, although noise can explain that.
    #[serde(default)]
    pub is_unsure: bool,
    #[serde(skip_serializing)]
    a: PairedRun,
    #[serde(skip_serializing)]
    b: PairedRun,
}

impl Pair {
    pub fn name(&self) -> String {
        format!("{}/{}", self.level, self.problem)
    }
}

#[derive(Debug, Serialize)]
pub struct Totals {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    pub paired: usize,
    pub geomean_speedup: Option<f64>,
    pub faster: usize,
    pub same: usize,
    pub slower: usize,
    pub left_out: usize,
    pub stalled: usize,
    /// `geomean_speedup` without the stalled trials.
    pub unstalled_speedup: Option<f64>,
}

impl Totals {
    fn of(pairs: &[Pair], level: Option<String>) -> Self {
        let having = |verdict| pairs.iter().filter(|pair| pair.verdict == verdict).count();
        Self {
            level,
            paired: pairs.len() - having(None),
            geomean_speedup: geometric_mean(pairs.iter().filter_map(|pair| pair.speedup)),
            faster: having(Some(Verdict::Faster)),
            same: having(Some(Verdict::Same)),
            slower: having(Some(Verdict::Slower)),
            left_out: having(None),
            stalled: pairs.iter().filter(|pair| pair.has_stall).count(),
            unstalled_speedup: geometric_mean(
                pairs.iter().filter_map(|pair| pair.unstalled_speedup),
            ),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Set if a range or a fact selects sittings.
    #[serde(flatten)]
    pub answer: Option<Answer>,
    pub a: Side,
    pub b: Side,
    pub mode: String,
    #[serde(flatten)]
    pub totals: Totals,
    pub levels: Vec<Totals>,
    pub left_out_by_reason: BTreeMap<Unpaired, usize>,
    pub notes: Vec<String>,
    /// From A to B.
    pub conditions: Vec<ChangedCondition>,
    pub warnings: Vec<String>,
    pub problems: Vec<Pair>,
}

impl Comparison {
    pub fn reason(&self, left_out: Unpaired) -> String {
        match left_out {
            Unpaired::OtherModule => {
                "the problems differ: same name, but another module was timed. Time your host on \
                the modules that the other timed, or compare it with a host that timed today's"
                    .into()
            }
            Unpaired::OtherPrecision => format!(
                "timed in different precisions: time both hosts in one, or if a flag or a host.toml \
                 declares one wrongly, correct it with {} or {}",
                reapply("--all", &self.a),
                reapply("--all", &self.b)
            ),
            Unpaired::UnknownPrecision => {
                let sides = without_precision(&self.problems, &self.a, &self.b);
                let commands = sides.iter().map(|side| reapply("--all --fill-in", side));
                format!(
                    "timed in a precision that is not stated: record it with {}, or pass --assume-fp32",
                    commands.sorted().dedup().join(" and ")
                )
            }
            Unpaired::NoModule => {
                "no module to tell whether the problem is the same; run with --problems".into()
            }
            Unpaired::NotPassed => "did not pass on both hosts".into(),
            Unpaired::Withdrawn => "withdrawn by a note".into(),
            Unpaired::OnlyA => format!("only on {}", self.a.name),
            Unpaired::OnlyB => format!("only on {}", self.b.name),
        }
    }
}

/// The sides whose want of a stated precision leaves some problem out.
fn without_precision<'a>(problems: &[Pair], a: &'a Side, b: &'a Side) -> Vec<&'a Side> {
    let is_unknown = |pair: &&Pair| pair.left_out == Some(Unpaired::UnknownPrecision);
    let unknown = || problems.iter().filter(is_unknown);
    let mut sides = Vec::new();
    if unknown().any(|pair| pair.a.lacks_precision) {
        sides.push(a);
    }
    if unknown().any(|pair| pair.b.lacks_precision) {
        sides.push(b);
    }
    sides
}

/// The commands that declare a side's precision anew.
fn reapply(flags: &str, side: &Side) -> String {
    let command = |host: &String| {
        let (source, host) = (shell_word(&side.source), shell_word(host));
        format!("`run --reapply {flags} --name {source} --host {host} --precision P`")
    };
    side.stored_as.iter().map(command).join(" and ")
}

pub async fn compare(engine: &Engine, a: &str, b: &str, scope: Scope<'_>) -> Result<Comparison> {
    let a_named = selection::parse(engine, a).await?;
    let b_named = selection::parse(engine, b).await?;
    let (mut measured, mut sides) = (BTreeMap::new(), Vec::new());
    for named in [&a_named, &b_named] {
        let Some(selection) = &named.selection else {
            sides.push(side::at_revision(engine, named, scope).await?);
            continue;
        };
        if let Entry::Vacant(slot) = measured.entry(named.at.source) {
            let head = Selected {
                revision: named.at.state.head().unwrap_or(named.at.revision),
                ..named.at
            };
            slot.insert(series::read(engine, head).await?);
        }
        sides.push(
            side::selected(engine, named, selection, &measured[named.at.source], scope).await?,
        );
    }
    let (mut a, mut b) = (sides.remove(0), sides.remove(0));

    let pairs = engine
        .query(&PAIRS)
        .with("a_runs", &a.runs)
        .with("b_runs", &b.runs)
        .batch()
        .await?;
    let mut problems: Vec<Pair> = rows::from_batch(&pairs)?;
    let pairs = Relation::of_batch(pairs)?;
    let mut left_out_by_reason = BTreeMap::new();
    for reason in problems.iter().filter_map(|pair| pair.left_out) {
        *left_out_by_reason.entry(reason).or_default() += 1;
    }
    refuse_if_nothing_pairs(engine, &problems, &a.side, &b.side)?;
    let answer = if measured.is_empty() {
        None
    } else {
        judge_sittings(engine, &mut problems, &a, &b)
    };

    add_shares(&mut problems, &mut a, &mut b);

    let revisions = [&a.revisions[..], &b.revisions].concat();
    let conditions = conditions::between(engine, &pairs, &revisions, &a.runs, &b.runs).await?;
    let mut warnings = Vec::from_iter(conditions.iter().filter_map(ChangedCondition::warning));
    let is_shared = |id: &String| b.sittings.values().any(|other| other.id == *id);
    let shared = a
        .sittings
        .values()
        .filter(|revision| is_shared(&revision.id))
        .count();
    if answer.is_some() && shared > 0 && a.side.is_same_host(&b.side) {
        warnings.push(format!(
            "the two sides share {}, which hides differences",
            count(shared, "sitting")
        ));
    }
    let levels = problems.chunk_by(|a, b| a.level == b.level);
    Ok(Comparison {
        notes: notes(&problems, &conditions, &a.side, &b.side, answer.is_some()),
        answer,
        a: a.side,
        b: b.side,
        mode: scope.mode.into(),
        totals: Totals::of(&problems, None),
        levels: levels
            .map(|pairs| Totals::of(pairs, Some(pairs[0].level.clone())))
            .collect(),
        left_out_by_reason,
        conditions,
        warnings,
        problems,
    })
}

/// Nothing is paired, and the user can mend that.
fn refuse_if_nothing_pairs(engine: &Engine, problems: &[Pair], a: &Side, b: &Side) -> Result<()> {
    if problems.iter().any(|pair| pair.verdict.is_some()) {
        return Ok(());
    }
    if problems.iter().filter_map(|pair| pair.left_out).min() == Some(Unpaired::NoModule) {
        return Err(CompareError::NoModules {
            a: a.host.clone(),
            b: b.host.clone(),
        }
        .into());
    }
    let mut hosts = Vec::new();
    for side in without_precision(problems, a, b) {
        for host in &side.stored_as {
            hosts.push((side.source.as_str(), host.as_str()));
        }
    }
    if hosts.is_empty() {
        return Ok(());
    }
    Err(unknown_precision::error(
        &engine.dataset,
        &hosts,
        "nothing can be compared",
    ))
}

/// Gives each pair the figures of all its sittings, in place of those of its two newest runs.
fn judge_sittings(
    engine: &Engine,
    pairs: &mut [Pair],
    a: &SideData<'_>,
    b: &SideData<'_>,
) -> Option<Answer> {
    let (mut judged, mut problems) = (Vec::new(), Vec::new());
    for pair in pairs.iter_mut().filter(|pair| pair.verdict.is_some()) {
        if let (Some(a), Some(b)) = (
            a.sample(&pair.a, &pair.level, &pair.problem),
            b.sample(&pair.b, &pair.level, &pair.problem),
        ) {
            problems.push(Problem { a, b });
            judged.push(pair);
        }
    }
    let rule = Rule {
        min_effect: engine.min_effect,
        risk: RISK,
        is_one_machine: a.side.is_same_host(&b.side),
    };
    let decision = decision::decide(problems, &rule)?;
    for (pair, problem) in judged.iter_mut().zip(&decision.problems) {
        pair.a_ms = Some(problem.a_ms);
        pair.b_ms = Some(problem.b_ms);
        pair.speedup = Some(problem.speedup.ratio);
        pair.speedup_low = Some(problem.speedup.low);
        pair.speedup_high = Some(problem.speedup.high);
        pair.has_stall = false;
        pair.unstalled_speedup = pair.speedup;
        pair.verdict = Some(problem.verdict);
        pair.is_unsure = problem.is_unsure;
    }
    let names = Vec::from_iter(judged.iter().map(|pair| pair.name()));
    Some(Answer::new(
        &decision,
        &names,
        &SideNames {
            name: &a.side.name,
            sitting: &|number| day(a.sittings[&number].observed_at),
        },
        &SideNames {
            name: &b.side.name,
            sitting: &|number| day(b.sittings[&number].observed_at),
        },
    ))
}

fn add_shares(pairs: &mut [Pair], a: &mut SideData<'_>, b: &mut SideData<'_>) {
    for pair in pairs.iter_mut() {
        pair.a_share_of_peak = a.share_of_peak(&pair.a, pair.a_ms);
        pair.b_share_of_peak = b.share_of_peak(&pair.b, pair.b_ms);
    }
    let paired = || pairs.iter().filter(|pair| pair.verdict.is_some());
    a.side.share_of_peak = median_share(paired().map(|pair| pair.a_share_of_peak));
    b.side.share_of_peak = median_share(paired().map(|pair| pair.b_share_of_peak));
}

fn notes(
    problems: &[Pair],
    conditions: &[ChangedCondition],
    a: &Side,
    b: &Side,
    has_sittings: bool,
) -> Vec<String> {
    let mut notes = Vec::new();
    let paired = || problems.iter().filter(|pair| pair.verdict.is_some());
    if paired().count() > 0 && !a.is_same_host(b) {
        notes.push(
            "Hosts may differ in software (PyTorch, CUDA, driver) as well as in hardware.".into(),
        );
    } else if paired().count() > 0 && !has_sittings {
        notes.push(format!(
            "One sitting a side cannot tell a change from the noise between sittings. {0}@FROM..TO or {0},FACT=VALUE selects several.",
            a.host
        ));
    }
    for difference in conditions.iter().map(|changed| &changed.difference) {
        if let (Some(of_a), Some(of_b)) = (&difference.old, &difference.new)
            && !difference.is_of_protocol()
        {
            let fact = difference.fact;
            notes.push(format!("A has {fact} {of_a}, and B has {of_b}."));
        }
    }
    let assumed = paired()
        .filter(|pair| pair.is_assumed == Some(true))
        .count();
    if assumed > 0 {
        notes.push(format!(
            "In {}, the module is only assumed to be the one that was timed.",
            count(assumed, "pair")
        ));
    }
    for side in [a, b].into_iter().filter(|side| side.hardware.len() > 1) {
        notes.push(format!(
            "{} mixes GPUs, so its side stands for no single one.",
            side.host
        ));
    }
    notes
}
