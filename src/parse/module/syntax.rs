//! Parses a module, after bounding its depth: the parser has no limit of its own.

use ruff_python_ast::ModModule;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};
use ruff_text_size::TextSize;

use super::value::Fault;
use crate::base::{limits, text};

/// The error is a phrase that follows the file's name.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() as u64 > limits::MODULE_BYTES {
        return Err(limits::too_large(limits::MODULE_BYTES));
    }
    // A module may name another encoding. Only its strings and comments can use that, and no shape does.
    let (source, _) = text::decode_lossy(bytes);
    let source = text::refuse_stand_ins(source)?;
    // Python reads every line ending as LF, inside strings too.
    Ok(source.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn parse(source: &str) -> Result<ModModule, Fault> {
    check_depth(source)?;
    let parsed = ruff_python_parser::parse_module(source).map_err(|error| {
        let cause = format!("not valid Python: {}", error.error);
        Fault::at(error.location.start(), cause)
    })?;
    Ok(parsed.into_syntax())
}

fn check_depth(source: &str) -> Result<(), Fault> {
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
        if brackets.max(blocks) > limits::MODULE_NESTING {
            let limit = limits::MODULE_NESTING;
            return Err(format!("the module is nested deeper than the limit of {limit}").into());
        }
        if operators > limits::STATEMENT_OPERATORS {
            let limit = limits::STATEMENT_OPERATORS;
            return Err(format!("a statement has more operators than the limit of {limit}").into());
        }
    }
}

pub fn line_of(source: &str, offset: TextSize) -> usize {
    1 + source
        .bytes()
        .take(offset.into())
        .filter(|byte| *byte == b'\n')
        .count()
}
