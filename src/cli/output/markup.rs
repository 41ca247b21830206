//! Keeps users' text as text in Markdown, LaTeX, JSON and spreadsheets.

use crate::base::words::{is_unsafe, printable};

pub fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |index: Option<usize>| {
        index
            .and_then(|index| characters.get(index))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (index, character) in characters.iter().enumerate() {
        // An underscore inside a word is no markup, and names are full of them.
        let is_in_word = is_letter(index.checked_sub(1)) && is_letter(Some(index + 1));
        if "\\|*`[]<>&~$".contains(*character) || (*character == '_' && !is_in_word) {
            escaped.push('\\');
        }
        escaped.push(*character);
    }
    escaped
}

pub fn latex(text: &str) -> String {
    let escape = |character| match character {
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{character}"),
        // At the start of a row these would be read as part of the line break.
        '[' | ']' | '*' => format!("{{{character}}}"),
        other => other.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// What must stand in front of a text that a spreadsheet would run as a formula.
pub fn formula_guard(text: &str) -> &'static str {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { "'" } else { "" }
}

/// Escapes the control characters that JSON lets stand as they are.
pub fn json(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character != '\n' && is_unsafe(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
