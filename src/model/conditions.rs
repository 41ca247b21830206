//! The conditions that a timing was taken under, which its file mostly does not say.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::names;
use super::workload::Dtype;
use crate::base::secrets::redact_for_publishing;

/// The only timer that KernelIndex's protocol describes.
pub const CUDA_EVENTS: &str = "cuda_events";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Precision {
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Fp64,
    /// What an entry calls a precision that we do not know. It cannot be declared.
    Other(String),
}

impl Precision {
    /// As scripts write it, such as `bf16`, `BF16` or `torch.bfloat16`.
    pub fn as_written(text: &str) -> Self {
        let lower = text.trim().to_lowercase();
        match lower.trim_start_matches("torch.") {
            "fp32" | "float32" | "float" => Self::Fp32,
            "tf32" => Self::Tf32,
            "fp16" | "float16" | "half" => Self::Fp16,
            "bf16" | "bfloat16" => Self::Bf16,
            "fp64" | "float64" | "double" => Self::Fp64,
            _ => Self::Other(lower),
        }
    }

    /// Splits `baseline_time_torch_bf16` into `baseline_time_torch` and its precision.
    pub fn ending(stem: &str) -> Option<(&str, Self)> {
        let (rest, suffix) = stem.rsplit_once('_')?;
        let all = [Self::Fp32, Self::Tf32, Self::Bf16, Self::Fp16];
        Some((
            rest,
            all.into_iter()
                .find(|precision| precision.name() == suffix)?,
        ))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Fp32 => "fp32",
            Self::Tf32 => "tf32",
            Self::Fp16 => "fp16",
            Self::Bf16 => "bf16",
            Self::Fp64 => "fp64",
            Self::Other(name) => name,
        }
    }

    /// The type of its tensors.
    pub fn dtype(&self) -> Option<Dtype> {
        match self {
            Self::Fp32 | Self::Tf32 => Some(Dtype::Fp32),
            Self::Fp16 => Some(Dtype::Fp16),
            Self::Bf16 => Some(Dtype::Bf16),
            Self::Fp64 => Some(Dtype::Fp64),
            Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match Self::as_written(name) {
            Self::Other(_) => Err(format!(
                "{name:?} is no precision; use fp32, tf32, bf16, fp16 or fp64"
            )),
            known => Ok(known),
        }
    }
}

impl TryFrom<String> for Precision {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Precision> for String {
    fn from(precision: Precision) -> Self {
        precision.to_string()
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum L2Cache {
    Warm,
    Cold,
}

/// Absent members are not serialised, so that adding one later changes no stored fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// A host's name in titles. It is declared beside the conditions, but no run carries it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// For entries that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// In place of a precision: nothing was cast, so the module ran as it is written. It cannot be declared.
    #[serde(skip)]
    pub as_written: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub l2_cache: Option<L2Cache>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmups: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer: Option<String>,
}

/// One fact that two sets of conditions do not share.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub fact: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Difference {
    pub fn between(fact: &'static str, old: Option<String>, new: Option<String>) -> Option<Self> {
        (old != new).then_some(Self { fact, old, new })
    }

    pub fn is_known_on_both_sides(&self) -> bool {
        self.old.is_some() && self.new.is_some()
    }

    /// Whether the two were timed in different ways, so that their times say little about each other.
    pub fn is_of_protocol(&self) -> bool {
        self.is_known_on_both_sides() && matches!(self.fact, "l2_cache" | "warmups" | "timer")
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] =
            [&self.old, &self.new].map(|value| value.as_deref().unwrap_or("undeclared"));
        write!(f, "{} {old} → {new}", self.fact)
    }
}

impl Conditions {
    /// These, with the wider ones in place of those that they lack.
    pub fn or(self, wider: &Self) -> Self {
        let has_own_precision = self.has_precision();
        let wider = wider.clone();
        Self {
            label: self.label.or(wider.label),
            hardware: self.hardware.or(wider.hardware),
            precision: if has_own_precision {
                self.precision
            } else {
                wider.precision
            },
            as_written: if has_own_precision {
                self.as_written
            } else {
                wider.as_written
            },
            torch: self.torch.or(wider.torch),
            cuda: self.cuda.or(wider.cuda),
            driver: self.driver.or(wider.driver),
            l2_cache: self.l2_cache.or(wider.l2_cache),
            warmups: self.warmups.or(wider.warmups),
            timer: self.timer.or(wider.timer),
        }
    }

    /// These, without the facts that the others leave open.
    pub fn only_facts_of(&self, others: &Self) -> Self {
        let (own, others) = (self.clone(), others.clone());
        Self {
            label: others.label.and(own.label),
            hardware: others.hardware.and(own.hardware),
            precision: others.precision.and(own.precision),
            as_written: false,
            torch: others.torch.and(own.torch),
            cuda: others.cuda.and(own.cuda),
            driver: others.driver.and(own.driver),
            l2_cache: others.l2_cache.and(own.l2_cache),
            warmups: others.warmups.and(own.warmups),
            timer: others.timer.and(own.timer),
        }
    }

    pub fn has_precision(&self) -> bool {
        self.precision.is_some() || self.as_written
    }

    pub fn facts(&self) -> [(&'static str, Option<String>); 8] {
        [
            ("hardware", self.hardware.clone()),
            (
                "precision",
                self.precision.as_ref().map(Precision::to_string),
            ),
            ("torch", self.torch.clone()),
            ("cuda", self.cuda.clone()),
            ("driver", self.driver.clone()),
            ("l2_cache", self.l2_cache.map(|state| state.to_string())),
            ("warmups", self.warmups.map(|count| count.to_string())),
            ("timer", self.timer.clone()),
        ]
    }

    pub fn differences_to(&self, new: &Self) -> Vec<Difference> {
        let pairs = self.facts().into_iter().zip(new.facts());
        pairs
            .filter_map(|((fact, old), (_, new))| Difference::between(fact, old, new))
            .collect()
    }

    /// Checks what the manifests' schemas would refuse, and spells the timer one way.
    pub fn validate(&mut self) -> Result<(), String> {
        self.timer = self.timer.as_deref().map(timer_name);
        self.label = self.label.as_deref().map(redact_for_publishing);
        check_length("label", &self.label, 100)?;
        check_length("hardware", &self.hardware, 200)?;
        let names = [
            ("torch", &self.torch),
            ("cuda", &self.cuda),
            ("driver", &self.driver),
            ("timer", &self.timer),
        ];
        names
            .into_iter()
            .try_for_each(|(name, text)| check_length(name, text, 100))
    }
}

/// KernelBench calls its default timer `cuda_event`.
fn timer_name(text: &str) -> String {
    match text.trim().to_lowercase().replace(['-', ' '], "_") {
        name if name == "cuda_event" => CUDA_EVENTS.into(),
        name => name,
    }
}

pub fn check_length(name: &str, text: &Option<String>, most: usize) -> Result<(), String> {
    match text {
        Some(text) if text.trim().is_empty() || names::schema_length(text) > most => {
            Err(format!("`{name}` must have from 1 to {most} characters"))
        }
        _ => Ok(()),
    }
}
