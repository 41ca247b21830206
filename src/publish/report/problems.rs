//! The list of problems, and each problem's page.

use std::collections::{HashMap, HashSet};

use futures::TryStreamExt;
use minijinja::context;

use super::addresses::problem_page;
use super::contents::Contents;
use super::coverage::Depth;
use super::pages::ProblemKey;
use super::run_lines::RunLine;
use super::site::Site;
use super::timeline::{EventSources, PastTiming, Timeline, TipModule};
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
    let mut unwritten = pages.all();
    writer.list(site, Vec::from_iter(&unwritten))?;

    // A year of nights is millions of timings, so only one problem's are held at a time.
    let history = contents.paired_history().await?;
    let query = engine
        .query(&TIMELINES)
        .with("history", &history)
        .with("pages", &pages.relation()?);
    let mut batches = query.stream().await?;
    let mut write_held = |held: Vec<PastTiming>| {
        let Some(first) = held.first() else {
            return Ok(());
        };
        let problem = (first.level.clone(), first.page.clone());
        unwritten.remove(&problem);
        writer.page(site, &problem, held)
    };
    let mut held = Vec::<PastTiming>::new();
    while let Some(batch) = batches.try_next().await? {
        for timing in rows::from_batch::<PastTiming>(&batch)? {
            if held
                .last()
                .is_some_and(|last| last.level != timing.level || last.page != timing.page)
            {
                write_held(std::mem::take(&mut held))?;
            }
            held.push(timing);
        }
    }
    write_held(held)?;
    // These were recorded in revisions that have been forgotten.
    unwritten
        .iter()
        .try_for_each(|problem| writer.page(site, problem, Vec::new()))
}

impl Writer<'_> {
    fn runs_of(&self, problem: &ProblemKey) -> &[&RunLine] {
        self.runs.get(problem).map_or(&[], Vec::as_slice)
    }

    fn list(&self, site: &mut Site, mut problems: Vec<&ProblemKey>) -> Result<()> {
        problems.sort_by_key(|key @ (level, problem)| {
            (
                level,
                names::problem_id(problem),
                self.runs_of(key).is_empty(),
            )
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
        site.page(
            "problems.html",
            "problems.html",
            context! { problems => Vec::from_iter(listed) },
        )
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
            timeline => Timeline::new(key, &timings, tip, &self.sources),
        };
        site.page(&problem_page(level, problem), "problem.html", content)
    }
}

/// A failure stands in every revision until its file is written again.
fn without_repeated_failures(mut timings: Vec<PastTiming>) -> Vec<PastTiming> {
    let mut seen = HashSet::new();
    timings.retain(|one| {
        let failure = || {
            (
                [
                    &one.source,
                    &one.host,
                    &one.mode,
                    &one.precision,
                    &one.code_key,
                ]
                .map(String::clone),
                one.status as u8,
                one.mean_ms.map(f64::to_bits),
            )
        };
        one.has_passed() || seen.insert(failure())
    });
    timings
}
