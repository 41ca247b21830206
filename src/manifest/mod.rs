//! KernelIndex's `v1alpha1` manifests: their canonical form, digests and names.

pub mod bundled;
pub mod citing;
mod document;
mod objects;
mod run;

pub use document::{Manifest, canonical, digest_of, digest_of_own};
pub use objects::{
    COMPARABILITY_FAMILY, COMPARATOR, Environment, PROTOCOL_FACTS, Problem, SYMBOL, UPSTREAM,
    comparison_key, file_url, project, protocol,
};
pub use run::{ProblemNames, RunFacts, RunMetadata, observed_text};

#[cfg(test)]
mod tests;
