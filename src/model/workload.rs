//! What a problem's module feeds its model.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Dtype {
    Bool,
    Int32,
    Int64,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
}

impl Dtype {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Fp16 | Self::Bf16 | Self::Fp32 | Self::Fp64)
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::Bool => 1,
            Self::Fp16 | Self::Bf16 => 2,
            Self::Int32 | Self::Fp32 => 4,
            Self::Int64 | Self::Fp64 => 8,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Dim {
    pub size: i64,
    /// The constant that the dimension was written as.
    pub axis: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub name: String,
    pub dims: Vec<Dim>,
    pub dtype: Dtype,
}

impl Input {
    pub fn shape(&self) -> Vec<i64> {
        self.dims.iter().map(|dim| dim.size).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scalar {
    pub name: String,
    pub value: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub inputs: Vec<Input>,
    pub scalars: Vec<Scalar>,
}

impl Workload {
    /// The axes that the inputs use, in order of first use.
    pub fn axes(&self) -> Vec<(&str, i64)> {
        let dims = self.inputs.iter().flat_map(|input| &input.dims);
        let axes = dims.filter_map(|dim| Some((dim.axis.as_deref()?, dim.size)));
        axes.unique().collect()
    }

    /// The shapes and dtypes alone, as `fp32[64,128] int64[64]`. Drift compares these.
    pub fn signature(&self) -> String {
        let one =
            |input: &Input| format!("{}{:?}", input.dtype.name(), input.shape()).replace(' ', "");
        self.inputs.iter().map(one).join(" ")
    }

    /// `None` when the size does not fit 64 bits.
    pub fn input_bytes(&self) -> Option<i64> {
        self.inputs.iter().try_fold(0i64, |total, input| {
            let mut sizes = input.dims.iter().map(|dim| dim.size);
            total.checked_add(sizes.try_fold(input.dtype.bytes(), i64::checked_mul)?)
        })
    }

    pub fn in_precision(&self, precision: Option<Dtype>) -> Self {
        let mut workload = self.clone();
        for input in &mut workload.inputs {
            if input.dtype.is_floating() {
                input.dtype = precision.unwrap_or(input.dtype);
            }
        }
        workload
    }
}
