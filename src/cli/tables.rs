//! `kernlake tables`

use std::io::Write;

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page};
use super::reading::AtSnapshot;
use crate::analysis::trends;
use crate::base::error::{Error, Result};
use crate::base::words;
use crate::engine::catalog::Description;
use crate::engine::{catalog, duckdb};

#[derive(clap::Args)]
pub struct Arguments {
    /// A table or view, to list its columns
    name: Option<String>,
    /// Print JSON, with every column
    #[arg(long)]
    json: bool,
    /// Print SQL that gives DuckDB the stored tables of one snapshot
    #[arg(long, conflicts_with_all = ["name", "json"])]
    duckdb: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        if self.duckdb {
            let dataset = global.open()?;
            let script =
                duckdb::script(&dataset, &dataset.snapshot(self.at.snapshot).await?).await?;
            return Ok(std::io::stdout().write_all(script.as_bytes())?);
        }
        // Every snapshot has the same tables, so this needs a dataset only to check such a number.
        if self.at.snapshot.is_some() {
            global.open()?.snapshot(self.at.snapshot).await?;
        }
        terminal::present(
            &find(self.name.as_deref()).await?,
            self.json,
            |page, found| write(page, found),
        )
    }
}

pub async fn find(name: Option<&str>) -> Result<Vec<Description>> {
    let mut found = catalog::describe_all(trends::tables).await?;
    found.retain(|relation| name.is_none_or(|name| name.eq_ignore_ascii_case(relation.name)));
    match name.filter(|_| found.is_empty()) {
        Some(name) => Err(Error::failed(format!(
            "there is no table {name:?}{}",
            words::suggestion(name, catalog::public_names())
        ))),
        None => Ok(found),
    }
}

pub fn write(page: &mut Page, relations: &[Description]) -> Result<()> {
    if let [relation] = relations {
        page.title(format!("{} ({})", relation.name, relation.kind))?;
        page.line(relation.grain)?;
        page.line("")?;
        let mut grid = Grid::new(&["column", "type", "meaning"]);
        for column in &relation.columns {
            grid.row([&column.name, column.type_name, column.meaning]);
        }
        return page.grid(&grid);
    }
    let mut grid = Grid::new(&["name", "kind", "grain"]);
    for relation in relations {
        grid.row([relation.name, relation.kind, relation.grain]);
    }
    page.grid(&grid)?;
    page.line("")?;
    page.line("`kernlake tables NAME` lists the columns and their meaning.")
}
