//! Evaluates expressions.

use ruff_python_ast::{CmpOp, Expr, ExprIf, ExprSubscript, Number};
use ruff_text_size::Ranged;

use super::statement::Interpreter;
use super::survey::Survey;
use super::value::{BareName, Fault, Item, MOST_ITEMS, Value};
use super::{arithmetic, tensor, torch};

impl<'a> Interpreter<'a> {
    /// Never fails: what cannot be told is unknown, and matters only if it reaches the inputs.
    pub fn evaluate(&mut self, expression: &'a Expr) -> Value {
        self.try_evaluate(expression).unwrap_or_else(|fault| {
            let fault = fault.or_at(expression.start());
            if !expression.is_name_expr() {
                self.forget(&Survey::of_expression(expression), &fault);
            }
            Value::Unknown(fault)
        })
    }

    /// For an operand: the caller fails with it, and the outermost expression is surveyed once.
    pub fn operand(&mut self, expression: &'a Expr) -> Result<Value, Fault> {
        let value = self
            .try_evaluate(expression)
            .map_err(|fault| fault.or_at(expression.start()))?;
        value.known()?;
        Ok(value)
    }

    /// Evaluates the elements of a display or an argument list, spreading those with a star.
    pub fn items(&mut self, expressions: &'a [Expr]) -> Result<Vec<Item>, Fault> {
        let mut items = Vec::new();
        for expression in expressions {
            match expression {
                Expr::Starred(starred) => {
                    items.extend_from_slice(self.operand(&starred.value)?.items()?)
                }
                Expr::Name(name) => items.push(Item {
                    value: self.evaluate(expression),
                    written_as: Some(BareName {
                        name: name.id.as_str().into(),
                        is_constant: !self.is_local(&name.id),
                    }),
                }),
                other => items.push(self.evaluate(other).into()),
            }
            if items.len() > MOST_ITEMS {
                return Err(Value::too_long());
            }
        }
        Ok(items)
    }

    fn try_evaluate(&mut self, expression: &'a Expr) -> Result<Value, Fault> {
        self.spend(1)?;
        let value = match expression {
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(number) => number.as_i64().map(Value::Int),
                Number::Float(number) => Some(Value::Float(*number)),
                Number::Complex { .. } => None,
            },
            Expr::BooleanLiteral(literal) => Some(Value::Bool(literal.value)),
            Expr::NoneLiteral(_) => Some(Value::None),
            Expr::StringLiteral(_) => Some(Value::Text),
            Expr::Name(name) => Some(self.look_up(&name.id)?),
            Expr::Tuple(tuple) => Some(Value::sequence(self.items(&tuple.elts)?, false)?),
            Expr::List(list) => Some(Value::sequence(self.items(&list.elts)?, true)?),
            Expr::UnaryOp(unary) => arithmetic::unary(unary.op, &self.operand(&unary.operand)?),
            Expr::BinOp(binary) => {
                let (left, right) = (self.operand(&binary.left)?, self.operand(&binary.right)?);
                Some(arithmetic::binary(&left, binary.op, &right)?)
            }
            Expr::Compare(compare) => match (&*compare.ops, &*compare.comparators) {
                (
                    [CmpOp::Eq | CmpOp::NotEq | CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE],
                    [right],
                ) => {
                    let (left, right) = (self.operand(&compare.left)?, self.operand(right)?);
                    if left.tensor().is_ok() || right.tensor().is_ok() {
                        Some(Value::Tensor(tensor::compare(&left, &right)?))
                    } else {
                        arithmetic::compare(&left, compare.ops[0], &right)
                    }
                }
                _ => None,
            },
            Expr::Attribute(attribute) => match self.operand(&attribute.value)? {
                Value::Import(path) => Some(torch::imported(&format!("{path}.{}", attribute.attr))),
                Value::Tensor(tensor) => torch::attribute(&tensor, &attribute.attr)?,
                Value::Settings(settings) => settings.field(&attribute.attr),
                foreign @ Value::Foreign(_) => Some(foreign),
                _ => None,
            },
            Expr::Subscript(subscript) => self.subscript(subscript)?,
            Expr::If(choice) => self.choice(choice)?,
            Expr::Call(call) => self.call(call)?,
            _ => None,
        };
        let value = value.ok_or_else(|| self.not_evaluated(expression.range()))?;
        self.spend(value.weight())?;
        Ok(value)
    }

    fn subscript(&mut self, subscript: &'a ExprSubscript) -> Result<Option<Value>, Fault> {
        let Value::Sequence(sequence) = self.operand(&subscript.value)? else {
            return Ok(None);
        };
        let length = sequence.items.len();
        let Expr::Slice(slice) = &*subscript.slice else {
            let index = tensor::position(self.operand(&subscript.slice)?.integer()?, length)?;
            return Ok(Some(sequence.items[index].value.clone()));
        };
        if slice.step.is_some() {
            return Ok(None);
        }
        let mut bound = |bound: &'a Option<Box<Expr>>, absent: usize| -> Result<usize, Fault> {
            let Some(bound) = bound else {
                return Ok(absent);
            };
            let index = tensor::from_start(self.operand(bound)?.integer()?, length);
            Ok(index.clamp(0, length as i64) as usize)
        };
        let (start, end) = (bound(&slice.lower, 0)?, bound(&slice.upper, length)?);
        let items = sequence.items[start..end.max(start)].to_vec();
        Value::sequence(items, sequence.is_list).map(Some)
    }

    fn choice(&mut self, choice: &'a ExprIf) -> Result<Option<Value>, Fault> {
        let chosen = match self.evaluate(&choice.test) {
            Value::Bool(false) | Value::Int(0) | Value::None => &choice.orelse,
            Value::Bool(true) | Value::Int(_) => &choice.body,
            // `"cuda" if … else "cpu"` is a string either way, so the test does not matter.
            _ if choice.body.is_string_literal_expr() && choice.orelse.is_string_literal_expr() => {
                &choice.body
            }
            _ => return Ok(None),
        };
        self.operand(chosen).map(Some)
    }
}
