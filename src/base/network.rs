//! The environment's settings for the network, and where credentials may travel unencrypted.

use url::{Host, Url};

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `None` for a variable that is not set, or is empty.
pub fn setting(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn switch(variable: &str) -> Option<bool> {
    setting(variable).map(|value| is_yes(&value))
}

pub fn is_yes(value: &str) -> bool {
    ["1", "true", "yes", "y", "on"].contains(&value.trim().to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_this_machine_is_loopback() {
        let is_loopback = |url: &str| super::is_loopback(&url.parse().unwrap());
        assert!(
            ["http://localhost:9000", "http://127.0.0.2", "http://[::1]"]
                .into_iter()
                .all(is_loopback)
        );
        assert!(
            ![
                "http://minio.example",
                "http://127.0.0.1.example",
                "http://10.0.0.1"
            ]
            .into_iter()
            .any(is_loopback)
        );
    }
}
