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
    pub direction: Direction,
    /// For a step out of a fast spell, this becomes the level from before that spell.
    pub before: f64,
    /// As it was known when the step was confirmed. Going by this, later nights never change what a step is.
    pub first_after: f64,
    pub after: f64,
    /// The earlier step that this one takes back, wholly or mostly.
    pub undoes: Option<usize>,
    /// The later step that wholly took this one back.
    pub undone_by: Option<usize>,
}

impl Step {
    /// How much of it is left at a level.
    pub fn left(&self, level: f64) -> f64 {
        (level - self.before) * self.direction.sign()
    }

    /// For a series that came back with no step to show it: from where on most values are nearer the old level.
    fn first_back(&self, level: &[f64]) -> usize {
        let half = self.left(self.after) / 2.0;
        let (mut votes, mut most, mut best) = (0, 0, level.len() - 1);
        for (place, value) in level.iter().enumerate().rev() {
            votes += if self.left(*value) < half { 1 } else { -1 };
            if votes > most {
                (most, best) = (votes, place);
            }
        }
        best
    }
}

/// Fills in which steps undo which.
pub fn match_returns(steps: &mut [Step], least: f64) {
    // The earlier steps that nothing has undone, the newest last.
    let mut standing = Vec::new();
    for index in 0..steps.len() {
        undo_earlier(steps, index, &mut standing, least);
        if steps[index].undoes.is_none() {
            standing.push(index);
        }
    }
}

fn undo_earlier(steps: &mut [Step], index: usize, standing: &mut Vec<usize>, least: f64) {
    let step = steps[index];
    let is_slower = step.direction == Direction::Slower;
    let can_be_undone = |earlier: &usize| {
        let is_lasting_gain = is_slower && step.onset - steps[*earlier].onset >= LASTING_GAIN;
        steps[*earlier].direction != step.direction && !is_lasting_gain
    };
    let opposed = Vec::from_iter(standing.iter().rev().copied().take_while(can_be_undone));
    let (Some(&newest), Some(&oldest)) = (opposed.first(), opposed.last()) else {
        return;
    };
    let size = steps[newest].left(steps[newest].first_after);
    let goes_beyond = steps[oldest].left(step.first_after) < -least;
    let is_mostly_back = steps[newest].left(step.first_after) < least.max(size / 2.0);
    if !goes_beyond && (is_slower || is_mostly_back) {
        steps[index].undoes = Some(newest);
    } else if is_slower {
        steps[index].before = steps[oldest].before;
    } else {
        return;
    }
    for earlier in opposed {
        if steps[earlier].left(step.first_after) >= least {
            break;
        }
        steps[earlier].undone_by = Some(index);
        standing.pop();
    }
}

/// The first value that was back at the level from before a step.
///
/// A later spell that has passed, such as a few throttled nights, says nothing of this step.
pub fn back_at(steps: &[Step], index: usize, values: &[f64], least: f64) -> Option<usize> {
    let own = steps[index];
    let (mut passed_until, mut has_turned) = (0, false);
    for (later, step) in steps.iter().enumerate().skip(index) {
        if later > index {
            passed_until = passed_until.max(step.undone_by.unwrap_or_default());
        }
        if later < passed_until && own.undone_by != Some(later) {
            continue;
        }
        let is_opposite = step.direction != own.direction;
        if is_opposite && own.left(step.after) < least {
            return Some(step.onset);
        }
        has_turned |= is_opposite;
        let end = steps.get(later + 1).map_or(values.len(), |next| next.onset);
        let level = &values[step.settled..end];
        let near_enough = if has_turned {
            least
        } else {
            least.min(own.left(own.after) / 2.0)
        };
        if own.left(median(last(level, LATEST))) < near_enough {
            return Some(step.settled + own.first_back(level));
        }
    }
    None
}
