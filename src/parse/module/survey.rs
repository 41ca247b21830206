//! What a stretch of code could touch, told without evaluating it.

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{ExceptHandler, Expr, ExprContext, Pattern, Stmt, visitor};
use ruff_text_size::{Ranged, TextSize};

use super::torch;

/// Names through which code can change any other name, or what a constructor returns.
const WILD_CALLS: [&str; 4] = ["exec", "eval", "globals", "locals"];
const WILD_ATTRIBUTES: [&str; 2] = ["set_default_dtype", "set_default_tensor_type"];

type Places<'a> = Vec<(&'a str, TextSize)>;

#[derive(Default)]
pub struct Survey<'a> {
    pub read: Vec<&'a str>,
    pub bound: Vec<&'a str>,
    /// Named in a `global` statement.
    pub global: Places<'a>,
    /// Assigned into, as by `name[0] = …` or `name.attribute = …`.
    pub mutated: Places<'a>,
    pub wild: Places<'a>,
    /// Those of `self` are left out: a class of settings has no methods, so that is another object.
    pub assigned_attributes: Vec<&'a str>,
    pub may_assign_any_attribute: bool,
    /// Where each call of a tensor constructor starts.
    pub constructors: Vec<TextSize>,
    /// The first place that returns, raises, yields or defines a closure.
    pub leaves_or_captures: Option<TextSize>,
}

impl<'a> Survey<'a> {
    pub fn of_statements(body: &'a [Stmt]) -> Self {
        let mut survey = Self::default();
        survey.visit_body(body);
        survey
    }

    pub fn of_statement(statement: &'a Stmt) -> Self {
        Self::of_statements(std::slice::from_ref(statement))
    }

    pub fn of_expression(expression: &'a Expr) -> Self {
        let mut survey = Self::default();
        survey.visit_expr(expression);
        survey
    }

    fn note_mutation(&mut self, mut target: &'a Expr) {
        loop {
            target = match target {
                Expr::Attribute(attribute) => &attribute.value,
                Expr::Subscript(subscript) => &subscript.value,
                Expr::Name(name) => return self.mutated.push((name.id.as_str(), name.start())),
                _ => return,
            };
        }
    }
}

/// The name that `import a.b` or `import a.b as c` binds.
pub fn bound_by(alias: &ruff_python_ast::Alias) -> &str {
    match &alias.asname {
        Some(name) => name.as_str(),
        None => alias.name.split('.').next().unwrap_or_default(),
    }
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Global(global) => {
                for name in &global.names {
                    self.global.push((name.as_str(), name.start()));
                }
            }
            Stmt::Import(import) => self.bound.extend(import.names.iter().map(bound_by)),
            Stmt::ImportFrom(import) => {
                for alias in &import.names {
                    self.bound.push(bound_by(alias));
                    if WILD_ATTRIBUTES.contains(&alias.name.as_str()) {
                        self.wild.push((alias.name.as_str(), alias.start()));
                    }
                }
            }
            Stmt::FunctionDef(function) => self.bound.push(function.name.as_str()),
            Stmt::ClassDef(class) => self.bound.push(class.name.as_str()),
            Stmt::AugAssign(assign) => self
                .read
                .extend(assign.target.as_name_expr().map(|name| name.id.as_str())),
            _ => {}
        }
        if matches!(
            statement,
            Stmt::Return(_) | Stmt::Raise(_) | Stmt::FunctionDef(_) | Stmt::ClassDef(_)
        ) {
            self.leaves_or_captures.get_or_insert(statement.start());
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.may_assign_any_attribute |= match expression {
            Expr::Name(name) => matches!(name.id.as_str(), "setattr" | "vars"),
            Expr::Attribute(attribute) if attribute.ctx == ExprContext::Load => {
                matches!(attribute.attr.as_str(), "__dict__" | "__setattr__")
            }
            _ => false,
        };
        match expression {
            Expr::Name(name) if name.ctx == ExprContext::Load => self.read.push(name.id.as_str()),
            Expr::Name(name) => self.bound.push(name.id.as_str()),
            Expr::Subscript(subscript) if subscript.ctx != ExprContext::Load => {
                self.note_mutation(expression)
            }
            Expr::Attribute(attribute) if attribute.ctx != ExprContext::Load => {
                if !matches!(&*attribute.value, Expr::Name(owner) if owner.id == "self") {
                    self.assigned_attributes.push(attribute.attr.as_str());
                }
                self.note_mutation(expression)
            }
            Expr::Attribute(attribute) if WILD_ATTRIBUTES.contains(&attribute.attr.as_str()) => {
                self.wild.push((attribute.attr.as_str(), attribute.start()));
            }
            Expr::Call(call) => match &*call.func {
                Expr::Name(name) if WILD_CALLS.contains(&name.id.as_str()) => {
                    self.wild.push((name.id.as_str(), name.start()));
                }
                Expr::Name(name) if name.id == "setattr" => {
                    if let Some(target) = call.arguments.args.first() {
                        self.note_mutation(target);
                    }
                }
                Expr::Name(name) if torch::is_constructor(&name.id) => {
                    self.constructors.push(call.start())
                }
                Expr::Attribute(method) if torch::is_constructor(&method.attr) => {
                    self.constructors.push(call.start())
                }
                _ => {}
            },
            Expr::Lambda(_) | Expr::Yield(_) | Expr::YieldFrom(_) => {
                self.leaves_or_captures.get_or_insert(expression.start());
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        self.bound
            .extend(clause.name.as_ref().map(|name| name.as_str()));
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let captured = match pattern {
            Pattern::MatchAs(pattern) => &pattern.name,
            Pattern::MatchStar(pattern) => &pattern.name,
            Pattern::MatchMapping(pattern) => &pattern.rest,
            _ => &None,
        };
        self.bound
            .extend(captured.as_ref().map(|name| name.as_str()));
        visitor::walk_pattern(self, pattern);
    }
}
