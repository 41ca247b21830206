//! The list of problems, and each problem's page.

use std::collections::{HashMap, HashSet, VecDeque};

use futures::{StreamExt, TryStreamExt};
use minijinja::context;

use super::addresses::problem_page;
use super::contents::Contents;
use super::coverage::Depth;
use super::pages::ProblemKey;
use super::run_lines::RunLine;
use super::site::Site;
use super::timeline::{self, EventSources, PastTiming, TipModule};
use crate::base::error::Result;
use crate::engine::{Query, query};
use crate::model::{faults, names};
use crate::tables::{Table, rows};

const TIMELINES: Query = query!("commands/report/timelines");

struct Writer<'a> {
    /// The newest runs of today's hosts.
    runs: HashMap<ProblemKey, Vec<&'a RunLine>>,
    tip_modules: HashMap<ProblemKey, Vec<TipModule>>,
    sources: EventSources<'a>,
}

pub async fn write(site: &mut Site, contents: &Contents<'_>) -> Result<()> {
    let (engine, coverage, pages) = (contents.engine, &contents.coverage, &contents.pages);
    let runs = coverage
        .down_to(Depth::Compared)
        .filter(|host| host.is_current || host.depth == Depth::RunPages)
        .flat_map(|host| &host.runs);
    let tip_modules: Vec<TipModule> = engine
        .dataset
        .rows_of_sources(&engine.snapshot, Table::TipModules)
        .await?;
    let writer = Writer {
        runs: pages.sort(runs, |run| (&run.level, &run.problem)),
        tip_modules: pages.sort(tip_modules, |module| (&module.level, &module.problem)),
        sources: EventSources::load(contents).await?,
    };
    let problems = pages.all();
    writer.list(site, Vec::from_iter(&problems))?;

    // A year of nights is millions of timings, so only one problem's are held at a time.
    let history = contents.paired_history().await?;
    let query = engine
        .query(&TIMELINES)
        .with("history", &history)
        .with("pages", &pages.relation()?);
    let mut batches = query.stream().await?.fuse();
    let mut held = VecDeque::<PastTiming>::new();
    // The timings come in the order of the problems. One whose revisions have been forgotten has none.
    for problem in &problems {
        let is_own = |timing: &PastTiming| timing.level == problem.0 && timing.page == problem.1;
        while held.back().is_none_or(is_own)
            && let Some(batch) = batches.try_next().await?
        {
            held.extend(rows::from_batch::<PastTiming>(&batch)?);
        }
        let own = held.partition_point(is_own);
        writer.page(site, problem, held.drain(..own).collect())?;
    }
    Ok(())
}

impl Writer<'_> {
    fn runs_of(&self, problem: &ProblemKey) -> &[&RunLine] {
        self.runs.get(problem).map_or(&[], Vec::as_slice)
    }

    fn list(&self, site: &mut Site, mut problems: Vec<&ProblemKey>) -> Result<()> {
        problems.sort_by_key(|key @ (level, problem)| {
            let is_gone = self.runs_of(key).is_empty();
            (level, names::problem_id(problem), is_gone)
        });
        let listed = problems.into_iter().map(|key @ (level, problem)| {
            context! {
                level,
                problem,
                problem_id => names::problem_id(problem),
                title => names::problem_title(problem),
                family => names::family(level, problem),
                runs => self.runs_of(key).len(),
            }
        });
        let problems = Vec::from_iter(listed);
        site.page("problems.html", "problems.html", context! { problems })
    }

    fn page(&self, site: &mut Site, key: &ProblemKey, timings: Vec<PastTiming>) -> Result<()> {
        let (level, problem) = key;
        let timings = without_repeated_failures(timings);
        let newest = timings.iter().rfind(|timing| timing.has_module);
        let mut tips = self.tip_modules.get(key).into_iter().flatten();
        let tip = tips.find(|module| newest.is_some_and(|newest| newest.source == module.source));
        let code = tip
            .and_then(|tip| tip.code_digest.as_deref())
            .or(newest.map(|newest| &*newest.code_key));
        let content = context! {
            level,
            problem,
            title => names::problem_title(problem),
            family => names::family(level, problem),
            runs => self.runs_of(key),
            known_faults => Vec::from_iter(faults::of_code(code)),
            timeline => timeline::of(key, &timings, tip, &self.sources),
        };
        site.page(&problem_page(level, problem), "problem.html", content)
    }
}

/// A failure stands in every revision until its file is written again.
fn without_repeated_failures(mut timings: Vec<PastTiming>) -> Vec<PastTiming> {
    let mut seen = HashSet::new();
    timings.retain(|one| {
        if one.has_passed() {
            return true;
        }
        let series = [&one.source, &one.host, &one.mode, &one.precision].map(String::clone);
        let outcome = (one.status as u8, one.mean_ms.map(f64::to_bits));
        seen.insert((series, one.code_key.clone(), outcome))
    });
    timings
}
