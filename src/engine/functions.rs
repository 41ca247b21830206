//! SQL functions that are inlined into the query that calls them.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::functions::string::expr_fn::btrim;
use datafusion::logical_expr::expr::{Case, Placeholder};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, DdlStatement, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDFImpl, Signature,
    Volatility, cast, lit,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::DFParser;

use super::query;
use super::scope::Query;
use crate::dataset::{Revision, Snapshot, SourceState};

#[derive(Debug, PartialEq, Eq, Hash)]
struct Inlined {
    name: String,
    parameters: Vec<String>,
    signature: Signature,
    returns: DataType,
    body: Expr,
}

impl Inlined {
    fn new(name: &str, parameters: Vec<(String, DataType)>, returns: DataType, body: Expr) -> Self {
        let (parameters, types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        // "Volatile" only keeps the optimiser from calling the function before it is inlined.
        let signature = match types.is_empty() {
            true => Signature::nullary(Volatility::Volatile),
            false => Signature::exact(types, Volatility::Volatile),
        };
        Self {
            name: name.into(),
            parameters,
            signature,
            body: cast(body, returns.clone()),
            returns,
        }
    }

    fn argument<'a>(&self, placeholder: &str, arguments: &'a [Expr]) -> Option<&'a Expr> {
        let name = placeholder.strip_prefix('$')?;
        let by_number = || name.parse::<usize>().ok()?.checked_sub(1);
        arguments.get(
            self.parameters
                .iter()
                .position(|parameter| parameter == name)
                .or_else(by_number)?,
        )
    }
}

impl ScalarUDFImpl for Inlined {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, _arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{}() was not inlined", self.name)
    }

    fn simplify(
        &self,
        arguments: Vec<Expr>,
        _context: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        let inlined = self.body.clone().transform_up(|expression| {
            let argument = match &expression {
                Expr::Placeholder(placeholder) => self.argument(&placeholder.id, &arguments),
                _ => None,
            };
            Ok(argument
                .cloned()
                .map_or(Transformed::no(expression), Transformed::yes))
        });
        Ok(ExprSimplifyResult::Simplified(inlined?.data))
    }
}

/// What the functions know of the dataset.
#[derive(Default)]
pub struct Facts<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub withdrawn: BTreeSet<String>,
    pub expected: BTreeSet<String>,
    pub assumes_fp32: bool,
    /// KernelBench's own timing files, in the revisions whose rows are too old to say so.
    pub upstream_files: BTreeSet<String>,
}

fn parameter(name: &str) -> Expr {
    Expr::Placeholder(Placeholder::new_with_field(format!("${name}"), None))
}

fn text(value: &str) -> Expr {
    lit(ScalarValue::Utf8View(Some(value.into())))
}

/// Whether an id is one of some. With none, no query need even read the ids.
fn is_among(name: &str, ids: &BTreeSet<String>) -> Inlined {
    let listed = ids.iter().map(|id| text(id)).collect();
    let body = if ids.is_empty() {
        lit(false)
    } else {
        parameter("id").in_list(listed, false).is_true()
    };
    Inlined::new(
        name,
        vec![("id".into(), DataType::Utf8View)],
        DataType::Boolean,
        body,
    )
}

/// By the name of the function that tests for them, revisions as `SOURCE/REVISION`.
pub fn revision_sets(snapshot: Option<&Snapshot>) -> [(&'static str, BTreeSet<String>); 2] {
    let set = |pick: fn(&SourceState) -> Vec<&Revision>| {
        let mut names = BTreeSet::new();
        for (source, state) in snapshot.iter().flat_map(|snapshot| &snapshot.sources) {
            names.extend(
                pick(state)
                    .iter()
                    .map(|revision| format!("{source}/{}", revision.id)),
            );
        }
        names
    };
    [
        ("is_squashed", set(SourceState::squashed)),
        ("lacks_a_parent", set(SourceState::orphans)),
    ]
}

/// `gpu_name(source, hardware)`: the one name of a GPU, by each source's `same_as` rows as they are today.
fn gpu_name(snapshot: Option<&Snapshot>) -> Inlined {
    let parameters = ["source", "hardware"].map(|name| (name.to_owned(), DataType::Utf8View));
    let [source, hardware] = ["source", "hardware"].map(parameter);
    let trimmed = cast(btrim(vec![hardware]), DataType::Utf8View);
    let mut aliases = Vec::new();
    for (name, state) in snapshot.iter().flat_map(|snapshot| &snapshot.sources) {
        for (spelled, meant) in &state.declarations.same_as {
            let applies = source
                .clone()
                .eq(text(name))
                .and(trimmed.clone().eq(text(spelled)));
            aliases.push((Box::new(applies), Box::new(text(meant))));
        }
    }
    let body = if aliases.is_empty() {
        trimmed
    } else {
        Expr::Case(Case::new(None, aliases, Some(trimmed.into())))
    };
    Inlined::new("gpu_name", parameters.into(), DataType::Utf8View, body)
}

/// Defines the functions that depend on the options or the dataset, and those of `queries/functions.sql`.
pub async fn define(context: &SessionContext, min_effect: f64, facts: &Facts<'_>) -> Result<()> {
    context.register_udf(
        Inlined::new("min_effect", Vec::new(), DataType::Float64, lit(min_effect)).into(),
    );
    context.register_udf(
        Inlined::new(
            "assumes_fp32",
            Vec::new(),
            DataType::Boolean,
            lit(facts.assumes_fp32),
        )
        .into(),
    );
    context.register_udf(is_among("is_upstream_file", &facts.upstream_files).into());
    context.register_udf(gpu_name(facts.snapshot).into());
    context.register_udf(is_among("is_withdrawn", &facts.withdrawn).into());
    context.register_udf(is_among("is_expected", &facts.expected).into());
    for (name, revisions) in revision_sets(facts.snapshot) {
        context.register_udf(is_among(name, &revisions).into());
    }
    let coercer = ExprSimplifier::new(SimplifyContext::default());
    let functions: Query = query!("functions");
    for statement in DFParser::parse_sql(&functions.sql)? {
        let LogicalPlan::Ddl(DdlStatement::CreateFunction(function)) =
            context.state().statement_to_plan(statement).await?
        else {
            return internal_err!("functions.sql may only create functions");
        };
        let (Some(returns), Some(body)) = (function.return_type, function.params.function_body)
        else {
            return internal_err!("{}() needs a type and a body", function.name);
        };
        let parameters = function.args.into_iter().flatten();
        let parameters = parameters.map(|arg| {
            (
                arg.name.map(|name| name.value).unwrap_or_default(),
                arg.data_type,
            )
        });
        // Inlining comes after the planner has made types agree, so that is done here.
        let body = coercer.coerce(body, &DFSchema::empty())?;
        context
            .register_udf(Inlined::new(&function.name, parameters.collect(), returns, body).into());
    }
    Ok(())
}
