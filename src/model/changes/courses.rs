//! What became of each step of a series: which only undo an earlier one, and when the series was back.

use super::noise::{last, median};
use super::types::Direction;

/// A fast spell of fewer measurements was luck, and its end is no slowdown.
const LASTING_GAIN: usize = 10;
/// How many of a level's latest values show where it is.
const LATEST: usize = 10;

/// Levels are logarithms, and positions index the values.
#[derive(Clone, Copy)]
pub struct Step {
    pub onset: usize,
    /// Where its last level began, which for a creep is later than its onset.
    pub settled: usize,
    pub before: f64,
    /// As it was known when the step was confirmed. Going by this, later nights never change what a step is.
    pub first_after: f64,
    pub after: f64,
}

#[derive(Clone, Copy)]
pub struct Course {
    /// For a step out of a fast spell, the level from before that spell.
    pub before: f64,
    /// The earlier step that this one takes back, wholly or mostly.
    pub undoes: Option<usize>,
    /// The first value that was back at the old level.
    pub back_at: Option<usize>,
    /// The later step that wholly took this one back.
    undone_by: Option<usize>,
}

struct Tracker<'a> {
    steps: &'a [Step],
    values: &'a [f64],
    least: f64,
    courses: Vec<Course>,
}

pub fn courses(steps: &[Step], values: &[f64], least: f64) -> Vec<Course> {
    let course = |step: &Step| Course {
        before: step.before,
        undoes: None,
        back_at: None,
        undone_by: None,
    };
    let mut tracker = Tracker {
        steps,
        values,
        least,
        courses: steps.iter().map(course).collect(),
    };
    let mut standing = Vec::new();
    for index in 0..steps.len() {
        tracker.place(index, &mut standing);
    }
    for index in 0..steps.len() {
        tracker.courses[index].back_at = tracker.back_at(index);
    }
    tracker.courses
}

impl Tracker<'_> {
    fn direction(&self, index: usize) -> Direction {
        Direction::of(self.steps[index].first_after - self.steps[index].before)
    }

    /// How much of a step is left at a level.
    fn left(&self, index: usize, level: f64) -> f64 {
        (level - self.courses[index].before) * self.direction(index).sign()
    }

    /// `standing` has the earlier steps that nothing has undone, the newest last.
    fn place(&mut self, index: usize, standing: &mut Vec<usize>) {
        let step = self.steps[index];
        let is_slower = self.direction(index) == Direction::Slower;
        let can_be_undone = |earlier: &usize| {
            let is_lasting_gain =
                is_slower && step.onset - self.steps[*earlier].onset >= LASTING_GAIN;
            self.direction(*earlier) != self.direction(index) && !is_lasting_gain
        };
        let opposed: Vec<usize> = standing
            .iter()
            .rev()
            .copied()
            .take_while(can_be_undone)
            .collect();
        let (Some(&newest), Some(&oldest)) = (opposed.first(), opposed.last()) else {
            standing.push(index);
            return;
        };
        let size = self.left(newest, self.steps[newest].first_after);
        let goes_beyond = self.left(oldest, step.first_after) < -self.least;
        let is_mostly_back = self.left(newest, step.first_after) < self.least.max(size / 2.0);
        if !goes_beyond && (is_slower || is_mostly_back) {
            self.courses[index].undoes = Some(newest);
        } else if is_slower {
            self.courses[index].before = self.courses[oldest].before;
        } else {
            standing.push(index);
            return;
        }
        for earlier in opposed {
            if self.left(earlier, step.first_after) >= self.least {
                break;
            }
            self.courses[earlier].undone_by = Some(index);
            standing.pop();
        }
        if self.courses[index].undoes.is_none() {
            standing.push(index);
        }
    }

    /// A later spell that has passed, such as a few throttled nights, says nothing of this step.
    fn back_at(&self, index: usize) -> Option<usize> {
        let size = self.left(index, self.steps[index].after);
        let (mut passed_until, mut has_turned) = (0, false);
        for (later, step) in self.steps.iter().enumerate().skip(index) {
            if later > index {
                passed_until = passed_until.max(self.courses[later].undone_by.unwrap_or_default());
            }
            if later < passed_until && self.courses[index].undone_by != Some(later) {
                continue;
            }
            let is_opposite = self.direction(later) != self.direction(index);
            if is_opposite && self.left(index, step.after) < self.least {
                return Some(step.onset);
            }
            has_turned |= is_opposite;
            let end = self
                .steps
                .get(later + 1)
                .map_or(self.values.len(), |next| next.onset);
            let level = &self.values[step.settled..end];
            let near_enough = if has_turned {
                self.least
            } else {
                self.least.min(size / 2.0)
            };
            if self.left(index, median(last(level, LATEST))) < near_enough {
                return Some(step.settled + self.first_back(index, level, size));
            }
        }
        None
    }

    /// For a series that came back with no step to show it: from where on most values are nearer the old level.
    fn first_back(&self, index: usize, level: &[f64], size: f64) -> usize {
        let (mut votes, mut most, mut best) = (0, 0, level.len() - 1);
        for (place, value) in level.iter().enumerate().rev() {
            votes += if self.left(index, *value) < size / 2.0 {
                1
            } else {
                -1
            };
            if votes > most {
                (most, best) = (votes, place);
            }
        }
        best
    }
}
