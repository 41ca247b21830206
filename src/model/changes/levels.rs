//! Tells whether the latest values of a series, or of a pool, have left its level.

use super::noise::{first, last, median, noise};
use super::types::Direction;

/// How many measurements confirm a change.
pub const CONFIRMING: usize = 3;
/// How many confirm a level at which the series has lately been twice without staying.
const CONFIRMING_A_FLIP: usize = 6;
/// How far back an onset can lie. A small step may take this long to stand out.
const LOOK_BACK: usize = 80;
/// How many values on each side of an onset make a level.
pub const WINDOW: usize = 20;
/// How many values show where a level began. A creep cannot drag these along.
const ANCHOR: usize = 10;
/// Nights are not independent, so more than this many on one side add no certainty.
pub const MOST_WEIGHT: usize = 10;
/// The standard errors that a shift needs alone. It is high because every series is tried every night.
const ALONE: f64 = 6.0;
/// The standard errors that it needs when its pool has told where to look.
const WITH_POOL: f64 = 2.0;
/// An onset is possible if it has at most this many votes fewer than the best.
const CLOSE_VOTE: f64 = 0.5;
/// How many values on each side of an onset tell a slope from a step.
const SLOPE_SPAN: usize = 6;
/// The standard errors by which a jump must pass the minimum effect to be news in the middle of a creep.
const ABRUPT: f64 = 3.0;
/// A creep goes on if it moves again within this many values.
const CREEP_PAUSE: usize = 15;

/// A move from one level to another. Levels are logarithms, and positions index the values.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub onset: usize,
    /// The range of onsets that fit almost as well.
    pub earliest: usize,
    pub latest: usize,
    pub before: f64,
    pub after: f64,
    pub gradual: bool,
    /// Whether it jumps at its onset, and so is news even in the middle of a creep.
    pub abrupt: bool,
}

/// The values so far, and where each of their levels after the first began.
pub struct Track<'a> {
    pub values: &'a [f64],
    pub onsets: &'a [usize],
    /// The minimum effect, as a logarithm.
    pub least: f64,
}

impl Shift {
    pub fn size(&self) -> f64 {
        (self.after - self.before).abs()
    }

    pub fn direction(&self) -> Direction {
        Direction::of(self.after - self.before)
    }

    /// Whether this is more of the creep that last moved in `previous`, and no news.
    pub fn continues(&self, previous: &Shift) -> bool {
        let is_creep = self.gradual || !self.abrupt && !previous.abrupt;
        is_creep
            && self.direction() == previous.direction()
            && self.onset <= previous.onset + CREEP_PAUSE
    }

    fn is_past_halfway(&self, value: f64) -> bool {
        (value - self.before) * self.direction().sign() > self.size() / 2.0
    }
}

impl Track<'_> {
    /// A shift that these values confirm with no help: from the recent level, or else from where it began.
    pub fn shift_alone(&self) -> Option<Shift> {
        let settled = self
            .values
            .get(self.start()..self.values.len().checked_sub(CONFIRMING)?)?;
        let from_recent = self.shift_from(|before| last(before, WINDOW), settled);
        if from_recent.is_some() || settled.len() <= ANCHOR {
            return from_recent;
        }
        self.shift_from(|before| first(before, ANCHOR), settled)
    }

    /// A shift at an onset that a pool has found.
    pub fn shift_at(&self, onset: usize, direction: Direction, gradual: bool) -> Option<Shift> {
        if !self.can_begin_at(onset) || self.values.len() > onset + WINDOW {
            return None;
        }
        let (old, new) = (
            last(&self.values[self.start()..onset], WINDOW),
            &self.values[onset..],
        );
        let (before, after) = (median(old), median(new));
        let shift = Shift {
            onset,
            earliest: onset,
            latest: onset,
            before,
            after,
            gradual,
            abrupt: !gradual,
        };
        let confirming = new
            .iter()
            .filter(|value| shift.is_past_halfway(**value))
            .count();
        let agrees =
            shift.direction() == direction && shift.size() > self.least && confirming >= CONFIRMING;
        if !agrees {
            return None;
        }
        let error = self.standard_error(&shift, old.len());
        // A member that jumps is no part of its pool's creep. If it jumps after the onset, it must show that alone.
        if gradual && (1..new.len()).any(|later| self.jumps(&new[..later], &new[later..], error)) {
            return None;
        }
        let gradual = gradual && !self.jumps(old, new, error);
        (shift.size() > WITH_POOL * error).then_some(Shift {
            gradual,
            abrupt: !gradual,
            ..shift
        })
    }

    fn start(&self) -> usize {
        self.onsets.last().copied().unwrap_or(0)
    }

    /// `reference` picks, from the values before an onset, those that stand for the old level.
    fn shift_from(&self, reference: impl Fn(&[f64]) -> &[f64], settled: &[f64]) -> Option<Shift> {
        let newest = last(self.values, CONFIRMING);
        if !mostly_apart(reference(settled), newest, self.least / 2.0) {
            return None;
        }
        // The onset and the two levels depend on each other, so a rough guess comes first.
        let rough = self.locate(median(reference(settled)), median(newest));
        let old = reference(&self.values[self.start()..rough.onset]);
        let shift = self.locate(median(old), median(&self.values[rough.onset..]));
        let is_confirmed = self.can_begin_at(rough.onset)
            && self.can_begin_at(shift.onset)
            && self.can_begin_at(shift.latest)
            && newest.iter().all(|value| shift.is_past_halfway(*value));
        // The median of a good night and a bad one is a level at which the series has never been.
        let at_old_level = old
            .iter()
            .filter(|value| (**value - shift.before).abs() < shift.size() / 2.0);
        if !is_confirmed || at_old_level.count() < CONFIRMING - 1 || shift.size() <= self.least {
            return None;
        }
        if self.may_flip_back(&shift) {
            return None;
        }
        let error = self.standard_error(&shift, old.len());
        (shift.size() > (ALONE * error).max(self.least + error))
            .then(|| self.with_shape(shift, error))
    }

    /// Some series flip between two levels, and then a few values in a row at one of them mean little.
    fn may_flip_back(&self, shift: &Shift) -> bool {
        let lately = last(&self.values[self.start()..shift.onset], WINDOW);
        let visits = lately
            .iter()
            .filter(|value| (**value - shift.after).abs() < shift.size() / 2.0);
        let newest = last(&self.values[shift.onset..], CONFIRMING_A_FLIP);
        let staying = newest.iter().filter(|value| shift.is_past_halfway(**value));
        visits.count() >= 2 && staying.count() < CONFIRMING_A_FLIP
    }

    /// Whether the values next to an onset differ by more than the minimum effect, beyond doubt.
    fn jumps(&self, old: &[f64], new: &[f64], error: f64) -> bool {
        let jump = median(first(new, CONFIRMING)) - median(last(old, CONFIRMING));
        jump.abs() > self.least + ABRUPT * error
    }

    /// A level needs three values, so that a bad night is never one. The very first may do with two.
    fn can_begin_at(&self, onset: usize) -> bool {
        let needed = if self.start() == 0 {
            CONFIRMING - 1
        } else {
            CONFIRMING
        };
        onset >= self.start() + needed && onset + CONFIRMING <= self.values.len()
    }

    /// Each value votes for the level that it is nearer to. One that is far from both abstains.
    fn locate(&self, before: f64, after: f64) -> Shift {
        let size = (after - before).abs().max(f64::EPSILON);
        let distance = |value: f64, level: f64| ((value - level).abs() / size).min(1.0);
        let end = self.values.len();
        let (mut votes, mut tallies) = (0.0, Vec::with_capacity(LOOK_BACK));
        for onset in (end.saturating_sub(LOOK_BACK).max(self.start() + 1)..end).rev() {
            votes += distance(self.values[onset], before) - distance(self.values[onset], after);
            tallies.push((onset, votes));
        }
        let best = tallies
            .iter()
            .copied()
            .reduce(|best, next| if next.1 > best.1 { next } else { best });
        let (onset, most) = best.unwrap_or((end - 1, 0.0));
        let possible = tallies
            .iter()
            .filter(|(_, votes)| *votes >= most - CLOSE_VOTE)
            .map(|(onset, _)| *onset);
        let (earliest, latest) = (
            possible.clone().min().unwrap_or(onset),
            possible.max().unwrap_or(onset),
        );
        Shift {
            onset,
            earliest,
            latest,
            before,
            after,
            gradual: false,
            abrupt: false,
        }
    }

    fn standard_error(&self, shift: &Shift, old_count: usize) -> f64 {
        let share = |count: usize| 1.0 / count.clamp(1, MOST_WEIGHT) as f64;
        let noise = noise(self.values, self.onsets, shift.onset, shift.size());
        noise * (share(old_count) + share(self.values.len() - shift.onset)).sqrt()
    }

    /// A shift is a creep if a slope fits the values around its onset better, or no step is there.
    fn with_shape(&self, shift: Shift, error: f64) -> Shift {
        let old = last(&self.values[self.start()..shift.onset], SLOPE_SPAN);
        let new = first(&self.values[shift.onset..], SLOPE_SPAN);
        let (low, high) = (median(old), median(new));
        let slope = (high - low) / ((old.len() + new.len()) as f64 / 2.0);
        let misfit = |side: &[f64], level: f64, slope: f64| -> f64 {
            let middle = (side.len() as f64 - 1.0) / 2.0;
            let expected = |index: usize| level + slope * (index as f64 - middle);
            side.iter()
                .enumerate()
                .map(|(index, value)| (value - expected(index)).abs())
                .sum()
        };
        let misfit_with = |slope: f64| misfit(old, low, slope) + misfit(new, high, slope);
        if misfit_with(slope) >= misfit_with(0.0) && (high - low).abs() > shift.size() / 2.0 {
            return Shift {
                abrupt: self.jumps(old, new, error),
                ..shift
            };
        }
        // A creep has no one night, so it may share an incident with any that overlaps it.
        let earliest = shift.earliest.min(shift.onset - old.len() + 1);
        Shift {
            earliest,
            latest: self.values.len() - 1,
            gradual: true,
            ..shift
        }
    }
}

/// Whether all of `new` are more than `gap` to one side of half of `old`. It spares most nights any sorting.
fn mostly_apart(old: &[f64], new: &[f64], gap: f64) -> bool {
    let lowest = new.iter().copied().fold(f64::MAX, f64::min);
    let highest = new.iter().copied().fold(f64::MIN, f64::max);
    let below = old.iter().filter(|value| **value < lowest - gap).count();
    let above = old.iter().filter(|value| **value > highest + gap).count();
    !old.is_empty() && 2 * below.max(above) >= old.len()
}
