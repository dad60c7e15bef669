//! A GROUP BY: its keys, its window and its aggregates.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{DataType, SchemaRef},
    common::{DFSchemaRef, Result, plan_err},
    logical_expr::{self, Expr, lit, when},
    physical_expr::PhysicalExpr,
};
use streamjob_api::Duration;

use super::{
    Clock, Relation, StateSpec, Window,
    catalog::Catalog,
    expr::{compile_as, unstorable},
    fingerprint::{self, Branch, describe},
    refusal::{check_scalar, refuse},
    types, window,
};

#[derive(Debug)]
pub struct Grouping {
    pub state: StateSpec,
    /// Without the window.
    pub keys: Vec<Key>,
    pub window: Option<Windowing>,
    /// In the order of their names, so that reordering the SELECT list keeps the state.
    pub aggregates: Vec<Aggregate>,
    /// The result's columns, and then the position columns.
    pub schema: SchemaRef,
}

#[derive(Debug)]
pub struct Key {
    pub name: String,
    pub value: Arc<dyn PhysicalExpr>,
    pub data_type: DataType,
    /// Its place in the result.
    pub column: usize,
}

#[derive(Debug)]
pub struct Windowing {
    pub window: Window,
    pub clock: Clock,
    /// The place of the event time in the input.
    pub time_column: usize,
    /// The place of the window's start in the result.
    pub column: usize,
}

#[derive(Debug)]
pub struct Aggregate {
    pub name: String,
    pub fold: Fold,
    /// Null for a row that does not count.
    pub value: Arc<dyn PhysicalExpr>,
    pub input_type: DataType,
    pub result_type: DataType,
    /// Its place in the result.
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Count,
    Sum,
    Avg,
    Min,
    Max,
}

impl Grouping {
    /// `results` define the columns of the result.
    pub(super) fn new(
        plan: &logical_expr::Aggregate,
        input: &Relation,
        results: &[Branch],
        name: String,
        ttl: Option<Duration>,
        catalog: &Catalog,
    ) -> Result<Self> {
        let columns = plan.input.schema();
        let (mut keys, mut window) = (Vec::new(), None);
        for (column, expr) in plan.group_expr.iter().enumerate() {
            if plan.group_expr[..column].contains(expr) {
                return plan_err!("`{}` is in GROUP BY twice; remove one", describe(expr));
            }
            match expr.clone().unalias() {
                Expr::ScalarFunction(call) if window::is_window(call.name()) => {
                    let (time, windows) = Window::parse(call.name(), &call.args)?;
                    let (time_column, clock) = event_time(time, input, columns)?;
                    if window.replace(Windowing { window: windows, clock, time_column, column }).is_some() {
                        return plan_err!("a GROUP BY can have one window; write a step for each");
                    }
                }
                _ => {
                    check_scalar(expr, columns)?;
                    let (value, data_type) = compile_as(types::kept, expr, columns, catalog)?;
                    keys.push(Key { name: describe(expr), value, data_type, column });
                }
            }
        }
        let aggregates = plan.aggr_expr.iter().zip(plan.group_expr.len()..).map(|(expr, column)| {
            Aggregate::new(expr, column, plan.schema.field(column).data_type(), columns, catalog)
        });
        let mut aggregates = aggregates.collect::<Result<Vec<_>>>()?;
        aggregates.sort_by(|a, b| a.name.cmp(&b.name));
        keys.sort_by(|a, b| a.name.cmp(&b.name));

        let typed = |name: &str, data_type| format!("{name} {}", types::name(data_type));
        let windows = window.iter().map(|Windowing { window, time_column, .. }| {
            format!("window({}, {}us, {}us)", input.schema.field(*time_column).name(), window.slide, window.size)
        });
        let by: Vec<_> = windows.chain(keys.iter().map(|key| typed(&key.name, &key.data_type))).collect();
        let folded: Vec<_> = aggregates.iter().map(Aggregate::fingerprint).collect();
        let fingerprint = format!("{} by ({})", folded.join(", "), by.join(", ")).trim_start().to_owned();
        let folded: Vec<_> = aggregates.iter().map(|aggregate| aggregate.column).collect();
        let by: Vec<_> = window.iter().map(|window| window.column).chain(keys.iter().map(|key| key.column)).collect();
        let definitions = fingerprint::definitions(results, &folded, &by);
        let state = StateSpec { name, fingerprint, definitions, ttl: ttl.filter(|_| window.is_none()) };
        Ok(Self { state, keys, window, aggregates, schema: streamjob_batch::positioned(plan.schema.as_arrow()) })
    }
}

fn event_time(time: &Expr, input: &Relation, columns: &DFSchemaRef) -> Result<(usize, Clock)> {
    let given = time.try_as_col().and_then(|column| columns.maybe_index_of_column(column));
    match &input.time {
        Some((column, clock)) if given == Some(*column) => Ok((*column, clock.clone())),
        Some((column, _)) => plan_err!(
            "a window must be over the event time, which is `{}`, not `{}`",
            input.schema.field(*column).name(),
            describe(time)
        ),
        None => plan_err!(
            "a window needs to know how time advances; set `eventTime: {{column: {}}}` on the source, and pass that \
             column on unchanged",
            describe(time)
        ),
    }
}

impl Aggregate {
    fn new(expr: &Expr, column: usize, result: &DataType, columns: &DFSchemaRef, catalog: &Catalog) -> Result<Self> {
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else {
            return refuse(&describe(expr), "use count, sum, min, max or avg");
        };
        let function = call.func.name();
        let fold = match function {
            "count" => Fold::Count,
            "sum" => Fold::Sum,
            "avg" => Fold::Avg,
            "min" => Fold::Min,
            "max" => Fold::Max,
            _ => return refuse(&format!("{function}()"), "use count, sum, min, max or avg, or a function step"),
        };
        if call.params.distinct {
            return refuse(&format!("{function}(DISTINCT ...)"), "GROUP BY that column too, or use a function step");
        }
        if !call.params.order_by.is_empty() {
            return refuse(&format!("ORDER BY in {function}()"), "remove it");
        }
        let (mut value, argument) = match call.params.args.as_slice() {
            [] => (lit(true), "*".to_owned()),
            [Expr::Literal(value, _)] if fold == Fold::Count && !value.is_null() => (lit(true), "*".to_owned()),
            [value] => (value.clone(), describe(value)),
            _ => return plan_err!("{function}() takes one argument"),
        };
        let mut name = format!("{function}({argument})");
        if let Some(filter) = call.params.filter {
            name = format!("{name} where {}", describe(&filter));
            value = when(*filter, value).end()?;
        }
        let (value, input_type) = compile_as(types::kept, &value, columns, catalog)?;
        let result_type = types::kept(result).ok_or_else(|| unstorable(&name, result))?;
        Ok(Self { name, fold, value, input_type, result_type, column })
    }

    fn fingerprint(&self) -> String {
        match self.fold {
            Fold::Count => self.name.clone(),
            _ => format!("{} {}", self.name, types::name(&self.input_type)),
        }
    }
}
