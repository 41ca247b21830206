//! `kernlake leaderboard`

use std::path::PathBuf;

use super::global::GlobalFlags;
use super::output::standings::{write_csv, write_latex, write_markdown, write_plain};
use super::output::terminal;
use super::reading::AtSnapshot;
use super::score::{CountingFlags, write_plot};
use crate::analysis::level_name;
use crate::analysis::score::leaderboard::{self, Filter};
use crate::analysis::score::scoring::Counting;
use crate::base::error::{Error, Result};
use crate::publish::report::curves::{self, Curves};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layout {
    Table,
    Csv,
    Markdown,
    Latex,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the experiments with this name, or a pattern such as 'qwen*'. It may be given several times
    #[arg(long, value_name = "NAME")]
    experiment: Vec<String>,
    /// Only this folder of experiments
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only this level: 3 or level3
    #[arg(long)]
    level: Option<String>,
    /// Only against this mode of the baseline
    #[arg(long)]
    mode: Option<String>,
    /// Count only the problems that every experiment of a level evaluated
    #[arg(long)]
    common: bool,
    #[command(flatten)]
    counting: CountingFlags,
    /// LaTeX needs the booktabs package
    #[arg(long, default_value = "table")]
    format: Layout,
    /// Draw each experiment's fast_p curve into an SVG file, against --mode or else eager
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let engine = self.at.engine(global, &Default::default()).await?;
        let filter = Filter {
            source: self.source,
            experiments: self.experiment,
            level: self.level.as_deref().map(level_name),
            mode: self.mode,
        };
        let counting = Counting {
            common: self.common,
            ..self.counting.counting()
        };
        let (board, scoring) = leaderboard::leaderboard(&engine, &filter, &counting).await?;
        terminal::remarks("warning", &board.warnings);
        let Some(first_mode) = board
            .rows
            .iter()
            .map(|row| &row.mode)
            .min_by_key(|mode| mode.len())
        else {
            return Err(Error::failed(
                "no experiment has a problem that counts and has a baseline",
            ));
        };
        if let Some(path) = &self.plot {
            let mut shares = scoring.fast_p(&curves::thresholds()).await?;
            shares.retain(|share| share.mode == *first_mode);
            let has_one_level = shares.iter().all(|share| share.level == shares[0].level);
            let levels = if has_one_level {
                format!(" of {}", shares[0].level)
            } else {
                String::new()
            };
            let curves = Curves::new(
                &format!("fast_p{levels} against {first_mode}"),
                &shares,
                |share| board.caption(share),
            );
            write_plot(path, &curves)?;
        }
        terminal::present(
            &board,
            self.json,
            match self.format {
                Layout::Table => write_plain,
                Layout::Csv => write_csv,
                Layout::Markdown => write_markdown,
                Layout::Latex => write_latex,
            },
        )
    }
}
