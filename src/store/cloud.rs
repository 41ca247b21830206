//! Connects to a bucket, but only with credentials that the user gave.
//!
//! Without any, object_store's builders fall back to the cloud's metadata address. Each check here
//! mirrors the branches of a builder that do not.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Aws};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::path::Path;
use object_store::signer::Signer;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use reqwest::Method;
use url::Url;

use super::http::{Connector, LONGEST_REQUEST};
use crate::base::error::{Context, Error, Result, causes};
use crate::base::{network, time};

const RETRIES: usize = 5;
const OPT_IN: &str = "KERNLAKE_INSTANCE_CREDENTIALS";

#[derive(Debug, thiserror::Error)]
enum CloudError {
    #[error("no credentials for {url}: set {variables}, or {OPT_IN}=1 to use this machine's own")]
    NoCredentials { url: Url, variables: String },
    #[error("cannot use {url}: the Google credentials cannot be read, or are not a key file")]
    InvalidGoogleCredentials { url: Url },
    #[error(
        "{variable} is plain http, so credentials and data would travel in clear; use https, or \
         set {allow_http}=true"
    )]
    PlainHttp {
        variable: String,
        allow_http: String,
    },
    #[error("{variable} is not an http or https URL")]
    InvalidEndpoint { variable: String },
    #[error("{variable} holds a space, a line break or another character that it cannot have")]
    InvalidCharacter { variable: String },
}

impl From<CloudError> for Error {
    fn from(error: CloudError) -> Self {
        Self::failed(error)
    }
}

/// `None` also for a variable that is empty.
fn env_value(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_true(value: Option<String>) -> bool {
    value.is_some_and(|value| network::is_yes(&value))
}

/// The settings in a cloud's variables. A scheduler gives a variable that is not set as an empty one.
fn settings<Key: FromStr>(prefix: &str) -> Vec<(Key, String)> {
    let mut variables = BTreeMap::from([(format!("{prefix}TIMEOUT"), LONGEST_REQUEST.to_owned())]);
    for (name, value) in std::env::vars_os() {
        if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string())
            && name.starts_with(prefix)
            && !value.is_empty()
        {
            variables.insert(name, value);
        }
    }
    variables
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)))
        .collect()
}

pub struct Bucket {
    pub objects: Arc<dyn ObjectStore>,
    pub single_deletes: Option<SingleDeletes>,
}

/// object_store deletes from S3 only in bulk, which some stores that speak S3 do not implement.
#[derive(Clone)]
pub struct SingleDeletes {
    signer: AmazonS3,
    http: HttpClient,
}

impl SingleDeletes {
    /// Whether the object is now gone.
    pub async fn delete(&self, key: &Path) -> bool {
        let attempt = async {
            let url = self
                .signer
                .signed_url(Method::DELETE, key, Duration::from_secs(600))
                .await
                .ok()?;
            let mut request = HttpRequest::new(HttpRequestBody::empty());
            *request.method_mut() = Method::DELETE;
            *request.uri_mut() = url.as_str().parse().ok()?;
            Some(self.http.execute(request).await.ok()?.status())
        };
        attempt.await.is_some_and(|status| status.is_success())
    }
}

fn require(url: &Url, has_credentials: bool, variables: &str) -> Result<()> {
    if has_credentials || is_true(std::env::var(OPT_IN).ok()) {
        return Ok(());
    }
    Err(CloudError::NoCredentials {
        url: url.clone(),
        variables: variables.into(),
    }
    .into())
}

pub fn connect(url: &Url) -> Result<Bucket> {
    let backoff = BackoffConfig {
        max_backoff: Duration::from_secs(10),
        ..Default::default()
    };
    let retry = RetryConfig {
        max_retries: usize::MAX,
        retry_timeout: time::patience()?,
        backoff,
    };
    let doing = format!("cannot use {url}");
    let bucket = url.host_str().unwrap_or_default();
    let connector = Connector {
        reply_within: time::seconds_in("KERNLAKE_HTTP_TIMEOUT", 30.0)?,
    };
    let mut single_deletes = None;
    let objects: Arc<dyn ObjectStore> = match url.scheme() {
        "s3" => {
            let mut builder = AmazonS3Builder::new()
                .with_bucket_name(bucket)
                .with_retry(retry)
                .with_http_connector(connector);
            for (key, value) in settings("AWS_") {
                builder = builder.with_config(key, value);
            }
            let get = |key| builder.get_config_value(&key);
            let has = |key| get(key).is_some();
            let is_signed = !is_true(get(Aws::SkipSignature));
            let has_credentials = (has(Aws::AccessKeyId) && has(Aws::SecretAccessKey))
                || (has(Aws::WebIdentityTokenFile) && has(Aws::RoleArn))
                || !is_signed;
            let variables = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            require(url, has_credentials, variables)?;
            let is_plain = check_endpoint(
                get(Aws::S3Endpoint).or(get(Aws::Endpoint)),
                "AWS_ENDPOINT_URL",
                "AWS_ALLOW_HTTP",
            )?;
            check_header_values(&[
                "AWS_ACCESS_KEY_ID",
                "AWS_SESSION_TOKEN",
                "AWS_REGION",
                "AWS_DEFAULT_REGION",
            ])?;
            let store = builder.with_allow_http(is_plain).build().context(&doing)?;
            if is_signed {
                let http = connector
                    .connect(&ClientOptions::new().with_allow_http(is_plain))
                    .context(&doing)?;
                single_deletes = Some(SingleDeletes {
                    signer: store.clone(),
                    http,
                });
            }
            Arc::new(store)
        }
        "gs" => {
            let mut builder = GoogleCloudStorageBuilder::new()
                .with_bucket_name(bucket)
                .with_retry(retry)
                .with_http_connector(connector);
            if let Some(path) = env_value("SERVICE_ACCOUNT") {
                builder = builder.with_service_account_path(path);
            }
            for (key, value) in settings("GOOGLE_") {
                builder = builder.with_config(key, value);
            }
            let get = |key| builder.get_config_value(&key);
            let has = |key| get(key).is_some();
            let has_credentials = has(Google::ServiceAccount)
                || has(Google::ServiceAccountKey)
                || has(Google::ApplicationCredentials)
                || is_true(get(Google::SkipSignature));
            let variables = "GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_SERVICE_ACCOUNT_KEY";
            require(url, has_credentials, variables)?;
            check_endpoint(get(Google::BaseUrl), "GOOGLE_BASE_URL", "GOOGLE_ALLOW_HTTP")?;
            // The parser's message could quote a key.
            let unusable = |_| CloudError::InvalidGoogleCredentials { url: url.clone() };
            Arc::new(builder.build().map_err(unusable)?)
        }
        _ => {
            let mut builder = MicrosoftAzureBuilder::new()
                .with_container_name(bucket)
                .with_retry(retry)
                .with_http_connector(connector);
            if let Some(url) = env_value("IDENTITY_ENDPOINT") {
                builder = builder.with_msi_endpoint(url);
            }
            for (key, value) in settings("AZURE_") {
                builder = builder.with_config(key, value);
            }
            let get = |key| builder.get_config_value(&key);
            let has = |key| get(key).is_some();
            let is_app = has(Azure::ClientId) && has(Azure::AuthorityId);
            let has_credentials = has(Azure::AccessKey)
                || has(Azure::SasKey)
                || has(Azure::Token)
                || (is_app && (has(Azure::ClientSecret) || has(Azure::FederatedTokenFile)))
                || is_true(get(Azure::UseEmulator))
                || is_true(get(Azure::UseAzureCli))
                || is_true(get(Azure::SkipSignature));
            let variables = "AZURE_STORAGE_ACCOUNT_NAME with AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN";
            require(url, has_credentials, variables)?;
            let is_plain = check_endpoint(
                get(Azure::Endpoint),
                "AZURE_STORAGE_ENDPOINT",
                "AZURE_ALLOW_HTTP",
            )?;
            check_header_values(&["AZURE_STORAGE_TOKEN", "AZURE_STORAGE_ACCOUNT_NAME"])?;
            Arc::new(builder.with_allow_http(is_plain).build().context(doing)?)
        }
    };
    Ok(Bucket {
        objects,
        single_deletes,
    })
}

/// Repeats a request whose connection broke, as object_store does not for a delete or a conditional put.
///
/// MinIO closes the connection after it refuses a conditional put, and resets the next request on it.
pub async fn despite_resets<T, F>(request: impl Fn() -> F) -> object_store::Result<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let is_reset = |error: &object_store::Error| {
        causes(error).any(|cause| {
            cause
                .downcast_ref::<HttpError>()
                .is_some_and(|http| http.kind() == HttpErrorKind::Interrupted)
        })
    };
    let at_once = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(RETRIES);
    request.retry(at_once).when(is_reset).await
}

/// Whether it is plain http, which needs loopback or the user's word. object_store panics on one that is no URL.
fn check_endpoint(endpoint: Option<String>, variable: &str, allow_http: &str) -> Result<bool> {
    let Some(endpoint) = endpoint else {
        return Ok(false);
    };
    let variable = variable.to_owned();
    let url = Url::parse(&endpoint)
        .ok()
        .filter(|_| !endpoint.contains(char::is_whitespace));
    match url {
        Some(url) if url.scheme() == "https" => Ok(false),
        Some(url) if url.scheme() == "http" => {
            if network::switch(allow_http).unwrap_or(network::is_loopback(&url)) {
                return Ok(true);
            }
            Err(CloudError::PlainHttp {
                variable,
                allow_http: allow_http.into(),
            }
            .into())
        }
        _ => Err(CloudError::InvalidEndpoint { variable }.into()),
    }
}

/// It also panics on a value that no header can hold, such as a key pasted with its newline.
fn check_header_values(variables: &[&str]) -> Result<()> {
    for &name in variables {
        if std::env::var(name).is_ok_and(|value| !value.bytes().all(|b| b.is_ascii_graphic())) {
            let variable = name.to_owned();
            return Err(CloudError::InvalidCharacter { variable }.into());
        }
    }
    Ok(())
}
