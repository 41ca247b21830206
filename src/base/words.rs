//! Numbers and lists as messages say them.

use std::borrow::Cow;
use std::fmt::Display;

use chrono::{DateTime, Utc};
use itertools::Itertools;

/// `1234567` as `1,234,567`.
pub fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) && text != "-" {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 entry`, `1,000 entries`.
pub fn count(number: impl Display, noun: &str) -> String {
    match (grouped(number), noun.strip_suffix('y')) {
        (one, _) if one == "1" => format!("1 {noun}"),
        (many, Some(stem)) if !stem.ends_with(['a', 'e']) => format!("{many} {stem}ies"),
        (many, _) => format!("{many} {noun}s"),
    }
}

/// The first few items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more)),
    }
}

/// A revision as people write it.
pub fn short(revision: &str) -> &str {
    revision.get(..7).unwrap_or(revision)
}

pub fn moment(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn day(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d").to_string()
}

/// Three significant digits, which is all that the timing files hold.
pub fn three_digits(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.to_string();
    }
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    let decimals = (2.0 - rounded.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{rounded:.decimals$}")
}

/// `77%`, `0.35%`, or a dash.
pub fn percent(share: Option<f64>) -> String {
    match share.map(|share| 100.0 * share) {
        None => "–".into(),
        Some(percent) if percent >= 9.95 => format!("{percent:.0}%"),
        Some(percent) if percent >= 0.995 => format!("{percent:.1}%"),
        Some(percent) => format!("{percent:.2}%"),
    }
}

pub fn bytes(size: u64) -> String {
    indicatif::BinaryBytes(size).to_string()
}

/// A hint such as `; did you mean host?`, or nothing when no choice is close.
pub fn suggestion<T: AsRef<str>>(wrong: &str, choices: impl IntoIterator<Item = T>) -> String {
    let wrong = wrong.to_lowercase();
    choices
        .into_iter()
        .map(|choice| {
            (
                strsim::jaro_winkler(&wrong, &choice.as_ref().to_lowercase()),
                choice,
            )
        })
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, choice)| format!("; did you mean {}?", choice.as_ref()))
        .unwrap_or_default()
}

/// Text as one word of a command that a message gives.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or(Cow::Borrowed(text))
}

/// Whether a character can drive the terminal, or reorder or break a line without showing itself.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters, so that a name from a file cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| {
        if is_unsafe(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    Cow::Owned(text.chars().map(spell).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!(count(1, "entry"), "1 entry");
        assert_eq!(count(52830, "entry"), "52,830 entries");
        assert_eq!(count(2, "day"), "2 days");
        assert_eq!(grouped(-100), "-100");
        assert_eq!(
            [0.009996, 27.0, 1234.0].map(three_digits),
            ["0.0100", "27.0", "1230"]
        );
    }

    #[test]
    fn escapes_cannot_reach_the_terminal() {
        assert_eq!(printable("a\x1b[2Jé\n"), "a\\u{1b}[2Jé\\n");
    }
}
