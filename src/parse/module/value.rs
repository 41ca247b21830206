//! What the interpreter knows about a Python value.

use std::cell::OnceCell;
use std::rc::Rc;

use ruff_text_size::TextSize;

use super::settings::Settings;
use super::tensor::Tensor;
use crate::model::workload::Dtype;

/// Items in a sequence, nested ones included. It also bounds the depth of nesting.
pub const MOST_ITEMS: usize = 1024;

/// Why a value is not known, and where in the module that began.
#[derive(Debug, Clone)]
pub struct Fault {
    pub offset: Option<TextSize>,
    pub cause: Rc<str>,
}

impl Fault {
    pub fn at(offset: TextSize, cause: impl Into<Rc<str>>) -> Self {
        Self {
            offset: Some(offset),
            cause: cause.into(),
        }
    }

    pub fn or_at(self, offset: TextSize) -> Self {
        Self {
            offset: self.offset.or(Some(offset)),
            ..self
        }
    }
}

/// A cause found away from the syntax tree. The expression that meets it adds the place.
impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self {
            offset: None,
            cause: cause.into(),
        }
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        cause.as_str().into()
    }
}

#[derive(Debug, Clone)]
pub enum Value {
    Int(i64),
    Float(f64),
    Bool(bool),
    None,
    /// A string, whose content matters to no shape.
    Text,
    Device,
    Dtype(Dtype),
    Sequence(Rc<Sequence>),
    Tensor(Tensor),
    Settings(Rc<Settings>),
    /// A dotted path into an imported module or the built-ins, such as `torch.rand`.
    Import(Rc<str>),
    /// The index of a top-level `def` among the module's statements.
    Function(usize),
    /// Something that another library made, such as a model's configuration.
    Foreign(Fault),
    Unknown(Fault),
}

impl Value {
    /// Fails for a value that is unknown, or that may have been changed since it was made.
    pub fn known(&self) -> Result<&Self, Fault> {
        let fault = match self {
            Self::Unknown(fault) => Some(fault),
            Self::Sequence(sequence) => sequence.spoiled.get(),
            Self::Tensor(tensor) => tensor.origin.spoiled.get(),
            _ => None,
        };
        fault.map_or(Ok(self), |fault| Err(fault.clone()))
    }

    /// How many values it holds.
    pub fn weight(&self) -> usize {
        match self {
            Self::Sequence(sequence) => sequence.weight,
            Self::Tensor(tensor) => tensor.dims.len(),
            _ => 0,
        }
    }

    /// Marks all that can be changed in place through this value.
    pub fn spoil(&self, fault: &Fault) {
        match self {
            Self::Tensor(tensor) => {
                let _ = tensor.origin.spoiled.set(fault.clone());
            }
            Self::Sequence(sequence) => {
                if sequence.is_list {
                    let _ = sequence.spoiled.set(fault.clone());
                }
                sequence
                    .items
                    .iter()
                    .for_each(|item| item.value.spoil(fault));
            }
            _ => {}
        }
    }

    /// The fault to give when `wanted` was needed and this came.
    pub fn is_not(&self, wanted: &str) -> Fault {
        match self {
            Self::Foreign(fault) | Self::Unknown(fault) => fault.clone(),
            _ => format!("{wanted} is needed here").into(),
        }
    }

    pub fn integer(&self) -> Result<i64, Fault> {
        match self {
            Self::Int(number) => Ok(*number),
            other => Err(other.is_not("an integer")),
        }
    }

    pub fn items(&self) -> Result<&[Item], Fault> {
        match self.known()? {
            Self::Sequence(sequence) => Ok(&sequence.items),
            other => Err(other.is_not("a list or a tuple")),
        }
    }

    pub fn tensor(&self) -> Result<&Tensor, Fault> {
        match self.known()? {
            Self::Tensor(tensor) => Ok(tensor),
            other => Err(other.is_not("a tensor")),
        }
    }

    pub fn sequence(items: Vec<Item>, is_list: bool) -> Result<Self, Fault> {
        let weight = items.iter().map(|item| match &item.value {
            Self::Sequence(nested) => 1 + nested.weight,
            _ => 1,
        });
        let weight = weight.sum();
        if weight > MOST_ITEMS {
            return Err(Self::too_long());
        }
        Ok(Self::Sequence(Rc::new(Sequence {
            items,
            is_list,
            weight,
            spoiled: OnceCell::new(),
        })))
    }

    pub fn too_long() -> Fault {
        format!("a sequence of more than {MOST_ITEMS} items is not evaluated").into()
    }
}

#[derive(Debug)]
pub struct Sequence {
    pub items: Vec<Item>,
    pub is_list: bool,
    weight: usize,
    spoiled: OnceCell<Fault>,
}

impl Sequence {
    /// A manifest cannot describe tensors inside a nested list, and must not leave them out.
    pub fn holds_no_tensor(&self) -> Result<(), Fault> {
        for item in &self.items {
            match item.value.known()? {
                Value::Tensor(_) => return Err("a tensor is returned inside a nested list".into()),
                Value::Foreign(fault) => return Err(fault.clone()),
                Value::Sequence(nested) => nested.holds_no_tensor()?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// A value in a sequence or an argument list, which remembers having been a bare name.
#[derive(Debug, Clone)]
pub struct Item {
    pub value: Value,
    pub written_as: Option<BareName>,
}

pub fn integers_of(items: &[Item]) -> Result<Vec<i64>, Fault> {
    items.iter().map(|item| item.value.integer()).collect()
}

#[derive(Debug, Clone)]
pub struct BareName {
    pub name: Rc<str>,
    /// Top-level names are constants; a function's locals are not.
    pub is_constant: bool,
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self {
            value,
            written_as: None,
        }
    }
}
