//! Renders pages. Every value is escaped, and no name from a file becomes a file name as it is.

use minijinja::{AutoEscape, Environment, HtmlEscape, UndefinedBehavior, Value, context};
use serde::Serialize;

use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::base::words;
use crate::engine::Engine;
use crate::model::names;
use crate::publish::folder::Staging;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

const TEMPLATES: [(&str, &str); 9] = embedded!(
    "base.html",
    "index.html",
    "host.html",
    "runs.html",
    "problems.html",
    "problem.html",
    "run.html",
    "chart.svg",
    "chart.css"
);
const ASSETS: [(&str, &str); 3] = embedded!("style.css", "chart.css", "table.js");

/// A readable start, and a hash that keeps apart the names that share it.
fn page_name(folder: &str, scope: &str, name: &str) -> String {
    let slug: String = names::slug(name).chars().take(60).collect();
    format!("{folder}/{slug}-{}", &Digest::of_value(&(scope, name)).hex()[..16])
}

/// Whether a file is one that a report writes, by its name.
pub fn is_report_name(path: &str) -> bool {
    let stem = path.strip_suffix(".html").or(path.strip_suffix(".json")).unwrap_or_default();
    let ends_in_hash = stem
        .rsplit_once('-')
        .is_some_and(|(_, hash)| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let is_asset = ASSETS.iter().any(|(name, _)| path.strip_prefix("assets/") == Some(name));
    is_asset
        || (ends_in_hash && path.contains('/'))
        || ["index.html", "runs.html", "problems.html"].contains(&path)
}

pub fn host_page(source: &str, host: &str) -> String {
    page_name("hosts", source, host) + ".html"
}

pub fn problem_page(level: &str, problem: &str) -> String {
    page_name("problems", "", &format!("{level}/{problem}")) + ".html"
}

pub fn run_page(source: &str, external_id: &str) -> String {
    page_name("runs", source, external_id) + ".html"
}

pub fn run_json(source: &str, external_id: &str) -> String {
    page_name("runs", source, external_id) + ".json"
}

/// Lets a long name break after an underscore or a slash, rather than inside a word.
fn wrappable(name: &str) -> Value {
    let parts: Vec<String> =
        name.split_inclusive(['_', '/']).map(|part| HtmlEscape(part).to_string()).collect();
    Value::from_safe_string(parts.join("<wbr>"))
}

pub fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    for (name, source) in TEMPLATES {
        environment.add_template(name, source).context("a template is wrong")?;
    }
    environment.add_filter("digits", |value: Option<f64>| value.map_or("–".into(), words::three_digits));
    environment.add_filter("grouped", |value: i64| words::grouped(value));
    environment.add_filter("count", |value: i64, noun: &str| words::count(value, noun));
    environment.add_filter("short", |id: &str| words::short(id.trim_start_matches("sha256:")).to_owned());
    environment.add_filter("day", |time: Option<&str>| {
        time.and_then(|time| time.get(..10)).unwrap_or("not known").to_owned()
    });
    environment.add_filter("wrappable", wrappable);
    // These are plain ASCII by construction, and escaping would spell their slashes as entities.
    for (name, page) in [
        ("host_page", host_page as fn(&str, &str) -> String),
        ("problem_page", problem_page),
        ("run_page", run_page),
        ("run_json", run_json),
    ] {
        environment
            .add_function(name, move |scope: &str, name: &str| Value::from_safe_string(page(scope, name)));
    }
    Ok(environment)
}

pub struct Site {
    templates: Environment<'static>,
    pub staging: Staging,
}

impl Site {
    pub fn new(engine: &Engine) -> Result<Self> {
        let (mut templates, mut staging) = (environment()?, Staging::new()?);
        templates.add_global("snapshot", engine.snapshot.number);
        templates.add_global("committed", words::moment(engine.snapshot.committed_at));
        templates.add_global("min_effect", format!("{}%", (engine.min_effect * 1e4).round() / 100.0));
        for (name, content) in ASSETS {
            staging.add(&format!("assets/{name}"), content)?;
        }
        Ok(Self { templates, staging })
    }

    pub fn page(&mut self, path: &str, template: &str, content: impl Serialize) -> Result<()> {
        let root = Value::from_safe_string("../".repeat(path.matches('/').count()));
        let content = context! { root, ..Value::from_serialize(content) };
        let html = self.templates.get_template(template).and_then(|template| template.render(content));
        self.staging.add(path, html.context(format_args!("cannot render {path}"))?)
    }
}
