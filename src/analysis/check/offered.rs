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
        Ok(Self {
            name,
            timings: engine.query(&NEW).with("offered", &offered).rows().await?,
            modules: scratch
                .dataset
                .rows_of_sources(&scratch.snapshot, Table::TipModules)
                .await?,
        })
    }
}
