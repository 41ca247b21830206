//! Where each page lies in the site. No name from a file becomes a file name as it is.

use crate::base::digest::Digest;
use crate::model::names;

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

pub fn incident_page(id: &str) -> String {
    format!("incidents/{}.html", names::slug(id))
}

pub fn experiment_page(source: &str, experiment: &str) -> String {
    format!("experiments/{}.html", page_name(source, experiment))
}

pub fn note_address(id: &str) -> String {
    format!("notes.html#note-{}", names::slug(id))
}
