//! `report`.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::*;

/// Gives how many links there are.
fn assert_no_dead_link(site: &std::path::Path) -> usize {
    let mut links = 0;
    for (page, html) in contents(site).iter().filter(|(name, _)| name.ends_with(".html")) {
        let html = String::from_utf8_lossy(html);
        let targets = [" href=\"", " src=\""].into_iter().flat_map(|attribute| html.split(attribute).skip(1));
        for target in
            targets.map(|rest| rest.split(['"', '#']).next().unwrap()).filter(|target| *target != "data:,")
        {
            assert!(site.join(page).with_file_name(target).is_file(), "{page} links to {target}");
            links += 1;
        }
    }
    links
}

#[test]
fn the_sample_has_a_page_for_each_host_problem_and_run() {
    let lab = Lab::with_sample();
    lab.ok(&["report", "--to", "site"]);
    let count = |folder: &str| contents(lab.path("site").join(folder)).len();
    assert_eq!(["hosts", "problems", "runs"].map(count), [3, 13, 2 * 104]);
    assert!(assert_no_dead_link(&lab.path("site")) > 1000);
    let host = String::from_utf8(contents(lab.path("site/hosts")).pop_first().unwrap().1).unwrap();
    assert_eq!((host.matches("<svg").count(), host.matches("class=\"whisker\"").count()), (3, 26));

    write(lab.path("site/mine.html"), "");
    lab.ok(&["report", "--to", "site", "--host", "RTX4090_desk"]).prints("26 of 104 runs have pages");
    assert_eq!(["hosts", "problems", "runs"].map(count), [1, 13, 2 * 26]);
    assert!(lab.path("site/mine.html").exists() && assert_no_dead_link(&lab.path("site")) > 100);
}

#[test]
fn names_from_files_stay_text_and_stay_inside_the_folder() {
    let (lab, hostile) = (Lab::new(), "<script>alert(\"1\")'&#%");
    let mut timed = entry(1.0);
    timed["hardware"] = json!(hostile);
    timed[hostile] = json!(hostile);
    let timings = json!({ format!("level/../../{hostile}"): { "..": timed }, "level1": { format!("1_{hostile}.py"): timed } }).to_string();
    let tree = lab.tree("t");
    tree.write(&format!("KernelBench/level1/1_{hostile}.py"), module(1));
    for (host, file) in [(hostile, EAGER), (hostile, INDUCTOR), ("plain", EAGER)] {
        tree.write(&format!("results/timing/{host}/{file}"), &timings);
    }
    lab.ingest("t", &["--name", hostile]);
    lab.ok(&["report", "--to", "deep/site"]);

    assert_no_dead_link(&lab.path("deep/site"));
    for (name, bytes) in contents(lab.path("deep")) {
        assert!(
            name.starts_with("site/")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./".contains(&byte)),
            "{name}"
        );
        assert!(
            name.ends_with(".json") || !String::from_utf8(bytes).unwrap().contains("<script>alert"),
            "{name}"
        );
    }
}

#[test]
fn past_the_limit_only_the_hosts_asked_for_get_pages() {
    let lab = Lab::new();
    lab.tree("t").entries("large", EAGER, &vec![json!(null); 20_000]).means("small", EAGER, &[1.0]);
    lab.ingest("t", &[]);
    lab.ok(&["report", "--to", "site"]).prints("0 of 20,001 runs have pages");
    assert_no_dead_link(&lab.path("site"));
    assert_eq!(lab.json(&["report", "--to", "site", "--host", "small"])["run_pages"], 1);
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; .ci/run installs them"]
async fn a_browser_can_search_sort_and_follow_a_link() {
    let lab = Lab::with_sample();
    lab.ok(&["report", "--to", "site"]);
    let browser = Browser::start(&lab.path("profile")).await;
    browser.post("/url", json!({ "url": format!("file://{}", lab.path("site/index.html").display()) })).await;
    browser.click("table.sortable a").await;
    assert_eq!(browser.texts("h1").await, ["A100_lab"]);
    browser.click(".lead a").await;
    assert_eq!(browser.texts("#matches").await, ["39 of 104"]);

    browser.type_in("#search", " LEVEL3 autotune").await;
    assert_eq!(browser.texts("#matches").await, ["3 of 104"]);
    let shown = "tbody tr:not([hidden]) a";
    browser.click("th:nth-child(2) button").await;
    assert_eq!(browser.texts(shown).await, ["1_TinyMLP.py", "2_RecurrentStack.py", "3_AttentionBlock.py"]);
    browser.click("th:nth-child(2) button").await;
    browser.click(shown).await;
    assert_eq!(
        browser.texts("h1").await,
        ["AttentionBlock · torch.compile (inductor, max-autotune) · Lab server"]
    );
    assert_eq!(browser.post("/se/log", json!({ "type": "browser" })).await, json!([]));
    assert_no_dead_link(&lab.path("site"));
}
