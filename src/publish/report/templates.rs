//! Renders pages. Every value is escaped and has its credentials hidden, and no name from a file becomes a file name as it is.

use minijinja::{
    AutoEscape, Environment, HtmlEscape, UndefinedBehavior, Value, context, escape_formatter,
};
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Arc;

use super::coverage::{Coverage, Depth};
use super::leaderboard;
use super::problems::Pages;
use crate::analysis::record::{STALE_DAYS, interval_words};
use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::base::{secrets, words};
use crate::engine::Engine;
use crate::model::mode::Mode;
use crate::model::names;
use crate::publish::folder::Staging;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

const TEMPLATES: [(&str, &str); 13] = embedded!(
    "base.html",
    "parts.html",
    "index.html",
    "host.html",
    "compare.html",
    "runs.html",
    "problems.html",
    "problem.html",
    "run.html",
    "incidents.html",
    "leaderboard.html",
    "chart.svg",
    "chart.css"
);
const ASSETS: [(&str, &str); 6] = embedded!(
    "style.css",
    "chart.css",
    "table.js",
    "page.js",
    "chart.js",
    "compare.js"
);

/// Changes with the look of the site, so that an upgrade writes it again.
pub fn fingerprint() -> Digest {
    Digest::of_value(&(env!("CARGO_PKG_VERSION"), TEMPLATES, ASSETS))
}

/// A readable start, and a hash that keeps apart the names that share it.
fn page_name(scope: &str, name: &str) -> String {
    let slug: String = names::slug(name).chars().take(60).collect();
    format!("{slug}-{}", &Digest::of_value(&(scope, name)).hex()[..16])
}

pub fn host_id(source: &str, host: &str) -> String {
    page_name(source, host)
}

pub fn host_page(source: &str, host: &str) -> String {
    format!("hosts/{}.html", host_id(source, host))
}

pub fn host_data(source: &str, host: &str) -> String {
    format!("data/{}.js", host_id(source, host))
}

pub fn problem_page(level: &str, problem: &str) -> String {
    format!(
        "problems/{}.html",
        page_name("", &format!("{level}/{problem}"))
    )
}

pub fn run_page(source: &str, external_id: &str) -> String {
    format!("runs/{}.html", page_name(source, external_id))
}

pub fn run_json(source: &str, external_id: &str) -> String {
    format!("runs/{}.json", page_name(source, external_id))
}

/// Lets a long name break after an underscore, a slash or a colon, rather than inside a word.
fn wrappable(name: &str) -> Value {
    let name = secrets::redact_for_publishing(name);
    let parts: Vec<String> = name
        .split_inclusive(['_', '/', ':'])
        .map(|part| HtmlEscape(part).to_string())
        .collect();
    Value::from_safe_string(parts.join("<wbr>"))
}

pub fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_formatter(|out, state, value| {
        match value.as_str().filter(|_| !value.is_safe()) {
            Some(text) => escape_formatter(
                out,
                state,
                &Value::from(secrets::redact_for_publishing(text)),
            ),
            None => escape_formatter(out, state, value),
        }
    });
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    for (name, source) in TEMPLATES {
        environment
            .add_template(name, source)
            .context("a template is wrong")?;
    }
    environment.add_filter("digits", |value: Option<f64>| {
        value.map_or("–".into(), words::three_digits)
    });
    environment.add_filter("grouped", |value: i64| words::grouped(value));
    environment.add_filter("count", |value: i64, noun: &str| words::count(value, noun));
    environment.add_filter("short", |id: &str| {
        words::short(id.trim_start_matches("sha256:")).to_owned()
    });
    environment.add_filter("day", |time: Option<&str>| {
        time.and_then(|time| time.get(..10))
            .unwrap_or("not known")
            .to_owned()
    });
    environment.add_filter("wrappable", wrappable);
    environment.add_filter("interval", |low: Option<i64>, high: Option<i64>| {
        interval_words([low, high]).unwrap_or("–".into())
    });
    environment.add_filter("mode_name", |mode: &str| {
        if mode == Mode::EAGER.name() {
            "torch (eager)"
        } else {
            mode
        }
        .to_owned()
    });
    // These are plain ASCII by construction, and escaping would spell their slashes as entities.
    for (name, page) in [
        ("host_id", host_id as fn(&str, &str) -> String),
        ("run_page", run_page),
        ("run_json", run_json),
    ] {
        environment.add_function(name, move |scope: &str, name: &str| {
            Value::from_safe_string(page(scope, name))
        });
    }
    Ok(environment)
}

/// Each gives nothing for what has no page.
fn add_links(templates: &mut Environment<'static>, coverage: &Coverage<'_>, pages: Pages) {
    let link = |address: Option<String>| address.map_or(Value::from(()), Value::from_safe_string);
    let depths: HashMap<_, Depth> = coverage
        .hosts
        .iter()
        .map(|(key, host)| (key.clone(), host.depth))
        .collect();
    let reaches = Arc::new(move |source: &str, host: &str, depth| {
        depths.get(&(source.into(), host.into())) >= Some(&depth)
    });
    let has_page = reaches.clone();
    templates.add_function("host_page", move |source: &str, host: &str| {
        link(has_page(source, host, Depth::HostPage).then(|| host_page(source, host)))
    });
    templates.add_function("has_run_pages", move |source: &str, host: &str| {
        reaches(source, host, Depth::RunPages)
    });
    templates.add_function("problem_page", move |level: &str, problem: &str| {
        link(pages.address(level, problem))
    });
}

pub struct Site {
    templates: Environment<'static>,
    pub staging: Staging,
    pub pages: Pages,
    /// Whether a host's name needs its source's beside it.
    pub names_sources: bool,
}

impl Site {
    pub fn new(engine: &Engine, coverage: &Coverage<'_>, pages: &Pages) -> Result<Self> {
        let (mut templates, mut staging) = (environment()?, Staging::new()?);
        templates.add_global("snapshot", engine.snapshot.number);
        templates.add_global("committed", words::moment(engine.snapshot.committed_at));
        templates.add_global("min_effect", engine.min_effect);
        templates.add_global(
            "min_effect_percent",
            format!("{}%", (engine.min_effect * 1e4).round() / 100.0),
        );
        templates.add_global("stale_days", STALE_DAYS);
        templates.add_global("has_leaderboard", leaderboard::has_experiments(engine));
        let names_sources = engine.snapshot.sources.len() > 1;
        templates.add_global("names_sources", names_sources);
        add_links(&mut templates, coverage, pages.clone());
        for (name, content) in ASSETS {
            staging.add(&format!("assets/{name}"), content)?;
        }
        Ok(Self {
            templates,
            staging,
            pages: pages.clone(),
            names_sources,
        })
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
