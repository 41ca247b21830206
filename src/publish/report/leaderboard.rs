//! The leaderboard, and each experiment's page.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use minijinja::{Value, context};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::addresses::experiment_page;
use super::curves::{self, Curves};
use super::site::{Site, has_experiments};
use crate::analysis::score::leaderboard::{self, Leaderboard};
use crate::analysis::score::scoring::{Scored, Standing};
use crate::base::error::Result;
use crate::engine::Engine;

/// Each problem's first sample, by source and experiment.
type Samples<'a> = HashMap<(&'a str, &'a str), Vec<&'a Scored>>;

pub async fn write(engine: &Engine, site: &mut Site) -> Result<()> {
    if !has_experiments(engine) {
        return Ok(());
    }
    let (board, scoring) =
        leaderboard::leaderboard(engine, &Default::default(), &Default::default()).await?;
    let shares = scoring.fast_p(&curves::thresholds()).await?;
    let scored = scoring.samples().await?;
    let samples: Samples<'_> = scored
        .iter()
        .filter(|sample| sample.is_first)
        .into_group_map_by(|sample| (sample.source.as_str(), sample.experiment.as_str()));

    let mut contests = Vec::new();
    let shares = shares.chunk_by(|a, b| (&a.level, &a.mode) == (&b.level, &b.mode));
    for (rows, shares) in board.contests().zip(shares) {
        let (level, mode) = (&rows[0].level, &rows[0].mode);
        let title = format!("fast_p of {level} against {mode}");
        contests.push(context! {
            level,
            mode,
            rows => Vec::from_iter(rows.iter().map(|row| standing(&board, row))),
            leads => Vec::from_iter(rows[1..].iter().map(|row| lead(&board, &rows[0], row, &samples))),
            chart => Curves::new(&title, shares, |share| board.name(&share.source, &share.experiment)).0,
        });
    }
    let content = context! { warnings => board.warnings, contests };
    site.page("leaderboard.html", "leaderboard.html", content)?;

    for ((source, experiment), samples) in samples {
        let rows = board
            .rows
            .iter()
            .filter(|row| row.source == source && row.experiment == experiment);
        let content = context! {
            name => board.name(source, experiment),
            rows => Vec::from_iter(rows.map(|row| standing(&board, row))),
            samples,
        };
        let path = experiment_page(source, experiment);
        site.page(&path, "experiment.html", content)?;
    }
    Ok(())
}

fn standing(board: &Leaderboard, row: &Standing) -> Value {
    context! {
        name => board.name(&row.source, &row.experiment),
        ran_on => row.sides.of_samples(),
        baseline_ran_on => row.sides.of_baseline(),
        ..Value::from_serialize(row)
    }
}

/// The problems that it wins with no flag.
fn wins(row: &Standing, samples: &Samples<'_>) -> BTreeSet<i64> {
    let samples = samples
        .get(&(row.source.as_str(), row.experiment.as_str()))
        .into_iter()
        .flatten();
    let in_contest = samples.filter(|sample| sample.level == row.level && sample.mode == row.mode);
    in_contest
        .filter(|sample| sample.flags.is_none())
        .filter(|sample| sample.speedup.is_some_and(|speedup| speedup > 1.0))
        .map(|sample| sample.problem_id)
        .collect()
}

/// Only the problems that just one of the two wins say which is better. A fair coin is the measure: the sign test.
fn lead(board: &Leaderboard, leader: &Standing, other: &Standing, samples: &Samples<'_>) -> Value {
    let (of_leader, of_other) = (wins(leader, samples), wins(other, samples));
    let only_leader = of_leader.difference(&of_other).count() as u64;
    let only_other = of_other.difference(&of_leader).count() as u64;
    let by_luck = Binomial::new(0.5, only_leader + only_other)
        .map_or(1.0, |tosses| 2.0 * tosses.cdf(only_other));
    context! { name => board.name(&other.source, &other.experiment), only_leader, only_other, is_noise => by_luck > 0.05 }
}
