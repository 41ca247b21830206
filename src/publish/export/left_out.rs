//! Why a run is not exported.

use serde::Serialize;

use crate::model::conditions::CUDA_EVENTS;
use crate::tables::RunRows;
use crate::tables::columns::cell;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotExported {
    NotPassed,
    UnknownMode,
    OtherTimer,
    NoManifest,
    Withdrawn,
    Drifted,
    RecordedEarlier,
    Repeated,
    UnknownPrecision,
    Tf32,
    NotOnGpu,
    UnknownModule,
}

impl NotExported {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotPassed => "did not pass (failed, incomplete or invalid)",
            Self::UnknownMode => "in a file that states no known mode",
            Self::OtherTimer => "timed by another timer than cuda_events",
            Self::NoManifest => {
                "without a readable module or a known precision, or with a name too long"
            }
            Self::Withdrawn => "withdrawn by a note",
            Self::Drifted => "timed on a module that has changed since",
            Self::RecordedEarlier => "recorded before the date given",
            Self::Repeated => "the same measurement as one that is exported",
            Self::UnknownPrecision => "with no stated precision",
            Self::Tf32 => "timed in tf32, which a manifest would call fp32",
            Self::NotOnGpu => "timed on a device that has no CUDA events, such as a CPU",
            Self::UnknownModule => "timed on an older module that is unknown or unreadable",
        }
    }

    /// Whether the run has a manifest, but one that would misstate it.
    pub fn would_misstate(self) -> bool {
        matches!(
            self,
            Self::UnknownPrecision | Self::Tf32 | Self::NotOnGpu | Self::UnknownModule
        )
    }

    /// For a run that has no digest.
    pub fn without_manifest(rows: &RunRows<'_>, row: usize) -> Self {
        if rows.status.value(row) != "passed" {
            Self::NotPassed
        } else if cell(rows.comparison_key, row).is_none() {
            Self::UnknownMode
        } else if cell(rows.timer, row).is_some_and(|timer| timer != CUDA_EVENTS) {
            Self::OtherTimer
        } else {
            Self::NoManifest
        }
    }
}

/// Other vendors' ports of PyTorch have events like CUDA's, so only the devices known to have none count.
pub fn lacks_cuda_events(rows: &RunRows<'_>, row: usize) -> bool {
    match cell(rows.device, row).and_then(|device| device.trim().split(':').next()) {
        Some(kind) => ["cpu", "mps", "xla", "meta"]
            .iter()
            .any(|other| kind.eq_ignore_ascii_case(other)),
        None => cell(rows.hardware, row)
            .map(str::to_lowercase)
            .is_some_and(|name| {
                ["cpu", "xeon", "epyc", "processor", "apple m"]
                    .iter()
                    .any(|word| name.contains(word))
            }),
    }
}
