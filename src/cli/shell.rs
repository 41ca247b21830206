//! The interactive shell of `kernlake sql`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor, Helper, Highlighter, Hinter, Validator};

use super::output::formats::{Format, write_all};
use super::output::terminal::{self, Page};
use super::tables;
use crate::analysis::trends;
use crate::base::error::{Context, Error, Result};
use crate::engine::catalog::Description;
use crate::engine::{self, Engine, catalog};

const HELP: [(&str, &str); 6] = [
    (
        "SELECT …;",
        "A query ends with a semicolon, and may take several lines.",
    ),
    (
        ".tables [NAME]",
        "List the tables and views, or describe one.",
    ),
    (".format NAME", "table, csv, json, jsonl or markdown."),
    (".quit", "Leave. Ctrl-D does too."),
    ("Tab", "Complete a table or a column."),
    ("Ctrl-C", "Stop the query, or drop what was typed."),
];

#[derive(Helper, Highlighter, Hinter, Validator)]
struct Names {
    relations: Vec<Description>,
    /// The statement's earlier lines.
    pending: String,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Names {
    /// After `FROM` only tables fit. Elsewhere, the columns of the tables that the statement names.
    fn starting_with(&self, start: &str, before: &str, line: &str) -> Vec<String> {
        let statement = format!("{} {line}", self.pending).to_lowercase();
        let words: BTreeSet<&str> = statement.split(|c| !is_in_name(c)).collect();
        let before = format!("{} {before}", self.pending).to_lowercase();
        let wants_table = matches!(
            before.split_whitespace().next_back(),
            Some("from" | "join" | "describe" | ".tables")
        );
        let mut in_scope = Vec::from_iter(&self.relations);
        if !wants_table && in_scope.iter().any(|one| words.contains(one.name)) {
            in_scope.retain(|one| words.contains(one.name));
        }
        let mut names: BTreeSet<&str> = BTreeSet::new();
        for relation in in_scope {
            names.insert(relation.name);
            if !wants_table {
                names.extend(relation.columns.iter().map(|column| &*column.name));
            }
        }
        names
            .into_iter()
            .filter(|name| name.starts_with(&start.to_lowercase()))
            .map(Into::into)
            .collect()
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line[..cursor].trim_end_matches(is_in_name);
        Ok((
            before.len(),
            self.starting_with(&line[before.len()..cursor], before, line),
        ))
    }
}

/// A semicolon inside a string or a comment ends nothing.
fn is_whole(sql: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize();
    tokens.is_ok_and(|tokens| {
        matches!(
            tokens
                .iter()
                .rfind(|token| !matches!(token, Token::Whitespace(_))),
            None | Some(Token::SemiColon)
        )
    })
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let folder = state
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))?
        .join("kernlake");
    std::fs::create_dir_all(&folder)
        .ok()
        .map(|()| folder.join("history"))
}

pub async fn run(engine: &Engine, mut format: Format) -> Result<()> {
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .max_history_size(1000)
        .context("cannot open the shell")?;
    let mut editor: Editor<Names, FileHistory> =
        Editor::with_config(config.build()).context("cannot open the shell")?;
    editor.set_helper(Some(Names {
        relations: catalog::describe_all(trends::tables).await?,
        pending: String::new(),
    }));
    // History is a comfort, and the shell works without it.
    let history = history_file();
    if let Some(path) = &history {
        let _ = editor.load_history(path);
    }
    terminal::aside(
        "",
        &format!(
            "Snapshot {} of {}. End a query with ; and try .help",
            engine.snapshot.number,
            engine.dataset.location()
        ),
    );

    let mut pending = String::new();
    loop {
        if let Some(names) = editor.helper_mut() {
            names.pending.clone_from(&pending);
        }
        match editor.readline(if pending.is_empty() {
            "kernlake> "
        } else {
            "     ...> "
        }) {
            Ok(line) => pending.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => pending.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error).context("cannot read the terminal"),
        }
        let words: Vec<&str> = pending
            .trim_end_matches([';', '\n', ' '])
            .split_whitespace()
            .collect();
        let outcome = match words[..] {
            [".quit" | ".exit" | "\\q" | "quit" | "exit"] => return Ok(()),
            [command, ..] if command.starts_with('.') || command == "help" => {
                dot_command(&words, &mut format).await
            }
            _ if !is_whole(&pending) => continue,
            _ => query(engine, &pending, format).await,
        };
        match outcome {
            Err(Error::ClosedPipe) => return Ok(()),
            Err(error) => terminal::error(&error),
            Ok(()) => {}
        }
        if editor.add_history_entry(pending.trim()).unwrap_or(false)
            && let Some(path) = &history
        {
            let _ = editor.append_history(path);
        }
        pending.clear();
    }
}

async fn query(engine: &Engine, sql: &str, format: Format) -> Result<()> {
    let mut out = std::io::stdout();
    let statements = engine::statements(sql)?;
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => {
            terminal::aside("", " stopped");
            Ok(())
        }
        rows = write_all(engine, statements, format, &mut out) => rows.map(|_| ()),
    }
}

async fn dot_command(words: &[&str], format: &mut Format) -> Result<()> {
    let mut page = Page::new();
    match words {
        [".help" | "help"] => page.facts(&HELP)?,
        [".tables", name @ ..] if name.len() <= 1 => {
            tables::write(&mut page, &tables::find(name.first().copied()).await?)?
        }
        [".format", name] => {
            let chosen = Format::from_str(name, true)
                .ok()
                .filter(|format| !matches!(format, Format::Parquet | Format::Arrow));
            *format = chosen
                .ok_or_else(|| Error::usage(format!("the formats here are {}", HELP[2].1)))?;
        }
        _ => {
            return Err(Error::usage(format!(
                "{} is no command; try .help",
                words.join(" ")
            )));
        }
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_at_a_semicolon_outside_strings_and_comments() {
        assert!(is_whole("select 1\n; -- done\n"));
        assert!(!is_whole("select ';\n"));
        assert!(!is_whole("select 1 -- ;\n"));
    }

    #[tokio::test]
    async fn completion_offers_what_fits_the_place() {
        let names = Names {
            relations: catalog::describe_all(trends::tables).await.unwrap(),
            pending: String::new(),
        };
        assert_eq!(
            names.starting_with("spee", "select * FROM ", "select * FROM spee"),
            ["speedup_summary", "speedups"]
        );
        assert_eq!(
            names.starting_with("mean", "select ", "select mean from runs"),
            ["mean_ms", "mean_ns"]
        );
    }
}
