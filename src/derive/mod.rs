//! Derives revisions from their kept files, their declarations and their ancestors.
//!
//! The unit is the host, because ranks never cross hosts. Each host's [part](crate::dataset::parts) has a
//! fingerprint of its files, the modules and the declarations. Where a parent has a part with that fingerprint,
//! the revision takes it, so the work follows what a commit changed and not the size of the fleet. The other
//! hosts are parsed and linked to their earlier runs in `group`, one revision after another. `output` gathers the
//! rows of many revisions, ranks them in SQL, and writes them together.

mod ancestry;
mod anchors;
mod conditions;
mod context;
mod derived;
mod deriver;
mod entries;
mod error;
mod floors;
mod forks;
mod group;
mod grouping;
mod host_files;
mod host_review;
mod identities;
mod modules;
mod objects;
mod output;
mod ranking;
mod recording;
mod replaced;
mod review;
mod stand_ins;
mod stored;
mod tip;
mod too_fast;
mod versions;

use std::sync::Arc;

pub use ancestry::Relatives;
pub use anchors::{follow_baselines, follow_measurements};
pub use derived::Derived;
pub use deriver::Deriver;
pub use forks::find_ids_to_share;
pub use modules::ModuleCache;
pub use replaced::Replacements;
pub use review::only_host_without_precision;
pub use tip::set_tip;

use crate::base::digest::Digest;
use crate::model::declarations::Declarations;
use crate::model::history::Commit;
use crate::model::measurement::SharedIds;

/// Raise this when the same files would give other rows. Each stored revision is then derived again.
pub const RULES_VERSION: u32 = 5;

/// The version of the rules since which a dataset records what `changes --new` has shown.
pub const RECORDS_NEWS_SINCE: u32 = 3;

/// A revision that is to be derived.
#[derive(Clone)]
pub struct Derivation {
    pub source: String,
    pub commit: Commit,
    pub declarations: Arc<Declarations>,
    /// The digest of those.
    pub declared: Digest,
    pub keeps_format_1_conditions: bool,
    /// Whether one of its parents was forgotten.
    pub follows_forgotten: bool,
    pub shared_ids: Arc<SharedIds>,
}

impl Derivation {
    /// The repository whose commit its manifests cite.
    pub fn repository(&self) -> Option<&str> {
        self.declarations
            .repository
            .as_deref()
            .filter(|_| self.commit.is_in_git)
    }
}
