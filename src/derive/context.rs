//! What the steps that derive a group of hosts all read.

use std::sync::Arc;

use super::Derivation;
use super::ancestry::Ancestry;
use super::entries::Entries;
use super::floors::Floors;
use super::grouping::GroupPlan;
use super::objects::{Module, Objects};
use crate::dataset::Dataset;
use crate::dataset::packs::Packs;

/// What every group of one revision shares.
pub struct RevisionContext {
    pub revision: Derivation,
    pub ancestry: Ancestry,
    pub objects: Arc<Objects>,
    pub floors: Arc<Floors>,
    pub dataset: Dataset,
    pub packs: Arc<Packs>,
}

/// A group's entries, and the modules of their problems by the problems' keys.
#[derive(Clone, Copy)]
pub struct GroupRows<'a> {
    pub shared: &'a RevisionContext,
    pub plan: &'a GroupPlan,
    pub entries: &'a Entries,
    pub modules: &'a [Option<&'a Module>],
}
