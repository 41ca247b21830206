//! HTTP by GitHub's rules: redirects, pages, retries and rate limits.

use std::fs::File;
use std::io::{Seek, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use chrono::{DateTime, Utc};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LINK, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde::de::DeserializeOwned;
use tracing::debug;
use url::Url;

use super::error::GitHubError;
use crate::base::error::{Context, Result, root_cause};
use crate::base::network;
use crate::base::progress::Progress;
use crate::base::{limits, time};

const JSON: &str = "application/vnd.github+json";
const RETRIES: usize = 4;
const MOST_REDIRECTS: usize = 5;
/// A rate limit that lifts within this time is waited for.
const SHORT_WAIT: Duration = Duration::from_secs(60);

/// Why an attempt failed, which decides what comes next.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The server or the network is down. It may say when to come back.
    #[error("{cause}")]
    Outage {
        cause: String,
        retry_after: Option<Duration>,
    },
    /// A reply came, but not a sound one.
    #[error("{0}")]
    Temporary(String),
    #[error("GitHub's rate limit was reached")]
    RateLimited(Duration),
    #[error("{0}")]
    Final(String),
}

impl Failure {
    /// How long to wait before the next attempt, after so many attempts and with so much time left. `None` gives up.
    fn pause(&self, usual: Duration, attempts: usize, time_left: Duration) -> Option<Duration> {
        match self {
            Self::Outage {
                retry_after: None, ..
            } => (!time_left.is_zero()).then_some(usual.min(time_left)),
            Self::Outage {
                retry_after: Some(asked),
                ..
            } => (!time_left.is_zero() && *asked <= time_left).then_some(usual.max(*asked)),
            Self::Temporary(_) => (attempts <= RETRIES).then_some(usual),
            Self::RateLimited(wait) => {
                (attempts <= RETRIES && *wait <= SHORT_WAIT).then_some(usual.max(*wait))
            }
            Self::Final(_) => None,
        }
    }
}

pub struct Client {
    http: reqwest::Client,
    api: Url,
    repository: String,
    authorization: Option<HeaderValue>,
    patience: Duration,
    progress: Progress,
}

impl Client {
    pub fn from_env(repository: &str, progress: Progress) -> Result<Self> {
        let api = network::setting("GITHUB_API_URL");
        let api = Url::parse(api.as_deref().unwrap_or("https://api.github.com"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(GitHubError::InvalidApiUrl)?;
        let mut authorization = network::setting("GITHUB_TOKEN")
            .map(|token| HeaderValue::from_str(&format!("Bearer {token}")))
            .transpose()
            .map_err(|_| GitHubError::InvalidToken)?;
        let may_be_plain =
            network::switch("KERNLAKE_ALLOW_HTTP").unwrap_or(network::is_loopback(&api));
        if authorization.is_some() && api.scheme() == "http" && !may_be_plain {
            return Err(GitHubError::TokenOverPlainHttp.into());
        }
        if let Some(header) = &mut authorization {
            header.set_sensitive(true);
        }
        let timeout = time::seconds_in("KERNLAKE_HTTP_TIMEOUT", 30.0)?;
        let http = reqwest::Client::builder()
            .user_agent(concat!("kernlake/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(timeout)
            .read_timeout(timeout)
            .build()
            .context("cannot set up HTTP")?;
        Ok(Self {
            http,
            api,
            repository: repository.into(),
            authorization,
            patience: time::patience()?,
            progress,
        })
    }

    /// The URL of something in the repository.
    pub fn url(&self, route: &[&str]) -> Url {
        let mut url = self.api.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .pop_if_empty()
                .push("repos")
                .extend(self.repository.split('/'))
                .extend(route);
        }
        url
    }

    /// Makes attempts at a request until one succeeds or no further one is due.
    pub async fn retried<T, F>(&self, url: &Url, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(8));
        let (started, tried) = (Instant::now(), AtomicUsize::new(0));
        let pause = |failure: &Failure, usual: Option<Duration>| {
            failure.pause(
                usual?,
                tried.fetch_add(1, Ordering::Relaxed) + 1,
                self.patience.saturating_sub(started.elapsed()),
            )
        };
        let attempts = attempt
            .retry(backoff.with_jitter().without_max_times())
            .adjust(pause)
            .notify(|failure, pause| {
                self.progress.note(format!(
                    "{failure}; trying again in {:.1} s",
                    pause.as_secs_f64()
                ));
            });
        let request = format!("GET {}{}", url.origin().ascii_serialization(), url.path());
        let outcome = attempts.await.map_err(|failure| match failure {
            Failure::Final(cause) => GitHubError::RequestFailed { request, cause },
            Failure::Temporary(cause) | Failure::Outage { cause, .. } => {
                GitHubError::RetriesExhausted {
                    request,
                    cause,
                    attempts: tried.load(Ordering::Relaxed),
                }
            }
            Failure::RateLimited(wait) => GitHubError::RateLimited {
                until: Utc::now() + wait,
                has_token: self.authorization.is_some(),
            },
        });
        Ok(outcome?)
    }

    /// Gives the reply and the URL of its next page.
    pub async fn json<T: DeserializeOwned>(&self, url: Url) -> Result<(T, Option<Url>)> {
        self.retried(&url, || self.try_json(&url)).await
    }

    async fn try_json<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Option<Url>), Failure> {
        let response = self.get(url.clone(), JSON).await?;
        let next = next_page(response.headers()).and_then(|link| response.url().join(link).ok());
        let reply = serde_json::from_slice(&body_of(response).await?).map_err(|error| {
            Failure::Temporary(format!("the reply is not the JSON expected: {error}"))
        })?;
        Ok((reply, next))
    }

    /// One attempt at a blob's own bytes.
    pub async fn raw(&self, url: Url) -> Result<Vec<u8>, Failure> {
        body_of(self.get(url, "application/vnd.github.raw+json").await?).await
    }

    /// One attempt to download into a file that has no name and so leaves nothing behind.
    pub async fn download(&self, url: Url) -> Result<File, Failure> {
        let mut file = tempfile::tempfile().map_err(cannot_spool)?;
        receive(self.get(url, JSON).await?, limits::ARCHIVE_BYTES, &mut file).await?;
        file.rewind().map_err(cannot_spool)?;
        Ok(file)
    }

    /// Follows redirects itself, so that the token goes to the API's origin and nowhere else.
    async fn get(&self, mut url: Url, media_type: &str) -> Result<Response, Failure> {
        for _ in 0..=MOST_REDIRECTS {
            debug!("GET {}{}", url.origin().ascii_serialization(), url.path());
            let mut request = self.http.get(url.clone());
            if url.origin() == self.api.origin() {
                request = request.header("Accept", media_type);
                // The default version, 2022-11-28, ends in March 2028. An Enterprise server refuses one that is
                // newer than itself.
                if !self.api.path().starts_with("/api/v3") {
                    request = request.header("X-GitHub-Api-Version", "2026-03-10");
                }
                if let Some(authorization) = &self.authorization {
                    request = request.header(AUTHORIZATION, authorization);
                }
            }
            let response = request.send().await.map_err(broken)?;
            let target = header(response.headers(), LOCATION.as_str())
                .and_then(|target| url.join(target).ok());
            match (response.status(), target) {
                (status, _) if status.is_success() => return Ok(response),
                (status, Some(target)) if status.is_redirection() => {
                    if target.scheme() != "https" && target.scheme() != url.scheme() {
                        return Err(Failure::Final("a redirect leads away from https".into()));
                    }
                    url = target;
                }
                _ => return Err(refusal(response).await),
            }
        }
        Err(Failure::Final(format!(
            "more than {MOST_REDIRECTS} redirects"
        )))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn next_page(headers: &HeaderMap) -> Option<&str> {
    header(headers, LINK.as_str())?.split('<').find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters.contains(r#"rel="next""#).then_some(target)
    })
}

fn rate_limit_wait(headers: &HeaderMap) -> Option<Duration> {
    let from_now = |epoch_seconds: i64| epoch_seconds.saturating_sub(Utc::now().timestamp());
    let seconds = match header(headers, RETRY_AFTER.as_str()) {
        Some(after) => {
            let date = || {
                DateTime::parse_from_rfc2822(after)
                    .ok()
                    .map(|date| from_now(date.timestamp()))
            };
            after.parse().ok().or_else(date)?
        }
        None if header(headers, "x-ratelimit-remaining") == Some("0") => {
            let reset = header(headers, "x-ratelimit-reset").and_then(|reset| reset.parse().ok());
            reset.map_or(3600, from_now)
        }
        None => return None,
    };
    Some(Duration::from_secs(seconds.clamp(0, 366 * 86_400) as u64))
}

async fn refusal(response: Response) -> Failure {
    let status = response.status();
    match (status, rate_limit_wait(response.headers())) {
        (StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS, Some(wait)) => {
            return Failure::RateLimited(wait);
        }
        // With no word on how long, GitHub asks for a minute.
        (StatusCode::TOO_MANY_REQUESTS, None) => return Failure::RateLimited(SHORT_WAIT),
        (_, wait) if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
            return Failure::Outage {
                cause: format!("HTTP {status}"),
                retry_after: wait.filter(|_| response.headers().contains_key(RETRY_AFTER)),
            };
        }
        _ => {}
    }
    let mut body = Vec::new();
    let _ = receive(response, 1 << 16, &mut body).await;
    let reply: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let said: String = reply["message"]
        .as_str()
        .unwrap_or_default()
        .chars()
        .take(200)
        .collect();
    if status == StatusCode::FORBIDDEN && said.to_lowercase().contains("secondary rate limit") {
        return Failure::RateLimited(SHORT_WAIT);
    }
    Failure::Final(match status {
        StatusCode::NOT_FOUND => {
            format!(
                "HTTP {status}; check the repository and the revision, and set GITHUB_TOKEN if it is private"
            )
        }
        StatusCode::UNAUTHORIZED => format!("HTTP {status}; check GITHUB_TOKEN"),
        _ if said.is_empty() => format!("HTTP {status}"),
        _ => format!("HTTP {status}: {said}"),
    })
}

async fn body_of(response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    receive(response, limits::API_REPLY_BYTES, &mut body).await?;
    Ok(body)
}

async fn receive(
    mut response: Response,
    limit: u64,
    out: &mut (impl Write + Send),
) -> Result<(), Failure> {
    let too_large = || Failure::Final(format!("the reply {}", limits::too_large(limit)));
    if response
        .content_length()
        .is_some_and(|length| length > limit)
    {
        return Err(too_large());
    }
    let mut room = limit;
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        room = room.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        out.write_all(&chunk).map_err(cannot_spool)?;
    }
    Ok(())
}

fn cannot_spool(error: std::io::Error) -> Failure {
    Failure::Final(format!(
        "cannot keep the download in {}: {error}",
        std::env::temp_dir().display()
    ))
}

/// Leaves out the URL: a download's carries a token of its own.
fn broken(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let cause = root_cause(&error);
    let cause = if error.is_timeout() {
        "the request timed out".into()
    } else if error.is_body() || error.is_decode() {
        format!("the download was cut off: {cause}")
    } else {
        format!("the connection failed: {cause}")
    };
    Failure::Outage {
        cause,
        retry_after: None,
    }
}
