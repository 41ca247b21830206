//! Tests of the `kernlake` command, run as a user runs it. They talk only to loopback.

mod alarms;
mod analysis;
mod analysts;
mod browser;
mod bundles;
mod cases;
#[cfg(feature = "cluster-test")]
mod cluster;
mod conditions;
mod damage;
mod declarations;
mod defaults;
mod docs;
mod entry_facts;
mod evals;
mod export;
mod formats;
mod github;
mod history;
mod identity;
mod inputs;
mod layers;
mod notes;
mod random_histories;
mod recording;
mod released;
mod report;
mod run;
mod score;
mod sources;
mod sql;
mod storage;
mod support;
mod upkeep;
mod upstream;
