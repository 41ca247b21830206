//! The templates and their filters. Every value is escaped, and has its credentials hidden.

use itertools::Itertools;
use minijinja::{AutoEscape, Environment, HtmlEscape, UndefinedBehavior, Value, escape_formatter};

use super::addresses::{experiment_page, host_id, incident_page, note_address, run_json, run_page};
use crate::analysis::record::interval_words;
use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::base::{secrets, words};
use crate::model::mode::Mode;

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

const TEMPLATES: [(&str, &str); 16] = embedded!(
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
    "incident.html",
    "notes.html",
    "experiment.html",
    "leaderboard.html",
    "chart.svg",
    "chart.css"
);
pub const ASSETS: [(&str, &str); 7] = embedded!(
    "style.css",
    "chart.css",
    "table.js",
    "page.js",
    "chart.js",
    "time-chart.js",
    "compare.js"
);

/// Changes with the look of the site, so that an upgrade writes it again.
pub fn fingerprint() -> Digest {
    Digest::of_value(&(env!("CARGO_PKG_VERSION"), TEMPLATES, ASSETS))
}

/// Lets a long name break after an underscore, a slash or a colon, rather than inside a word.
fn wrappable(name: &str) -> Value {
    let name = secrets::redact_for_publishing(name);
    let parts = name.split_inclusive(['_', '/', ':']);
    Value::from_safe_string(parts.map(HtmlEscape).join("<wbr>"))
}

pub fn mode_name(mode: &str) -> &str {
    if mode == Mode::EAGER.name() {
        "torch (eager)"
    } else {
        mode
    }
}

/// JSON that can stand in a script.
pub fn script_json(value: serde_json::Value) -> String {
    secrets::redact_json(value)
        .to_string()
        .replace('<', "\\u003c")
}

pub fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_formatter(|out, state, value| {
        let text = value.as_str().filter(|_| !value.is_safe());
        let redacted = text.map(|text| Value::from(secrets::redact_for_publishing(text)));
        escape_formatter(out, state, redacted.as_ref().unwrap_or(value))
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
    environment.add_filter("percent", words::percent);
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
    environment.add_filter("mode_name", |mode: &str| mode_name(mode).to_owned());
    // These are plain ASCII by construction, and escaping would spell their slashes as entities.
    for (name, page) in [
        ("host_id", host_id as fn(&str, &str) -> String),
        ("run_page", run_page),
        ("run_json", run_json),
        ("experiment_page", experiment_page),
    ] {
        environment.add_function(name, move |scope: &str, name: &str| {
            Value::from_safe_string(page(scope, name))
        });
    }
    for (name, page) in [
        ("incident_page", incident_page as fn(&str) -> String),
        ("note_address", note_address),
    ] {
        environment.add_function(name, move |id: &str| Value::from_safe_string(page(id)));
    }
    Ok(environment)
}
