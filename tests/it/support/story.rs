//! A small invented lab with four problems, in the git repository `lab`. kernlake runs with its defaults.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use serde_json::{Value, json};

use super::{EAGER, Lab, Said, Tree, contents, read_json, write};

pub const PROBLEMS: [&str; 4] = ["1_Add.py", "2_Mul.py", "3_Sub.py", "4_Div.py"];
/// 2026-01-01 02:00 UTC.
const START: i64 = 1_767_232_800;

pub struct Story {
    lab: Lab,
    pub repository: Tree,
    hours: Cell<i64>,
    random: RefCell<fastrand::Rng>,
}

impl Deref for Story {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Story {
    pub fn new() -> Self {
        let mut lab = Lab::new();
        lab.variables.remove("KERNLAKE_ASSUME_FP32");
        let repository = lab.tree("lab");
        let story = Self {
            lab,
            repository,
            hours: Cell::new(0),
            random: fastrand::Rng::with_seed(1).into(),
        };
        for (index, problem) in PROBLEMS.iter().enumerate() {
            story.module(problem, 8 + index);
        }
        story.git(&["init", "-q", "-b", "main"]);
        story
    }

    pub fn set_variable(&mut self, name: &'static str, value: &str) {
        self.lab.variables.insert(name, value.into());
    }

    pub fn module(&self, problem: &str, rows: usize) {
        let text =
            format!("import torch\n\ndef get_inputs():\n    return [torch.rand({rows}, 8)]\n");
        self.repository
            .write(&format!("KernelBench/level1/{problem}"), text);
    }

    /// Within half a percent of `ms`, and never the same twice.
    pub fn entry(&self, ms: f64) -> Value {
        let mean = ms * (0.995 + self.random.borrow_mut().f64() / 100.0);
        json!({
            "mean": mean, "std": mean / 200.0, "min": mean * 0.98, "max": mean * 1.05,
            "num_trials": 100, "hardware": "NVIDIA L4", "device": "cuda:0",
        })
    }

    pub fn timing_path(host: &str, file: &str) -> String {
        format!("lab/results/timing/{host}/{file}")
    }

    /// Times the first problems. Each entry also gets the fields of `more`.
    pub fn time_with(&self, host: &str, file: &str, times: &[f64], more: &Value) {
        let mut level = json!({});
        for (problem, ms) in PROBLEMS.iter().zip(times) {
            level[problem] = merged(self.entry(*ms), more);
        }
        write(
            self.path(&Self::timing_path(host, file)),
            json!({ "level1": level }).to_string(),
        );
    }

    /// Times every problem eagerly.
    pub fn time(&self, host: &str, ms: f64) {
        self.time_with(host, EAGER, &[ms; 4], &json!({}));
    }

    /// Times some problems again, and leaves the file's other entries as they are.
    pub fn retime(&self, host: &str, problems: &[&str], ms: f64) {
        let path = self.path(&Self::timing_path(host, EAGER));
        let mut file = read_json(&path);
        for problem in problems {
            file["level1"][problem] = self.entry(ms);
        }
        write(path, file.to_string());
    }

    pub fn declare(&self, host: &str, toml: &str) {
        write(self.path(&Self::timing_path(host, "host.toml")), toml);
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let date = format!("{} +0000", START + 3600 * self.hours.get());
        String::from_utf8(self.repository.git_at(&date, arguments))
            .unwrap()
            .trim()
            .into()
    }

    /// Commits everything, and lets some hours pass.
    pub fn commit_and_wait(&self, hours: i64) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "night", "--allow-empty"]);
        self.hours.set(self.hours.get() + hours);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn commit(&self) -> String {
        self.commit_and_wait(24)
    }

    pub fn squash(&self) {
        let squashed = self.git(&["commit-tree", "HEAD^{tree}", "-m", "all in one"]);
        self.git(&["reset", "-q", "--hard", &squashed]);
    }

    /// Sets the clock that dates the next commit.
    pub fn set_day(&self, day: i64) {
        self.hours.set(24 * day);
    }

    /// A night of the host `node` for each time.
    pub fn nights(&self, times: &[f64]) {
        for ms in times {
            self.time("node", *ms);
            self.commit();
        }
    }

    /// Runs a command whose words have no spaces in them.
    #[track_caller]
    pub fn call(&self, code: i32, command: &str) -> Said {
        self.exits(code, &Vec::from_iter(command.split(' ')))
    }

    #[track_caller]
    pub fn run(&self) -> Said {
        self.call(0, "run --source git:lab --precision fp32")
    }

    /// Runs the command in backquotes that a message gives.
    #[track_caller]
    pub fn follow(&self, message: &str) {
        let (_, rest) = message
            .split_once("`kernlake ")
            .unwrap_or_else(|| panic!("no command in {message}"));
        let words = shlex::split(rest.split('`').next().unwrap()).unwrap();
        self.ok(&Vec::from_iter(words.iter().map(String::as_str)));
    }

    pub fn bundles(&self) -> Vec<Value> {
        let files = contents(self.path("out"))
            .into_iter()
            .filter(|(path, _)| path.contains("bundle-"));
        files
            .map(|(_, bytes)| serde_json::from_slice(&bytes).unwrap())
            .collect()
    }

    /// Exports what is new. Gives the `spec` of every run that has been published so far.
    pub fn publish(&self) -> Vec<Value> {
        self.command(&["export", "--to", "out", "--format", "bundle", "--new"])
            .output()
            .unwrap();
        let bundles = self.bundles();
        let runs = bundles
            .iter()
            .flat_map(|bundle| bundle["runs"].as_array().unwrap());
        runs.map(|record| record["run"]["spec"].clone()).collect()
    }

    /// Writes an experiment of level 1, and gives the path of its results.
    pub fn experiment(
        &self,
        name: &str,
        runtimes: &[f64],
        config: &str,
        metadata: &Value,
    ) -> String {
        write(
            self.path(&format!("runs/{name}/generation_config.yaml")),
            format!("level: 1\n{config}"),
        );
        let metadata = merged(json!({ "hardware": "NVIDIA L4" }), metadata);
        let mut results = json!({});
        for (runtime, id) in runtimes.iter().zip(1..) {
            results[id.to_string()] = json!({ "compiled": true, "correctness": true, "runtime": runtime, "metadata": metadata });
        }
        let path = format!("runs/{name}/eval_results.json");
        write(self.path(&path), results.to_string());
        path
    }
}

fn merged(mut object: Value, more: &Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}
