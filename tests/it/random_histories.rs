//! Random histories beside a simple model of what was timed when.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::github::GitHub;
use crate::support::{EAGER, Lab, Tree, module};

const PROBLEMS: usize = 3;

/// One timing. No two have the same mean, unless a file moved.
#[derive(Clone, PartialEq)]
struct Timing {
    mean: u32,
    day: u32,
    size: usize,
    driver: u32,
}

#[derive(Clone, Default)]
struct Host {
    timings: Vec<Timing>,
    driver: u32,
    is_broken: bool,
}

/// What a commit holds.
#[derive(Clone, Default)]
struct State {
    hosts: BTreeMap<String, Host>,
    size: usize,
}

struct Model {
    random: Rng,
    tree: Tree,
    day: u32,
    timings_taken: u32,
    state: State,
    /// The states of the branch's own commits.
    past: Vec<State>,
    measurements: BTreeSet<String>,
    /// By host, the timings of its file's last readable version.
    standing: BTreeMap<String, Vec<Timing>>,
}

fn row(host: &str, timing: &Timing) -> String {
    format!(
        "{host},{}.0,{},\"fp32[{},3]\",{}",
        timing.mean, timing.day, timing.size, timing.driver
    )
}

impl Model {
    /// Times one problem of a host, or all.
    fn time(&mut self, name: &str, only: Option<usize>) {
        let host = self.state.hosts.entry(name.into()).or_default();
        let problems = only
            .filter(|_| !host.is_broken && !host.timings.is_empty())
            .map_or(0..PROBLEMS, |only| only..only + 1);
        host.is_broken = false;
        for problem in problems {
            self.timings_taken += 1;
            let timing = Timing {
                mean: self.timings_taken,
                day: self.day,
                size: self.state.size,
                driver: host.driver,
            };
            self.measurements.insert(row(name, &timing));
            host.timings.resize(PROBLEMS, timing.clone());
            host.timings[problem] = timing;
        }
    }

    fn commit(&mut self) {
        let hosts = &self.state.hosts;
        self.standing.retain(|name, _| hosts.contains_key(name));
        for (name, host) in hosts.iter().filter(|(_, host)| !host.is_broken) {
            self.standing.insert(name.clone(), host.timings.clone());
        }
        let _ = std::fs::remove_dir_all(self.tree.0.join("results"));
        for id in 1..=PROBLEMS {
            self.tree
                .module(id, &format!("# {}\n{}", self.day, module(self.state.size)));
        }
        for (name, host) in &self.state.hosts {
            self.tree.means(
                name,
                EAGER,
                &Vec::from_iter(host.timings.iter().map(|timing| f64::from(timing.mean))),
            );
            self.tree.write(
                &format!("results/timing/{name}/host.toml"),
                format!("driver = '{}'", host.driver),
            );
            if host.is_broken {
                self.tree.write(
                    &format!("results/timing/{name}/{EAGER}"),
                    format!("{{ cut off on day {}", self.day),
                );
            }
        }
        self.tree
            .write("results/timing/day", self.day.to_string())
            .commit(self.day);
        self.day += 1;
    }

    fn time_on_two_branches(&mut self, [ours, theirs]: [&str; 2]) {
        let base = self.state.clone();
        self.tree.git(&["checkout", "-q", "-B", "side"]);
        self.time(theirs, None);
        self.commit();
        // A commit that is no revision, so that the merge's parent must be looked for.
        self.tree
            .write("README.md", self.day.to_string())
            .commit(self.day - 1);
        let side = std::mem::replace(&mut self.state, base);
        self.tree.git(&["checkout", "-q", "main"]);
        self.time(ours, None);
        self.commit();
        self.tree
            .git(&["merge", "-q", "--no-commit", "-s", "ours", "side"]);
        self.state
            .hosts
            .insert(theirs.into(), side.hosts[theirs].clone());
    }

    fn rename(&mut self, name: &str) {
        let (new_name, mut host) = (
            format!("host{}", self.day),
            self.state.hosts.remove(name).unwrap(),
        );
        for timing in &mut host.timings {
            (timing.day, timing.driver) = (self.day, host.driver);
            self.measurements.insert(row(&new_name, timing));
        }
        self.state.hosts.insert(new_name, host);
    }

    fn step(&mut self) {
        let mut names: Vec<String> = self.state.hosts.keys().cloned().collect();
        self.random.shuffle(&mut names);
        let host = self.state.hosts.get_mut(&names[0]).unwrap();
        match self.random.u32(0..9) {
            0 => host.is_broken = true,
            1 => host.is_broken = false,
            2 => host.driver = self.day,
            3 if !host.is_broken => self.rename(&names[0]),
            4 => self.state.size += 1,
            5 => self.state = self.past[self.random.usize(..self.past.len())].clone(),
            6 => self.time_on_two_branches([&names[0], &names[1]]),
            _ => {
                let only = self.random.bool().then(|| self.random.usize(..PROBLEMS));
                self.time(&names[0], only);
            }
        }
        self.commit();
        self.past.push(self.state.clone());
    }

    fn assert_agrees(&self, lab: &Lab, dataset: &str) {
        let select = "SELECT host, mean_ms, date_part('day', recorded_at), timed_inputs, driver";
        let sorted = |table: &str| {
            let mut rows = lab.rows_in(
                dataset,
                &format!("{select} FROM {table} JOIN environments USING (environment_digest)"),
            );
            rows.sort();
            rows
        };
        assert_eq!(
            sorted("measurements"),
            Vec::from_iter(self.measurements.clone()),
            "{dataset}"
        );
        let at_head: BTreeSet<String> = self
            .standing
            .iter()
            .flat_map(|(name, timings)| timings.iter().map(|timing| row(name, timing)))
            .collect();
        assert_eq!(sorted("runs"), Vec::from_iter(at_head), "{dataset}");
        let ids = "SELECT count(DISTINCT measurement_id), count(DISTINCT concat(measurement_id, host, mean_ms)) FROM run_history";
        assert_eq!(
            lab.rows_in(dataset, ids),
            [format!("{0},{0}", self.measurements.len())]
        );
    }
}

fn check(seed: u64) {
    let mut lab = Lab::new();
    let state = State {
        size: 1,
        ..State::default()
    };
    let (random, tree, measurements) = (Rng::with_seed(seed), lab.tree("t"), BTreeSet::new());
    let mut model = Model {
        random,
        tree,
        day: 1,
        timings_taken: 0,
        state,
        past: Vec::new(),
        measurements,
        standing: BTreeMap::new(),
    };
    model.time("a", None);
    model.time("b", None);
    model.commit();
    model.past.push(model.state.clone());
    lab.variables
        .insert("GITHUB_API_URL", GitHub::serve(lab.tree("t")).url.clone());
    while model.day < 16 {
        model.step();
        lab.ingest(
            "github:o/r",
            &["--dataset", "in-steps", "--keep-going", "--no-manifests"],
        );
    }
    lab.ingest("git:t", &["--dataset", "at-once", "--keep-going"]);
    model.assert_agrees(&lab, "in-steps");
    model.assert_agrees(&lab, "at-once");
    let graph =
        "SELECT revision, array_to_string(parent_revisions, ' ') FROM revisions ORDER BY seq";
    assert_eq!(
        lab.rows_in("in-steps", graph),
        lab.rows_in("at-once", graph)
    );
}

#[test]
fn measurements_equal_the_models() {
    check(1);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn measurements_equal_the_models_on_more_seeds() {
    (2..14).for_each(check);
}
