//! The data from which a browser compares any two hosts.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::addresses::{host_data, host_id};
use super::coverage::Coverage;
use super::run_lines::RunLine;
use super::site::Site;
use super::templates::script_json;
use crate::base::error::Result;
use crate::base::words::day;
use crate::model::states::Status;

/// A script and not JSON, since a page that is opened from a folder may load nothing else.
pub fn write_data(site: &mut Site, source: &str, host: &str, runs: &[RunLine]) -> Result<()> {
    let run = |run: &RunLine| {
        json!({
            "mode": run.mode,
            "level": run.level,
            "problem": run.problem,
            "page": site.pages.address(&run.level, &run.problem),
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
    let data = json!({ "id": host_id(source, host), "source": source, "name": host, "runs": Vec::from_iter(runs.iter().map(run)) });
    site.staging.add(
        &host_data(source, host),
        format!("kernlakeHostLoaded({});\n", script_json(data)),
    )
}

type HostName<'a> = (&'a str, &'a str);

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
pub struct Partners<'a>(HashMap<Likeness<'a>, Vec<HostName<'a>>>);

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

    pub fn new(coverage: &Coverage<'_>, lines: &'a [RunLine]) -> Self {
        let mut passed: Vec<&RunLine> = lines
            .iter()
            .filter(|run| run.status == Status::Passed)
            .collect();
        passed.sort_by_cached_key(|run| {
            !coverage
                .hosts
                .get(&(run.source.clone(), run.host.clone()))
                .is_some_and(|host| host.is_current)
        });
        let mut holders: HashMap<_, Vec<HostName<'a>>> = HashMap::new();
        for run in passed {
            for likeness in Self::likenesses(run) {
                // Of two, at least one is another host.
                let (hosts, own) = (
                    holders.entry(likeness).or_default(),
                    (&*run.source, &*run.host),
                );
                if hosts.len() < 2 && !hosts.contains(&own) {
                    hosts.push(own);
                }
            }
        }
        Self(holders)
    }

    pub fn of(&self, runs: &'a [RunLine]) -> Option<HostName<'a>> {
        (0..3).find_map(|closeness| {
            let mut shared: BTreeMap<HostName<'a>, usize> = BTreeMap::new();
            for run in runs {
                let holders = self
                    .0
                    .get(&Self::likenesses(run)[closeness])
                    .into_iter()
                    .flatten();
                if let Some(other) = holders
                    .copied()
                    .find(|other| *other != (&*run.source, &*run.host))
                {
                    *shared.entry(other).or_default() += 1;
                }
            }
            shared
                .into_iter()
                .max_by_key(|(_, runs)| *runs)
                .map(|(other, _)| other)
        })
    }
}
