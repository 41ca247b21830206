//! A lab that times, rewrites, forks, withdraws and publishes at random, beside a model of what it has measured.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::story::{PROBLEMS, Story};
use crate::support::{EAGER, read_json};

const HOSTS: [&str; 2] = ["east", "west"];

/// A timing is known by its mean in nanoseconds, which no two share.
struct Model {
    story: Story,
    random: Rng,
    taken: BTreeSet<i64>,
    withdrawn: BTreeSet<i64>,
    published: BTreeSet<i64>,
    forks: usize,
    /// What was done, for a failure's message.
    steps: Vec<&'static str>,
}

impl Model {
    fn mean_ns(&self, host: &str, problem: &str) -> i64 {
        let file = read_json(self.story.path(&Story::timing_path(host, EAGER)));
        (file["level1"][problem]["mean"].as_f64().unwrap() * 1e6).round() as i64
    }

    fn time(&mut self, host: &str, problems: &[&str]) {
        self.story
            .retime(host, problems, 10.0 + self.steps.len() as f64);
        for problem in problems {
            assert!(self.taken.insert(self.mean_ns(host, problem)));
        }
        self.story.commit();
    }

    /// Moves the whole history onto another first commit.
    fn rebase(&self) {
        let empty_tree = self
            .story
            .git(&["hash-object", "-w", "-t", "tree", "/dev/null"]);
        let base = self.story.git(&[
            "commit-tree",
            &empty_tree,
            "-m",
            &self.steps.len().to_string(),
        ]);
        self.story.git(&["rebase", "-q", "--root", "--onto", &base]);
    }

    fn fork(&mut self) {
        self.forks += 1;
        self.story
            .git(&["clone", "-q", ".", &format!("../fork{}", self.forks)]);
        self.story.call(
            0,
            &format!("run --source git:fork{} --precision fp32", self.forks),
        );
    }

    fn withdraw(&mut self, host: &str, problem: &str) {
        self.story.call(
            0,
            &format!("note lab:{host}/torch/level1/{problem} Doubtful. --type withdrawn"),
        );
        self.withdrawn.insert(self.mean_ns(host, problem));
    }

    fn publish(&mut self) {
        self.published
            .extend(self.taken.difference(&self.withdrawn));
        let runs = self.story.publish();
        let mut means = Vec::from_iter(
            runs.iter()
                .map(|run| run["timing"]["latencyNs"]["mean"].as_i64().unwrap()),
        );
        means.sort_unstable();
        assert_eq!(
            means,
            Vec::from_iter(self.published.clone()),
            "{:?}",
            self.steps
        );
    }

    fn step(&mut self) {
        let steps = [
            "time",
            "time some",
            "time some",
            "amend",
            "rebase",
            "squash",
            "fork",
            "withdraw",
        ];
        let step = self.random.choice(steps).unwrap();
        self.steps.push(step);
        let host = self.random.choice(HOSTS).unwrap();
        let first = self.random.usize(..PROBLEMS.len());
        match step {
            "time" => self.time(host, &PROBLEMS),
            "time some" => self.time(host, &PROBLEMS[first..(first + 2).min(PROBLEMS.len())]),
            "amend" => {
                let message = self.steps.len().to_string();
                self.story
                    .git(&["commit", "-q", "--amend", "--allow-empty", "-m", &message]);
            }
            "rebase" => self.rebase(),
            "squash" => self.story.squash(),
            "fork" => self.fork(),
            _ => self.withdraw(host, PROBLEMS[first]),
        }
        self.story.run();
    }

    fn assert_agrees(&self) {
        let expected = self
            .taken
            .iter()
            .map(|mean| format!("{mean},{}", self.withdrawn.contains(mean)));
        let found = self
            .story
            .rows("SELECT mean_ns, withdrawn FROM measurements ORDER BY 1");
        assert_eq!(found, Vec::from_iter(expected), "{:?}", self.steps);
    }
}

fn check(seed: u64) {
    let mut model = Model {
        story: Story::new(),
        random: Rng::with_seed(seed),
        taken: BTreeSet::new(),
        withdrawn: BTreeSet::new(),
        published: BTreeSet::new(),
        forks: 0,
        steps: Vec::new(),
    };
    for (host, ms) in HOSTS.into_iter().zip([2.0, 3.0]) {
        model.story.time(host, ms);
        model
            .taken
            .extend(PROBLEMS.map(|problem| model.mean_ns(host, problem)));
    }
    model.story.commit();
    model.story.run();
    model.publish();
    for _ in 0..10 {
        model.step();
        model.assert_agrees();
        if model.random.bool() {
            model.publish();
        }
    }
    model.publish();
    model.story.call(0, "verify");
}

#[test]
fn each_measurement_counts_once_keeps_its_note_and_is_published_once() {
    check(1);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn each_measurement_counts_once_on_more_seeds() {
    (2..10).for_each(check);
}
