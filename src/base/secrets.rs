//! Keeps credentials out of messages, even where a server or a library repeats one.

const HIDDEN: &str = "[hidden]";
/// Shorter values would hide ordinary words.
const SHORTEST_SECRET: usize = 6;

fn is_secret(variable: &str) -> bool {
    let is_ours = ["AWS_", "AZURE_", "GOOGLE_", "GITHUB_"].iter().any(|cloud| variable.starts_with(cloud));
    let is_a_path = variable.ends_with("_FILE") || variable.ends_with("_URL");
    is_ours && !is_a_path && ["KEY", "SECRET", "TOKEN"].iter().any(|word| variable.contains(word))
}

pub fn redact(text: &str) -> String {
    let mut text = text.to_owned();
    for (name, value) in std::env::vars_os() {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str().map(str::trim))
            && is_secret(name)
            && value.len() >= SHORTEST_SECRET
        {
            text = text.replace(value, HIDDEN);
        }
    }
    hide_in_urls(&text.split_inclusive(char::is_whitespace).map(without_password).collect::<String>())
}

/// Hides the password of `s3://me:PASSWORD@bucket` or `github:me:PASSWORD@owner`, wherever it was typed.
/// A path may have lost one of its slashes. `SOURCE:HOST@REV` has only one colon, and stays.
fn without_password(word: &str) -> String {
    let hidden = || {
        let (before, after) = word.rsplit_once('@')?;
        let (scheme, rest) = before.split_once(':')?;
        let (user, _password) = rest.split_once(':')?;
        let is_address = rest.starts_with('/') || scheme.ends_with("github") || scheme.ends_with("git");
        (is_address && !user.trim_start_matches('/').contains('/'))
            .then(|| format!("{scheme}:{user}:{HIDDEN}@{after}"))
    };
    hidden().unwrap_or_else(|| word.to_owned())
}

/// Hides the user and the query of each http URL. Azure's signatures travel in the query.
fn hide_in_urls(text: &str) -> String {
    let hide = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://").filter(|(scheme, _)| scheme.contains("http"))
        else {
            return word.to_owned();
        };
        let authority = rest.split('/').next().unwrap_or(rest);
        let rest = authority.rfind('@').map_or(rest, |at| &rest[at + 1..]);
        match rest.split_once('?') {
            Some((path, _)) => format!("{scheme}://{path}?{HIDDEN}{}", &word[word.trim_end().len()..]),
            None => format!("{scheme}://{rest}"),
        }
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_loses_its_user_and_its_query() {
        let hidden = super::hide_in_urls("PUT https://me:pw@host/a?sig=abc failed");
        assert_eq!(hidden, "PUT https://host/a?[hidden] failed");
    }
}
