//! The flags that reading commands share.

use super::global::GlobalFlags;
use super::output::terminal;
use crate::base::error::Result;
use crate::engine::{DEFAULT_MIN_EFFECT, Engine, Options};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Layout {
    Table,
    Markdown,
}

#[derive(clap::Args)]
pub struct FormatFlags {
    /// Markdown suits a comment on a pull request, a job's summary or a chat message
    #[arg(long, default_value = "table")]
    pub format: Layout,
    /// Print JSON, with every row
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct AtSnapshot {
    /// Read this snapshot, not the newest
    #[arg(long, value_name = "N", display_order = 101)]
    pub snapshot: Option<u64>,
}

#[derive(clap::Args)]
pub struct AnalysisFlags {
    #[command(flatten)]
    pub at: AtSnapshot,
    #[command(flatten)]
    pub effect: MinEffectFlag,
}

#[derive(clap::Args)]
pub struct MinEffectFlag {
    /// The smallest difference that counts as faster or slower, as 0.05 or 5%
    #[arg(long, value_name = "E", default_value_t = DEFAULT_MIN_EFFECT, value_parser = effect, display_order = 102)]
    min_effect: f64,
}

fn effect(text: &str) -> Result<f64, String> {
    let (number, whole) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |percent| (percent, 100.0));
    let effect = number
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && *number >= 0.0);
    effect
        .map(|number| number / whole)
        .ok_or_else(|| "give a share such as 0.05, or a percentage such as 5%".into())
}

impl AtSnapshot {
    pub async fn engine(&self, global: &GlobalFlags, options: &Options) -> Result<Engine> {
        let dataset = global.open()?;
        let snapshot = dataset.snapshot(self.snapshot).await?;
        Engine::new(dataset, snapshot, &global.engine_options(options)).await
    }
}

impl MinEffectFlag {
    pub fn options(&self) -> Options {
        if self.min_effect >= 1.0 {
            terminal::remark(
                "notice",
                &format!("the minimum effect is {}%", self.min_effect * 100.0),
            );
        }
        Options {
            min_effect: self.min_effect,
            ..Options::default()
        }
    }
}

impl AnalysisFlags {
    pub async fn engine(&self, global: &GlobalFlags) -> Result<Engine> {
        self.at.engine(global, &self.effect.options()).await
    }
}
