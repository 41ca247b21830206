//! A site that is being written, and the links between its pages.

use std::collections::HashSet;

use minijinja::{Environment, Value, context};
use serde::Serialize;

use super::addresses::host_page;
use super::coverage::{Coverage, Depth, HostKey};
use super::pages::Pages;
use super::templates::{ASSETS, environment};
use crate::analysis::record::STALE_DAYS;
use crate::base::error::{Context, Result};
use crate::base::words;
use crate::engine::Engine;
use crate::publish::folder::Staging;
use crate::tables::Table;

pub fn has_experiments(engine: &Engine) -> bool {
    engine
        .snapshot
        .evals
        .values()
        .any(|source| !source.experiments.is_empty())
}

/// Each gives nothing for what has no page.
fn add_links(templates: &mut Environment<'static>, coverage: &Coverage<'_>, pages: Pages) {
    let link = |address: Option<String>| address.map_or(Value::from(()), Value::from_safe_string);
    let hosts_with = |has: fn(Depth) -> bool| -> HashSet<HostKey> {
        let hosts = coverage.hosts.iter().filter(|(_, host)| has(host.depth));
        hosts.map(|(key, _)| key.clone()).collect()
    };
    let with_page = hosts_with(Depth::has_page);
    templates.add_function("host_page", move |source: &str, host: &str| {
        let has_page = with_page.contains(&(source.into(), host.into()));
        link(has_page.then(|| host_page(source, host)))
    });
    let with_run_pages = hosts_with(|depth| depth == Depth::RunPages);
    templates.add_function("has_run_pages", move |source: &str, host: &str| {
        with_run_pages.contains(&(source.into(), host.into()))
    });
    templates.add_function("problem_page", move |level: &str, problem: &str| {
        link(pages.address(level, problem))
    });
}

pub struct Site {
    templates: Environment<'static>,
    pub staging: Staging,
}

impl Site {
    pub fn new(engine: &Engine, coverage: &Coverage<'_>, pages: &Pages) -> Result<Self> {
        let (mut templates, mut staging) = (environment()?, Staging::new()?);
        templates.add_global("snapshot", engine.snapshot.number);
        templates.add_global("committed", words::moment(engine.snapshot.committed_at));
        templates.add_global("min_effect", engine.min_effect);
        let percent = (engine.min_effect * 1e4).round() / 100.0;
        templates.add_global("min_effect_percent", format!("{percent}%"));
        templates.add_global("stale_days", STALE_DAYS);
        templates.add_global("has_leaderboard", has_experiments(engine));
        let notes = engine.snapshot.files(Table::Notes);
        templates.add_global("has_notes", notes.iter().any(|file| file.rows > 0));
        templates.add_global("names_sources", coverage.names_sources);
        add_links(&mut templates, coverage, pages.clone());
        for (name, content) in ASSETS {
            staging.add(&format!("assets/{name}"), content)?;
        }
        Ok(Self { templates, staging })
    }

    pub fn page(&mut self, path: &str, template: &str, content: impl Serialize) -> Result<()> {
        let root = Value::from_safe_string("../".repeat(path.matches('/').count()));
        let content = context! { root, ..Value::from_serialize(content) };
        let html = self
            .templates
            .get_template(template)
            .and_then(|template| template.render(content));
        self.staging
            .add(path, html.context(format_args!("cannot render {path}"))?)
    }
}
