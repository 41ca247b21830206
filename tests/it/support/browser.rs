//! Drives headless Chromium through the `chromedriver` on the path.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub struct Browser {
    driver: Child,
    session: String,
    http: reqwest::Client,
}

impl Browser {
    pub async fn start(profile: &std::path::Path) -> Self {
        let mut command = Command::new("chromedriver");
        let mut driver = command
            .arg("--port=0")
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("chromedriver is installed");
        let mut lines = BufReader::new(driver.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = lines
            .find_map(|line| {
                Some(
                    line.split_once("successfully on port ")?
                        .1
                        .trim_end_matches('.')
                        .to_owned(),
                )
            })
            .unwrap();
        std::thread::spawn(move || lines.count());

        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost , EXCLUDE 127.0.0.1",
        ];
        let profile = format!("--user-data-dir={}", profile.display());
        flags.push(&profile);
        // SAFETY: geteuid has no preconditions. Chromium will not start as root with its sandbox.
        flags.extend((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        let options = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" }, "timeouts": { "implicit": 20_000, "script": 120_000 } });
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{port}/session"),
            http,
        };
        let opened = browser
            .post("", json!({ "capabilities": { "alwaysMatch": options } }))
            .await;
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn post(&self, route: &str, body: Value) -> Value {
        let reply = self
            .http
            .post(format!("{}{route}", self.session))
            .body(body.to_string())
            .send()
            .await
            .unwrap();
        let mut reply: Value = serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap();
        assert!(reply["value"].get("error").is_none(), "{route}: {reply}");
        reply["value"].take()
    }

    async fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self
            .post(
                "/element",
                json!({ "using": "css selector", "value": selector }),
            )
            .await;
        let id = found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap();
        self.post(&format!("/element/{id}/{action}"), body).await;
    }

    pub async fn click(&self, selector: &str) {
        self.act(selector, "click", json!({})).await;
    }

    pub async fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text })).await;
    }

    pub async fn open(&self, address: &str) {
        self.post("/url", json!({ "url": address })).await;
    }

    /// Runs the body of a function in the page, and waits for a promise that it returns.
    pub async fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
            .await
    }

    pub async fn press(&self, key: char) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }),
        )
        .await;
    }

    pub async fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        for (command, settings) in [
            ("Emulation.setDeviceMetricsOverride", screen),
            ("Emulation.setEmulatedMedia", media),
        ] {
            self.post(
                "/goog/cdp/execute",
                json!({ "cmd": command, "params": settings }),
            )
            .await;
        }
    }

    /// The text of an element that a script of the page makes.
    pub async fn text_once_there(&self, selector: &str) -> String {
        self.post(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        )
        .await;
        self.texts(selector).await.remove(0)
    }

    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return Array.from(document.querySelectorAll(arguments[0]), (node) => node.textContent)";
        serde_json::from_value(
            self.post(
                "/execute/sync",
                json!({ "script": script, "args": [selector] }),
            )
            .await,
        )
        .unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: the group is the one that `start` made for the driver and its browser.
        unsafe { libc::kill(-(self.driver.id() as i32), libc::SIGKILL) };
        let _ = self.driver.wait();
    }
}
