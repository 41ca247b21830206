//! What every stage needs: errors, digests, limits, text and progress.

pub mod digest;
pub mod error;
pub mod limits;
pub mod network;
pub mod numbers;
pub mod parallel;
pub mod paths;
pub mod progress;
pub mod secrets;
pub mod text;
pub mod time;
pub mod words;
