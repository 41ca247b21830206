//! Python's operators and pure built-ins, on numbers and sequences.

use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use super::tensor;
use super::value::{Fault, Item, MOST_ITEMS, Value, integers_of};
use crate::model::workload::Dtype;

const NO_RESULT: &str = "the arithmetic overflows, divides by zero or is not evaluated";

fn float(value: &Value) -> Result<f64, Fault> {
    match value {
        Value::Int(number) => Ok(*number as f64),
        Value::Float(number) => Ok(*number),
        other => Err(other.is_not("a number")),
    }
}

pub fn unary(operator: UnaryOp, operand: &Value) -> Option<Value> {
    match (operator, operand) {
        (UnaryOp::USub, Value::Int(number)) => number.checked_neg().map(Value::Int),
        (UnaryOp::USub, Value::Float(number)) => Some(Value::Float(-number)),
        (UnaryOp::UAdd, Value::Int(_) | Value::Float(_)) => Some(operand.clone()),
        (UnaryOp::Not, Value::Bool(flag)) => Some(Value::Bool(!flag)),
        (UnaryOp::USub, Value::Tensor(tensor)) if tensor.dtype != Dtype::Bool => {
            Some(operand.clone())
        }
        (UnaryOp::Invert, Value::Tensor(tensor)) if !tensor.dtype.is_floating() => {
            Some(operand.clone())
        }
        _ => None,
    }
}

pub fn binary(left: &Value, operator: Operator, right: &Value) -> Result<Value, Fault> {
    match (left.known()?, operator, right.known()?) {
        (Value::Tensor(_), ..) | (.., Value::Tensor(_)) => {
            tensor::combine(left, operator, right).map(Value::Tensor)
        }
        (Value::Sequence(first), Operator::Add, Value::Sequence(second))
            if first.is_list == second.is_list =>
        {
            Value::sequence(
                [&first.items[..], &second.items[..]].concat(),
                first.is_list,
            )
        }
        (Value::Sequence(sequence), Operator::Mult, Value::Int(times))
        | (Value::Int(times), Operator::Mult, Value::Sequence(sequence)) => {
            let (items, times) = (&sequence.items, usize::try_from(*times).unwrap_or(0));
            let length = items.len().saturating_mul(times).min(MOST_ITEMS + 1);
            let repeated = items.iter().cycle().take(length);
            Value::sequence(repeated.cloned().collect(), sequence.is_list)
        }
        (Value::Int(a), _, Value::Int(b))
            if operator != Operator::Div && (operator != Operator::Pow || *b >= 0) =>
        {
            integers(*a, operator, *b)
                .map(Value::Int)
                .ok_or_else(|| NO_RESULT.into())
        }
        _ => finite(floats(float(left)?, operator, float(right)?)),
    }
}

pub fn compare(left: &Value, operator: CmpOp, right: &Value) -> Option<Value> {
    let (Value::Int(a), Value::Int(b)) = (left, right) else {
        return None;
    };
    Some(Value::Bool(match operator {
        CmpOp::Eq => a == b,
        CmpOp::NotEq => a != b,
        CmpOp::Lt => a < b,
        CmpOp::LtE => a <= b,
        CmpOp::Gt => a > b,
        CmpOp::GtE => a >= b,
        _ => return None,
    }))
}

fn integers(a: i64, operator: Operator, b: i64) -> Option<i64> {
    // Python rounds a quotient down, and a remainder takes the divisor's sign.
    let floor = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv => floor(),
        Operator::Mod => a.checked_sub(floor()?.checked_mul(b)?),
        Operator::Pow => a.checked_pow(b.try_into().ok()?),
        Operator::LShift => a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?),
        Operator::RShift => a.checked_shr(b.try_into().ok()?),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        Operator::Div | Operator::MatMult => None,
    }
}

fn floats(a: f64, operator: Operator, b: f64) -> f64 {
    match operator {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Div => a / b,
        Operator::Pow => a.powf(b),
        _ => f64::NAN,
    }
}

fn finite(number: f64) -> Result<Value, Fault> {
    if number.is_finite() {
        Ok(Value::Float(number))
    } else {
        Err(NO_RESULT.into())
    }
}

fn whole(number: f64) -> Result<Value, Fault> {
    if number.abs() < i64::MAX as f64 {
        Ok(Value::Int(number as i64))
    } else {
        Err(NO_RESULT.into())
    }
}

/// Calls a function of `builtins` or `math`. `None` when it is not one that is evaluated.
pub fn pure_function(path: &str, arguments: &[Item]) -> Result<Option<Value>, Fault> {
    let extreme = |items: &[Item]| -> Result<Option<Value>, Fault> {
        let numbers = integers_of(items)?.into_iter();
        Ok(match path {
            "builtins.min" => numbers.min().map(Value::Int),
            _ => numbers.max().map(Value::Int),
        })
    };
    let only = match (path, arguments) {
        ("builtins.min" | "builtins.max", [only]) => return extreme(only.value.items()?),
        ("builtins.min" | "builtins.max", several) => return extreme(several),
        (_, [only]) => only.value.known()?,
        _ => return Ok(None),
    };
    Ok(match (path, only) {
        ("builtins.int" | "math.floor" | "math.ceil", Value::Int(_)) => Some(only.clone()),
        ("builtins.int", _) => Some(whole(float(only)?.trunc())?),
        ("math.floor", _) => Some(whole(float(only)?.floor())?),
        ("math.ceil", _) => Some(whole(float(only)?.ceil())?),
        ("builtins.float", _) => Some(Value::Float(float(only)?)),
        ("math.sqrt", _) => Some(finite(float(only)?.sqrt())?),
        ("builtins.abs", _) => only.integer()?.checked_abs().map(Value::Int),
        ("builtins.len", _) => Some(Value::Int(only.items()?.len() as i64)),
        ("builtins.sum", _) => integers_of(only.items()?)?
            .into_iter()
            .try_fold(0, i64::checked_add)
            .map(Value::Int),
        ("math.prod", _) => integers_of(only.items()?)?
            .into_iter()
            .try_fold(1, i64::checked_mul)
            .map(Value::Int),
        ("builtins.tuple" | "builtins.list" | "torch.Size", _) => Some(Value::sequence(
            only.items()?.to_vec(),
            path == "builtins.list",
        )?),
        _ => None,
    })
}
