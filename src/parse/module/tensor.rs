//! A tensor's shape and dtype, and PyTorch's rules for broadcasting, promoting and reshaping.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::EitherOrBoth::{Both, Left, Right};
use itertools::Itertools;
use ruff_python_ast::Operator;
use ruff_text_size::TextSize;

use super::value::{BareName, Fault, Item, Value};
use crate::base::limits::EXACT_INTEGER;
use crate::model::workload::{Dim, Dtype};

const MOST_DIMENSIONS: usize = 64;

/// The constructor call that a tensor comes from. All that is derived from it shares this.
#[derive(Debug)]
pub struct Origin {
    number: usize,
    pub offset: TextSize,
    pub assigned_to: OnceCell<String>,
    pub spoiled: OnceCell<Fault>,
}

impl Origin {
    pub fn new(number: usize, offset: TextSize) -> Rc<Self> {
        Rc::new(Self {
            number,
            offset,
            assigned_to: OnceCell::new(),
            spoiled: OnceCell::new(),
        })
    }

    pub fn name(&self) -> String {
        self.assigned_to
            .get()
            .cloned()
            .unwrap_or_else(|| format!("input_{}", self.number))
    }
}

#[derive(Debug, Clone)]
pub struct Tensor {
    pub origin: Rc<Origin>,
    /// Axes are still spelled as the module spells them.
    pub dims: Vec<Dim>,
    pub dtype: Dtype,
}

pub fn plain(size: i64) -> Dim {
    Dim { size, axis: None }
}

/// Python's index, which counts from the end when negative.
pub fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 {
        index + length as i64
    } else {
        index
    }
}

pub fn position(index: i64, length: usize) -> Result<usize, Fault> {
    match usize::try_from(from_start(index, length)) {
        Ok(index) if index < length => Ok(index),
        _ => Err("an index is out of range".into()),
    }
}

/// Reads sizes given one by one or as one sequence. They may be negative.
pub fn sizes(arguments: &[Item]) -> Result<Vec<Dim>, Fault> {
    let items = match arguments {
        [only] if matches!(only.value, Value::Sequence(_)) => only.value.items()?,
        items => items,
    };
    let dim = |item: &Item| {
        let constant = item
            .written_as
            .as_ref()
            .filter(|written| written.is_constant);
        Ok(Dim {
            size: item.value.integer()?,
            axis: constant.map(|written| written.name.to_string()),
        })
    };
    items.iter().map(dim).collect()
}

fn elements<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Result<i64, Fault> {
    let product = dims
        .into_iter()
        .map(|dim| dim.size)
        .try_fold(1, i64::checked_mul);
    product.ok_or_else(|| "the tensor's size overflows 64 bits".into())
}

impl Tensor {
    pub fn new(origin: Rc<Origin>, dims: Vec<Dim>, dtype: Dtype) -> Result<Self, Fault> {
        if dims.len() > MOST_DIMENSIONS {
            return Err("a tensor has more than 64 dimensions".into());
        }
        if let Some(dim) = dims
            .iter()
            .find(|dim| !(0..=EXACT_INTEGER).contains(&dim.size))
        {
            return Err(format!("{} is no size for a dimension", dim.size).into());
        }
        Ok(Self {
            origin,
            dims,
            dtype,
        })
    }

    pub fn with_dims(&self, dims: Vec<Dim>) -> Result<Self, Fault> {
        Self::new(self.origin.clone(), dims, self.dtype)
    }

    pub fn with_dtype(&self, dtype: Dtype) -> Self {
        Self {
            dtype,
            ..self.clone()
        }
    }

    pub fn shape(&self) -> Result<Value, Fault> {
        let item = |dim: &Dim| Item {
            value: Value::Int(dim.size),
            written_as: dim.axis.as_deref().map(|name| BareName {
                name: name.into(),
                is_constant: true,
            }),
        };
        Value::sequence(self.dims.iter().map(item).collect(), false)
    }

    pub fn reshaped(&self, mut dims: Vec<Dim>) -> Result<Self, Fault> {
        let total = elements(&self.dims)?;
        if let Some(open) = dims.iter().position(|dim| dim.size == -1) {
            dims[open] = plain(1);
            dims[open] = plain(total.checked_div(elements(&dims)?).unwrap_or(-1));
        }
        if elements(&dims)? != total {
            return Err("the new shape does not hold the same number of elements".into());
        }
        self.with_dims(dims)
    }

    pub fn permuted(&self, order: &[usize]) -> Result<Self, Fault> {
        if order.len() != self.dims.len() || (0..order.len()).any(|index| !order.contains(&index)) {
            return Err("the dimensions are not a permutation".into());
        }
        self.with_dims(
            order
                .iter()
                .map(|index| self.dims[*index].clone())
                .collect(),
        )
    }

    /// `x += y` keeps the shape and dtype of `x`, and fails where the result would not fit them.
    pub fn updated_in_place(&self, result: &Self) -> Result<Self, Fault> {
        let same_shape = self
            .dims
            .iter()
            .map(|dim| dim.size)
            .eq(result.dims.iter().map(|dim| dim.size));
        if same_shape && category(result.dtype) <= category(self.dtype) {
            Ok(self.clone())
        } else {
            Err("the result does not fit the tensor that is changed in place".into())
        }
    }
}

fn category(dtype: Dtype) -> u8 {
    u8::from(dtype != Dtype::Bool) + u8::from(dtype.is_floating())
}

pub fn wider(a: Dtype, b: Dtype) -> Dtype {
    match (a, b) {
        (Dtype::Fp16, Dtype::Bf16) | (Dtype::Bf16, Dtype::Fp16) => Dtype::Fp32,
        _ if (category(a), a.bytes()) >= (category(b), b.bytes()) => a,
        _ => b,
    }
}

/// An operand's say in the result's dtype: a Python number has less than a 0-d tensor, which has
/// less than any other.
fn standing(operand: &Value) -> Result<(u8, Dtype), Fault> {
    Ok(match operand.known()? {
        Value::Bool(_) => (0, Dtype::Bool),
        Value::Int(_) => (0, Dtype::Int64),
        Value::Float(_) => (0, Dtype::Fp32),
        Value::Tensor(tensor) => (1 + u8::from(!tensor.dims.is_empty()), tensor.dtype),
        other => return Err(other.is_not("a tensor or a number")),
    })
}

fn promoted(left: &Value, right: &Value) -> Result<Dtype, Fault> {
    let (left, right) = (standing(left)?, standing(right)?);
    let (major, minor) = if left.0 >= right.0 {
        (left, right)
    } else {
        (right, left)
    };
    let minor_counts = major.0 == minor.0 || category(minor.1) > category(major.1);
    Ok(if minor_counts {
        wider(major.1, minor.1)
    } else {
        major.1
    })
}

/// The broadcast shape, under the name of the first operand that has dimensions.
fn broadcast(left: &Value, right: &Value) -> Result<Tensor, Fault> {
    let (first, second) = match (left, right) {
        (Value::Tensor(left), Value::Tensor(right)) if left.dims.is_empty() => (right, left),
        (Value::Tensor(left), Value::Tensor(right)) => (left, right),
        (Value::Tensor(only), _) | (_, Value::Tensor(only)) => return Ok(only.clone()),
        _ => return Err(left.is_not("a tensor")),
    };
    let mut dims = Vec::new();
    for pair in first
        .dims
        .iter()
        .rev()
        .zip_longest(second.dims.iter().rev())
    {
        dims.push(match pair {
            Both(a, b) if a.size == b.size || b.size == 1 => a.clone(),
            Both(a, b) if a.size == 1 => b.clone(),
            Both(..) => return Err("the shapes do not broadcast".into()),
            Left(only) | Right(only) => only.clone(),
        });
    }
    dims.reverse();
    first.with_dims(dims)
}

pub fn compare(left: &Value, right: &Value) -> Result<Tensor, Fault> {
    promoted(left, right)?;
    Ok(broadcast(left, right)?.with_dtype(Dtype::Bool))
}

pub fn combine(left: &Value, operator: Operator, right: &Value) -> Result<Tensor, Fault> {
    let dtype = promoted(left, right)?;
    let has_bool = standing(left)?.1 == Dtype::Bool || standing(right)?.1 == Dtype::Bool;
    let dtype = match operator {
        Operator::Add | Operator::Mult => dtype,
        Operator::Div if dtype.is_floating() => dtype,
        Operator::Div => Dtype::Fp32,
        Operator::Sub | Operator::Pow | Operator::FloorDiv | Operator::Mod if !has_bool => dtype,
        Operator::BitAnd | Operator::BitOr | Operator::BitXor if !dtype.is_floating() => dtype,
        _ => {
            return Err(
                format!("`{}` is not evaluated on these tensors", operator.as_str()).into(),
            );
        }
    };
    Ok(broadcast(left, right)?.with_dtype(dtype))
}
