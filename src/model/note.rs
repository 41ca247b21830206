//! What a user says about measurements.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::conditions::check_length;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoteType {
    /// A remark, which changes nothing
    #[default]
    EnvironmentNote,
    /// Someone measured the same
    Reproduced,
    /// Someone tried, and measured otherwise
    CouldNotReproduce,
    /// Someone saw it get slower
    RegressionObserved,
    /// The measurements leave every comparison, score, change and export
    Withdrawn,
    /// Accept the incident, so that it no longer fails `changes --fail-on-regression`
    Expected,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    Run,
    Sitting,
    Incident,
}

/// What the author gives.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    #[serde(rename = "type")]
    pub kind: NoteType,
    pub body: String,
    pub author: Option<String>,
    pub url: Option<String>,
    pub observed_ms: Option<f64>,
    pub environment: Option<String>,
}

impl Statement {
    /// By the rules of KernelIndex's attestations.
    pub fn validated(mut self) -> Result<Self, String> {
        self.body = self.body.trim().to_owned();
        check_length("TEXT", &Some(self.body.clone()), 2000)?;
        check_length("--author", &self.author, 200)?;
        check_length("--environment", &self.environment, 200)?;
        check_length("--url", &self.url, 2000)?;
        if let Some(given) = &mut self.url {
            let is_fit = |url: &url::Url| {
                url.scheme() == "https" && url.username().is_empty() && url.password().is_none()
            };
            *given = url::Url::parse(given)
                .ok()
                .filter(is_fit)
                .ok_or("--url must be an https URL without a password")?
                .into();
        }
        if self
            .observed_ms
            .is_some_and(|time| !time.is_finite() || time <= 0.0)
        {
            return Err("--observed-ms must be a positive number".into());
        }
        Ok(self)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub note_id: String,
    #[serde(flatten)]
    pub statement: Statement,
    pub created_at: DateTime<Utc>,
    pub source: String,
    pub target: String,
    pub target_kind: TargetKind,
}

/// A measurement, and a run by which it can be found again if its id changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anchor {
    pub measurement_id: String,
    pub source: String,
    pub revision: String,
    pub file: String,
    pub level: String,
    pub problem: String,
    /// For a note on an incident, the size that this series' change had then.
    #[serde(default)]
    pub ratio: Option<f64>,
    #[serde(default)]
    pub moved_from: Option<String>,
}

impl Anchor {
    /// The id that its timing had first, and by which it is known under any name.
    pub fn timing_id(&self) -> &String {
        self.moved_from.as_ref().unwrap_or(&self.measurement_id)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NotedMeasurement {
    pub note_id: String,
    #[serde(rename = "type")]
    pub kind: NoteType,
    #[serde(flatten)]
    pub anchor: Anchor,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub note_id: String,
    pub name: String,
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}
