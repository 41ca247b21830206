//! Writes a synthetic tree: each host has 250 problems in four modes, which is 1,000 runs.

use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use fastrand::Rng;

const GPUS: [&str; 4] = [
    "NVIDIA H100 80GB HBM3",
    "NVIDIA H100 PCIe",
    "NVIDIA A100-SXM4-80GB",
    "NVIDIA B200",
];
const MODES: [&str; 4] = [
    "torch",
    "torch_compile_inductor_default",
    "torch_compile_inductor_max-autotune",
    "torch_compile_cudagraphs",
];
const LEVELS: [(&str, u64); 3] = [("level1", 100), ("level2", 100), ("level3", 50)];

fn log_normal(random: &mut Rng, middle: f64, spread: f64) -> f64 {
    let normal =
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    (middle + spread * normal).exp()
}

fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn problem_name(level: &str, number: u64) -> String {
    format!("{number}_Gain_ReLU_{level}.py")
}

pub fn write(tree: &Path, hosts: u64) -> io::Result<()> {
    let mut random = Rng::with_seed(1);
    for (level, problems) in LEVELS {
        let folder = tree.join("KernelBench").join(level);
        fs::create_dir_all(&folder)?;
        for number in 1..=problems {
            let [rows, width, length] = [(); 3].map(|()| 1 << random.u32(3..=10));
            let module = format!(
                "import torch\n\n\nclass Model(torch.nn.Module):\n    def __init__(self, width):\n        \
                 super().__init__()\n        self.scale = torch.nn.Parameter(torch.ones(width, 1))\n\n    \
                 def forward(self, x):\n        return (x * self.scale).relu() + {number}  # {level}\n\n\n\
                 rows = {rows}\nwidth = {width}\nlength = {length}\n\n\n\
                 def get_inputs():\n    return [torch.rand(rows, width, length)]\n\n\n\
                 def get_init_inputs():\n    return [width]\n"
            );
            fs::write(folder.join(problem_name(level, number)), module)?;
        }
    }
    (0..hosts).try_for_each(|host| time_host(tree, host, 0))
}

/// Writes a host's files. Nights differ by about 1%, and every tenth host gets a fifth slower on night 45.
pub fn time_host(tree: &Path, host: u64, night: u64) -> io::Result<()> {
    let folder = tree.join(format!("results/timing/node{host:05}_fleet"));
    fs::create_dir_all(&folder)?;
    let (mut noise, gpu) = (
        Rng::with_seed(night << 32 | (host + 2)),
        GPUS[host as usize % GPUS.len()],
    );
    let mut own = Rng::with_seed(host + 1);
    let slowdown = if host.is_multiple_of(10) && night >= 45 {
        1.2
    } else {
        1.0
    };
    for mode in MODES {
        let (mut typical, mut levels) = (Rng::with_seed(0), Vec::new());
        for (level, problems) in LEVELS {
            let mut entries = String::new();
            for number in 1..=problems {
                let usual = log_normal(&mut typical, 1.0, 1.5) * log_normal(&mut own, 0.0, 0.25);
                let mean = usual * slowdown * log_normal(&mut noise, 0.0, 0.01);
                let std = mean * log_normal(&mut noise, -4.0, 1.0).min(0.3);
                let (min, max) = (
                    mean - std * (0.1 + 1.9 * noise.f64()),
                    mean + std * (2.0 + 7.0 * noise.f64()),
                );
                let ([mean, std, min, max], name) = (
                    [mean, std, min, max].map(three_digits),
                    problem_name(level, number),
                );
                let _ = write!(
                    entries,
                    r#", "{name}": {{"mean": {mean:?}, "std": {std:?}, "min": {min:?}, "max": {max:?}, "num_trials": 100, "hardware": "{gpu}", "device": "cuda:0"}}"#
                );
            }
            levels.push(format!(r#""{level}": {{{}}}"#, &entries[2..]));
        }
        fs::write(
            folder.join(format!("baseline_time_{mode}.json")),
            format!("{{{}}}", levels.join(", ")),
        )?;
    }
    Ok(())
}

/// A host of one run, of the first problem.
pub fn time_small_host(tree: &Path, host: u64, night: u64) -> io::Result<()> {
    let (folder, name) = (
        tree.join(format!("results/timing/node{host:05}_fleet")),
        problem_name("level1", 1),
    );
    let mean = 2.0 + (night + host) as f64 / 1e5;
    let entry = format!(
        r#"{{"mean": {mean}, "std": 0.1, "min": 1, "max": 9, "num_trials": 100, "hardware": "{}"}}"#,
        GPUS[0]
    );
    fs::create_dir_all(&folder)?;
    fs::write(
        folder.join("baseline_time_torch.json"),
        format!(r#"{{"level1": {{"{name}": {entry}}}}}"#),
    )
}

/// Makes the tree a git clone with a commit for each night.
pub fn commit_nights(
    tree: &Path,
    nights: u64,
    time: impl Fn(u64) -> io::Result<()>,
) -> io::Result<()> {
    let git = |night: u64, arguments: &[&str]| {
        let date = format!("{} +0000", 1_420_070_400 + night * 86_400);
        let mut git = Command::new("git");
        git.current_dir(tree)
            .env("GIT_AUTHOR_DATE", &date)
            .env("GIT_COMMITTER_DATE", &date);
        git.args([
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.invalid",
            "-c",
            "gc.auto=0",
        ]);
        if git.args(arguments).status()?.success() {
            Ok(())
        } else {
            Err(io::Error::other("git failed"))
        }
    };
    git(0, &["init", "-q", "-b", "main"])?;
    for night in 0..nights {
        time(night)?;
        git(night, &["add", "-A"])?;
        git(night, &["commit", "-q", "-m", "night"])?;
    }
    git(0, &["gc", "-q"])
}
