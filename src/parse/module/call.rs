//! Evaluates a call's arguments, and finds who knows the callee.

use std::rc::Rc;

use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::Ranged;

use super::statement::Interpreter;
use super::tensor::Origin;
use super::value::{Fault, Item, Value};
use super::{arithmetic, torch};

pub struct Arguments<'a> {
    pub positional: Vec<Item>,
    keywords: Vec<(&'a str, Value)>,
}

impl Arguments<'_> {
    pub fn take(&mut self, keyword: &str) -> Option<Value> {
        let index = self
            .keywords
            .iter()
            .position(|(name, _)| *name == keyword)?;
        Some(self.keywords.remove(index).1)
    }

    /// Takes an argument that may be given first by position, or by keyword.
    pub fn next(&mut self, keyword: &str) -> Option<Value> {
        if self.positional.is_empty() {
            self.take(keyword)
        } else {
            Some(self.positional.remove(0).value)
        }
    }

    /// The same, with Python's `None` for one that is missing.
    pub fn required(&mut self, keyword: &str) -> Value {
        self.next(keyword).unwrap_or(Value::None)
    }

    /// Refuses every keyword but those that change neither shape nor dtype.
    pub fn allow_only(&self, harmless: &[&str]) -> Result<(), Fault> {
        for (name, _) in &self.keywords {
            if !harmless.contains(name) {
                return Err(format!("the argument `{name}=` is not evaluated").into());
            }
        }
        Ok(())
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional
            .iter()
            .map(|item| &item.value)
            .chain(self.keywords.iter().map(|(_, value)| value))
    }
}

impl<'a> Interpreter<'a> {
    /// `None` for a call that is not evaluated.
    pub fn call(&mut self, call: &'a ExprCall) -> Result<Option<Value>, Fault> {
        let callee = match &*call.func {
            Expr::Attribute(method) => match self.operand(&method.value)? {
                Value::Tensor(tensor) => {
                    return torch::method(&tensor, &method.attr, self.arguments(call)?);
                }
                Value::Import(path) => Value::Import(format!("{path}.{}", method.attr).into()),
                Value::Foreign(fault) => Value::Foreign(fault),
                _ => return Ok(None),
            },
            other => self.operand(other)?,
        };
        let mut arguments = self.arguments(call)?;
        let path = match callee {
            Value::Import(path) => path,
            Value::Settings(class) => return class.instantiate(arguments),
            Value::Foreign(_) => return Ok(Some(self.foreign_result(call, &arguments))),
            _ => return Ok(None),
        };
        match path.rsplit_once('.').unwrap_or(("", &path)) {
            ("builtins", "print") => Ok(Some(Value::None)),
            ("torch", "device") => Ok(Some(Value::Device)),
            ("builtins" | "math", _) | ("torch", "Size") => {
                arguments.allow_only(&[])?;
                arithmetic::pure_function(&path, &arguments.positional)
            }
            ("torch", name) if torch::is_constructor(name) => {
                torch::construct(name, self.origin(call)?, arguments)
                    .map(|tensor| Some(Value::Tensor(tensor)))
            }
            ("torch" | "torch.nn.functional", name) if torch::is_also_a_function(name) => {
                let input = arguments.required("input");
                torch::method(input.tensor()?, name, arguments)
            }
            (module, _) if module.split('.').next() == Some("torch") => Ok(None),
            _ => Ok(Some(self.foreign_result(call, &arguments))),
        }
    }

    fn foreign_result(&self, call: &ExprCall, arguments: &Arguments<'_>) -> Value {
        let fault = self.not_evaluated(call.range());
        for value in arguments.values() {
            value.spoil(&fault);
            if let Value::Settings(settings) = value {
                settings.was_lent.set(true);
            }
        }
        Value::Foreign(fault)
    }

    fn arguments(&mut self, call: &'a ExprCall) -> Result<Arguments<'a>, Fault> {
        let positional = self.items(&call.arguments.args)?;
        let mut keywords = Vec::new();
        for keyword in &call.arguments.keywords {
            let name = keyword
                .arg
                .as_ref()
                .ok_or_else(|| self.not_evaluated(keyword.range()))?;
            keywords.push((name.as_str(), self.evaluate(&keyword.value)));
        }
        Ok(Arguments {
            positional,
            keywords,
        })
    }

    fn origin(&self, call: &ExprCall) -> Result<Rc<Origin>, Fault> {
        let frame = self
            .frame
            .as_ref()
            .ok_or("a tensor that is made outside `get_inputs()` is not evaluated")?;
        let index = frame
            .constructors
            .binary_search(&call.start())
            .map_err(|_| self.not_evaluated(call.range()))?;
        Ok(Origin::new(index + 1, call.start()))
    }
}
