//! Reads runs' trials from the kept timing files. They are most of those files, so no table stores them again.

use std::collections::HashMap;

use super::error::DatasetError;
use super::packs::{Packs, RevisionFiles};
use super::{Dataset, Revision};
use crate::base::error::Result;
use crate::base::text;
use crate::base::words::short;
use crate::model::finding::FileFindings;
use crate::model::layout::FileKind;
use crate::parse::timing;

/// Those of one timing file, by level and problem.
#[derive(Default)]
pub struct FileTrials(HashMap<(String, String), Vec<f64>>);

impl FileTrials {
    pub async fn read(dataset: &Dataset, revision: &Revision, path: &str) -> Result<Self> {
        let unreadable = |cause: String| DatasetError::UnreadableTimingFile {
            path: path.into(),
            revision: short(&revision.id).into(),
            cause,
        };
        let kept = RevisionFiles::of_revision(dataset, revision).await?;
        // After a repair has given up a file's bytes, its runs have no trials.
        let Some(file) = kept
            .of_kind(FileKind::Timing)
            .find(|file| file.file == path && file.pack.is_some())
        else {
            return Ok(Self::default());
        };
        let packs = Packs::of_revisions(dataset, &[revision]).await?;
        let contents = packs.load(dataset, [file]).await?;
        let source =
            text::decode_stored(contents.bytes(file)?.unwrap_or_default()).map_err(unreadable)?;
        let mut trials = HashMap::new();
        for (level, problems) in timing::parse(&source, &mut FileFindings::new(path))
            .map_err(unreadable)?
            .levels
        {
            for timed in problems {
                if let Some(facts) = timed.entry.facts {
                    trials.insert((level.clone(), timed.problem), facts.trials_ms);
                }
            }
        }
        Ok(Self(trials))
    }

    pub fn of(&self, level: &str, problem: &str) -> &[f64] {
        self.0
            .get(&(level.into(), problem.into()))
            .map_or(&[], Vec::as_slice)
    }
}
