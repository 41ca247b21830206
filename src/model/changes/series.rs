//! Walks through one series in time order, and records each change when it is confirmed.

use std::ops::RangeInclusive;

use super::courses::{Step, back_at, match_returns};
use super::levels::{CONFIRMING, Shift, Track, WINDOW};
use super::noise::{first, last, median};
use super::pools::Pool;
use super::types::{Change, Onset, Point, Series};

/// A shift, with what was known when it was confirmed.
struct Confirmed {
    shift: Shift,
    /// The latest shift that belongs to it: a long creep is many shifts and one change.
    newest: Shift,
    onset: Onset,
    pooled: bool,
    sitting: usize,
}

pub fn changes(index: usize, series: &Series, pools: &[&Pool], least: f64) -> Vec<Change> {
    let points = &series.points;
    let values: Vec<f64> = points.iter().map(|point| point.value).collect();
    let found = walk(points, &values, pools, least);
    let step = |(number, one): (usize, &Confirmed)| {
        let end = found
            .get(number + 1)
            .map_or(values.len(), |next| next.shift.onset);
        Step {
            onset: one.shift.onset,
            settled: one.newest.onset,
            direction: one.shift.direction(),
            before: one.shift.before,
            first_after: one.shift.after,
            after: level_reached(one, &values[..end], least),
            undoes: None,
            undone_by: None,
        }
    };
    let mut steps: Vec<Step> = found.iter().enumerate().map(step).collect();
    match_returns(&mut steps, least);
    let describe = |(number, one): (usize, &Confirmed)| {
        let step = steps[number];
        // Measured from before a fast spell, a step that has since settled lower must still be a slowdown.
        let has_turned = step.left(step.after) <= 0.0;
        let after = if has_turned {
            step.first_after
        } else {
            step.after
        };
        Change {
            series: index,
            point: step.onset,
            before_ms: step.before.exp(),
            after_ms: after.exp(),
            gradual: one.shift.gradual,
            back_at: back_at(&steps, number, &values, least),
            undoes: step.undoes.map(|earlier| steps[earlier].onset),
            pooled: one.pooled,
            onset: one.onset,
            confirmed: one.sitting,
        }
    };
    found.iter().enumerate().map(describe).collect()
}

fn walk(points: &[Point], values: &[f64], pools: &[&Pool], least: f64) -> Vec<Confirmed> {
    let mut found: Vec<Confirmed> = Vec::new();
    let mut onsets = Vec::new();
    for end in 1..=points.len() {
        let points = &points[..end];
        let track = Track {
            values: &values[..end],
            onsets: &onsets,
            least,
        };
        let with_pool = pools
            .iter()
            .find_map(|pool| with_pool(&track, points, pool));
        let Some(next) = with_pool.or_else(|| alone(&track, points, pools)) else {
            continue;
        };
        onsets.push(next.shift.onset);
        match found.last_mut() {
            Some(previous) if next.shift.continues(&previous.newest) => {
                previous.newest = next.shift
            }
            _ => found.push(next),
        }
    }
    found
}

fn with_pool(track: &Track, points: &[Point], pool: &Pool) -> Option<Confirmed> {
    let sitting = points.last()?.sitting;
    let shared = pool.latest_move(sitting)?;
    let first_from = |sitting: usize| points.partition_point(|point| point.sitting < sitting);
    let mut point = first_from(shared.onset.likeliest);
    if !shared.gradual {
        point = likeliest(
            point,
            first_from(shared.onset.after + 1)..=first_from(shared.onset.by),
            points,
        );
    }
    let shift = track.shift_at(point, shared.direction, shared.gradual)?;
    Some(Confirmed {
        shift,
        newest: shift,
        onset: shared.onset,
        pooled: true,
        sitting,
    })
}

fn alone(track: &Track, points: &[Point], pools: &[&Pool]) -> Option<Confirmed> {
    let sitting = points.last()?.sitting;
    let mut shift = track.shift_alone()?;
    if !shift.gradual {
        shift.onset = likeliest(shift.onset, shift.earliest..=shift.latest, points);
    }
    // The host is having a bad night, or is changing as a whole. The next sittings will tell which.
    if pools
        .iter()
        .any(|pool| pool.is_stirring(sitting, shift.direction(), track.least))
    {
        return None;
    }
    let onset = Onset::of(&shift, |index| points[index].sitting);
    Some(Confirmed {
        shift,
        newest: shift,
        onset,
        pooled: false,
        sitting,
    })
}

/// Of the onsets that fit, one at which the conditions or the module changed is the likeliest. Failing that, `best` is.
fn likeliest(best: usize, possible: RangeInclusive<usize>, points: &[Point]) -> usize {
    let setting = |at: usize| (points[at].conditions, points[at].stretch);
    let inside = possible.filter(|at| (1..points.len()).contains(at));
    let changed = inside.filter(|at| setting(at - 1) != setting(*at));
    changed.min_by_key(|at| at.abs_diff(best)).unwrap_or(best)
}

/// Later values sharpen the size of a change, but never take it back under the minimum effect.
fn level_reached(one: &Confirmed, values: &[f64], least: f64) -> f64 {
    let since = first(&values[one.newest.onset..], WINDOW);
    let level = median(if one.newest.gradual {
        last(since, CONFIRMING)
    } else {
        since
    });
    if (level - one.shift.before) * one.shift.direction().sign() > least {
        level
    } else {
        one.shift.after
    }
}
