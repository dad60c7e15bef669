//! The tables and functions that SQL can name.

use std::{collections::BTreeMap, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef},
    common::{Result, TableReference, config::ConfigOptions, plan_datafusion_err},
    execution::SessionStateDefaults,
    logical_expr::{
        AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF,
        builder::table_source,
        planner::{ContextProvider, ExprPlanner, RelationPlanner, TypePlanner},
    },
};
use streamjob_api::{Dialect, Invalid, Pipeline};

use crate::{
    dialect,
    error::error_message,
    flink::{self, relations::Relations, types::Type, zone::Zone},
    functions::{format, long_number, planner, read_time, window},
    literal::{LiteralColumn, LiteralColumns},
    passes::unnest,
    stream::Stream,
    types,
};

/// Which rules choose the types of operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// Those of the typing pass, and DataFusion's for the rest.
    Exact,
    /// DataFusion's alone, as in the first release. This serves only to read the state that it saved.
    DataFusion,
}

/// A source, or the result of a step.
#[derive(Clone)]
pub struct Table {
    pub stream: Stream,
    pub literals: LiteralColumns,
}

impl From<Stream> for Table {
    fn from(stream: Stream) -> Self {
        Self { stream, literals: Vec::new() }
    }
}

impl Table {
    /// The columns with the types that they had before the typing pass. See [`LiteralColumn::Retyped`].
    fn schema_for_binding(&self) -> SchemaRef {
        let fields =
            self.stream.schema.fields().iter().enumerate().map(|(index, field)| match self.literals.get(index) {
                Some(Some(LiteralColumn::Retyped(original))) => {
                    Arc::new(Field::new(field.name(), original.clone(), true))
                }
                _ => with_fine_times(field),
            });
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }
}

/// While binding, a TIME at any depth has the unit of a cast to TIME, since DataFusion cannot combine two units.
fn with_fine_times(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Time64(_) => types::FINE_TIME,
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_fine_times).collect()),
        DataType::List(element) => DataType::List(with_fine_times(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(with_fine_times(entries), *is_sorted),
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

#[derive(Clone)]
pub struct Catalog {
    pub typing: Typing,
    pub dialect: Dialect,
    pub options: Arc<ConfigOptions>,
    /// By name in lower case.
    tables: BTreeMap<String, Table>,
    /// By the names of table and column.
    declared: BTreeMap<String, BTreeMap<String, Type>>,
    scalars: Vec<Arc<ScalarUDF>>,
    aggregates: Vec<Arc<AggregateUDF>>,
    windows: Vec<Arc<WindowUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    relations: Vec<Arc<dyn RelationPlanner>>,
}

impl Catalog {
    /// For the SQL of `pipeline`, in its dialect.
    pub fn of(pipeline: &Pipeline, typing: Typing) -> Result<Self, Invalid> {
        if pipeline.dialect != Some(Dialect::Flink) {
            return Ok(Self::new(typing));
        }
        let zone = Zone::parse(pipeline.time_zone.as_deref().unwrap_or(types::UTC));
        zone.map(Self::flink).map_err(|error| Invalid::new("spec.pipeline.timeZone", error_message(&error)))
    }

    /// For reading types, which no time zone changes.
    pub fn in_dialect(dialect: Dialect) -> Self {
        match Zone::parse(types::UTC) {
            Ok(zone) if dialect == Dialect::Flink => Self::flink(zone),
            _ => Self::new(Typing::Exact),
        }
    }

    fn flink(zone: Zone) -> Self {
        let mut options = dialect::options();
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.default_null_ordering = "nulls_min".into();
        let relations: Arc<dyn RelationPlanner> = Arc::new(Relations(zone.clone()));
        let planner: Arc<dyn ExprPlanner> = Arc::new(flink::planner::Planner(zone));
        Self {
            typing: Typing::Exact,
            dialect: Dialect::Flink,
            options: Arc::new(options),
            tables: BTreeMap::new(),
            declared: BTreeMap::new(),
            scalars: [flink::planner::placeholder()].into_iter().chain(window::functions()).collect(),
            aggregates: SessionStateDefaults::default_aggregate_functions(),
            windows: SessionStateDefaults::default_window_functions(),
            planners: [vec![planner], SessionStateDefaults::default_expr_planners()].concat(),
            relations: [&[relations], unnest::planners()].concat(),
        }
    }

    /// Remembers the types of the columns of a source or a function, which say more in Flink's dialect than Arrow's do.
    pub fn declare(&mut self, table: &str, columns: impl IntoIterator<Item = (String, Type)>) {
        self.declared.entry(table.to_ascii_lowercase()).or_default().extend(columns);
    }

    /// The columns of a table in Flink's dialect, each with its type.
    pub fn flink_columns(&self, name: &str) -> Result<Vec<(String, Type)>> {
        let (table, declared) = (self.table(name)?, self.declared.get(&name.to_ascii_lowercase()));
        let columns = table.stream.schema.fields().iter().enumerate().map(|(index, field)| {
            let kind = match table.literals.get(index) {
                Some(Some(LiteralColumn::Flink(kind))) => Some(kind),
                _ => declared.and_then(|declared| declared.get(field.name())),
            };
            // A column of bare NULLs has become text.
            let kind = kind.filter(|kind| kind.arrow() == *field.data_type());
            (field.name().clone(), kind.cloned().unwrap_or_else(|| Type::of(field)))
        });
        Ok(columns.collect())
    }

    /// For the default dialect.
    pub fn new(typing: Typing) -> Self {
        let options = dialect::options();
        let scalars = SessionStateDefaults::default_scalar_functions().into_iter();
        let scalars =
            scalars.map(|function| function.inner().with_updated_config(&options).map_or(function.clone(), Arc::new));
        let own = match typing {
            Typing::Exact => vec![format::date_format_udf(), long_number::function(), Arc::new(read_time::function())],
            Typing::DataFusion => Vec::new(),
        };
        Self {
            typing,
            dialect: Dialect::DataFusion,
            scalars: own.into_iter().chain(planner::functions()).chain(scalars).chain(window::functions()).collect(),
            options: Arc::new(options),
            tables: BTreeMap::new(),
            aggregates: SessionStateDefaults::default_aggregate_functions(),
            windows: SessionStateDefaults::default_window_functions(),
            planners: [vec![Arc::new(planner::Calls) as Arc<dyn ExprPlanner>], dialect::expr_planners()].concat(),
            relations: unnest::planners().to_vec(),
            declared: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, name: &str, table: Table) {
        self.tables.insert(name.to_ascii_lowercase(), table);
    }

    /// Those of all tables.
    pub fn columns(&self) -> impl Iterator<Item = &FieldRef> {
        self.tables.values().flat_map(|table| table.stream.schema.fields())
    }

    pub fn has_nested_columns(&self) -> bool {
        self.columns().any(|column| column.data_type().is_nested())
    }

    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    /// Those that users may write, with their aliases.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        let aggregates = self.aggregates.iter().map(|it| (it.name(), it.aliases()));
        let windows = self.windows.iter().map(|it| (it.name(), it.aliases()));
        let all = aggregates.chain(self.scalars.iter().map(|it| (it.name(), it.aliases()))).chain(windows);
        let names = all.flat_map(|(name, aliases)| aliases.iter().map(String::as_str).chain([name]));
        names.filter(|name| !name.starts_with('_'))
    }

    /// A copy with which the binder notes where each column is named.
    pub fn with_positions(&self) -> Self {
        let mut copy = self.clone();
        Arc::make_mut(&mut copy.options).sql_parser.collect_spans = true;
        copy
    }

    /// A copy that also has `function`, whose calls `planner` replaces.
    pub fn with_function(&self, function: ScalarUDF, planner: Arc<dyn ExprPlanner>) -> Self {
        let mut copy = self.clone();
        copy.scalars.push(Arc::new(function));
        copy.planners.insert(0, planner);
        copy
    }

    pub fn table(&self, name: &str) -> Result<&Table> {
        self.tables.get(&name.to_ascii_lowercase()).ok_or_else(|| {
            let names: Vec<_> = self.table_names().collect();
            plan_datafusion_err!("no source or earlier step is named `{name}`; write one of: {}", names.join(", "))
        })
    }
}

fn is_named(wanted: &str, name: &str, aliases: &[String]) -> bool {
    name == wanted || aliases.iter().any(|alias| alias == wanted)
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        let table = self.table(&name.to_string())?;
        if self.dialect != Dialect::Flink {
            return Ok(table_source(&table.schema_for_binding()));
        }
        let columns = self.flink_columns(&name.to_string())?.into_iter().zip(table.stream.schema.fields());
        let fields = columns.map(|((name, kind), field)| kind.field(&name).with_data_type(field.data_type().clone()));
        Ok(table_source(&Schema::new(fields.collect::<Vec<_>>())))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relations
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(dialect::TypeNames))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.scalars.iter().find(|function| is_named(name, function.name(), function.aliases())).cloned()
    }

    fn get_higher_order_meta(&self, _name: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregates.iter().find(|function| is_named(name, function.name(), function.aliases())).cloned()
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
