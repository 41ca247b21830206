//! Classes that only hold numbers, such as a dataclass of sizes.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use ruff_python_ast::{Expr, Stmt, StmtClassDef};

use super::call::Arguments;
use super::statement::Interpreter;
use super::survey::Survey;
use super::value::{Fault, Value};

/// Such a class, or an instance of it.
#[derive(Debug, Clone)]
pub struct Settings {
    fields: HashMap<String, Value>,
    /// The fields that a dataclass takes as arguments. `None` once it is an instance.
    parameters: Option<Vec<String>>,
    /// Set once another library has had it, and may have changed it.
    pub was_lent: Cell<bool>,
}

impl Settings {
    pub fn field(&self, name: &str) -> Option<Value> {
        self.fields
            .get(name)
            .filter(|_| !self.was_lent.get())
            .cloned()
    }

    pub fn instantiate(&self, mut arguments: Arguments<'_>) -> Result<Option<Value>, Fault> {
        let Some(parameters) = &self.parameters else {
            return Ok(None);
        };
        let mut fields = self.fields.clone();
        for name in parameters {
            fields.extend(arguments.next(name).map(|value| (name.clone(), value)));
        }
        let is_whole = arguments.values().next().is_none()
            && parameters.iter().all(|name| fields.contains_key(name));
        let is_known = is_whole && fields.values().all(is_plain);
        Ok(is_known.then(|| {
            Value::Settings(Rc::new(Self {
                fields,
                parameters: None,
                was_lent: self.was_lent.clone(),
            }))
        }))
    }
}

/// Nothing can change such a value in place.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Sequence(sequence) => {
            !sequence.is_list && sequence.items.iter().all(|item| is_plain(&item.value))
        }
        Value::Int(_)
        | Value::Float(_)
        | Value::Bool(_)
        | Value::None
        | Value::Text
        | Value::Dtype(_) => true,
        _ => false,
    }
}

/// A field's name and value, and whether it has a type, which makes it a dataclass's parameter.
fn field_of(statement: &Stmt) -> Option<(&str, Option<&Expr>, bool)> {
    match statement {
        Stmt::AnnAssign(field) => Some((
            &field.target.as_name_expr()?.id,
            field.value.as_deref(),
            true,
        )),
        Stmt::Assign(field) if field.targets.len() == 1 => Some((
            &field.targets[0].as_name_expr()?.id,
            Some(&field.value),
            false,
        )),
        _ => None,
    }
}

impl<'a> Interpreter<'a> {
    /// `None` for a class with a base, a method or anything else that could run code.
    pub fn settings(&mut self, class: &'a StmtClassDef) -> Option<Value> {
        let is_dataclass = match &class.decorator_list[..] {
            _ if class.arguments.is_some() => return None,
            [] => false,
            [decorator] => {
                let callee = decorator
                    .expression
                    .as_call_expr()
                    .map_or(&decorator.expression, |call| &call.func);
                matches!(self.evaluate(callee), Value::Import(path) if &*path == "dataclasses.dataclass")
                    .then_some(true)?
            }
            _ => return None,
        };
        let is_docstring = |line: &&Stmt| {
            line.as_expr_stmt()
                .is_some_and(|bare| bare.value.is_string_literal_expr())
        };
        let (mut fields, mut parameters) = (HashMap::new(), Vec::new());
        for statement in class.body.iter().filter(|line| !is_docstring(line)) {
            let (name, value, has_type) = field_of(statement)?;
            if is_dataclass && has_type {
                parameters.push(name.to_owned());
            }
            let Some(value) = value else { continue };
            // Inside the class, an earlier field would hide a constant of its name.
            if Survey::of_expression(value)
                .read
                .iter()
                .any(|read| fields.contains_key(*read))
            {
                return None;
            }
            fields.insert(
                name.to_owned(),
                Some(self.evaluate(value)).filter(is_plain)?,
            );
        }
        Some(Value::Settings(Rc::new(Settings {
            fields,
            parameters: Some(parameters),
            was_lent: Cell::new(false),
        })))
    }
}

/// Whether no code of the module could assign to one of the class's fields, under whatever name.
pub fn leaves_attributes_alone(module: &Survey<'_>, class: &StmtClassDef) -> bool {
    let mut fields = class.body.iter().filter_map(field_of);
    !module.may_assign_any_attribute
        && !fields.any(|(name, ..)| module.assigned_attributes.contains(&name))
}
