//! How PyTorch ran a module, which only a timing file's name tells.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Each mode's name, its file's stem after `baseline_time_`, and its title.
const MODES: [(&str, &str, &str); 6] = [
    ("torch", "torch", "PyTorch eager"),
    (
        "torch-compile-inductor",
        "torch_compile_inductor_default",
        "torch.compile (inductor)",
    ),
    (
        "torch-compile-inductor-reduce-overhead",
        "torch_compile_inductor_reduce-overhead",
        "torch.compile (inductor, reduce-overhead)",
    ),
    (
        "torch-compile-inductor-max-autotune",
        "torch_compile_inductor_max-autotune",
        "torch.compile (inductor, max-autotune)",
    ),
    (
        "torch-compile-inductor-max-autotune-no-cudagraphs",
        "torch_compile_inductor_max-autotune-no-cudagraphs",
        "torch.compile (inductor, max-autotune-no-cudagraphs)",
    ),
    (
        "torch-compile-cudagraphs",
        "torch_compile_cudagraphs",
        "torch.compile (cudagraphs)",
    ),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Mode(usize);

impl Mode {
    pub const EAGER: Self = Self(0);
    pub const COUNT: usize = MODES.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// From a file's name without `.json`.
    pub fn of_stem(stem: &str) -> Option<Self> {
        let rest = stem.strip_prefix("baseline_time_")?;
        MODES
            .iter()
            .position(|(_, file, _)| *file == rest)
            .map(Self)
    }

    pub fn index(self) -> usize {
        self.0
    }

    pub fn name(self) -> &'static str {
        MODES[self.0].0
    }

    pub fn title(self) -> &'static str {
        MODES[self.0].2
    }

    pub fn interface(self) -> String {
        if self == Self::EAGER {
            "torch_eager".into()
        } else {
            self.name().replace('-', "_")
        }
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = MODES.map(|(name, ..)| name);
        let index = names.iter().position(|known| *known == name);
        index
            .map(Self)
            .ok_or_else(|| format!("{name:?} is no mode; use {}", names.join(", ")))
    }
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Mode> for &'static str {
    fn from(mode: Mode) -> Self {
        mode.name()
    }
}
