//! A [`Decision`] in words, for `compare` and `check`.

use itertools::Itertools;
use serde::Serialize;

use crate::base::words::{count, some_of, three_digits};
use crate::model::changes::decision::{Decision, Judged, Sittings, SlowSitting};
use crate::model::states::Verdict;

/// How many problems the answer names in each direction.
const NAMED: usize = 3;
/// So many sittings of a side show its noise.
const ENOUGH: usize = 3;

pub struct SideNames<'a> {
    pub name: &'a str,
    /// Says which sitting a number stands for.
    pub sitting: &'a dyn Fn(usize) -> String,
}

#[derive(Debug, Serialize)]
pub struct Answer {
    /// The opening sentence.
    pub answer: String,
    /// What it rests on, and which problems moved.
    pub details: Vec<String>,
    /// What qualifies it.
    pub doubts: Vec<String>,
    pub geomean_speedup_low: f64,
    pub geomean_speedup_high: f64,
    pub a_sittings: usize,
    pub b_sittings: usize,
    pub unsure: usize,
    pub more_a_sittings: Option<usize>,
    pub more_b_sittings: Option<usize>,
    /// Whether the slower side is a single sitting, and all of it was slow.
    pub is_slow_all_over: bool,
}

/// `+25%` for a quarter more time.
pub fn time_change(speedup: f64) -> String {
    format!("{:+.0}%", 100.0 * (1.0 / speedup - 1.0)).replace("-0%", "+0%")
}

pub fn verdict_word(verdict: Verdict, is_unsure: bool) -> String {
    if is_unsure {
        "unsure".into()
    } else {
        verdict.to_string()
    }
}

impl Answer {
    /// `problems` has the names of the decision's problems.
    pub fn new(
        decision: &Decision,
        problems: &[String],
        a: &SideNames<'_>,
        b: &SideNames<'_>,
    ) -> Self {
        let (overall, sittings) = (decision.overall, decision.sittings);
        let [ratio, low, high] = [overall.ratio, overall.low, overall.high].map(three_digits);
        let answer = format!(
            "{} is {ratio}× as fast as {} (95% interval {low} to {high}).",
            a.name, b.name,
        );
        let basis = format!(
            "That is the geometric mean of {}, in {} against {}.",
            count(problems.len(), "problem"),
            count(sittings.a, "sitting"),
            sittings.b,
        );
        let unsure = listed(decision, problems, |problem| problem.is_unsure);
        let doubts = [
            lone_sitting(decision, a, b),
            thin_evidence(decision, &unsure, a, b),
            scaled_back(&decision.slow_sittings_of_a, a),
            scaled_back(&decision.slow_sittings_of_b, b),
        ];
        Self {
            answer,
            details: vec![basis, moved_most(decision, problems)],
            doubts: doubts.into_iter().flatten().collect(),
            geomean_speedup_low: overall.low,
            geomean_speedup_high: overall.high,
            a_sittings: sittings.a,
            b_sittings: sittings.b,
            unsure: unsure.len(),
            more_a_sittings: decision.more_sittings.map(|more| more.a),
            more_b_sittings: decision.more_sittings.map(|more| more.b),
            is_slow_all_over: decision.lone_sitting_ratio.is_some(),
        }
    }
}

/// Some of the problems with their moves, the largest first.
fn listed(
    decision: &Decision,
    names: &[String],
    is_wanted: impl Fn(&Judged) -> bool,
) -> Vec<String> {
    let size = |problem: &Judged| problem.speedup.ratio.ln().abs();
    let problems = decision.problems.iter().zip(names);
    problems
        .filter(|(problem, _)| is_wanted(problem))
        .sorted_by(|(a, _), (b, _)| size(b).total_cmp(&size(a)))
        .map(|(problem, name)| format!("{name} {}", time_change(problem.speedup.ratio)))
        .collect()
}

fn moved_most(decision: &Decision, names: &[String]) -> String {
    let having = |verdict: Verdict| listed(decision, names, |problem| problem.verdict == verdict);
    let mut parts = Vec::new();
    for verdict in [Verdict::Slower, Verdict::Faster] {
        let moved = having(verdict);
        if !moved.is_empty() {
            let verb = if moved.len() == 1 { "is" } else { "are" };
            parts.push(format!(
                "{} {verb} {verdict} ({})",
                moved.len(),
                some_of(&moved, NAMED)
            ));
        }
    }
    if parts.is_empty() {
        return format!(
            "None is shown to be slower or faster (the largest move is {}).",
            having(Verdict::Same)[0]
        );
    }
    format!("{}.", parts.join(", and "))
}

fn lone_sitting(decision: &Decision, a: &SideNames<'_>, b: &SideNames<'_>) -> Option<String> {
    let ratio = decision.lone_sitting_ratio?;
    let (slower, ratio) = if ratio > 1.0 {
        (a, ratio)
    } else {
        (b, 1.0 / ratio)
    };
    Some(format!(
        "The one sitting of {} was slow all over ({}), as on a bad night of the whole host, so that part decides nothing. 1 more sitting would tell.",
        slower.name,
        time_change(1.0 / ratio),
    ))
}

fn thin_evidence(
    decision: &Decision,
    unsure: &[String],
    a: &SideNames<'_>,
    b: &SideNames<'_>,
) -> Option<String> {
    let more_of = |more: Sittings| {
        let sides = [(more.a, a.name), (more.b, b.name)];
        let lacking = sides.iter().filter(|(number, _)| *number > 0);
        lacking
            .map(|(number, name)| format!("{} of {name}", count(number, "more sitting")))
            .join(" and ")
    };
    let Sittings { a: a_has, b: b_has } = decision.sittings;
    let moved = format!(
        "Noise can explain the move of {} ({})",
        count(unsure.len(), "unsure problem"),
        some_of(unsure, NAMED)
    );
    match decision.more_sittings {
        Some(more) => Some(format!("{moved}. {} would tell.", more_of(more))),
        None if decision.is_noise_assumed => {
            let more = Sittings {
                a: ENOUGH.saturating_sub(a_has),
                b: ENOUGH.saturating_sub(b_has),
            };
            Some(format!(
                "So few sittings can hide a small change. {} would show the noise.",
                more_of(more)
            ))
        }
        None => (!unsure.is_empty()).then(|| format!("{moved}, however many sittings there are.")),
    }
}

fn scaled_back(slow: &[SlowSitting], side: &SideNames<'_>) -> Option<String> {
    let named = slow.iter().map(|one| {
        format!(
            "{} {}",
            (side.sitting)(one.sitting),
            time_change(1.0 / one.ratio)
        )
    });
    (!slow.is_empty()).then(|| {
        format!(
            "Slow all over, and so scaled back, in {}: {}.",
            side.name,
            some_of(named, 4)
        )
    })
}
