//! Two hosts side by side, on identical modules only.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::conditions::{self, ChangedCondition};
use super::unknown_precision;
use crate::base::error::{Result, failed};
use crate::base::words;
use crate::base::words::{count, short};
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::states::Verdict;

const HOST_HARDWARE: Query<ModeOnHardware> = query!("commands/host_hardware");
pub const HOST_RUNS: Query = query!("commands/host_runs");
const PAIRS: Query = query!("commands/compare_pairs");
const PAIR_LIST: Query<Pair> = query!("commands/pair_list");
const PAIR_TOTALS: Query<Totals> = query!("commands/pair_totals");

#[derive(Deserialize)]
struct ModeOnHardware {
    mode: String,
    hardware: Option<String>,
}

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
pub enum Unpaired {
    OtherModule,
    OtherPrecision,
    UnknownPrecision,
    NoModule,
    NotPassed,
    Withdrawn,
    OnlyA,
    OnlyB,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub level: String,
    pub problem: String,
    pub precision: Option<String>,
    pub left_out: Option<Unpaired>,
    pub a_ms: Option<f64>,
    pub b_ms: Option<f64>,
    /// How many times as fast A is as B.
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    /// Of A against B.
    pub verdict: Option<Verdict>,
    pub is_assumed: Option<bool>,
    /// How A was timed otherwise than B.
    pub protocol_difference: Option<String>,
    #[serde(skip_serializing)]
    a_lacks_precision: bool,
    #[serde(skip_serializing)]
    b_lacks_precision: bool,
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
    pub left_out_by_reason: BTreeMap<Unpaired, usize>,
    pub notes: Vec<String>,
    /// From A to B.
    pub conditions: Vec<ChangedCondition>,
    pub warnings: Vec<String>,
    pub problems: Vec<Pair>,
}

impl Comparison {
    pub fn reason(&self, left_out: Unpaired) -> String {
        match left_out {
            Unpaired::OtherModule => {
                "the problems differ: same name, but another module was timed. Time your host on \
                the modules that the other timed, or compare it with a host that timed today's"
                    .into()
            }
            Unpaired::OtherPrecision => {
                "timed in different precisions: time both hosts in one, or if a flag or a \
                host.toml declares one wrongly, correct it with `run --reapply --all --name SOURCE --host HOST --precision P`"
                    .into()
            }
            Unpaired::UnknownPrecision => "timed in a precision that is not stated: record it with \
                `run --reapply --all --fill-in --name SOURCE --host HOST --precision P`, or pass --assume-fp32"
                .into(),
            Unpaired::NoModule => {
                "no module to tell whether the problem is the same; run with --problems".into()
            }
            Unpaired::NotPassed => "did not pass on both hosts".into(),
            Unpaired::Withdrawn => "withdrawn by a note".into(),
            Unpaired::OnlyA => format!("only on {}", self.a.host),
            Unpaired::OnlyB => format!("only on {}", self.b.host),
        }
    }
}

/// The paired runs of one host in one mode, which it must have.
pub async fn host_in_mode(
    engine: &Engine,
    at: Selected<'_>,
    host: &str,
    mode: &str,
) -> Result<(Side, Relation)> {
    let revision = engine.runs_at(&[at.revision]).await?;
    let of_host = |mode: Option<&str>| {
        engine
            .query(&HOST_RUNS)
            .with("runs", &revision)
            .set("host", host)
            .set("mode", mode)
            .view()
    };
    let rows = engine
        .query(&HOST_HARDWARE)
        .with("runs", &of_host(None).await?)
        .rows()
        .await?;
    if !rows.iter().any(|row| row.mode == mode) {
        let mut modes: Vec<&str> = rows.iter().map(|row| &*row.mode).collect();
        modes.dedup();
        let modes = if modes.is_empty() {
            "none".into()
        } else {
            words::some_of(modes, 8)
        };
        return Err(failed!(
            "{host} has no runs in the mode {mode:?} at {}; it has {modes}",
            short(&at.revision.id)
        ));
    }
    let side = Side {
        source: at.source.into(),
        host: host.into(),
        revision: at.revision.id.clone(),
        observed_at: at.revision.observed_at,
        hardware: rows
            .into_iter()
            .filter(|row| row.mode == mode)
            .filter_map(|row| row.hardware)
            .collect(),
    };
    Ok((side, engine.paired(&of_host(Some(mode)).await?).await?))
}

pub async fn compare(
    engine: &Engine,
    a: (Selected<'_>, &str),
    b: (Selected<'_>, &str),
    mode: &str,
) -> Result<Comparison> {
    let (a_revision, b_revision) = (a.0.revision, b.0.revision);
    let (a, a_runs) = host_in_mode(engine, a.0, a.1, mode).await?;
    let (b, b_runs) = host_in_mode(engine, b.0, b.1, mode).await?;
    let pairs = engine
        .query(&PAIRS)
        .with("a_runs", &a_runs)
        .with("b_runs", &b_runs)
        .result()
        .await?;
    let problems = engine
        .query(&PAIR_LIST)
        .with("pairs", &pairs)
        .rows()
        .await?;
    let mut levels = engine
        .query(&PAIR_TOTALS)
        .with("pairs", &pairs)
        .rows()
        .await?;
    let totals = levels.pop().unwrap_or_default();

    let mut left_out_by_reason = BTreeMap::new();
    for reason in problems.iter().filter_map(|pair| pair.left_out) {
        *left_out_by_reason.entry(reason).or_default() += 1;
    }
    if totals.paired == 0 && left_out_by_reason.keys().next() == Some(&Unpaired::NoModule) {
        return Err(failed!(
            "{} and {} cannot be compared without their modules, since one name can stand for different problems; \
             run their source again with --problems DIR",
            a.host,
            b.host
        ));
    }

    if totals.paired == 0 && left_out_by_reason.contains_key(&Unpaired::UnknownPrecision) {
        let unknown = || {
            problems
                .iter()
                .filter(|pair| pair.left_out == Some(Unpaired::UnknownPrecision))
        };
        let mut hosts = Vec::new();
        if unknown().any(|pair| pair.a_lacks_precision) {
            hosts.push((&*a.source, &*a.host));
        }
        if unknown().any(|pair| pair.b_lacks_precision) {
            hosts.push((&*b.source, &*b.host));
        }
        return Err(unknown_precision::error(
            &engine.dataset,
            &hosts,
            "nothing can be compared",
        ));
    }

    let conditions =
        conditions::between(engine, &pairs, (a_revision, &a_runs), (b_revision, &b_runs)).await?;
    let warnings = conditions
        .iter()
        .filter_map(ChangedCondition::warning)
        .collect();
    let mut notes = Vec::new();
    if totals.paired > 0 {
        notes.push(
            "Hosts may differ in software (PyTorch, CUDA, driver) as well as in hardware.".into(),
        );
    }
    let known = conditions
        .iter()
        .map(|changed| &changed.difference)
        .filter(|difference| difference.is_known_on_both_sides() && !difference.is_of_protocol());
    notes.extend(known.map(|difference| format!("From A to B: {difference}.")));
    let assumed = problems
        .iter()
        .filter(|pair| pair.verdict.is_some() && pair.is_assumed == Some(true))
        .count();
    if assumed > 0 {
        notes.push(format!(
            "Drift is unknown in {}: the module is only assumed to be the one that was timed.",
            count(assumed, "pair")
        ));
    }
    for side in [&a, &b].into_iter().filter(|side| side.hardware.len() > 1) {
        notes.push(format!(
            "{} mixes GPUs, so its side stands for no single one.",
            side.host
        ));
    }
    Ok(Comparison {
        a,
        b,
        mode: mode.into(),
        totals,
        levels,
        left_out_by_reason,
        notes,
        conditions,
        warnings,
        problems,
    })
}
