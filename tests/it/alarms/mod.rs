//! An alarm is never lost, and clears when it is over.

mod gate;
mod news;
mod quiet;
mod random_labs;
mod series;
mod states;

use crate::support::Said;
use crate::support::story::Story;

/// Each level for its number of nights.
fn levels(levels: &[(f64, usize)]) -> Vec<f64> {
    levels
        .iter()
        .flat_map(|(ms, nights)| vec![*ms; *nights])
        .collect()
}

impl Story {
    /// Whether `changes` with these flags fails its job.
    fn sounds(&self, flags: &[&str]) -> bool {
        let arguments = [&["changes", "--fail-on-regression"], flags].concat();
        let said = Said::from(self.command(&arguments).output().unwrap());
        let sounds = said.code == Some(3);
        said.with_code(if sounds { 3 } else { 0 });
        sounds
    }

    /// The nightly job.
    fn morning(&self) -> bool {
        self.run();
        self.sounds(&["--new"])
    }

    fn rename(&self, host: &str, to: &str) {
        let [old, new] = [host, to].map(|name| format!("results/timing/{name}"));
        self.git(&["mv", &old, &new]);
        self.commit_and_wait(1);
    }

    fn accept(&self) {
        for id in self.rows("SELECT incident_id FROM incidents WHERE state = 'open' AND ratio > 1")
        {
            self.ok(&["note", &id, "This much is fine.", "--type", "expected"]);
        }
    }
}
