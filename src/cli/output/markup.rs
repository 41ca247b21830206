//! Keeps users' text as text in Markdown.

use crate::base::words::printable;

pub fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_letter = |index: Option<usize>| {
        index.and_then(|index| characters.get(index)).is_some_and(|c| c.is_alphanumeric())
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
