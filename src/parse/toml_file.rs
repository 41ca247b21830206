//! The TOML files that users write, with errors that give the line and the likely key.

use serde::de::DeserializeOwned;

use crate::base::{text, words};

pub fn parse<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    toml::from_str(source).map_err(|error| {
        let message = in_plain_words(error.message());
        match error.span() {
            Some(span) => format!("{}: {message}", text::place(source.as_bytes(), span.start)),
            None => message,
        }
    })
}

/// The library gives an unknown key and the known ones only inside its message.
fn in_plain_words(message: &str) -> String {
    let message = message
        .trim_end()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted
        .split_first()
        .filter(|_| message.starts_with("unknown key"))
    {
        Some((wrong, known)) => match words::suggestion(wrong, known) {
            hint if hint.is_empty() => message,
            hint => format!("unknown key `{wrong}`{hint}"),
        },
        None if message.ends_with("expected a string") => {
            format!("{message}; put the value in quotes")
        }
        None => message,
    }
}
