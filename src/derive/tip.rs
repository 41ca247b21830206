//! Stores the modules and costs of a branch's newest commit, which need not be a revision.

use serde::Serialize;

use super::floors::OwnCosts;
use super::modules::ModuleCache;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::packs::{Packs, RevisionFiles};
use crate::dataset::{Draft, SourceState};
use crate::model::finding::Finding;
use crate::model::layout::{FileKind, module_of};
use crate::tables::Table;

#[derive(Serialize)]
struct TipRow<'a> {
    source: &'a str,
    level: &'a str,
    problem: &'a str,
    module_digest: Option<&'a str>,
    code_digest: Option<&'a str>,
    module_inputs: Option<&'a str>,
    pack: Option<&'a str>,
}

/// Makes these files' modules and costs those of the source's tip, unless they are already. Gives a finding if the
/// costs cannot be read.
pub async fn set_tip(
    draft: &Draft,
    cache: &mut ModuleCache,
    source: &str,
    state: &mut SourceState,
    packs: &Packs,
    tip: &RevisionFiles,
) -> Result<Option<Finding>> {
    let fingerprint = Digest::of_value(&(
        super::RULES_VERSION,
        tip.content_of(|kind| matches!(kind, FileKind::Module | FileKind::Costs)),
    ));
    if state.tip_modules == Some(fingerprint) {
        return Ok(None);
    }
    let modules = cache.read(draft.dataset(), packs, tip).await?;
    let rows = modules.iter().filter_map(|(file, facts)| {
        let (level, problem) = module_of(&file.file)?;
        Some(TipRow {
            source,
            level,
            problem,
            module_digest: facts.digest.as_deref(),
            code_digest: facts.code_digest.as_deref(),
            module_inputs: facts.inputs.as_deref(),
            pack: file.pack.as_deref(),
        })
    });
    let rows: Vec<TipRow<'_>> = rows.collect();
    state
        .tables
        .set(Table::Packs, packs.holding(tip.of_kind(FileKind::Module)));
    state.tables.set(
        Table::TipModules,
        draft.write_rows(Table::TipModules, &rows).await?,
    );
    let costs = OwnCosts::read(draft.dataset(), packs, tip).await?;
    state.tables.set(
        Table::TipCosts,
        draft.write_rows(Table::TipCosts, &costs.rows).await?,
    );
    state.tip_modules = Some(fingerprint);
    Ok(costs.finding)
}
