//! What to tell a user whose timings state no precision.

use crate::base::error::Error;
use crate::base::words::{shell_word, some_of};
use crate::dataset::Dataset;
use crate::store::Location;

pub const ASSUME_HINT: &str = "KernelBench's own script times in bf16 without saying so. If they are fp32, --assume-fp32 says that";

#[derive(Debug, thiserror::Error)]
#[error(
    "timings of {} state no precision, so {consequence}. Record it with {}, or with bf16 if that was it, \
     and declare `precision` in host.toml for later timings. {} for one command",
    some_of(.hosts, 3),
    some_of(.commands, 3),
    ASSUME_HINT
)]
struct UnknownPrecision {
    hosts: Vec<String>,
    /// For each host, the command that records its precision.
    commands: Vec<String>,
    consequence: &'static str,
}

/// `hosts` are pairs of source and host. `consequence` follows "so".
pub fn error(dataset: &Dataset, hosts: &[(&str, &str)], consequence: &'static str) -> Error {
    let dataset_flag = match dataset.location() {
        default if *default == Location::Local("lake".into()) => String::new(),
        other => format!(" --dataset {}", shell_word(&other.to_string())),
    };
    let command = |(source, host): &(&str, &str)| {
        let (source, host) = (shell_word(source), shell_word(host));
        format!(
            "`kernlake run --reapply --all --fill-in --name {source} --host {host}{dataset_flag} --precision fp32`"
        )
    };
    Error::failed(UnknownPrecision {
        hosts: hosts.iter().map(|&(_, host)| host.to_owned()).collect(),
        commands: hosts.iter().map(command).collect(),
        consequence,
    })
}
