//! Serves a local clone through GitHub's routes on loopback, and misbehaves on request.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::Tree;

const PAGE: usize = 3;

#[derive(Clone)]
pub struct Request {
    pub target: String,
    /// In lower case.
    pub headers: String,
    /// Archives come from a second port, as GitHub's come from a second host.
    pub is_download: bool,
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Sends less than was announced.
    pub is_cut_off: bool,
    pub delay: Duration,
}

impl Reply {
    pub fn new(status: u16, headers: &[(&'static str, &str)], body: Value) -> Self {
        let headers = headers
            .iter()
            .map(|(name, value)| (*name, value.to_string()))
            .collect();
        Self {
            status,
            headers,
            body: body.to_string().into_bytes(),
            ..Self::default()
        }
    }
}

type Meddler = Box<dyn FnMut(&Request, &mut Reply) + Send>;

pub struct GitHub {
    pub url: String,
    download_url: String,
    clone: Tree,
    requests: Mutex<Vec<Request>>,
    meddler: Mutex<Meddler>,
}

impl GitHub {
    pub fn serve(clone: Tree) -> Arc<Self> {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, download_url] = listeners
            .each_ref()
            .map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let server = Arc::new(Self {
            url,
            download_url,
            clone,
            requests: Mutex::default(),
            meddler: Mutex::new(Box::new(|_, _| {})),
        });
        for (listener, is_download) in listeners.into_iter().zip([false, true]) {
            let server = server.clone();
            std::thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let server = server.clone();
                    std::thread::spawn(move || server.answer(stream, is_download));
                }
            });
        }
        server
    }

    /// Lets a test change each reply from now on.
    pub fn meddle(&self, meddler: impl FnMut(&Request, &mut Reply) + Send + 'static) {
        *self.meddler.lock().unwrap() = Box::new(meddler);
    }

    /// Changes the replies to only the next so many requests whose target holds `part`.
    pub fn meddle_with(
        &self,
        part: &str,
        mut times: usize,
        change: impl Fn(&mut Reply) + Send + 'static,
    ) {
        let part = part.to_owned();
        self.meddle(move |request, reply| {
            if request.target.contains(&part) && times > 0 {
                times -= 1;
                change(reply);
            }
        });
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn take_api_count(&self) -> usize {
        self.take_requests()
            .iter()
            .filter(|request| !request.is_download)
            .count()
    }

    pub fn archive(&self, commit: &str) -> Vec<u8> {
        self.clone.git_on(
            1,
            &[
                "archive",
                "--format=tar.gz",
                "-1",
                "--prefix=any-root/",
                commit,
            ],
        )
    }

    fn answer(&self, mut stream: TcpStream, is_download: bool) {
        let mut lines = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let Some(first) = lines.next() else { return };
        let target = first.split(' ').nth(1).unwrap().to_owned();
        let request = Request {
            target,
            headers: lines.collect::<Vec<_>>().join("\n").to_lowercase(),
            is_download,
        };
        self.requests.lock().unwrap().push(request.clone());
        let mut reply = self.route(&request.target);
        self.meddler.lock().unwrap()(&request, &mut reply);

        std::thread::sleep(reply.delay);
        let headers: String = reply
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "HTTP/1.1 {} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
            reply.status,
            reply.body.len()
        );
        let sent = if reply.is_cut_off {
            reply.body.len() / 2
        } else {
            reply.body.len()
        };
        let _ = stream.write_all(&[head.as_bytes(), &reply.body[..sent]].concat());
    }

    fn route(&self, target: &str) -> Reply {
        let url = url::Url::parse(&format!("{}{target}", self.url)).unwrap();
        let query = |name: &str| {
            url.query_pairs()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
        };
        match url.path().split('/').skip(1).collect::<Vec<_>>()[..] {
            ["repos", _, _, "commits"] => {
                let (from, path) = (
                    query("sha").unwrap_or("HEAD".into()),
                    query("path").unwrap_or_default(),
                );
                self.commits(
                    url.path(),
                    &from,
                    &path,
                    query("page").map_or(1, |page| page.parse().unwrap()),
                )
            }
            ["repos", owner, name] => Reply::new(
                200,
                &[],
                json!({ "html_url": format!("https://github.com/{owner}/{name}") }),
            ),
            ["repos", _, _, "git", "blobs", id] => Reply {
                status: 200,
                body: self.clone.git_on(1, &["cat-file", "blob", id]),
                ..Reply::default()
            },
            ["repos", _, _, "git", "trees", id] => self.tree(id, query("recursive").is_some()),
            ["repos", _, _, "tarball", id] => Reply::new(
                302,
                &[("location", &format!("{}/moved/{id}", self.download_url))],
                json!({}),
            ),
            // A second hop on the other host, where a careless client would send the token again.
            ["moved", id] => {
                Reply::new(302, &[("location", &format!("/download/{id}"))], json!({}))
            }
            ["download", id] => Reply {
                status: 200,
                body: self.archive(id),
                ..Reply::default()
            },
            _ => Reply::new(404, &[], json!({ "message": "Not Found" })),
        }
    }

    fn commits(&self, route: &str, from: &str, path: &str, page: usize) -> Reply {
        let arguments = ["log", "--format=%H %cI %P", from, "--", path];
        let log = self
            .clone
            .git(&arguments[..if path.is_empty() { 3 } else { 5 }]);
        let commits = log.lines().skip((page - 1) * PAGE).take(PAGE).map(|line| {
            let words: Vec<&str> = line.split_whitespace().collect();
            let parents: Vec<Value> = words[2..].iter().map(|id| json!({ "sha": id })).collect();
            let message = self.clone.git(&["show", "-s", "--format=%B", words[0]]);
            let commit = json!({ "committer": { "date": words[1] }, "message": message });
            json!({ "sha": words[0], "commit": commit, "parents": parents })
        });
        let link = |page| format!("<{}{route}?sha={from}&path={path}&page={page}>", self.url);
        let next = if page * PAGE < log.lines().count() {
            format!(r#", {}; rel="next""#, link(page + 1))
        } else {
            String::new()
        };
        Reply::new(
            200,
            &[("link", &format!(r#"{}; rel="first"{next}"#, link(1)))],
            commits.collect(),
        )
    }

    fn tree(&self, id: &str, is_recursive: bool) -> Reply {
        let listing = self
            .clone
            .git(&["ls-tree", if is_recursive { "-rtlz" } else { "-lz" }, id]);
        let entries = listing.split_terminator('\0').map(|line| {
            let (facts, path) = line.split_once('\t').unwrap();
            let facts: Vec<&str> = facts.split_whitespace().collect();
            json!({ "path": path, "mode": facts[0], "type": facts[1], "sha": facts[2], "size": facts[3].parse::<u64>().unwrap_or_default() })
        });
        Reply::new(
            200,
            &[],
            json!({ "tree": entries.collect::<Value>(), "truncated": false }),
        )
    }
}
