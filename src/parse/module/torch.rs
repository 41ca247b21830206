//! The PyTorch constructors, methods and attributes that the interpreter knows.

use std::rc::Rc;

use super::call::Arguments;
use super::tensor;
use super::tensor::{Origin, Tensor, plain, position};
use super::value::{Fault, Value, integers_of};
use crate::model::workload::{Dim, Dtype};

/// Keywords that say where and how a tensor is kept, not what it is.
const PLACEMENT: [&str; 7] = [
    "device",
    "requires_grad",
    "generator",
    "pin_memory",
    "non_blocking",
    "memory_format",
    "copy",
];

pub fn is_constructor(name: &str) -> bool {
    matches!(
        name.strip_suffix("_like").unwrap_or(name),
        "rand" | "randn" | "zeros" | "ones" | "empty"
    ) || matches!(name, "randint" | "full" | "arange" | "eye" | "tensor")
}

/// Whether `torch.name(x, …)` does what `x.name(…)` does.
pub fn is_also_a_function(name: &str) -> bool {
    matches!(
        name,
        "triu"
            | "tril"
            | "softmax"
            | "log_softmax"
            | "abs"
            | "relu"
            | "clone"
            | "clamp"
            | "sigmoid"
            | "tanh"
            | "exp"
            | "log"
            | "sqrt"
            | "reshape"
            | "transpose"
            | "permute"
            | "unsqueeze"
            | "t"
    )
}

fn dtype_named(name: &str) -> Option<Dtype> {
    Some(match name {
        "float" | "float32" => Dtype::Fp32,
        "half" | "float16" => Dtype::Fp16,
        "bfloat16" => Dtype::Bf16,
        "double" | "float64" => Dtype::Fp64,
        "int" | "int32" => Dtype::Int32,
        "long" | "int64" => Dtype::Int64,
        "bool" => Dtype::Bool,
        _ => return None,
    })
}

/// The value of a dotted path into an imported module.
pub fn imported(path: &str) -> Value {
    match (path, path.strip_prefix("torch.").and_then(dtype_named)) {
        (_, Some(dtype)) => Value::Dtype(dtype),
        ("math.pi", _) => Value::Float(std::f64::consts::PI),
        ("math.e", _) => Value::Float(std::f64::consts::E),
        _ => Value::Import(path.into()),
    }
}

fn dtype_argument(value: Option<Value>) -> Result<Option<Dtype>, Fault> {
    match value {
        None | Some(Value::None) => Ok(None),
        Some(Value::Dtype(dtype)) => Ok(Some(dtype)),
        Some(Value::Import(path)) => Err(format!("manifests have no dtype for `{path}`").into()),
        Some(other) => Err(other.is_not("a dtype")),
    }
}

pub fn construct(
    name: &str,
    origin: Rc<Origin>,
    mut arguments: Arguments<'_>,
) -> Result<Tensor, Fault> {
    let asked = dtype_argument(arguments.take("dtype"))?;
    let sequence = |size: Option<Value>| match size {
        Some(size @ Value::Sequence(_)) => tensor::sizes(&[size.into()]),
        other => Err(other.unwrap_or(Value::None).is_not("a tuple of sizes")),
    };
    let (dims, natural) = match name {
        _ if name.ends_with("_like") => {
            let model = arguments.required("input");
            (model.tensor()?.dims.clone(), model.tensor()?.dtype)
        }
        "randint" => {
            // The bounds do not matter, but there may be one or two of them before the size.
            let size = arguments
                .take("size")
                .or_else(|| arguments.positional.pop().map(|last| last.value));
            let _bounds = (arguments.take("low"), arguments.take("high"));
            (sequence(size)?, Dtype::Int64)
        }
        "full" => {
            let dims = sequence(arguments.next("size"))?;
            (dims, dtype_of_number(&arguments.required("fill_value"))?)
        }
        "arange" => (vec![steps(&mut arguments)?], Dtype::Int64),
        "eye" if matches!(arguments.positional.len(), 1 | 2) => {
            let sides = tensor::sizes(&arguments.positional)?;
            (sides.iter().cycle().take(2).cloned().collect(), Dtype::Fp32)
        }
        "eye" => return Err("one or two sizes are needed here".into()),
        "tensor" => literal(&arguments.required("data"))?,
        _ if arguments.positional.is_empty() => (sequence(arguments.take("size"))?, Dtype::Fp32),
        _ => (tensor::sizes(&arguments.positional)?, Dtype::Fp32),
    };
    arguments.allow_only(&PLACEMENT)?;
    let dtype = asked.unwrap_or(natural);
    if name.starts_with("rand") && name != "randint" && !dtype.is_floating() {
        return Err(format!("`torch.{name}` cannot make {}", dtype.name()).into());
    }
    Tensor::new(origin, dims, dtype)
}

fn dtype_of_number(number: &Value) -> Result<Dtype, Fault> {
    match number {
        Value::Bool(_) => Ok(Dtype::Bool),
        Value::Int(_) => Ok(Dtype::Int64),
        Value::Float(_) => Ok(Dtype::Fp32),
        other => Err(other.is_not("a number")),
    }
}

/// The length of an `arange` of integers. With floats it would hang on rounding.
fn steps(arguments: &mut Arguments<'_>) -> Result<Dim, Fault> {
    let step = arguments
        .take("step")
        .map_or(Ok(1), |step| step.integer())?;
    let bounds = integers_of(&arguments.positional)?;
    let (start, end, step) = match bounds[..] {
        [_] if step == 1 => return Ok(tensor::sizes(&arguments.positional)?.remove(0)),
        [start, end] => (start, end, step),
        [start, end, step] => (start, end, step),
        _ => return Err("the bounds of `torch.arange` are not evaluated".into()),
    };
    match end.checked_sub(start) {
        Some(span) if step != 0 && span.signum() != -step.signum() => Ok(plain(
            span.unsigned_abs().div_ceil(step.unsigned_abs()) as i64,
        )),
        _ => Err("the step of `torch.arange` does not lead to its end".into()),
    }
}

/// The shape and dtype of nested lists of numbers.
fn literal(data: &Value) -> Result<(Vec<Dim>, Dtype), Fault> {
    let Value::Sequence(_) = data else {
        return Ok((Vec::new(), dtype_of_number(data)?));
    };
    let rows: Vec<_> = data
        .items()?
        .iter()
        .map(|item| literal(&item.value))
        .collect::<Result<_, _>>()?;
    let inner = rows.first().map_or(Vec::new(), |(dims, _)| dims.clone());
    if rows.iter().any(|(dims, _)| *dims != inner) {
        return Err("the rows of `torch.tensor` differ in length".into());
    }
    let dtype = rows
        .iter()
        .map(|(_, dtype)| *dtype)
        .reduce(tensor::wider)
        .unwrap_or(Dtype::Fp32);
    Ok(([vec![plain(rows.len() as i64)], inner].concat(), dtype))
}

/// `None` for an attribute that is not evaluated.
pub fn attribute(tensor: &Tensor, name: &str) -> Result<Option<Value>, Fault> {
    Ok(Some(match name {
        "shape" => tensor.shape()?,
        "dtype" => Value::Dtype(tensor.dtype),
        "device" => Value::Device,
        "T" => Value::Tensor(tensor.with_dims(tensor.dims.iter().rev().cloned().collect())?),
        _ => return Ok(None),
    }))
}

/// `None` for a method that is not evaluated.
pub fn method(
    tensor: &Tensor,
    name: &str,
    mut arguments: Arguments<'_>,
) -> Result<Option<Value>, Fault> {
    let rank = tensor.dims.len();
    let is_floating = tensor.dtype.is_floating();
    // A tensor among the arguments could broadcast or promote.
    let takes_only_numbers = arguments
        .values()
        .all(|value| matches!(value, Value::Int(_) | Value::Float(_)));
    let result = match name {
        "size" if arguments.values().next().is_none() => return tensor.shape().map(Some),
        "size" => {
            let index = dimension(&mut arguments, "dim", rank)?;
            return Ok(Some(Value::Int(tensor.dims[index].size)));
        }
        "float" | "half" | "bfloat16" | "double" | "int" | "long" | "bool" => {
            tensor.with_dtype(dtype_named(name).unwrap_or(tensor.dtype))
        }
        "to" | "type" | "type_as" => cast(tensor, name, &mut arguments)?,
        "cuda" | "cpu" | "contiguous" | "clone" | "detach" | "requires_grad_" | "pin_memory"
        | "abs" | "relu" | "zero_" => tensor.clone(),
        "triu" | "tril" if rank >= 2 => {
            arguments.take("diagonal");
            tensor.clone()
        }
        "softmax" | "log_softmax" if arguments.positional.len() <= 1 => {
            arguments.take("dim");
            let dtype = dtype_argument(arguments.take("dtype"))?.unwrap_or(tensor.dtype);
            if !dtype.is_floating() {
                return Ok(None);
            }
            tensor.with_dtype(dtype)
        }
        "sigmoid" | "tanh" | "exp" | "log" | "sqrt" if is_floating => tensor.clone(),
        "clamp" | "uniform_" | "normal_" | "fill_" | "mul_" | "add_" | "sub_" | "div_"
            if is_floating && takes_only_numbers =>
        {
            arguments.allow_only(&["min", "max", "mean", "std"])?;
            return Ok(Some(Value::Tensor(tensor.clone())));
        }
        "reshape" | "view" if !arguments.positional.is_empty() => {
            tensor.reshaped(tensor::sizes(&arguments.positional)?)?
        }
        "permute" => {
            let order = tensor::sizes(&arguments.positional)?
                .into_iter()
                .map(|dim| position(dim.size, rank));
            tensor.permuted(&order.collect::<Result<Vec<_>, _>>()?)?
        }
        "transpose" => {
            let mut dims = tensor.dims.clone();
            dims.swap(
                dimension(&mut arguments, "dim0", rank)?,
                dimension(&mut arguments, "dim1", rank)?,
            );
            tensor.with_dims(dims)?
        }
        "unsqueeze" => {
            let mut dims = tensor.dims.clone();
            dims.insert(dimension(&mut arguments, "dim", rank + 1)?, plain(1));
            tensor.with_dims(dims)?
        }
        "t" if rank == 2 => tensor.permuted(&[1, 0])?,
        _ => return Ok(None),
    };
    arguments.allow_only(&PLACEMENT)?;
    Ok(Some(Value::Tensor(result)))
}

fn dimension(arguments: &mut Arguments<'_>, keyword: &str, rank: usize) -> Result<usize, Fault> {
    position(arguments.required(keyword).integer()?, rank)
}

/// `to`, `type` and `type_as`.
fn cast(tensor: &Tensor, name: &str, arguments: &mut Arguments<'_>) -> Result<Tensor, Fault> {
    let mut dtype = dtype_argument(arguments.take("dtype"))?;
    for item in &arguments.positional {
        match item.value.known()? {
            // To `to` a string is a device, but to `type` it is a dtype.
            Value::Text | Value::Device | Value::Int(_) | Value::Bool(_) if name == "to" => {}
            Value::Tensor(other) if name != "type" => dtype = Some(other.dtype),
            other => dtype = dtype_argument(Some(other.clone()))?,
        }
    }
    match dtype {
        None if name != "to" => Err("a dtype is needed here".into()),
        dtype => Ok(tensor.with_dtype(dtype.unwrap_or(tensor.dtype))),
    }
}
