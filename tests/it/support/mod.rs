//! A scratch folder with a dataset in it, and the command run inside it.

pub mod browser;
pub mod github;
pub mod story;
mod tree;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
pub use tree::{EAGER, INDUCTOR, Tree, entry, module};

/// Held by a test that fills the small disk.
pub static SMALL_DISK: std::sync::Mutex<()> = std::sync::Mutex::new(());

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn read_lines(path: impl AsRef<Path>) -> Vec<Value> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Every file below a folder, by its relative path.
pub fn contents(folder: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(&folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| {
        path.strip_prefix(&folder)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    };
    files
        .map(|file| (name(file.path()), fs::read(file.path()).unwrap()))
        .collect()
}

pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    contents(from)
        .iter()
        .for_each(|(path, bytes)| write(to.as_ref().join(path), bytes));
}

/// For an ignored test, which fails rather than passes when its input is not given.
pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}"))
}

pub struct Lab {
    folder: TempDir,
    pub binary: String,
    pub variables: BTreeMap<&'static str, String>,
}

impl Lab {
    pub fn new() -> Self {
        // Nothing listens on port 1, so no test can reach GitHub by mistake.
        let variables = [
            ("GITHUB_API_URL", "http://127.0.0.1:1".into()),
            ("PATH", required("PATH")),
            ("KERNLAKE_RETRY_SECONDS", "2".into()),
            // The invented timings state no precision. A `Story` has the default settings.
            ("KERNLAKE_ASSUME_FP32", "1".into()),
        ];
        let binary = env!("CARGO_BIN_EXE_kernlake").into();
        Self {
            folder: TempDir::new().unwrap(),
            binary,
            variables: variables.into(),
        }
    }

    pub fn with_sample() -> Self {
        let lab = Self::new();
        lab.ok(&[
            "run",
            &project("pipelines/sample.toml"),
            "--dataset",
            "lake",
        ]);
        lab
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn tree(&self, name: &str) -> Tree {
        Tree(self.path(name))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    /// With none of the caller's variables, and so none of their credentials.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.variables)
            .env("HOME", self.path(""));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &[&str]) -> Said {
        Said::from(self.command(arguments).output().unwrap()).with_code(code)
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Said {
        self.exits(0, arguments)
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.ok(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs a source, and gives the summary.
    #[track_caller]
    pub fn ingest(&self, source: &str, flags: &[&str]) -> Value {
        self.json(&[&["run", "--source", source], flags].concat())
    }

    #[track_caller]
    pub fn pipeline(&self, code: i32, toml: &str, flags: &[&str]) -> Said {
        write(self.path("pipeline.toml"), toml);
        self.exits(code, &[&["run", "pipeline.toml"], flags].concat())
    }

    /// A query's rows as CSV, without the heading.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        self.rows_in("lake", query)
    }

    #[track_caller]
    pub fn rows_in(&self, dataset: &str, query: &str) -> Vec<String> {
        let said = self.ok(&["sql", "--dataset", dataset, "--format", "csv", query]);
        said.out.lines().skip(1).map(Into::into).collect()
    }

    /// The command fails with a short message, and changes nothing.
    #[track_caller]
    pub fn refuses(&self, code: i32, arguments: &[&str], cause: &str) {
        // Even a run that fails says so in `current.json`.
        let state = || {
            let mut files = contents(self.path("lake"));
            files.remove("current.json");
            (files, self.path("lake").exists())
        };
        let before = state();
        let said = self.exits(code, arguments);
        let lead = if code == 3 { "failed: " } else { "error" };
        let error = &said.err[said.err.find(lead).unwrap_or_default()..];
        assert!(
            error.contains(cause) && error.len() < 600,
            "expected {cause:?} in {error:?}"
        );
        assert!(state() == before, "the dataset changed");
    }
}

pub struct Said {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Said {
    #[track_caller]
    pub fn with_code(self, code: i32) -> Self {
        assert!(
            self.code == Some(code) && !self.err.contains("panicked"),
            "exit {:?}\n{}{}",
            self.code,
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(
            self.out.contains(text),
            "expected {text:?} in:\n{}",
            self.out
        );
        self
    }

    #[track_caller]
    pub fn remarks(&self, text: &str) -> &Self {
        assert!(
            self.err.contains(text),
            "expected {text:?} in:\n{}",
            self.err
        );
        self
    }
}
