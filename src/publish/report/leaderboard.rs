//! The page of experiments.

use minijinja::context;

use super::curves::{self, Curves};
use super::templates::Site;
use crate::analysis::score::leaderboard;
use crate::base::error::Result;
use crate::engine::Engine;

pub async fn write(engine: &Engine, site: &mut Site) -> Result<()> {
    if !has_experiments(engine) {
        return Ok(());
    }
    let (board, scoring) =
        leaderboard::leaderboard(engine, &Default::default(), &Default::default()).await?;
    let shares = scoring.fast_p(&curves::thresholds()).await?;
    let charts = shares
        .chunk_by(|a, b| (&a.level, &a.mode) == (&b.level, &b.mode))
        .map(|shares| {
            let (level, mode) = (&shares[0].level, &shares[0].mode);
            let curves = Curves::new(
                &format!("fast_p of {level} against {mode}"),
                shares,
                |share| board.name(&share.source, &share.experiment),
            );
            context! { level, mode, chart => curves.0 }
        });
    let sides: Vec<_> = board
        .rows
        .iter()
        .map(|row| context! { samples => row.sides.of_samples(), baseline => row.sides.of_baseline() })
        .collect();
    site.page(
        "leaderboard.html",
        "leaderboard.html",
        context! { board, sides, charts => Vec::from_iter(charts) },
    )
}

pub fn has_experiments(engine: &Engine) -> bool {
    engine
        .snapshot
        .evals
        .values()
        .any(|source| !source.experiments.is_empty())
}
