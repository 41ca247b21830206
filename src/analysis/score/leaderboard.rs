//! The stored experiments, side by side.

use std::collections::BTreeSet;

use serde::Serialize;
use wildmatch::WildMatch;

use super::error::ScoreError;
use super::scoring::{Counting, Entered, Scoring, Share, Standing};
use crate::base::error::Result;
use crate::base::words::{count, short, some_of};
use crate::engine::{Engine, Query, Relation, query};
use crate::tables::Table;
use crate::tables::rows::{self, ExperimentRow};

const EXPERIMENTS: Query<StoredExperiment> = query!("commands/score/experiments");

#[derive(serde::Deserialize)]
struct StoredExperiment {
    source: String,
    experiment: String,
    level: String,
    /// Baselines that timed other inputs than their module had when the experiment was ingested.
    resized: i64,
    withdrawn: i64,
}

impl StoredExperiment {
    fn is(&self, source: &str, experiment: &str, level: &str) -> bool {
        self.source == source && self.experiment == experiment && self.level == level
    }
}

#[derive(Default)]
pub struct Filter {
    pub source: Option<String>,
    /// Names or patterns.
    pub experiments: Vec<String>,
    pub level: Option<String>,
    pub mode: Option<String>,
}

#[derive(Serialize)]
pub struct Leaderboard {
    pub rows: Vec<Standing>,
    pub warnings: Vec<String>,
}

impl Leaderboard {
    /// Those of one level and mode, which compete.
    pub fn contests(&self) -> impl Iterator<Item = &[Standing]> {
        self.rows
            .chunk_by(|a, b| (&a.level, &a.mode) == (&b.level, &b.mode))
    }

    /// What to write beside an experiment's curve.
    pub fn caption(&self, share: &Share) -> String {
        let name = self.name(&share.source, &share.experiment);
        let row = self.rows.iter().find(|row| {
            (&row.source, &row.experiment, &row.level, &row.mode)
                == (&share.source, &share.experiment, &share.level, &share.mode)
        });
        let Some(row) = row else { return name };
        let caveats = row.caveats.as_deref();
        let setting = row.sides.caption(&row.baseline_host, caveats);
        format!("{name} ({}): {setting}", row.level)
    }

    /// With its source, if another source has an experiment of that name.
    pub fn name(&self, source: &str, experiment: &str) -> String {
        let is_shared = self
            .rows
            .iter()
            .any(|row| row.experiment == experiment && row.source != source);
        if is_shared {
            format!("{source}:{experiment}")
        } else {
            experiment.into()
        }
    }
}

async fn chosen(engine: &Engine, filter: &Filter) -> Result<Vec<StoredExperiment>> {
    let mut listed = engine.query(&EXPERIMENTS).rows().await?;
    if listed.is_empty() {
        return Err(ScoreError::NoExperiments.into());
    }
    let names: BTreeSet<String> = listed
        .iter()
        .map(|row| format!("{}:{} ({})", row.source, row.experiment, row.level))
        .collect();
    let matches =
        |pattern: &String, row: &StoredExperiment| WildMatch::new(pattern).matches(&row.experiment);
    if let Some(source) = &filter.source {
        listed.retain(|row| row.source == *source);
    }
    if let Some(level) = &filter.level {
        listed.retain(|row| row.level == *level);
    }
    let patterns = &filter.experiments;
    if !patterns.is_empty() {
        listed.retain(|row| patterns.iter().any(|pattern| matches(pattern, row)));
    }
    let unmatched = patterns
        .iter()
        .find(|pattern| !listed.iter().any(|row| matches(pattern, row)));
    if listed.is_empty() || unmatched.is_some() {
        let wanted = unmatched.map_or("those flags".into(), |pattern| format!("{pattern:?}"));
        return Err(ScoreError::NoMatchingExperiment { wanted, names }.into());
    }
    Ok(listed)
}

pub async fn leaderboard<'a>(
    engine: &'a Engine,
    filter: &Filter,
    counting: &Counting,
) -> Result<(Leaderboard, Scoring<'a>)> {
    let listed = chosen(engine, filter).await?;
    let stored = engine.relation("experiments").await?;
    let stored = engine.batch_of(Table::Experiments, &stored).await?;
    let mut experiments: Vec<ExperimentRow> = rows::from_batch(&stored)?;
    experiments.retain(|row| {
        listed
            .iter()
            .any(|one| one.is(&row.source, &row.experiment, &row.level))
    });
    let entered = Entered {
        experiments: Relation::of_rows(Table::Experiments, &experiments)?,
        baselines: engine.relation("baselines").await?,
        samples: engine.relation("stored_samples").await?,
    };
    let scoring = entered.score(engine, counting).await?;
    let mut rows = scoring.standings().await?;
    if let Some(mode) = &filter.mode {
        let modes: BTreeSet<String> = rows.iter().map(|row| row.mode.clone()).collect();
        if !modes.contains(mode) && !modes.is_empty() {
            let mode = mode.clone();
            return Err(ScoreError::NoExperimentInMode { mode, modes }.into());
        }
        rows.retain(|row| row.mode == *mode);
    }
    let mut board = Leaderboard {
        rows,
        warnings: Vec::new(),
    };
    board.warnings = warnings(&board, &listed);
    Ok((board, scoring))
}

fn warnings(board: &Leaderboard, listed: &[StoredExperiment]) -> Vec<String> {
    let is_shown = |one: &StoredExperiment| {
        let mut rows = board.rows.iter();
        rows.any(|row| one.is(&row.source, &row.experiment, &row.level))
    };
    let mut warnings = Vec::new();
    let mut warn = |what: &str, applies: &dyn Fn(&StoredExperiment) -> bool| {
        let those = listed.iter().filter(|one| applies(one));
        let names = Vec::from_iter(those.map(|one| format!("{} ({})", one.experiment, one.level)));
        if !names.is_empty() {
            warnings.push(format!("{what}: {}", some_of(names, 6)));
        }
    };
    warn(
        "not listed, since no problem that counts has a baseline",
        &|one| !is_shown(one),
    );
    warn(
        "scored against baselines that timed other inputs than the modules had",
        &|one| one.resized > 0,
    );
    warn(
        "scored without the problems whose baselines are withdrawn",
        &|one| one.withdrawn > 0,
    );
    for contest in board.contests() {
        let baselines: BTreeSet<String> = contest
            .iter()
            .map(|row| format!("{}@{}", row.baseline_host, short(&row.baseline_revision)))
            .collect();
        if baselines.len() > 1 {
            warnings.push(format!(
                "{} is scored against {}: {}",
                contest[0].level,
                count(baselines.len(), "different baseline"),
                some_of(&baselines, 4)
            ));
        }
    }
    warnings.dedup();
    warnings
}
