//! Two hosts side by side, on identical modules only.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::select::Selected;
use crate::engine::{Engine, query};
use crate::error::{Result, failed};
use crate::tables::Table;
use crate::words::{self, count, short};

#[derive(Debug, Serialize)]
pub struct Side {
    pub source: String,
    pub host: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub hardware: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    OtherModule,
    OtherPrecision,
    NoModule,
    NotPassed,
    OnlyA,
    OnlyB,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub level: String,
    pub problem: String,
    pub left_out: Option<LeftOut>,
    pub a_ms: Option<f64>,
    pub b_ms: Option<f64>,
    /// How many times as fast A is as B.
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    /// Of A against B.
    pub verdict: Option<String>,
    pub is_assumed: Option<bool>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    pub paired: i64,
    pub geomean_speedup: Option<f64>,
    pub faster: i64,
    pub same: i64,
    pub slower: i64,
    pub left_out: i64,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub a: Side,
    pub b: Side,
    pub mode: String,
    #[serde(flatten)]
    pub totals: Totals,
    pub levels: Vec<Totals>,
    pub left_out_by_reason: BTreeMap<LeftOut, usize>,
    pub notes: Vec<String>,
    pub problems: Vec<Pair>,
}

impl Comparison {
    pub fn reason(&self, left_out: LeftOut) -> String {
        match left_out {
            LeftOut::OtherModule => "the problems differ: same name, but another module was timed".into(),
            LeftOut::OtherPrecision => "timed in different precisions".into(),
            LeftOut::NoModule => {
                "no module to tell whether the problem is the same; run with --problems".into()
            }
            LeftOut::NotPassed => "did not pass on both hosts".into(),
            LeftOut::OnlyA => format!("only on {}", self.a.host),
            LeftOut::OnlyB => format!("only on {}", self.b.host),
        }
    }
}

/// Makes `name` the runs of one host in one mode, which it must have.
pub async fn bind_host(
    engine: &Engine,
    name: &str,
    at: Selected<'_>,
    host: &str,
    mode: &str,
) -> Result<Side> {
    #[derive(Deserialize)]
    struct Row {
        mode: String,
        hardware: Option<String>,
    }
    engine.bind("chosen", Table::Runs, &[at.revision]).await?;
    let parameters = [("host", Some(host)), ("mode", Some(mode))];
    let rows: Vec<Row> = engine
        .rows("SELECT DISTINCT mode, hardware FROM chosen WHERE host = $host ORDER BY 1, 2", &parameters)
        .await?;
    if !rows.iter().any(|row| row.mode == mode) {
        let mut modes: Vec<&str> = rows.iter().map(|row| &*row.mode).collect();
        modes.dedup();
        let modes = if modes.is_empty() { "none".into() } else { words::some_of(modes, 8) };
        return Err(failed!(
            "{host} has no runs in the mode {mode:?} at {}; it has {modes}",
            short(&at.revision.id)
        ));
    }
    engine.bind_query(name, "SELECT * FROM chosen WHERE host = $host AND mode = $mode", &parameters).await?;
    Ok(Side {
        source: at.source.into(),
        host: host.into(),
        revision: at.revision.id.clone(),
        observed_at: at.revision.observed_at,
        hardware: rows.into_iter().filter(|row| row.mode == mode).filter_map(|row| row.hardware).collect(),
    })
}

pub async fn compare(
    engine: &Engine,
    a: (Selected<'_>, &str),
    b: (Selected<'_>, &str),
    mode: &str,
) -> Result<Comparison> {
    let a = bind_host(engine, "a_runs", a.0, a.1, mode).await?;
    let b = bind_host(engine, "b_runs", b.0, b.1, mode).await?;
    engine.bind_result("pairs", query!("analysis/compare_pairs"), &[]).await?;
    let problems: Vec<Pair> =
        engine.rows("SELECT * FROM pairs ORDER BY level, problem_id, problem", &[]).await?;
    let mut levels: Vec<Totals> = engine.rows(query!("analysis/pair_totals"), &[]).await?;
    let totals = levels.pop().unwrap_or_default();

    let mut left_out_by_reason = BTreeMap::new();
    for reason in problems.iter().filter_map(|pair| pair.left_out) {
        *left_out_by_reason.entry(reason).or_default() += 1;
    }
    if totals.paired == 0 && left_out_by_reason.keys().next() == Some(&LeftOut::NoModule) {
        return Err(failed!(
            "{} and {} cannot be compared without their modules, since one name can stand for different problems; \
             run their source again with --problems DIR",
            a.host,
            b.host
        ));
    }

    let mut notes = Vec::new();
    if totals.paired > 0 {
        notes.push("Hosts may differ in software (PyTorch, CUDA, driver) as well as in hardware.".into());
    }
    let assumed =
        problems.iter().filter(|pair| pair.verdict.is_some() && pair.is_assumed == Some(true)).count();
    if assumed > 0 {
        notes.push(format!(
            "Drift is unknown in {}: the module is only assumed to be the one that was timed.",
            count(assumed, "pair")
        ));
    }
    for side in [&a, &b].into_iter().filter(|side| side.hardware.len() > 1) {
        notes.push(format!("{} mixes GPUs, so its side stands for no single one.", side.host));
    }
    Ok(Comparison { a, b, mode: mode.into(), totals, levels, left_out_by_reason, notes, problems })
}
