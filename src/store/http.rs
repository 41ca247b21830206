//! The requests to a bucket, with time for what they carry.
//!
//! object_store gives every request 30 s in all, which a part of 8 MiB outlasts on a slow line.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use reqwest::StatusCode;

/// For a whole request, unless the cloud's own variable sets it. It ends a download that has stalled.
pub const LONGEST_REQUEST: &str = "30min";
/// Sixteen uploads may share a line of 2 Mbit/s.
const SLOWEST_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

#[derive(Debug, Clone, Copy)]
pub struct Connector {
    /// How long a server may take to start its answer, once it has the request.
    pub reply_within: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Service {
            inner,
            reply_within: self.reply_within,
        }))
    }
}

#[derive(Debug)]
struct Service {
    inner: HttpClient,
    reply_within: Duration,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending = Duration::from_secs_f64(
            request.body().content_length() as f64 / SLOWEST_BYTES_PER_SECOND,
        );
        let response =
            tokio::time::timeout(self.reply_within + sending, self.inner.execute(request)).await;
        let response =
            response.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))??;
        // object_store would take this for a passing fault of the server, and try again for minutes.
        if response.status() == StatusCode::NOT_IMPLEMENTED {
            let cause = io::Error::other("the store does not implement this request (HTTP 501)");
            return Err(HttpError::new(HttpErrorKind::Unknown, cause));
        }
        Ok(response)
    }
}
