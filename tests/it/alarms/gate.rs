//! `changes`, night by night.

use serde_json::{Value, json};

use crate::support::{EAGER, Lab, Tree, entry, module};

const GATE: [&str; 4] = ["changes", "--new", "--fail-on-regression", "--json"];

/// Four problems with a little noise, each at so many times its usual time.
fn time(tree: &Tree, host: &str, day: u32, factor: f64) {
    let noise = |id: u32| 1.0 + f64::from((day * 7 + id * 3) % 11) / 2000.0 + f64::from(day) / 1e6;
    tree.modules(4).means(
        host,
        EAGER,
        &Vec::from_iter((1..=4).map(|id| f64::from(id) * factor * noise(id))),
    );
}

fn gate(lab: &Lab) -> Value {
    let said = crate::support::Said::from(lab.command(&GATE).output().unwrap());
    let morning = said.json();
    said.with_code(if morning["regressions"] == 0 { 0 } else { 3 });
    morning
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_driver_that_slows_a_host_is_one_incident_with_one_alarm() {
    let lab = Lab::new();
    let night = |tree: &Tree, day: u32| {
        time(tree, "steady", day, if day == 4 { 1.4 } else { 1.0 });
        time(
            tree,
            "up*graded",
            day,
            if (8..14).contains(&day) { 1.2 } else { 1.0 },
        );
        tree.write(
            "results/timing/up*graded/host.toml",
            format!("driver = '{}'", if day < 8 { 550 } else { 570 }),
        );
    };
    lab.tree("t").each_night(1..=7, night);
    lab.ingest("git:t", &[]);
    let mut alarms = Vec::new();
    for day in 8..=11 {
        lab.tree("t").each_night(day..=day, night);
        lab.ingest("git:t", &["--no-manifests"]);
        alarms.push(gate(&lab)["regressions"].take());
    }
    assert_eq!(alarms, [0, 0, 1, 0]);
    let incidents = "SELECT date_part('day', started_at), series, round(ratio, 1), hosts[1], cause, state FROM incidents ORDER BY 1";
    assert_eq!(
        lab.rows(incidents),
        ["8,4,1.2,up*graded,driver 550 → 570,open"]
    );
    lab.exits(3, &["changes", "--fail-on-regression", "--format", "markdown"]).prints(
        "- **20% slower since 2025-01-08**: 4 series (other) on up\\*graded in torch, with driver 550 → 570",
    );
    lab.ok(&["changes", "--fail-on-regression", "--host", "steady"]);
    lab.ok(&["changes", "--fail-on-regression", "--since", "2025-01-09"]);
    lab.ok(&["changes", "--fail-on-regression", "--min-effect", "30%"]);

    let id = lab
        .rows("SELECT DISTINCT incident_id FROM changes")
        .remove(0);
    assert_eq!(
        lab.json(&[
            "note",
            &id,
            "The new driver is needed.",
            "--type",
            "expected"
        ])["measurements"],
        4
    );
    lab.ok(&["changes", "--fail-on-regression"])
        .prints("expected]");

    // Several nights in one run, and then a quiet one.
    lab.tree("t").each_night(12..=17, night);
    lab.ingest("git:t", &[]);
    assert_eq!(gate(&lab)["incidents"][0]["state"], "recovered");
    assert_eq!(
        lab.rows(&format!(
            "SELECT state FROM incidents WHERE incident_id = '{id}'"
        )),
        ["recovered"]
    );
    assert_eq!(
        lab.json(&["diff", "--new"])["sources"][0]["counts"]["faster"],
        4
    );
    lab.ingest("git:t", &[]);
    assert_eq!(
        (
            gate(&lab)["incidents"].take(),
            lab.json(&["diff", "--new"])["sources"].take()
        ),
        (json!([]), json!([]))
    );
    lab.exits(
        3,
        &["diff", "2025-01-07", "2025-01-09", "--fail-on-regression"],
    )
    .prints("driver 550 → 570");
}

#[test]
fn a_resized_problem_and_a_comment_are_no_change() {
    let lab = Lab::new();
    lab.tree("t").each_night(1..=12, |tree, day| {
        let is_late = day > 6;
        tree.module(1, &module(if is_late { 100 } else { 1 }))
            .module(2, &format!("# {}\n{}", is_late, module(2)));
        let noise = f64::from(day % 5) / 500.0 + f64::from(day) / 10_000.0;
        tree.means(
            "h",
            EAGER,
            &[
                if is_late { 50.0 } else { 1.0 } + noise,
                if is_late { 3.0 } else { 2.0 } + noise,
            ],
        );
    });
    lab.ingest("git:t", &[]);
    assert_eq!(
        lab.rows("SELECT problem_id, date_part('day', recorded_at), round(ratio, 1) FROM changes"),
        ["2,7,1.5"]
    );
}

#[test]
fn failing_series_and_silent_hosts_sound_once() {
    let lab = Lab::new();
    let night = |tree: &Tree, day: u32| {
        let second = if day <= 4 {
            entry(2.0 + f64::from(day) / 1000.0)
        } else {
            json!("out of memory")
        };
        tree.modules(3).entries(
            "h",
            EAGER,
            &[entry(1.0 + f64::from(day) / 1000.0), second, json!(null)],
        );
        if day <= 4 {
            tree.means("quiet", EAGER, &[5.0 + f64::from(day) / 1000.0]);
        }
    };
    lab.tree("t").each_night(1..=5, night);
    lab.ingest("git:t", &[]);
    let mut mornings = Vec::new();
    for day in 6..=8 {
        lab.tree("t").each_night(day..=day, night);
        lab.ingest("git:t", &["--no-manifests"]);
        let morning = gate(&lab);
        mornings.push(["failing", "silent"].map(|list| morning[list].as_array().unwrap().len()));
    }
    assert_eq!(mornings, [[0, 0], [1, 1], [0, 0]]);
    lab.exits(3, &["changes", "--fail-on-silence"])
        .prints("level1/2_P.py since 2025-01-05")
        .prints("last measured on 2025-01-04");
}
