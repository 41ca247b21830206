//! Answers to analysts' questions. The statistics are in `queries/`; this chooses their inputs.

pub mod answer;
pub mod changes;
pub mod check;
pub mod compare;
pub mod conditions;
pub mod diff;

pub mod efficiency;
pub mod extent;
pub mod hosts;
pub mod record;
mod renames;
pub mod score;

pub mod series;
pub mod show;
pub mod target;
pub mod trends;
pub mod unknown_precision;

/// `3` or `level3`.
pub fn level_name(level: &str) -> String {
    if level.starts_with("level") {
        level.into()
    } else {
        format!("level{level}")
    }
}
