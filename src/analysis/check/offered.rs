//! One sitting that is offered for a check: its timings that the dataset lacks.

use serde::Deserialize;

use super::timing::Timing;
use crate::base::error::Result;
use crate::engine::{Engine, Query, query};
use crate::tables::Table;

const OFFERED: Query = query!("commands/check/offered");
const NEW: Query<Timing> = query!("commands/check/new");

#[derive(Deserialize)]
pub struct TipModule {
    pub source: String,
    pub level: String,
    pub problem: String,
    pub code_digest: Option<String>,
}

pub struct Offered {
    /// As the user wrote it.
    pub name: String,
    /// By host and mode.
    pub timings: Vec<Timing>,
    pub modules: Vec<TipModule>,
}

impl Offered {
    /// `scratch` holds the sitting and nothing else.
    pub async fn read(name: String, scratch: &Engine, engine: &Engine) -> Result<Self> {
        let offered = scratch.query(&OFFERED).result().await?;
        let query = engine.query(&NEW).with("offered", &offered);
        Ok(Self {
            name,
            timings: query.set("base", base(scratch, engine)).rows().await?,
            modules: scratch
                .dataset
                .rows_of_sources(&scratch.snapshot, Table::TipModules)
                .await?,
        })
    }
}

/// The newest commit in the sitting's history that the dataset holds.
fn base<'a>(scratch: &'a Engine, engine: &Engine) -> Option<&'a str> {
    let own = scratch.snapshot.sources.values().next()?;
    for commit in own.history.commits.iter().rev() {
        let mut sources = engine.snapshot.sources.values();
        if sources.any(|state| state.revision(&commit.id).is_some()) {
            return Some(commit.id.as_str());
        }
    }
    None
}
