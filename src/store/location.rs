//! A path or a URL, as the user wrote it.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use url::Url;

use crate::base::error::{Error, Result};
use crate::base::paths::local_path;

#[derive(Debug, thiserror::Error)]
enum LocationError {
    #[error("a location cannot be empty")]
    Empty,
    #[error("the {scheme}:// URL is not valid: {error}")]
    InvalidUrl {
        scheme: String,
        error: url::ParseError,
    },
    #[error("a {scheme}:// URL takes no user, password or query; credentials go in variables")]
    CredentialsInUrl { scheme: String },
    #[error("write a file URL as file:///PATH")]
    InvalidFileUrl,
    #[error("the {scheme}:// URL names no bucket")]
    NoBucket { scheme: String },
    #[error("{scheme}:// is not supported; use a path, or s3://, gs://, az:// or file://")]
    UnsupportedScheme { scheme: String },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    Local(PathBuf),
    Cloud(Url),
}

impl Location {
    /// A relative path is taken from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        let Some((scheme, _)) = text.split_once("://") else {
            return match text {
                "" => Err(Error::usage(LocationError::Empty)),
                path => Ok(Self::Local(local_path(path, base))),
            };
        };
        Self::parse_url(text, scheme.to_owned()).map_err(Error::usage)
    }

    /// No message repeats the URL, since it may hold a secret.
    fn parse_url(text: &str, scheme: String) -> Result<Self, LocationError> {
        let url = match Url::parse(text) {
            Ok(url) => url,
            Err(error) => return Err(LocationError::InvalidUrl { scheme, error }),
        };
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().or(url.fragment()).is_some()
        {
            return Err(LocationError::CredentialsInUrl { scheme });
        }
        match url.scheme() {
            "file" => url
                .to_file_path()
                .map(Self::Local)
                .map_err(|()| LocationError::InvalidFileUrl),
            "s3" | "gs" | "az" if url.has_host() => Ok(Self::Cloud(url)),
            "s3" | "gs" | "az" => Err(LocationError::NoBucket { scheme }),
            _ => Err(LocationError::UnsupportedScheme { scheme }),
        }
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(name)),
            Self::Cloud(url) => {
                let mut url = url.clone();
                url.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
                Self::Cloud(url)
            }
        }
    }

    pub fn local(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            Self::Cloud(_) => None,
        }
    }

    /// Whether this is `other`, or lies inside it.
    pub fn is_within(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(inner), Self::Local(outer)) => {
                matches!((resolve(inner), resolve(outer)), (Ok(inner), Ok(outer)) if inner.starts_with(&outer))
            }
            (Self::Cloud(_), Self::Cloud(_)) => {
                format!("{self}/").starts_with(&format!("{other}/"))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => tidied(path).display().fmt(f),
            Self::Cloud(url) => f.write_str(url.as_str().trim_end_matches('/')),
        }
    }
}

/// `pipelines/../lake` is `lake`, unless `pipelines` is a link.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir if tidy.file_name().is_some() && !tidy.is_symlink() => {
                tidy.pop();
            }
            other => tidy.push(other),
        }
    }
    if tidy.as_os_str().is_empty() {
        ".".into()
    } else {
        tidy
    }
}

/// An absolute path without links or `..`, whether or not it exists yet.
pub fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => {
                resolved.pop();
            }
            other => resolved.push(other),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_shown_without_its_detours() {
        let shown = |path: &str| {
            Location::parse(path, Path::new("pipelines"))
                .unwrap()
                .to_string()
        };
        assert_eq!(
            ["../lake/", "..", "../../../lake", "/lake"].map(shown),
            ["lake", ".", "../../lake", "/lake"]
        );
    }
}
