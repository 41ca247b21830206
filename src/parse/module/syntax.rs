//! Parses a module, after bounding its depth: the parser has no limit of its own.

use ruff_python_ast::ModModule;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};
use ruff_text_size::TextSize;

use super::Unreadable;
use crate::base::{limits, text};

pub fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let whole = |cause: String| Unreadable {
        line: None,
        cause: format!("the module {cause}"),
    };
    if bytes.len() as u64 > limits::MODULE_BYTES {
        return Err(whole(limits::too_large(limits::MODULE_BYTES)));
    }
    // A module may name another encoding. Only its strings and comments can use that, and no shape does.
    let (source, _) = text::decode_lossy(bytes);
    // Python reads every line ending as LF, inside strings too.
    Ok(text::refuse_stand_ins(source)
        .map_err(whole)?
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

pub fn parse(source: &str) -> Result<ModModule, Unreadable> {
    check_depth(source)?;
    match ruff_python_parser::parse_module(source) {
        Ok(parsed) => Ok(parsed.into_syntax()),
        Err(error) => Err(Unreadable {
            line: Some(line_of(source, error.location.start())),
            cause: format!("not valid Python: {}", error.error),
        }),
    }
}

fn check_depth(source: &str) -> Result<(), Unreadable> {
    let mut lexer = lexer::lex(source, Mode::Module);
    let (mut brackets, mut blocks, mut operators) = (0usize, 0usize, 0usize);
    loop {
        match lexer.next_token() {
            TokenKind::EndOfFile => return Ok(()),
            TokenKind::Newline => operators = 0,
            TokenKind::Indent => blocks += 1,
            TokenKind::Dedent => blocks = blocks.saturating_sub(1),
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                brackets += 1;
                operators += 1;
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                brackets = brackets.saturating_sub(1)
            }
            TokenKind::Name
            | TokenKind::Int
            | TokenKind::Float
            | TokenKind::String
            | TokenKind::Comma
            | TokenKind::Comment
            | TokenKind::NonLogicalNewline => {}
            _ => operators += 1,
        }
        let cause = if brackets.max(blocks) > limits::MODULE_NESTING {
            format!(
                "the module is nested deeper than the limit of {}",
                limits::MODULE_NESTING
            )
        } else if operators > limits::STATEMENT_OPERATORS {
            format!(
                "a statement has more operators than the limit of {}",
                limits::STATEMENT_OPERATORS
            )
        } else {
            continue;
        };
        return Err(Unreadable { line: None, cause });
    }
}

pub fn line_of(source: &str, offset: TextSize) -> usize {
    1 + source
        .bytes()
        .take(offset.into())
        .filter(|byte| *byte == b'\n')
        .count()
}
