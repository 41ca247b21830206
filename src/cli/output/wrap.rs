//! Breaks text into lines, for prose and for the cells of a table.

use std::borrow::Cow;

use console::measure_text_width;
use textwrap::core::Word;
use textwrap::{WordSeparator, WordSplitter};

/// Breaks at spaces, else after punctuation, else anywhere.
pub fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    if text.len() <= width {
        return vec![text.into()];
    }
    // Names and flags are easier to copy whole, so they are split only when one is longer than a line.
    let has_long_word = text.split(' ').any(|word| measure_text_width(word) > width);
    let words = if has_long_word {
        WordSeparator::Custom(parts_of_names)
    } else {
        WordSeparator::AsciiSpace
    };
    let options = textwrap::Options::new(width)
        .word_separator(words)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
}

fn parts_of_names(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(
        text.split_inclusive([' ', '/', '_', '-', ','])
            .map(Word::from),
    )
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn wrapping_loses_nothing_and_minds_wide_characters() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("level1/19_ReLU.py", 10), ["level1/19_", "ReLU.py"]);
        assert_eq!(wrap("层层层", 4), ["层层", "层"]);
        assert_eq!(wrap("层层", 1), ["层", "层"]);
    }
}
