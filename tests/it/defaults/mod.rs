//! With its default flags kernlake gives no wrong figure, loses no file and shows no secret.

mod corrections;
mod exports;
mod inputs;
mod keeping;
mod precision;
mod scores;
mod stores;
