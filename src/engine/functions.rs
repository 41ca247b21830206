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

use super::query::{Query, query};
use crate::base::error::Error;
use crate::dataset::{Dataset, Revision, Snapshot};
use crate::model::note::NoteType;
use crate::model::upstream;
use crate::tables::Table;
use crate::tables::rows::FileRow;

pub const FUNCTIONS: Query = query!("functions");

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

/// What the functions know of the dataset and the options.
pub struct Facts {
    pub min_effect: f64,
    pub assumes_fp32: bool,
    expected: BTreeSet<String>,
    /// KernelBench's own timing files, in the revisions whose rows are too old to say so.
    upstream_files: BTreeSet<String>,
    /// These two have revisions as `SOURCE/REVISION`.
    squashed: BTreeSet<String>,
    orphans: BTreeSet<String>,
    pub gpu_aliases: Vec<GpuAlias>,
}

/// One of a source's `same_as` rows, as they are today.
pub struct GpuAlias {
    pub source: String,
    pub spelled: String,
    pub meant: String,
}

impl Facts {
    pub async fn load(
        dataset: &Dataset,
        snapshot: &Snapshot,
        min_effect: f64,
        assumes_fp32: bool,
    ) -> Result<Self, Error> {
        let mut facts = Self {
            min_effect,
            assumes_fp32,
            expected: dataset.noted(snapshot, NoteType::Expected).await?,
            upstream_files: unmarked_upstream_files(dataset, snapshot).await?,
            squashed: BTreeSet::new(),
            orphans: BTreeSet::new(),
            gpu_aliases: Vec::new(),
        };
        for (source, state) in &snapshot.sources {
            let name = |revision: &Revision| format!("{source}/{}", revision.id);
            facts
                .squashed
                .extend(state.squashed().into_iter().map(name));
            facts.orphans.extend(state.orphans().into_iter().map(name));
            for (spelled, meant) in state.declarations.same_as.clone() {
                facts.gpu_aliases.push(GpuAlias {
                    source: source.clone(),
                    spelled,
                    meant,
                });
            }
        }
        Ok(facts)
    }

    /// Each with the name of the function that tests for its members.
    pub fn sets(&self) -> [(&'static str, &BTreeSet<String>); 4] {
        [
            ("is_expected", &self.expected),
            ("is_upstream_file", &self.upstream_files),
            ("is_squashed", &self.squashed),
            ("lacks_a_parent", &self.orphans),
        ]
    }
}

/// Runs have had `timed_as_written` since this version of the rules.
const MARKS_UPSTREAM_SINCE: u32 = 3;

/// Each as `SOURCE/REVISION/FILE`. There are none once a run has brought the dataset up to date.
async fn unmarked_upstream_files(
    dataset: &Dataset,
    snapshot: &Snapshot,
) -> Result<BTreeSet<String>, Error> {
    let mut found = BTreeSet::new();
    for (source, state) in snapshot
        .sources
        .iter()
        .filter(|(_, state)| state.rules_version < MARKS_UPSTREAM_SINCE)
    {
        for revision in &state.revisions {
            for row in dataset.rows_at::<FileRow>(revision, Table::Files).await? {
                if row.digest.and_then(upstream::conditions).is_some() {
                    found.insert(format!("{source}/{}/{}", revision.id, row.file));
                }
            }
        }
    }
    Ok(found)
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

/// `gpu_name(source, hardware)`: the one name of a GPU.
fn gpu_name(known: &[GpuAlias]) -> Inlined {
    let parameters = ["source", "hardware"].map(|name| (name.to_owned(), DataType::Utf8View));
    let [source, hardware] = ["source", "hardware"].map(parameter);
    let trimmed = cast(btrim(vec![hardware]), DataType::Utf8View);
    let mut aliases = Vec::new();
    for alias in known {
        let applies = source
            .clone()
            .eq(text(&alias.source))
            .and(trimmed.clone().eq(text(&alias.spelled)));
        aliases.push((Box::new(applies), Box::new(text(&alias.meant))));
    }
    let body = if aliases.is_empty() {
        trimmed
    } else {
        Expr::Case(Case::new(None, aliases, Some(trimmed.into())))
    };
    Inlined::new("gpu_name", parameters.into(), DataType::Utf8View, body)
}

/// Defines the functions that depend on the options or the dataset, and those of `queries/functions.sql`.
pub async fn define(context: &SessionContext, facts: &Facts) -> Result<()> {
    context.register_udf(
        Inlined::new(
            "min_effect",
            Vec::new(),
            DataType::Float64,
            lit(facts.min_effect),
        )
        .into(),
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
    context.register_udf(gpu_name(&facts.gpu_aliases).into());
    for (name, ids) in facts.sets() {
        context.register_udf(is_among(name, ids).into());
    }
    let coercer = ExprSimplifier::new(SimplifyContext::default());

    for statement in DFParser::parse_sql(&FUNCTIONS.sql)? {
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
