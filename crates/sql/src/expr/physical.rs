//! Turns a logical expression, as it is, into one that can be evaluated on a batch.

use std::sync::Arc;

use datafusion::{
    common::{DFSchema, Result},
    logical_expr::{Expr, execution_props::ExecutionProps, physical_planning_context::PhysicalPlanningContext},
    physical_expr::{PhysicalExpr, create_physical_expr},
};

use crate::catalog::Catalog;

pub fn to_physical(expr: &Expr, schema: &DFSchema, catalog: &Catalog) -> Result<Arc<dyn PhysicalExpr>> {
    let mut properties = ExecutionProps::new();
    properties.config_options = Some(catalog.options.clone());
    create_physical_expr(expr, schema, &properties, &PhysicalPlanningContext::default())
}
