//! Calls the passes in order. [`plan_query`] plans the SQL of one step, and [`plan_graph`] the whole graph.

use std::cell::RefCell;

use datafusion::{
    common::{Result, plan_err},
    logical_expr::{ExprSchemable, LogicalPlan},
};
use streamjob_api::{Dialect, Failure, Invalid, Pipeline, Reason, Replacement, Source, Step, require};

use crate::{
    catalog::{Catalog, Table, Typing},
    diagnosis,
    error::error_message,
    flink::types::Type,
    graph::Graph,
    literal::{LiteralColumn, LiteralColumns},
    outline::{self, Outline, Role},
    passes::{
        analyze, bind, check_plan, check_syntax, hints::Hints, keyed_state, lower, names::Names, needed_columns, parse,
        simplify, subqueries, syntax_tree, typing, unnest, window_periods,
    },
    plan::{Node, Plan},
    schema,
    stream::Stream,
};

/// A long chain of SQL operators parses into a deep tree. Even refusing and dropping it is recursive.
const STACK_BYTES: usize = 128 << 20;

impl Plan {
    /// Plans a pipeline that has passed its validation.
    pub fn new(pipeline: &Pipeline) -> Result<Self, Invalid> {
        Self::try_new(pipeline).map_err(into_invalid)?
    }

    /// The outer error is the machine's fault, not the pipeline's, so another try may help.
    pub fn try_new(pipeline: &Pipeline) -> Result<Result<Self, Invalid>, Failure> {
        on_own_thread(|| plan_pipeline(pipeline, Typing::Exact))
    }

    /// What each source, step and sink of `pipeline` emits and keeps, in that order.
    pub fn outline(pipeline: &Pipeline) -> Result<Vec<Outline>, Invalid> {
        let describe = || plan_graph(pipeline, Typing::Exact).map(|(graph, catalog)| outline::of(&graph, &catalog));
        on_own_thread(describe).map_err(into_invalid)?
    }

    /// Parses each step, which is all that can be checked without the sources' columns.
    pub fn check_syntax(pipeline: &Pipeline) -> Result<(), Invalid> {
        let check = |(index, step): (usize, &Step)| {
            let (Some(sql), dialect) = (&step.sql, pipeline.dialect.unwrap_or_default()) else { return Ok(()) };
            parse::run(sql, dialect).and_then(|statement| check_syntax::run(&statement)).map_err(|error| {
                Invalid::new(format!("spec.pipeline.steps[{index}].sql"), diagnosis::of_syntax(&error, sql, dialect))
            })
        };
        on_own_thread(|| pipeline.steps.iter().enumerate().try_for_each(check)).map_err(into_invalid)?
    }

    /// The plan that the first release made of `pipeline`. It is never run: it gives the types of the state
    /// saved by that release, which has no definitions.
    pub fn as_first_released(pipeline: &Pipeline) -> Result<Result<Self, Invalid>, Failure> {
        on_own_thread(|| plan_pipeline(pipeline, Typing::DataFusion))
    }
}

fn into_invalid(failure: Failure) -> Invalid {
    Invalid::new("spec.pipeline", failure.message)
}

pub(crate) fn on_own_thread<T: Send>(
    work: impl FnOnce() -> Result<T, Invalid> + Send,
) -> Result<Result<T, Invalid>, Failure> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("planner".into()).stack_size(STACK_BYTES);
        let planner = thread.spawn_scoped(scope, work);
        let planner =
            planner.map_err(|error| Failure::new(Reason::Crashed, format!("cannot create a thread: {error}")))?;
        Ok(planner.join().unwrap_or_else(|_| Err(Invalid::new("spec.pipeline", "the SQL planner panicked on it"))))
    })
}

fn plan_pipeline(pipeline: &Pipeline, typing: Typing) -> Result<Plan, Invalid> {
    Ok(plan_graph(pipeline, typing)?.0.plan)
}

fn plan_graph(pipeline: &Pipeline, typing: Typing) -> Result<(Graph, Catalog), Invalid> {
    let (mut graph, mut catalog) = (Graph::default(), Catalog::of(pipeline, typing)?);
    for (index, source) in pipeline.sources.iter().enumerate() {
        let first_node = graph.plan.nodes.len();
        let stream = plan_source(&mut graph, &mut catalog, source, &format!("spec.pipeline.sources[{index}]"))?;
        graph.plan.nodes.get_mut(stream.node).into_iter().for_each(|node| node.is_result = true);
        graph.end_part(Role::Source, &source.name, first_node, &stream);
        catalog.add(&source.name, stream.into());
    }
    for (index, step) in pipeline.steps.iter().enumerate() {
        let first_node = graph.plan.nodes.len();
        let table = plan_step(&mut graph, &catalog, pipeline, index)?;
        graph.plan.nodes.get_mut(table.stream.node).into_iter().for_each(|node| node.is_result = true);
        graph.end_part(Role::Step, &step.name, first_node, &table.stream);
        catalog.add(&step.name, table);
        if let Some(function) = &step.function {
            catalog.declare(&step.name, Type::of_declared(&*schema::parse(&function.schema, &catalog, "")?));
        }
    }
    for (field, sink) in pipeline.all_sinks().take(pipeline.sinks.len()) {
        let from = pipeline.input(sink.from.as_deref(), pipeline.steps.len(), &field)?;
        find_input(&graph, &catalog, from, &field)?;
        let first_node = graph.plan.nodes.len();
        let input = lower::mark_instants(&mut graph, &catalog, sink, from);
        let input = input.map_err(|error| Invalid::new(&field, error_message(&error)))?;
        let input = lower::refuse_nulls(&mut graph, &catalog, sink, input, &field)?;
        lower::sink(&mut graph, sink, &input, catalog.dialect, &field)?;
        graph.end_part(Role::Sink, &sink.name, first_node, &input);
    }
    lower::dead_letter(&mut graph, pipeline)?;

    needed_columns::run(&mut graph);
    keyed_state::run(&mut graph);
    window_periods::run(&mut graph.plan);
    crate::passes::waiting_sources::run(&mut graph.plan);
    Ok((graph, catalog))
}

pub(crate) fn plan_source(
    graph: &mut Graph,
    catalog: &mut Catalog,
    source: &Source,
    field: &str,
) -> Result<Stream, Invalid> {
    let columns = schema::parse_source(&source.schema, catalog, field)?;
    let declared = schema::columns_read(&columns, field)?;
    let read = lower::source(graph, source, &declared, field)?;
    catalog.declare(&source.name, Type::of_declared(&declared));
    catalog.add(&source.name, read.clone().into());
    // The line break ends a comment.
    let bind = |sql: &str| match logical_plan(&format!("SELECT {sql}\nFROM \"{}\"", source.name), catalog)?.0 {
        LogicalPlan::Projection(mut select)
            if matches!(*select.input, LogicalPlan::TableScan(_)) && select.expr.len() == 1 =>
        {
            Ok((select.expr.remove(0), select.input.schema().clone()))
        }
        _ => plan_err!("must be one value, computed from the record's own columns"),
    };
    let computed = RefCell::new(Vec::new());
    let bind_and_type = |sql: &str| {
        let (expr, columns) = bind(sql)?;
        computed.borrow_mut().push(Type::of(&expr.to_field(&columns)?.1));
        Ok((expr, columns))
    };
    let stream = lower::finish_source(graph, catalog, &read, &columns, bind_and_type, field)?;
    let names = stream.schema.fields().iter().map(|column| column.name().clone());
    catalog.declare(&source.name, names.filter(|name| declared.column_with_name(name).is_none()).zip(computed.take()));
    Ok(stream)
}

fn plan_step(graph: &mut Graph, catalog: &Catalog, pipeline: &Pipeline, index: usize) -> Result<Table, Invalid> {
    let (step, field) = (&pipeline.steps[index], format!("spec.pipeline.steps[{index}]"));
    let first_node = graph.plan.nodes.len();
    let table = match &step.function {
        Some(function) => {
            let field = format!("{field}.function");
            let input = find_input(graph, catalog, pipeline.input(function.from.as_deref(), index, &field)?, &field)?;
            lower::function(graph, catalog, step, function, input, &field)?.into()
        }
        None => plan_query(graph, catalog, pipeline, step).map_err(|error| {
            let sql = step.sql.as_deref().unwrap_or_default();
            Invalid::new(format!("{field}.sql"), diagnosis::of_query(&error, sql, catalog))
        })?,
    };
    let uses_ttl = graph.plan.nodes[first_node..].iter().any(Node::expires);
    require(
        step.state_ttl.is_none() || uses_ttl,
        format!("{field}.stateTtl"),
        "applies only to state that no watermark frees, such as that of a join or of a GROUP BY without a window; remove it",
    )?;
    // The first release may name an aggregate differently.
    if catalog.typing == Typing::Exact {
        check_replacements(step, &graph.plan.nodes[first_node..], &field)?;
    }
    Ok(table)
}

/// Each entry of `keepState` and `resetState` must lead to an aggregate of the step, whose nodes are `nodes`.
fn check_replacements(step: &Step, nodes: &[Node], field: &str) -> Result<(), Invalid> {
    let names: Vec<_> = nodes.iter().flat_map(|node| node.op.aggregates()).map(|aggregate| &*aggregate.name).collect();
    for (path, Replacement { to, .. }) in step.replacements() {
        let field = format!("{field}.{path}");
        require(
            !names.is_empty(),
            &field,
            "applies only to the aggregates of a GROUP BY with just count, sum, min, max and avg, over rows that append; remove it",
        )?;
        require(
            names.contains(&to.as_str()),
            format!("{field}.to"),
            format!("the step has no aggregate `{to}`; remove the entry, or write one of: `{}`", names.join("`, `")),
        )?;
    }
    Ok(())
}

/// Adds the nodes of a SQL step to `graph`, and returns its result.
fn plan_query(graph: &mut Graph, catalog: &Catalog, pipeline: &Pipeline, step: &Step) -> Result<Table> {
    let (sql, first_node) = (step.sql.as_deref().unwrap_or_default(), graph.plan.nodes.len());
    let ((logical, literals), hints) = (logical_plan(sql, catalog)?, Hints::parse(sql)?);
    // A rank needs far less state if a later step's bound on it is known, so such a step is planned within that one.
    let is_view = step.state_ttl.is_none()
        && hints.is_empty()
        && !is_read_whole(pipeline, &step.name)
        && (0..logical.schema().fields().len()).any(|column| lower::is_open_rank(&logical, column, graph, catalog));
    let builder = lower::Builder { graph, catalog, step, ttl: step.state_ttl.or(pipeline.state_ttl), states: 0 };
    let stream = lower::query(builder, hints, &logical)?;
    if is_view {
        graph.truncate(first_node);
        graph.views.insert(step.name.to_ascii_lowercase(), logical);
    }
    Ok(Table { stream, literals })
}

/// Whether a sink or a function reads the step `name`.
fn is_read_whole(pipeline: &Pipeline, name: &str) -> bool {
    let functions =
        pipeline.steps.iter().enumerate().filter_map(|(at, step)| Some((&step.function.as_ref()?.from, at)));
    let mut readers = functions.chain(pipeline.sinks.iter().map(|sink| (&sink.from, pipeline.steps.len())));
    readers.any(|(from, steps_before)| pipeline.input(from.as_deref(), steps_before, "") == Ok(name))
}

pub(crate) fn logical_plan(sql: &str, catalog: &Catalog) -> Result<(LogicalPlan, LiteralColumns)> {
    let bound = bind::run(syntax_tree::run(sql, catalog)?, catalog)?;
    let flink_types = bound.schema().fields().iter().map(|it| Some(LiteralColumn::Flink(Type::of(it)))).collect();
    let logical = unnest::run(bound)?;
    let mut names = Names::default();
    let logical = subqueries::run(simplify::run(logical, &mut names)?, &mut names)?;
    check_plan::run(&logical)?;
    // In Flink's dialect, binding has chosen all types.
    let (logical, literals) = match catalog.dialect {
        Dialect::Flink => (logical, flink_types),
        Dialect::DataFusion => typing::run(logical, catalog)?,
    };
    Ok((analyze::run(logical, catalog)?, literals))
}

/// The stream `name`, which is the manifest's `{field}.from`.
fn find_input<'a>(graph: &Graph, catalog: &'a Catalog, name: &str, field: &str) -> Result<&'a Stream, Invalid> {
    let is_stream = !graph.lookups.contains_key(&name.to_ascii_lowercase());
    require(is_stream, format!("{field}.from"), format!("`{name}` is a lookup table, which only a JOIN can read"))?;
    let table = catalog.table(name).map_err(|error| Invalid::new(format!("{field}.from"), error_message(&error)))?;
    Ok(&table.stream)
}
