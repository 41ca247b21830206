//! One side's measurements, and the sittings among them that were slow all over.

use std::collections::BTreeMap;

use crate::model::changes::levels::{CONFIRMING, WINDOW};
use crate::model::changes::noise::median;
use crate::model::changes::pools::FEWEST_MEMBERS;
use crate::model::changes::{Change, Series};

/// One problem's measurements on one side, in time order.
#[derive(Clone, Default)]
pub struct Sample {
    sittings: Vec<usize>,
    pub(super) values: Vec<f64>,
    /// Where each level after the first began.
    pub(super) onsets: Vec<usize>,
    /// The values from here on give the level. Earlier ones only show the noise.
    level_from: usize,
}

pub struct SlowSitting {
    pub sitting: usize,
    pub ratio: f64,
}

pub(super) struct Evened {
    pub slow: Vec<SlowSitting>,
    /// How far each sitting's median problem is then from its level.
    pub shared: Sample,
}

impl Sample {
    /// Takes each measurement's sitting and [value](crate::model::changes::Point::value). All count for the level.
    pub fn new(measurements: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let (sittings, values) = measurements.into_iter().unzip();
        Self {
            sittings,
            values,
            ..Self::default()
        }
    }

    /// A series as it stands after its changes, which are in time order.
    pub fn at_present(series: &Series, changes: &[&Change]) -> Self {
        let count = series.points.len();
        let window = match changes.last() {
            Some(change) if change.gradual => CONFIRMING,
            Some(change) => WINDOW.min(count - change.point),
            None => WINDOW,
        };
        Self {
            onsets: changes.iter().map(|change| change.point).collect(),
            level_from: count.saturating_sub(window),
            ..Self::new(
                series
                    .points
                    .iter()
                    .map(|point| (point.sitting, point.value)),
            )
        }
    }

    pub fn at_level(&self) -> &[f64] {
        &self.values[self.level_from..]
    }

    pub(super) fn level(&self) -> f64 {
        median(self.at_level())
    }

    /// How far each value is from the level of its time. Of two values the lower counts as that, since trouble slows.
    fn deviations(&self) -> Vec<f64> {
        let mut bounds = [&self.onsets[..], &[0, self.level_from, self.values.len()]].concat();
        bounds.sort_unstable();
        let mut deviations = Vec::new();
        for ends in bounds.windows(2) {
            let values = &self.values[ends[0]..ends[1]];
            let level = match values {
                [first, second] => first.min(*second),
                _ => median(values),
            };
            deviations.extend(values.iter().map(|value| value - level));
        }
        deviations
    }
}

/// Scales back each sitting whose median problem is above its level by over half the minimum effect.
pub(super) fn even_out(mut samples: Vec<&mut Sample>, least: f64) -> Evened {
    let mut deviations: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for sample in &samples {
        for (sitting, deviation) in sample.sittings.iter().zip(sample.deviations()) {
            deviations.entry(*sitting).or_default().push(deviation);
        }
    }
    let (mut slow, mut shared) = (BTreeMap::new(), Vec::new());
    for (sitting, of_problems) in deviations {
        let offset = median(&of_problems);
        if offset > least / 2.0 && of_problems.len() >= FEWEST_MEMBERS {
            slow.insert(sitting, offset);
        } else {
            shared.push((sitting, offset));
        }
    }
    for sample in &mut samples {
        for (sitting, value) in sample.sittings.iter().zip(&mut sample.values) {
            *value -= slow.get(sitting).unwrap_or(&0.0);
        }
    }
    let first_that_counts = samples
        .iter()
        .map(|sample| sample.sittings[sample.level_from])
        .min();
    let slow = slow.range(first_that_counts.unwrap_or(0)..);
    Evened {
        slow: slow
            .map(|(sitting, offset)| SlowSitting {
                sitting: *sitting,
                ratio: offset.exp(),
            })
            .collect(),
        shared: Sample::new(shared),
    }
}
