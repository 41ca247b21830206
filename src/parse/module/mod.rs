//! A problem's module to its workload, from the syntax tree alone. The module is never run.
//!
//! A small interpreter follows Python's rules for the statements and the PyTorch calls that it
//! knows. Anything else yields an unknown value and spoils each list or tensor that it could have
//! changed. A module is unreadable when an unknown value reaches its inputs, so a shape is either
//! right or not given.
//!
//! `syntax` bounds the module's depth and parses it. `statement` runs its top level, and then
//! `get_inputs()` and `get_init_inputs()`. As in Python, statements, expressions and calls recurse
//! into each other. A tensor is only its shape and dtype, which `torch` and `tensor` work out.

mod arithmetic;
mod call;
mod code;
mod expression;
mod settings;
mod statement;
mod survey;
mod syntax;
mod tensor;
mod torch;
mod value;

use std::collections::HashMap;
use std::fmt;

use rayon::prelude::*;
use ruff_python_ast::Stmt;

use self::statement::Interpreter;
use self::value::{Fault, Item, Value};
use crate::base::digest::Digest;
use crate::base::limits::EXACT_INTEGER;
use crate::model::names::is_plain_name;
use crate::model::workload::{Input, Scalar, Workload};

/// Room for the deepest tree that [`syntax::parse`] lets through, in an unoptimised build.
const STACK_BYTES: usize = 128 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Unreadable {
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// What a module's bytes say, wherever they lie.
pub struct Reading {
    pub workload: Result<Workload, Unreadable>,
    /// Of its syntax tree, or of its bytes if it does not parse.
    pub code_digest: Digest,
}

/// Reads modules on every core, on threads whose stacks are deep enough for any of them.
pub fn read_all<B: AsRef<[u8]> + Sync>(modules: &[B]) -> std::io::Result<Vec<Reading>> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build();
    let read_each = || {
        modules
            .par_iter()
            .map(|bytes| read(bytes.as_ref()))
            .collect()
    };
    Ok(pool.map_err(std::io::Error::other)?.install(read_each))
}

fn read(bytes: &[u8]) -> Reading {
    let refused = |unreadable| Reading {
        workload: Err(unreadable),
        code_digest: Digest::of(bytes),
    };
    let source = match syntax::decode(bytes) {
        Ok(source) => source,
        Err(cause) => {
            let cause = format!("the module {cause}");
            return refused(Unreadable { line: None, cause });
        }
    };
    let placed = |fault: Fault| Unreadable {
        line: fault.offset.map(|offset| syntax::line_of(&source, offset)),
        cause: fault.cause.to_string(),
    };
    match syntax::parse(&source) {
        Ok(module) => Reading {
            workload: workload(&source, &module.body).map_err(placed),
            code_digest: code::digest(module),
        },
        Err(fault) => refused(placed(fault)),
    }
}

fn workload(source: &str, module: &[Stmt]) -> Result<Workload, Fault> {
    let mut interpreter = Interpreter::run_module(source, module)?;
    // KernelBench calls the two in either order, and each could change a list that the other uses.
    interpreter.run_function("get_init_inputs").ok();
    let (returned_at, returned) = interpreter
        .run_function("get_inputs")?
        .ok_or("the module defines no `get_inputs()`")?;
    let mut workload = Workload {
        inputs: inputs(&interpreter, &returned).map_err(|fault| fault.or_at(returned_at))?,
        scalars: Vec::new(),
    };
    check_inputs(&workload).map_err(|cause| Fault::at(returned_at, cause))?;
    if let Some((returned_at, returned)) = interpreter.run_function("get_init_inputs")? {
        let scalars = scalars(&workload, &returned);
        workload.scalars = scalars.map_err(|fault| fault.or_at(returned_at))?;
    }
    Ok(workload)
}

fn inputs(interpreter: &Interpreter<'_>, returned: &[Item]) -> Result<Vec<Input>, Fault> {
    let mut inputs = Vec::new();
    for item in returned {
        match item.value.known()? {
            Value::Tensor(tensor) if !tensor.dims.is_empty() => inputs.push(Input {
                name: tensor.origin.name(),
                dims: tensor.dims.clone(),
                dtype: tensor.dtype,
            }),
            Value::Sequence(nested) => nested.holds_no_tensor()?,
            Value::Foreign(fault) => return Err(fault.clone()),
            Value::Import(name) => return Err(format!("`{name}` may be a tensor").into()),
            _ => {}
        }
    }
    let mut spellings: HashMap<String, String> = HashMap::new();
    for dim in inputs.iter_mut().flat_map(|input| &mut input.dims) {
        // A tuple may have caught a constant that was assigned again later.
        if let Some(axis) = dim.axis.take()
            && interpreter.is_axis(&axis, dim.size)
        {
            let first = spellings.entry(axis.to_lowercase()).or_insert(axis.clone());
            if *first != axis {
                return Err(format!("the axes `{first}` and `{axis}` differ only in case").into());
            }
            dim.axis = Some(axis.to_lowercase());
        }
    }
    Ok(inputs)
}

/// Refuses what the manifests' schemas would refuse.
fn check_inputs(workload: &Workload) -> Result<(), String> {
    if workload.inputs.is_empty() {
        return Err("`get_inputs()` returns no tensor".into());
    }
    for (index, input) in workload.inputs.iter().enumerate() {
        check_name(&input.name)?;
        if workload.inputs[..index]
            .iter()
            .any(|earlier| earlier.name == input.name)
        {
            return Err(format!("two inputs would both be named `{}`", input.name));
        }
    }
    for (axis, _) in workload.axes() {
        check_name(axis)?;
        if axis == "out" {
            return Err(
                "an axis cannot be named `out`, which manifests keep for the output".into(),
            );
        }
    }
    workload
        .input_bytes()
        .map(drop)
        .ok_or_else(|| "the inputs' size overflows 64 bits".into())
}

fn scalars(workload: &Workload, returned: &[Item]) -> Result<Vec<Scalar>, Fault> {
    let axes = workload.axes();
    let mut scalars: Vec<Scalar> = Vec::new();
    for item in returned {
        let Some(written) = &item.written_as else {
            continue;
        };
        let name = written.name.to_lowercase();
        let value = match &item.value {
            Value::Int(number) => *number as f64,
            Value::Float(number) => *number,
            Value::Unknown(fault) => return Err(fault.clone()),
            _ => continue,
        };
        if axes.iter().any(|(axis, _)| *axis == name) {
            continue;
        }
        check_name(&name)?;
        if !value.is_finite() || value.abs() > EXACT_INTEGER as f64 {
            return Err(format!("`{name}` is too large for a manifest").into());
        }
        match scalars.iter().find(|earlier| earlier.name == name) {
            Some(earlier) if earlier.value != value => {
                return Err(format!("two scalars would both be named `{name}`").into());
            }
            Some(_) => {}
            None => scalars.push(Scalar { name, value }),
        }
    }
    Ok(scalars)
}

fn check_name(name: &str) -> Result<(), String> {
    if is_plain_name(name) {
        Ok(())
    } else {
        Err(format!(
            "the name `{name}` is not ASCII that starts with a letter"
        ))
    }
}

#[cfg(test)]
mod tests;
