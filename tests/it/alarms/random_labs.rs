//! Under random retries, overlaps, rewrites, renames and notes, each planted slowdown of a host sounds once.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::Said;
use crate::support::story::Story;

const NIGHTS: usize = 16;

/// The hosts of the open slowdowns that are news, by the letter that no rename changes.
fn slow_hosts(story: &Story) -> BTreeSet<char> {
    let news = story.json(&["changes", "--new"]);
    let open = news["incidents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|incident| incident["state"] == "open");
    let hosts = open.flat_map(|incident| incident["open_hosts"].as_array().unwrap());
    hosts
        .map(|host| host.as_str().unwrap().chars().next().unwrap())
        .collect()
}

fn run_twice_at_once(story: &Story) {
    let run = || {
        story
            .command(&["run", "--source", "git:lab", "--precision", "fp32"])
            .output()
            .unwrap()
    };
    std::thread::scope(|scope| {
        let mut other = story.command(&["run", "--source", "git:lab", "--precision", "fp32"]);
        let other = scope.spawn(move || other.output().unwrap());
        Said::from(run()).with_code(0);
        Said::from(other.join().unwrap()).with_code(0);
    });
}

fn check(seed: u64) {
    let (story, mut random) = (Story::new(), Rng::with_seed(seed));
    let mut names = ["a".to_owned(), "b".to_owned()];
    let onsets = [random.usize(5..8), random.usize(10..13)];
    let mut sounded = Vec::new();
    for night in 0..NIGHTS {
        for (name, onset) in names.iter().zip(onsets) {
            story.time(name, if night < onset { 2.0 } else { 3.0 });
        }
        story.commit();
        story.run();
        match random.u32(0..8) {
            0 => drop(story.git(&["commit", "--amend", "-qm", "reworded"])),
            1 => story.squash(),
            2 => {
                let name = &mut names[random.usize(..2)];
                story.git(&[
                    "mv",
                    &format!("results/timing/{name}"),
                    &format!("results/timing/{name}x"),
                ]);
                story.commit_and_wait(0);
                name.push('x');
            }
            3 => drop(story.call(0, &format!("note {} Dusted.", names[0]))),
            _ => {}
        }
        if random.bool() {
            run_twice_at_once(&story);
        }
        // Some jobs die before they ask.
        if night == NIGHTS - 1 || random.u32(0..3) > 0 {
            let hosts = slow_hosts(&story);
            assert_eq!(slow_hosts(&story), hosts, "seed {seed}, night {night}");
            if !hosts.is_empty() && random.bool() {
                story.accept();
            }
            sounded.extend(hosts);
        }
    }
    sounded.sort_unstable();
    assert_eq!(sounded, ['a', 'b'], "seed {seed}");
}

#[test]
fn each_slowdown_sounds_once() {
    check(1);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn each_slowdown_sounds_once_on_more_seeds() {
    (2..6).for_each(check);
}
