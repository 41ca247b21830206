//! What the pages share, which is read once.

use super::coverage::{Coverage, Depth};
use super::fleet::Fleet;
use super::notes::Notes;
use super::pages::Pages;
use crate::base::error::Result;
use crate::engine::{Engine, Relation};

pub struct Contents<'a> {
    pub engine: &'a Engine,
    pub coverage: Coverage<'a>,
    pub fleet: Fleet,
    pub notes: Notes,
    pub pages: Pages,
}

impl<'a> Contents<'a> {
    pub async fn read(engine: &'a Engine, hosts: &[String]) -> Result<Self> {
        let coverage = Coverage::new(engine, hosts).await?;
        Ok(Self {
            engine,
            fleet: Fleet::read(engine, &coverage).await?,
            notes: Notes::load(engine).await?,
            pages: Pages::new(engine, &coverage).await?,
            coverage,
        })
    }

    /// The recorded runs of the hosts that are compared, with the keys that they pair by.
    pub async fn paired_history(&self) -> Result<Relation> {
        let history = self.coverage.history(self.engine, Depth::Compared).await?;
        self.engine.paired(&history).await
    }
}
