//! Builds small trees in KernelBench's layout, with or without git.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

pub const EAGER: &str = "baseline_time_torch.json";
pub const INDUCTOR: &str = "baseline_time_torch_compile_inductor_default.json";

/// A steady entry on an L4.
pub fn entry(mean: f64) -> Value {
    json!({ "mean": mean, "std": 0.001, "min": mean / 2.0, "max": mean * 1.5, "num_trials": 100, "hardware": "NVIDIA L4" })
}

pub fn module(size: usize) -> String {
    format!(
        "import torch\n\nsize = {size}\n\ndef get_inputs():\n    return [torch.rand(size, 3)]\n"
    )
}

pub struct Tree(pub PathBuf);

impl Tree {
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        super::write(self.0.join(path), bytes);
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        let path = self.0.join(path);
        if path.is_dir() {
            std::fs::remove_dir_all(path)
        } else {
            std::fs::remove_file(path)
        }
        .unwrap();
        self
    }

    /// The problems `level1/1_P.py` and on.
    pub fn modules(&self, count: usize) -> &Self {
        (1..=count).fold(self, |tree, id| tree.module(id, &module(id)))
    }

    pub fn module(&self, id: usize, text: &str) -> &Self {
        self.write(&format!("KernelBench/level1/{id}_P.py"), text)
    }

    /// One entry for each of those problems, in order.
    pub fn entries(&self, host: &str, file: &str, entries: &[Value]) -> &Self {
        let level: Value = entries
            .iter()
            .zip(1..)
            .map(|(entry, id)| (format!("{id}_P.py"), entry.clone()))
            .collect();
        self.write(
            &format!("results/timing/{host}/{file}"),
            json!({ "level1": level }).to_string(),
        )
    }

    pub fn means(&self, host: &str, file: &str, means: &[f64]) -> &Self {
        self.entries(
            host,
            file,
            &means.iter().copied().map(entry).collect::<Vec<_>>(),
        )
    }

    pub fn git_on(&self, day: u32, arguments: &[&str]) -> Vec<u8> {
        self.git_at(&format!("2025-01-{day:02}T12:00:00+02:00"), arguments)
    }

    pub fn git_at(&self, date: &str, arguments: &[&str]) -> Vec<u8> {
        let mut git = Command::new("git");
        git.current_dir(&self.0)
            .env_clear()
            .env("PATH", super::required("PATH"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_AUTHOR_DATE", date)
            .env("GIT_COMMITTER_DATE", date);
        let output = git
            .args([
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.invalid",
            ])
            .args(arguments)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.git_on(28, arguments))
            .unwrap()
            .trim()
            .into()
    }

    /// Commits everything on a day of January 2025, and gives the id.
    pub fn commit(&self, day: u32) -> String {
        self.git(&["init", "-q", "-b", "main"]);
        self.git(&["add", "-A"]);
        self.git_on(day, &["commit", "-q", "-m", "change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// A history in which each night times the first of three problems again. Gives the ids.
    pub fn nights(&self, days: std::ops::RangeInclusive<u32>) -> Vec<String> {
        days.map(|day| {
            self.modules(3)
                .means("h", EAGER, &[f64::from(day), 50.0, 60.0])
                .commit(day)
        })
        .collect()
    }

    /// Commits a night for each day, with the files that `time` writes for it.
    pub fn each_night(
        &self,
        days: std::ops::RangeInclusive<u32>,
        time: impl Fn(&Self, u32),
    ) -> Vec<String> {
        days.map(|day| {
            time(self, day);
            self.commit(day)
        })
        .collect()
    }
}
