//! Decides which problems are slower on one side than on the other: see "Decisions" in `docs/reference/statistics.md`.
//!
//! Each side has some sittings of each problem. First the sittings that were slow all over are scaled back. Then a
//! problem's two medians are set against its noise, which gives the chance of such a move by luck. Last, those
//! chances are judged together, since among many problems some are always far out.

mod sittings;
#[cfg(test)]
mod tests;

use statrs::distribution::{ContinuousCDF, StudentsT};

pub use self::sittings::{Sample, SlowSitting};
use super::levels::{CONFIRMING, MOST_WEIGHT};
use super::noise::{doubt, median, noise};
use super::pools::FEWEST_MEMBERS;
use crate::model::states::Verdict;

/// The chance of calling any problem slower when none is.
pub const RISK: f64 = 0.05;
/// With fewer sittings than this on both sides together, a problem's own noise is barely known.
const ENOUGH_FOR_NOISE: usize = 5;
/// The noise of a rented machine.
const ASSUMED_NOISE: f64 = 0.03;
/// A few sittings can agree by luck, so no problem's noise counts as less than this share of the median problem's.
const LEAST_OF_TYPICAL: f64 = 0.7;
/// A host's bad night makes everything slower by at most this ratio.
const WORST_NIGHT: f64 = 1.5;
/// The share of the problems that must take part for a sitting to be slow all over.
const NEARLY_ALL: f64 = 0.8;

/// One problem's measurements on the two sides. Neither is empty.
pub struct Problem {
    pub a: Sample,
    pub b: Sample,
}

pub struct Rule {
    pub min_effect: f64,
    pub risk: f64,
    /// Whether the two sides should take the same time, so that a difference all over may be a bad night.
    pub is_one_machine: bool,
}

/// How many times as fast A is as B, with its 95% interval.
#[derive(Debug, Clone, Copy)]
pub struct Speedup {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

pub struct Judged {
    pub a_ms: f64,
    pub b_ms: f64,
    pub speedup: Speedup,
    pub verdict: Verdict,
    /// It moved by more than the minimum effect, but luck can explain that.
    pub is_unsure: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sittings {
    pub a: usize,
    pub b: usize,
}

pub struct Decision {
    /// In the order in which they were given.
    pub problems: Vec<Judged>,
    pub overall: Speedup,
    /// Of the median problem.
    pub sittings: Sittings,
    pub is_noise_assumed: bool,
    /// How many more would settle the unsure problems. `None` if there are none, or no number would.
    pub more_sittings: Option<Sittings>,
    pub slow_sittings_of_a: Vec<SlowSitting>,
    pub slow_sittings_of_b: Vec<SlowSitting>,
    /// A's time over B's, if the slower side is one sitting that was slow all over. No verdict rests on that part.
    pub lone_sitting_ratio: Option<f64>,
}

/// A's level less B's, as a logarithm, and what is known of its error.
#[derive(Clone, Copy)]
struct Gap {
    size: f64,
    noise: f64,
    sittings: Sittings,
}

impl Sittings {
    fn at_least(self, each: usize) -> Self {
        Self {
            a: self.a.max(each),
            b: self.b.max(each),
        }
    }

    fn show_the_noise(self) -> bool {
        self.a + self.b >= ENOUGH_FOR_NOISE
    }

    /// Noise that one or two moves show is raised so far for doubt that nothing could be decided.
    fn tempered(self, noise: f64) -> f64 {
        if self.show_the_noise() {
            return noise;
        }
        let shown = noise / doubt(self.a + self.b - 2);
        noise.min(ASSUMED_NOISE.max(2.0 * shown))
    }

    /// A lone sitting is often far out, and a median of three seldom.
    fn errors(self) -> StudentsT {
        let freedom = if self.a.min(self.b) < CONFIRMING {
            3.0
        } else {
            9.0
        };
        StudentsT::new(0.0, 1.0, freedom).expect("the parameters are fixed")
    }
}

impl Gap {
    fn new(Problem { a, b }: &Problem, least: f64) -> Self {
        let size = a.level() - b.level();
        let values = [&b.values[..], &a.values].concat();
        let own = noise(&values, &b.onsets, b.values.len(), size.abs().max(least));
        Self {
            size,
            noise: if values.len() > 2 { own } else { ASSUMED_NOISE },
            sittings: Sittings {
                a: a.at_level().len(),
                b: b.at_level().len(),
            },
        }
    }

    fn standard_error(self) -> f64 {
        let share = |count: usize| 1.0 / count.min(MOST_WEIGHT) as f64;
        self.noise * (share(self.sittings.a) + share(self.sittings.b)).sqrt()
    }

    fn chance_by_luck(self) -> f64 {
        self.sittings
            .errors()
            .sf(self.size.abs() / self.standard_error())
    }
}

impl Speedup {
    fn new(gap: f64, standard_error: f64, sittings: Sittings) -> Self {
        let reach = sittings.errors().inverse_cdf(0.975) * standard_error;
        Self {
            ratio: (-gap).exp(),
            low: (-gap - reach).exp(),
            high: (-gap + reach).exp(),
        }
    }
}

/// `None` if there are no problems.
pub fn decide(mut problems: Vec<Problem>, rule: &Rule) -> Option<Decision> {
    if problems.is_empty() {
        return None;
    }
    let least = rule.min_effect.ln_1p();
    let a = sittings::even_out(problems.iter_mut().map(|one| &mut one.a).collect(), least);
    let b = sittings::even_out(problems.iter_mut().map(|one| &mut one.b).collect(), least);
    let gaps = gaps(&problems, least);
    let sittings = typical_sittings(&gaps);

    let all_over = gap_all_over(&gaps, sittings, least).filter(|_| rule.is_one_machine);
    let judged = Vec::from_iter(gaps.iter().map(|gap| beyond(*gap, all_over.unwrap_or(0.0))));
    let verdicts = verdicts(&judged, least, rule.risk);
    let is_unsure =
        |index: usize| verdicts[index] == Verdict::Same && judged[index].size.abs() > least;
    let unsure = Vec::from_iter((0..gaps.len()).filter(|index| is_unsure(*index)));

    let describe = |(index, (problem, gap)): (usize, (&Problem, &Gap))| Judged {
        a_ms: problem.a.level().exp(),
        b_ms: problem.b.level().exp(),
        speedup: Speedup::new(gap.size, gap.standard_error(), gap.sittings),
        verdict: verdicts[index],
        is_unsure: is_unsure(index),
    };
    Some(Decision {
        problems: problems
            .iter()
            .zip(&gaps)
            .enumerate()
            .map(describe)
            .collect(),
        overall: overall(
            &gaps,
            &Problem {
                a: a.shared,
                b: b.shared,
            },
            sittings,
        ),
        sittings,
        is_noise_assumed: !sittings.show_the_noise(),
        more_sittings: more_sittings(&judged, &unsure, least, rule.risk),
        slow_sittings_of_a: a.slow,
        slow_sittings_of_b: b.slow,
        lone_sitting_ratio: all_over.map(f64::exp),
    })
}

fn gaps(problems: &[Problem], least: f64) -> Vec<Gap> {
    let mut gaps = Vec::from_iter(problems.iter().map(|problem| Gap::new(problem, least)));
    let typical = median(&Vec::from_iter(gaps.iter().map(|gap| gap.noise)));
    for gap in &mut gaps {
        gap.noise = gap
            .sittings
            .tempered(gap.noise.max(LEAST_OF_TYPICAL * typical));
    }
    gaps
}

fn typical_sittings(gaps: &[Gap]) -> Sittings {
    let typical = |count: fn(&Gap) -> usize| {
        median(&Vec::from_iter(gaps.iter().map(|gap| count(gap) as f64))).ceil() as usize
    };
    Sittings {
        a: typical(|gap| gap.sittings.a),
        b: typical(|gap| gap.sittings.b),
    }
}

/// The gap that nearly all problems share, if one bad sitting can have made it.
fn gap_all_over(gaps: &[Gap], sittings: Sittings, least: f64) -> Option<f64> {
    let shared = median(&Vec::from_iter(gaps.iter().map(|gap| gap.size)));
    let of_slower_side = if shared > 0.0 { sittings.a } else { sittings.b };
    let taking_part = gaps.iter().filter(|gap| gap.size / shared > 0.5).count();
    let fits_a_bad_night = of_slower_side == 1
        && shared.abs() > least
        && shared.abs() <= WORST_NIGHT.ln()
        && gaps.len() >= FEWEST_MEMBERS
        && taking_part as f64 >= NEARLY_ALL * gaps.len() as f64;
    fits_a_bad_night.then_some(shared)
}

/// What is left of a gap whether or not the shared part of it is real.
fn beyond(gap: Gap, shared: f64) -> Gap {
    let explained = gap.size.clamp(shared.min(0.0), shared.max(0.0));
    Gap {
        size: gap.size - explained,
        ..gap
    }
}

/// Benjamini and Hochberg's rule, for each direction: the k least likely gaps are real if the k-th has a chance of
/// at most `risk * k / problems`.
fn verdicts(gaps: &[Gap], least: f64, risk: f64) -> Vec<Verdict> {
    let mut verdicts = vec![Verdict::Same; gaps.len()];
    for (verdict, sign) in [(Verdict::Slower, 1.0), (Verdict::Faster, -1.0)] {
        let large = (0..gaps.len()).filter(|index| gaps[*index].size * sign > least);
        let mut chances = Vec::from_iter(large.map(|index| (gaps[index].chance_by_luck(), index)));
        chances.sort_by(|a, b| a.0.total_cmp(&b.0));
        let passes =
            |count: &usize| chances[count - 1].0 <= risk * *count as f64 / gaps.len() as f64;
        let real = (1..=chances.len()).rfind(passes).unwrap_or(0);
        for (_, index) in &chances[..real] {
            verdicts[*index] = verdict;
        }
    }
    verdicts
}

/// The fewest that would settle half of the unsure problems if their gaps stayed, or else as many of them as any would.
fn more_sittings(gaps: &[Gap], unsure: &[usize], least: f64, risk: f64) -> Option<Sittings> {
    let now = typical_sittings(gaps);
    let (mut most_settled, mut wanted) = (0, None);
    for each in now.a.min(now.b) + 1..=MOST_WEIGHT {
        let later = |gap: &Gap| Gap {
            sittings: gap.sittings.at_least(each),
            ..*gap
        };
        let verdicts = verdicts(&Vec::from_iter(gaps.iter().map(later)), least, risk);
        let settled = unsure
            .iter()
            .filter(|index| verdicts[**index] != Verdict::Same)
            .count();
        if settled > most_settled {
            (most_settled, wanted) = (settled, Some(now.at_least(each)));
        }
        if 2 * settled >= unsure.len() {
            break;
        }
    }
    wanted.map(|then| Sittings {
        a: then.a - now.a,
        b: then.b - now.b,
    })
}

/// The problems' own errors average out, but what a sitting does to all of them does not.
fn overall(gaps: &[Gap], shared: &Problem, sittings: Sittings) -> Speedup {
    let count = gaps.len() as f64;
    let noise = sittings.tempered(Gap::new(shared, f64::INFINITY).noise);
    let of_sittings = Gap {
        size: 0.0,
        noise,
        sittings,
    };
    let own: f64 = gaps
        .iter()
        .map(|gap| (gap.standard_error() / count).powi(2))
        .sum();
    let mean = gaps.iter().map(|gap| gap.size).sum::<f64>() / count;
    Speedup::new(
        mean,
        of_sittings.standard_error().hypot(own.sqrt()),
        sittings,
    )
}
