//! The digest of what a module does, which comments, docstrings and layout leave alone.

use ruff_python_ast::comparable::ComparableModModule;
use ruff_python_ast::visitor::transformer::{Transformer, walk_stmt};
use ruff_python_ast::{ModModule, Stmt, Suite};

use crate::base::digest::Digest;

/// The text that is hashed belongs to the parser, whose version is pinned. A test holds one digest, and
/// if an upgrade changes it, `RULES_VERSION` must be raised.
pub fn digest(mut module: ModModule) -> Digest {
    drop_docstrings(&mut module.body);
    WithoutDocstrings.visit_body(&mut module.body);
    Digest::of(format!("{:?}", ComparableModModule::from(&module)))
}

/// A bare string does nothing wherever it stands, and people use them as comments too.
fn drop_docstrings(body: &mut Suite) {
    body.retain(|statement| {
        !statement
            .as_expr_stmt()
            .is_some_and(|bare| bare.value.is_string_literal_expr())
    });
}

struct WithoutDocstrings;

impl Transformer for WithoutDocstrings {
    fn visit_stmt(&self, statement: &mut Stmt) {
        match statement {
            Stmt::FunctionDef(function) => drop_docstrings(&mut function.body),
            Stmt::ClassDef(class) => drop_docstrings(&mut class.body),
            _ => {}
        }
        walk_stmt(self, statement);
    }
}
