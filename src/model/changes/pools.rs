//! A pool is the median of several series of one host. It has only the noise that they share.

use super::levels::{CONFIRMING, Shift, Track};
use super::noise::{last, median};
use super::types::{Direction, Onset, Point, Series};

/// With fewer series in a sitting, one of them could move the median alone.
pub const FEWEST_MEMBERS: usize = 3;
/// How far a member's offset follows it each sitting, so that one that changed alone comes back in line.
const CATCH_UP: f64 = 0.2;
/// A pool that has just moved by this share of the minimum effect may be about to confirm a change.
const STIRRING: f64 = 0.75;

#[derive(Default)]
pub struct Pool {
    sittings: Vec<usize>,
    values: Vec<f64>,
    moves: Vec<Move>,
}

/// A change of a whole pool.
pub struct Move {
    pub onset: Onset,
    pub direction: Direction,
    pub gradual: bool,
    confirmed: usize,
}

impl Pool {
    pub fn new(members: &[&Series], least: f64) -> Self {
        let mut pool = Self::default();
        let mut offsets = vec![None; members.len()];
        let mut unread: Vec<&[Point]> = members.iter().map(|series| &series.points[..]).collect();
        let mut readings = Vec::new();
        while let Some(sitting) = unread
            .iter()
            .filter_map(|points| Some(points.first()?.sitting))
            .min()
        {
            readings.clear();
            for (member, points) in unread.iter_mut().enumerate() {
                while let Some((point, later)) = points.split_first()
                    && point.sitting == sitting
                {
                    readings.push((member, point.value));
                    *points = later;
                }
            }
            if readings.len() >= FEWEST_MEMBERS {
                pool.add_sitting(sitting, &readings, &mut offsets);
            }
        }
        pool.find_moves(least);
        pool
    }

    /// The latest move that was known at a sitting.
    pub fn latest_move(&self, sitting: usize) -> Option<&Move> {
        self.moves[..self.moves.partition_point(|one| one.confirmed <= sitting)].last()
    }

    /// Whether the pool went this way at this sitting or the one before: too lately to be confirmed.
    pub fn is_stirring(&self, sitting: usize, direction: Direction, least: f64) -> bool {
        let Ok(index @ 1..) = self.sittings.binary_search(&sitting) else {
            return false;
        };
        let moved = self.values[index] - median(last(&self.values[..index], CONFIRMING));
        moved * direction.sign() > STIRRING * least
    }

    /// Each member is measured from its own offset, so that a gap or a newcomer does not move the median.
    fn add_sitting(
        &mut self,
        sitting: usize,
        readings: &[(usize, f64)],
        offsets: &mut [Option<f64>],
    ) {
        let known: Vec<f64> = readings
            .iter()
            .filter_map(|(member, value)| Some(value - offsets[*member]?))
            .collect();
        let pooled = if known.len() >= FEWEST_MEMBERS {
            median(&known)
        } else {
            median(last(&self.values, 1))
        };
        for (member, value) in readings {
            let offset = offsets[*member].get_or_insert(value - pooled);
            *offset += CATCH_UP * (value - pooled - *offset);
        }
        self.sittings.push(sitting);
        self.values.push(pooled);
    }

    fn find_moves(&mut self, least: f64) {
        let mut previous: Option<Shift> = None;
        let mut onsets = Vec::new();
        for end in 1..=self.values.len() {
            let Some(shift) = (Track {
                values: &self.values[..end],
                onsets: &onsets,
                least,
            })
            .shift_alone() else {
                continue;
            };
            let onset = Onset::of(&shift, |index| self.sittings[index]);
            let gradual =
                shift.gradual || previous.is_some_and(|previous| shift.continues(&previous));
            let confirmed = self.sittings[end - 1];
            self.moves.push(Move {
                onset,
                direction: shift.direction(),
                gradual,
                confirmed,
            });
            onsets.push(shift.onset);
            previous = Some(shift);
        }
    }
}

impl Onset {
    pub(super) fn of(shift: &Shift, sitting: impl Fn(usize) -> usize) -> Self {
        Self {
            after: sitting(shift.earliest - 1),
            likeliest: sitting(shift.onset),
            by: sitting(shift.latest),
        }
    }
}
