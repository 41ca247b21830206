//! The report in Chromium, opened from a folder.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::{EAGER, Lab, contents, entry, required, write};

const SHOWN: &str = "tbody tr:not([hidden]) td:first-child";
const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';
const RIGHT: char = '\u{e014}';

/// The sample, beside a source with an incident, a past host, a bf16 host and an experiment.
async fn site() -> (Lab, Browser) {
    let lab = Lab::with_sample();
    let tree = lab.tree("t");
    tree.modules(3).means("h_past", EAGER, &[2.0, 4.0, 1.0]);
    tree.entries(
        "half_precision",
        EAGER,
        &[entry(1.0), json!({ "mean": -5 })],
    )
    .write(
        "results/timing/half_precision/host.toml",
        "precision = 'bf16'",
    );
    tree.each_night(1..=11, |tree, day| {
        tree.means(
            "h",
            EAGER,
            &[
                if day < 7 { 1.0 } else { 2.0 } + f64::from(day) / 1000.0,
                1.0,
                9.0,
            ],
        );
    });
    tree.remove("results/timing/h_past")
        .module(2, &crate::support::module(9))
        .commit(12);
    lab.ingest("git:t", &[]);
    write(
        lab.path("runs/eval_results.json"),
        r#"{"1": {"correctness": true, "runtime": 1.0}}"#,
    );
    lab.ok(&["run", "--evals", "runs", "--against", "h", "--level", "1"]);
    lab.ok(&["report", "--to", "site"]);
    let browser = Browser::start(&lab.path("profile")).await;
    (lab, browser)
}

/// Of the first page whose path starts so.
fn address(lab: &Lab, start: &str) -> String {
    let page = contents(lab.path("site"))
        .into_keys()
        .find(|name| name.starts_with(start) && name.ends_with(".html"));
    format!("file://{}", lab.path("site").join(page.unwrap()).display())
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; .ci/run installs them"]
async fn a_list_can_be_searched_shared_and_come_back_to() {
    let (lab, browser) = site().await;
    browser.open(&address(&lab, "hosts/a100")).await;
    browser.click(".lead a").await;
    browser.type_in("#search", "LEVEL3 autotune").await;
    browser.click("th:nth-child(2) button").await;
    browser.click("th:nth-child(2) button").await;
    let expected = ["3_AttentionBlock.py", "2_RecurrentStack.py", "1_TinyMLP.py"];
    assert_eq!(browser.texts(SHOWN).await, expected);
    let shared = browser.run("return location.href").await;
    browser.click(&format!("{SHOWN} a")).await;
    assert_eq!(
        browser.texts("h1").await,
        ["AttentionBlock · torch.compile (inductor, max-autotune) · Lab server"]
    );
    browser.click("p.tools button").await;
    browser.post("/back", json!({})).await;
    assert_eq!(browser.texts(SHOWN).await, expected);
    browser.open("about:blank").await;
    browser.open(shared.as_str().unwrap()).await;
    assert_eq!(browser.texts(SHOWN).await, expected);

    let digest = lab
        .rows("SELECT substr(run_digest, 8, 12) FROM runs WHERE host = 'h'")
        .remove(0);
    for (query, rows) in [
        ("?host=t:h", 3),
        ("?q=eager+rtx", 13),
        ("?q=level1/3+a100", 3),
        ("?q=level1+3+a100", 3),
        ("?q=3_Conv1d+eager", 3),
        ("?q=h/torch/level1/2_P.py", 1),
        (&format!("?q={digest}"), 1),
        ("?precision=bf16&status=invalid", 1),
        ("#A100_lab", 39),
    ] {
        browser.open(&(address(&lab, "runs.html") + query)).await;
        assert_eq!(browser.texts(SHOWN).await.len(), rows, "{query}");
    }
    browser
        .open(&(address(&lab, "runs.html") + "?host=t:half_precision&sort=Mean+(ms)"))
        .await;
    let saved = browser.run("let saved; save = (...file) => (saved = file[2]); document.querySelector('.below button').click(); return saved").await;
    let lines = Vec::from_iter(saved.as_str().unwrap().lines());
    assert!(
        lines.len() == 3
            && lines[1].starts_with("1_P.py,1.0,")
            && lines[2].starts_with("2_P.py,invalid,"),
        "{saved}"
    );
    assert_eq!(
        browser.post("/se/log", json!({ "type": "browser" })).await,
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; .ci/run installs them"]
async fn any_two_hosts_compare_as_the_command_compares_them() {
    let (lab, browser) = site().await;
    let id = |host: &str| {
        address(&lab, &format!("hosts/{host}"))
            .rsplit('/')
            .next()
            .unwrap()
            .replace(".html", "")
    };
    let open = async |a: &str, b: &str, mode: &str| {
        browser
            .open(&format!(
                "{}?a={}&b={}&mode={mode}",
                address(&lab, "compare"),
                id(a),
                id(b)
            ))
            .await
    };
    for mode in ["torch", "torch-compile-inductor"] {
        open("a100", "h100", mode).await;
        let expected = lab.json(&["compare", "A100_lab", "H100_cloud", "--mode", mode]);
        let ratio = 1.0 / expected["geomean_speedup"].as_f64().unwrap();
        let headline = browser.text_once_there(".headline").await;
        assert!(
            headline.starts_with(&format!(
                "H100_cloud is faster: {ratio:.2}× as fast as A100_lab"
            )),
            "{headline}"
        );
        let counts = format!(
            "faster on {}, the same on {} and slower on {}",
            expected["faster"], expected["same"], expected["slower"]
        );
        assert!(browser.texts("#counts").await[0].contains(&counts));
    }
    open("half", "h-past", "torch").await;
    assert!(
        browser
            .text_once_there("#comparison .notice")
            .await
            .contains("different precisions, bf16 against fp32")
    );
    browser
        .click(&format!("select[name=a] option[value={}]", id("a100")))
        .await;
    assert!(
        browser
            .run("return location.search")
            .await
            .as_str()
            .unwrap()
            .contains(&id("a100"))
    );
    assert_eq!(
        browser.post("/se/log", json!({ "type": "browser" })).await,
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver; .ci/run installs them"]
async fn the_keyboard_reads_and_follows_a_mark_and_ages_are_worked_out_today() {
    let (lab, browser) = site().await;
    browser.open(&address(&lab, "hosts/a100")).await;
    for _ in 0..40 {
        if browser
            .run("return document.activeElement.closest('svg') === null")
            .await
            == true
        {
            browser.press(TAB).await;
        }
    }
    browser.press(RIGHT).await;
    assert!(
        browser.texts(".readout").await[0].starts_with("level2/3_Conv1d_AvgPool_Sigmoid.py: 0.8")
    );
    browser.press(ENTER).await;
    browser.text_once_there("#versions").await;
    assert_eq!(browser.texts("h1").await, ["Conv1d AvgPool Sigmoid"]);

    let clock = json!({ "source": "Date.now = () => Date.parse('2025-07-05T12:00:00Z')" });
    browser
        .post(
            "/goog/cdp/execute",
            json!({ "cmd": "Page.addScriptToEvaluateOnNewDocument", "params": clock }),
        )
        .await;
    browser.open(&address(&lab, "index")).await;
    assert!(
        browser
            .texts(".age")
            .await
            .contains(&"2025-01-01 to 2025-01-11 (175 to 185 days ago) partly stale".into())
    );
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and AXE_SCRIPT, the path of axe-core's axe.min.js; .ci/run installs them"]
async fn every_kind_of_page_is_accessible_and_fits_a_phone() {
    const AXE: &str = "document.querySelectorAll('details').forEach((details) => (details.open = true));
        return axe.run({ preload: false }).then(({ violations }) => violations.filter(({ impact }) => ['serious', 'critical'].includes(impact))
            .map(({ id, nodes }) => `${id}: ${nodes[0].html}`))";
    const MISFITS: &str = "return [
        document.documentElement.scrollWidth > innerWidth && 'the page scrolls sideways',
        ...Array.from(document.querySelectorAll('svg text'), (text) => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a < 10 && 'small text'),
        ...Array.from(document.querySelectorAll('.scroll'), (frame) => frame.scrollWidth > frame.clientWidth + 1 && frame.previousElementSibling.hidden && 'no cue'),
    ].filter(Boolean)";
    let (lab, browser) = site().await;
    let axe = std::fs::read_to_string(required("AXE_SCRIPT")).unwrap();
    for page in [
        "index",
        "runs.html",
        "problems.html",
        "compare",
        "incidents",
        "leaderboard",
        "hosts/a100",
        "hosts/h-past",
        "problems/level1-1-p",
        "runs/h-torch-level1-2",
    ] {
        for (width, scheme) in [(1280, "light"), (1280, "dark"), (375, "light")] {
            browser.emulate(width, scheme).await;
            browser.open(&address(&lab, page)).await;
            if page == "compare" || page.starts_with("hosts") {
                browser.text_once_there("#comparison [role=status]").await;
            }
            browser.run(&axe).await;
            assert_eq!(
                browser.run(AXE).await,
                json!([]),
                "{page}, {scheme}, {width}"
            );
            assert_eq!(browser.run(MISFITS).await, json!([]), "{page}, {width}");
        }
    }
    assert_eq!(
        browser.post("/se/log", json!({ "type": "browser" })).await,
        json!([])
    );
}
