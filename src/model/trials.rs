//! What a run's single trials show.

use serde::Serialize;

/// A trial that takes this many times the median may be a stall.
const STALL: f64 = 2.0;
/// If more than one trial in this many is so slow, that is how the module runs.
const RARE: usize = 20;
const BINS: usize = 12;

fn sorted(trials: &[f64]) -> Vec<f64> {
    let mut sorted = trials.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Between the two nearest trials, as NumPy has it.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    below + (above - below) * place.fract()
}

/// The mean without the few trials that stalled.
pub fn steady_mean(trials: &[f64]) -> Option<f64> {
    if trials.is_empty() {
        return None;
    }
    let sorted = sorted(trials);
    let limit = STALL * quantile(&sorted, 0.5);
    let steady = sorted.partition_point(|time| *time <= limit);
    let are_stalls_rare = sorted.len() - steady <= sorted.len().div_ceil(RARE);
    let counted = if are_stalls_rare {
        &sorted[..steady]
    } else {
        &sorted[..]
    };
    Some(counted.iter().sum::<f64>() / counted.len() as f64).filter(|mean| *mean > 0.0)
}

#[derive(Debug, Serialize)]
pub struct Spread {
    pub quartiles_ms: [f64; 3],
    pub fastest_ms: f64,
    pub slowest_ms: f64,
    /// How many trials lie in each of some equal steps from the fastest to the slowest.
    pub histogram: Vec<usize>,
}

impl Spread {
    pub fn of(trials: &[f64]) -> Option<Self> {
        let sorted = sorted(trials);
        let (fastest_ms, slowest_ms) = (*sorted.first()?, *sorted.last()?);
        let mut histogram = vec![0; if slowest_ms > fastest_ms { BINS } else { 1 }];
        let last = histogram.len() - 1;
        for time in &sorted {
            let bin = (time - fastest_ms) / (slowest_ms - fastest_ms) * BINS as f64;
            histogram[(bin as usize).min(last)] += 1;
        }
        let quartiles_ms = [0.25, 0.5, 0.75].map(|share| quantile(&sorted, share));
        Some(Self {
            quartiles_ms,
            fastest_ms,
            slowest_ms,
            histogram,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_stalls_are_set_aside_and_many_are_not() {
        let with_slow =
            |slow: usize| steady_mean(&[vec![1.0; 100 - slow], vec![11.0; slow]].concat());
        assert_eq!([0, 3, 5, 10].map(with_slow), [1.0, 1.0, 1.0, 2.0].map(Some));
    }

    #[test]
    fn the_quartiles_are_numpys_and_the_histogram_holds_every_trial() {
        let spread = Spread::of(&[4.0, 1.0, 3.0, 2.0]).unwrap();
        assert_eq!(spread.quartiles_ms, [1.75, 2.5, 3.25]);
        assert_eq!(spread.histogram, [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1]);
        assert_eq!(Spread::of(&[2.0, 2.0]).unwrap().histogram, [2]);
    }
}
