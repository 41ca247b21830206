//! What to tell a user whose timings state no precision.

use crate::base::error::{Error, failed};
use crate::base::words::{shell_word, some_of};
use crate::dataset::Dataset;
use crate::store::Location;

pub const ASSUME_HINT: &str = "KernelBench's own script times in bf16 without saying so. If they are fp32, --assume-fp32 says that";

/// `hosts` are pairs of source and host. `consequence` follows "so".
pub fn error(dataset: &Dataset, hosts: &[(&str, &str)], consequence: &str) -> Error {
    let place = match dataset.location() {
        default if *default == Location::Local("lake".into()) => String::new(),
        other => format!(" --dataset {}", shell_word(&other.to_string())),
    };
    let cure = |(source, host): &(&str, &str)| {
        let (source, host) = (shell_word(source), shell_word(host));
        format!(
            "`kernlake run --reapply --all --fill-in --name {source} --host {host}{place} --precision fp32`"
        )
    };
    failed!(
        "timings of {} state no precision, so {consequence}. Record it with {}, or with bf16 if that was it, and declare `precision` in host.toml for later timings. {ASSUME_HINT} for one command",
        some_of(hosts.iter().map(|(_, host)| host), 3),
        some_of(hosts.iter().map(cure), 3),
    )
}
