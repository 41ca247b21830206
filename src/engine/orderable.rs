//! Makes `ORDER BY ln(speedup)` work.
//!
//! DataFusion 55 asks such a function whether it keeps its input's order. It answers with an error
//! unless the input is known to lie in its domain, and the plan is then rejected. These stand-ins
//! compute the same, and answer "no".

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion::prelude::SessionContext;

const WITH_A_DOMAIN: [&str; 8] = ["ln", "log2", "log10", "sqrt", "acos", "asin", "acosh", "atanh"];

#[derive(Debug, PartialEq, Eq, Hash)]
struct Orderable(Arc<ScalarUDF>);

impl ScalarUDFImpl for Orderable {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(arguments)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

pub fn replace_built_ins(context: &SessionContext) -> Result<()> {
    for name in WITH_A_DOMAIN {
        context.register_udf(Orderable(context.udf(name)?).into());
    }
    Ok(())
}
