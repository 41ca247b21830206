//! Keeps credentials out of messages and of what is published, even where a server or a script repeats one.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const HIDDEN: &str = "[hidden]";
/// Shorter values would hide ordinary words.
const SHORTEST_SECRET: usize = 6;
/// How the name of a setting or a parameter ends if its value is a credential.
const SECRET_NAME: &str = concat!(
    r"(?:(?i-u:token|secret|passw(?:or)?d|passphrase|credentials?|signature|\b(?:pwd|auth|cookie)",
    r"|(?:api|access|account|secret|private)[_ -]?key(?: provided)?)|_KEY|_PASS)",
);

static SECRETS_OF_THIS_PROCESS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_secret));
    let values = variables.filter_map(|(_, value)| Some(value.to_str()?.trim().to_owned()));
    values
        .filter(|value| value.len() >= SHORTEST_SECRET)
        .collect()
});

fn is_secret(variable: &str) -> bool {
    let is_ours = ["AWS_", "AZURE_", "GOOGLE_", "GITHUB_"]
        .iter()
        .any(|cloud| variable.starts_with(cloud));
    let is_a_path = variable.ends_with("_FILE") || variable.ends_with("_URL");
    is_ours
        && !is_a_path
        && ["KEY", "SECRET", "TOKEN"]
            .iter()
            .any(|word| variable.contains(word))
}

/// A pattern whose first group stays, and whose rest is hidden.
struct Rule(Regex);

impl Rule {
    fn new(pattern: &str) -> Self {
        Self(Regex::new(pattern).expect("the pattern is fixed"))
    }

    fn apply(&self, text: String) -> String {
        match self.0.replace_all(&text, format!("${{1}}{HIDDEN}${{2}}")) {
            Cow::Owned(changed) => changed,
            Cow::Borrowed(_) => text,
        }
    }
}

/// The user and password of a URL of any scheme.
static USER_IN_URL: LazyLock<Rule> =
    LazyLock::new(|| Rule::new(r"(:\\?/\\?/)[^\s/@:]*(?::\S*|[^\s/]*)(@)"));
/// The same as mistyped, in a path that has lost a slash or after `github:`. `SOURCE:HOST@REV` stays.
static PASSWORD_AS_TYPED: LazyLock<Rule> =
    LazyLock::new(|| Rule::new(r"((?:[a-z0-9]:/|github:|git:)[^\s/:]*:)\S*(@)"));
/// Azure's signatures and most tokens travel in the query.
static QUERY: LazyLock<Rule> = LazyLock::new(|| Rule::new(r#"(://[^\s?"]*\?)[^\s"]+"#));

static IN_FREE_TEXT: LazyLock<[Rule; 9]> = LazyLock::new(|| {
    [
        Rule::new(r#"((?i-u:authorization)["']?\s*[:=]\s*["']?(?:[A-Za-z]+ )?|Bearer )[^\s"']+"#),
        // A value in quotes may have spaces.
        Rule::new(&format!(
            r#"({SECRET_NAME}\\?["']?\s*[=:]\s*\\?["'])[^"'\n]+"#
        )),
        Rule::new(&format!(
            r#"((?:{SECRET_NAME}|[?&](?:sig|key))["']?(?:\s*=|:)\s*)[^\s"'&,;\\]+"#
        )),
        // Python quotes a failed command as a list.
        Rule::new(&format!(
            r#"(--[a-z-]*{SECRET_NAME}(?: ["']?|["'], ?["']))[^\s"']+"#
        )),
        Rule::new(r#"((?: -u|--user) ["']?[^\s:"']+:)[^\s"']+"#),
        Rule::new(r"([A-Za-z0-9]:)[^\s@/:]+(@[A-Za-z][A-Za-z0-9.-]*:[0-9]+)"),
        Rule::new(
            r"(hooks\.slack\.com/|discord\.com/api/webhooks/|sk-proj-|sk-ant-)[A-Za-z0-9/_-]+",
        ),
        Rule::new(
            r"(?-u:\b)(gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abprs]-|pypi-|AKIA|ASIA|AIza|eyJ)[A-Za-z0-9_.-]*[A-Za-z0-9]{16}[A-Za-z0-9_.-]*",
        ),
        Rule::new(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]+"),
    ]
});

fn without_passwords(text: &str) -> String {
    let mut text = text.to_owned();
    for secret in SECRETS_OF_THIS_PROCESS.iter() {
        text = text.replace(secret, HIDDEN);
    }
    if text.contains('@') {
        PASSWORD_AS_TYPED.apply(USER_IN_URL.apply(text))
    } else {
        text
    }
}

/// For kernlake's own messages.
pub fn redact(text: &str) -> String {
    let text = without_passwords(text);
    if text.contains('?') {
        QUERY.apply(text)
    } else {
        text
    }
}

/// For text from users' files, which may quote any program's credentials.
pub fn redact_for_publishing(text: &str) -> String {
    // A note's address needs its query, so there only the parameters that are named as secrets go.
    let is_address = text.starts_with("https://") && !text.contains(char::is_whitespace);
    let text = if is_address {
        without_passwords(text)
    } else {
        redact(text)
    };
    IN_FREE_TEXT
        .iter()
        .fold(text, |text, rule| rule.apply(text))
}

pub fn redact_json(value: Value) -> Value {
    static SECRET_KEY: LazyLock<Rule> =
        LazyLock::new(|| Rule::new(&format!("(?:{SECRET_NAME}|(?i-u:authorization))$")));
    match value {
        Value::String(text) => redact_for_publishing(&text).into(),
        Value::Array(mut items) => {
            for place in 1..items.len() {
                let flag = items[place - 1]
                    .as_str()
                    .filter(|word| word.starts_with("--"));
                if flag.is_some_and(|flag| SECRET_KEY.0.is_match(flag)) {
                    items[place] = HIDDEN.into();
                }
            }
            items.into_iter().map(redact_json).collect()
        }
        Value::Object(members) => members
            .into_iter()
            .map(|(key, value)| match value {
                Value::String(_) if SECRET_KEY.0.is_match(&key) => (key, HIDDEN.into()),
                other => (key, redact_json(other)),
            })
            .collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_user_and_its_query() {
        assert_eq!(
            redact("PUT https://me:pw@host/a?sig=abc failed"),
            "PUT https://[hidden]@host/a?[hidden] failed"
        );
    }

    #[test]
    fn credentials_of_every_common_form_are_hidden() {
        for text in [
            "401 from https://me:sesame@packages.example/x",
            "clone git+ssh://sesame@host/x failed",
            "redis://:sesame@cache:6379",
            "GET https://host/x?t=sesame&b=1 failed",
            "https://host/x?page=2&access_token=sesame",
            "headers: {'Authorization': 'Basic sesame'}",
            "sent Bearer sesame",
            "HF_TOKEN=sesame python x.py",
            "login --password sesame",
            r#"{"api_key": "sesame"}"#,
            "bad key hf_sesame0123456789abcdef",
            "AccountKey=sesame;Endpoint=x",
            "OPENAI_KEY=sesame DB_PASS=sesame Pwd=sesame;",
            "Command '['hf', 'login', '--token', 'sesame']' returned 1",
            "curl -u me:sesame failed",
            "password='open sesame'",
            r#"{\"token\": \"sesame\"}"#,
            r"https:\/\/me:sesame@host",
            "Incorrect API key provided: sesame",
            "Cookie: session=sesame",
            "proxy me:sesame@proxy:3128 refused",
            "POST hooks.slack.com/services/T0/B0/sesame",
            "sk-proj-a_sesame-b",
        ] {
            assert!(!redact_for_publishing(text).contains("sesame"), "{text}");
        }
        let entry = serde_json::json!({"env": {"WANDB_API_KEY": "sesame"}, "tokens": 5});
        assert_eq!(
            redact_json(entry).to_string(),
            r#"{"env":{"WANDB_API_KEY":"[hidden]"},"tokens":5}"#
        );
        let command =
            serde_json::json!({"auth": "sesame", "argv": ["--token", "sesame", "--level", "1"]});
        assert!(!redact_json(command).to_string().contains("sesame"));
    }

    #[test]
    fn ordinary_text_stays() {
        for text in [
            "lab:node@2026-03-05",
            "https://host/issues?q=fan",
            "CUDA out of memory. Tried 2 GiB",
            "task-small",
            "lab:node@2026-03-05T08:38:15Z",
            "forward pass: 3 ms, comparison_key: a",
        ] {
            assert_eq!(redact_for_publishing(text), text);
        }
    }
}
