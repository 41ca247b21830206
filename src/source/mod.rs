//! Where timing files and modules come from: GitHub, a local clone or a directory.
//!
//! A [`Source`] does two things. It lists the commits that touch the timing folder, and it sends the
//! files of one commit through a channel, one at a time. It parses and stores nothing.
//!
//! | Address | History | Files |
//! |---|---|---|
//! | `github:OWNER/REPO` | the REST API, back to what is known | a tarball, checked against the tree |
//! | `git:PATH` | `git rev-list` | `git cat-file`, for those that changed |
//! | `PATH` | none: each new content is a revision | as they are on disk |
//!
//! The first two both pick their files through `tree.rs`, which follows links as a checkout would.
//! So a commit gives the same files however it is reached.

mod address;
mod directory;
mod error;
mod git;
mod github;
mod interface;
mod tree;

pub use address::Address;
pub use interface::{KnownHistory, Listing, Sent, Source, SourceFile};

pub const DEFAULT_TIMING_FOLDER: &str = "results/timing";
