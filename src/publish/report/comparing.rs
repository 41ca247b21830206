//! The data from which a browser compares any two hosts.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;

use super::addresses::{host_data, host_id};
use super::coverage::{Coverage, Host, HostKey};
use super::pages::Pages;
use super::run_lines::RunLine;
use super::site::Site;
use super::templates::script_json;
use crate::base::error::Result;
use crate::base::words::day;
use crate::model::states::Status;

/// A script and not JSON, since a page that is opened from a folder may load nothing else.
pub fn write_data(site: &mut Site, host: &Host<'_>, pages: &Pages) -> Result<()> {
    let run = |run: &RunLine| {
        json!({
            "mode": run.mode,
            "level": run.level,
            "problem": run.problem,
            "page": pages.address(&run.level, &run.problem),
            "status": run.status,
            "mean": run.mean_ms,
            "unstalled": run.unstalled_ms,
            "margin": run.margin_ms,
            "precision": run.precision,
            "code": run.code_key,
            "hasModule": run.has_module,
            "gpu": run.hardware,
            "recorded": day(run.recorded_at.unwrap_or(run.observed_at)),
            "isDated": run.recorded_at.is_some(),
            "drift": run.drift,
            "protocol": { "L2 cache": run.l2_cache, "warm-ups": run.warmups, "timer": run.timer },
        })
    };
    let (source, name) = (host.at.source, &host.name);
    let runs = Vec::from_iter(host.runs.iter().map(run));
    let data = json!({ "id": host_id(source, name), "source": source, "name": name, "runs": runs });
    let script = format!("kernlakeHostLoaded({});\n", script_json(data));
    site.staging.add(&host_data(source, name), script)
}

/// What two runs must share to be alike. What need not be shared is left empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness<'a> {
    mode: &'a str,
    level: &'a str,
    problem: &'a str,
    code: &'a str,
    precision: &'a str,
}

/// Finds for each host one that is worth comparing it with, without trying every pair.
pub struct Partners<'a>(HashMap<Likeness<'a>, Vec<&'a HostKey>>);

impl<'a> Partners<'a> {
    /// From what pairs to what only shares a name, which at least lets the page say why nothing pairs.
    fn likenesses(run: &'a RunLine) -> [Likeness<'a>; 3] {
        let exact = Likeness {
            mode: &run.mode,
            level: &run.level,
            problem: &run.problem,
            code: &run.code_key,
            precision: &run.precision,
        };
        let same_code = Likeness {
            precision: "",
            ..exact
        };
        let same_name = Likeness {
            code: "",
            ..same_code
        };
        [exact, same_code, same_name]
    }

    pub fn new(coverage: &'a Coverage<'_>) -> Self {
        let mut holders: HashMap<_, Vec<&HostKey>> = HashMap::new();
        let hosts = coverage.hosts.iter();
        for (key, host) in hosts.sorted_by_key(|(_, host)| !host.is_current) {
            let passed = host.runs.iter().filter(|run| run.status == Status::Passed);
            for likeness in passed.flat_map(Self::likenesses) {
                // Of two, at least one is another host.
                let hosts = holders.entry(likeness).or_default();
                if hosts.len() < 2 && !hosts.contains(&key) {
                    hosts.push(key);
                }
            }
        }
        Self(holders)
    }

    pub fn of(&self, host: &HostKey, runs: &'a [RunLine]) -> Option<&'a HostKey> {
        (0..3).find_map(|closeness| {
            let others = runs.iter().filter_map(|run| {
                let holders = self.0.get(&Self::likenesses(run)[closeness])?;
                holders.iter().copied().find(|other| *other != host)
            });
            let shared = others.counts().into_iter();
            let (other, _) = shared.max_by_key(|(other, runs)| (*runs, *other))?;
            Some(other)
        })
    }
}
