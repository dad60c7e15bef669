//! Scalar expressions: compiling them, and explaining their errors.

use std::sync::Arc;

use datafusion::{
    arrow::{datatypes::DataType, error::ArrowError},
    common::{
        DFSchema, DFSchemaRef, DataFusionError, Result, plan_datafusion_err,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{
        Expr, ExprSchemable, execution_props::ExecutionProps, physical_planning_context::PhysicalPlanningContext,
        simplify::SimplifyContext,
    },
    optimizer::simplify_expressions::ExprSimplifier,
    physical_expr::{PhysicalExpr, create_physical_expr},
};

use super::{
    catalog::{Catalog, Typing},
    checked,
    fingerprint::describe,
    functions::{float, interval},
    probe, refusal, types,
};

pub fn compile(expr: &Expr, schema: &DFSchemaRef, catalog: &Catalog) -> Result<Arc<dyn PhysicalExpr>> {
    refusal::check_scalar(expr, schema)?;
    let expr = expr.clone().unalias_nested().data.transform_up(|expr| {
        Ok(Transformed::yes(
            [interval::rewrite, float::rewrite, checked::rewrite]
                .iter()
                .try_fold(expr, |expr, rewrite| rewrite(expr, schema))?,
        ))
    });
    let context = SimplifyContext::builder().with_schema(schema.clone()).with_config_options(catalog.options.clone());
    let expr = ExprSimplifier::new(context.build()).simplify(expr?.data)?;
    if catalog.typing == Typing::Exact {
        probe::check(&expr, schema, catalog)?;
    }
    physical(&expr, schema, catalog)
}

pub fn physical(expr: &Expr, schema: &DFSchema, catalog: &Catalog) -> Result<Arc<dyn PhysicalExpr>> {
    let mut properties = ExecutionProps::new();
    properties.config_options = Some(catalog.options.clone());
    create_physical_expr(expr, schema, &properties, &PhysicalPlanningContext::default())
}

/// Compiles `expr` so that it yields the type that `target` has for it, which is returned too.
pub fn compile_as(
    target: fn(&DataType) -> Option<DataType>,
    expr: &Expr,
    schema: &DFSchemaRef,
    catalog: &Catalog,
) -> Result<(Arc<dyn PhysicalExpr>, DataType)> {
    let data_type = expr.get_type(schema)?;
    let target = target(&data_type).ok_or_else(|| unstorable(&describe(expr), &data_type))?;
    Ok((compile(&expr.clone().unalias().cast_to(&target, schema)?, schema, catalog)?, target))
}

pub fn unstorable(what: &str, data_type: &DataType) -> DataFusionError {
    plan_datafusion_err!(
        "`{what}` is of type {}, which cannot be kept or written; CAST it to TEXT, or take its seconds with \
         extract(epoch FROM ...)",
        types::name(data_type)
    )
}

/// An error on one line, without DataFusion's wrappers.
pub fn explain(error: &DataFusionError) -> String {
    let message = match error.find_root() {
        DataFusionError::SQL(error, _) => error.to_string().replace("sql parser error: ", ""),
        DataFusionError::ArrowError(error, _) => match &**error {
            ArrowError::CastError(message) | ArrowError::ParseError(message) => message.clone(),
            other => other.to_string(),
        },
        other => other.message().into_owned(),
    };
    // Users cannot follow advice about DataFusion's settings.
    let message = message.replace(" or disable the datafusion.sql_parser.enable_ident_normalization configuration", "");
    let message = message.replace("While expanding wildcard, ", "");
    // Around this sentence, every signature is listed twice in Arrow's terms.
    let unmatched = message.split_once("No function matches the given name and argument types ");
    let message = match unmatched.and_then(|(why, rest)| Some((why, rest.split_once(". You might")?.0))) {
        Some((why, call)) if why.contains("signature") => {
            format!("there is no function {call}; CAST its arguments to types that it takes")
        }
        _ => message,
    };
    message.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_owned()
}
