//! The tables, functions and types that SQL can name.

use std::{collections::BTreeMap, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef},
    common::{Result, TableReference, config::ConfigOptions, plan_datafusion_err},
    execution::SessionStateDefaults,
    logical_expr::{
        AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
        builder::table_source,
        planner::{ContextProvider, ExprPlanner, TypePlanner},
    },
    sql::sqlparser::ast,
};
use streamjob_api::Invalid;

use super::{Relation, functions, types, typing, window};

/// Who chooses the types of operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// The rules of [`typing`], and DataFusion for the rest.
    Exact,
    DataFusion,
}

pub struct Catalog {
    pub typing: Typing,
    pub options: Arc<ConfigOptions>,
    /// By name in lower case.
    tables: BTreeMap<String, Relation>,
    scalars: Vec<Arc<ScalarUDF>>,
    aggregates: Vec<Arc<AggregateUDF>>,
    /// Known only so that `OVER` gets as far as its refusal.
    windows: Vec<Arc<WindowUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
}

impl Catalog {
    pub fn new(typing: Typing) -> Self {
        let mut options = ConfigOptions::default();
        options.execution.time_zone = types::UTC.parse().ok();
        options.sql_parser.map_string_types_to_utf8view = false;
        let scalars = SessionStateDefaults::default_scalar_functions().into_iter();
        let scalars =
            scalars.map(|function| function.inner().with_updated_config(&options).map_or(function.clone(), Arc::new));
        let own = match typing {
            Typing::Exact => vec![functions::format::date_format_by_name(), typing::decimal::long_number()],
            Typing::DataFusion => Vec::new(),
        };
        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.push(Arc::new(typing::time::TimesInText));
        Self {
            typing,
            scalars: own.into_iter().chain(scalars).chain(window::functions()).collect(),
            options: Arc::new(options),
            tables: BTreeMap::new(),
            aggregates: SessionStateDefaults::default_aggregate_functions(),
            windows: SessionStateDefaults::default_window_functions(),
            planners,
        }
    }

    pub(super) fn add(&mut self, name: &str, relation: Relation) {
        self.tables.insert(name.to_ascii_lowercase(), relation);
    }

    pub(super) fn table(&self, name: &str) -> Result<&Relation> {
        self.tables.get(&name.to_ascii_lowercase()).ok_or_else(|| {
            let names: Vec<_> = self.tables.keys().map(String::as_str).collect();
            plan_datafusion_err!("no source or earlier step is named `{name}`; write one of: {}", names.join(", "))
        })
    }

    /// The table that the `from` below `field` names.
    pub(super) fn named(&self, name: &str, field: &str) -> Result<&Relation, Invalid> {
        self.table(name).map_err(|error| Invalid::new(format!("{field}.from"), super::explain(&error)))
    }
}

fn goes_by(wanted: &str, name: &str, aliases: &[String]) -> bool {
    name == wanted || aliases.iter().any(|alias| alias == wanted)
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let table = self.table(&name.to_string())?;
        Ok(table_source(&typing::before(&table.schema, &table.literals)))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(OwnTypes))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.scalars.iter().find(|function| goes_by(name, function.name(), function.aliases())).cloned()
    }

    fn get_higher_order_meta(&self, _name: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregates.iter().find(|function| goes_by(name, function.name(), function.aliases())).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.windows.iter().find(|function| function.name() == name).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        let names = self.scalars.iter().map(|function| function.name());
        names.filter(|name| !name.starts_with('_')).map(str::to_owned).collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.aggregates.iter().map(|function| function.name().to_owned()).collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.windows.iter().map(|function| function.name().to_owned()).collect()
    }
}

/// Where our types differ from DataFusion's.
#[derive(Debug)]
struct OwnTypes;

impl TypePlanner for OwnTypes {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let data_type = match sql_type {
            ast::DataType::Timestamp(..) | ast::DataType::Datetime(_) => types::timestamp(),
            // As in PostgreSQL. Four bytes would round users' numbers at the seventh digit.
            ast::DataType::Float(_) => DataType::Float64,
            ast::DataType::Uuid => DataType::Utf8,
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
