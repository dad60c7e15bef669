//! Lowers a source: its reader, the state that turns its changes into retractions, and its computed columns.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::{Field, Schema, SchemaRef},
    common::{Column, DFSchema, DFSchemaRef},
    logical_expr::Expr,
    physical_expr::{PhysicalExpr, expressions},
};
use streamjob_api::{Invalid, Source, require};
use streamjob_batch::{EVENT_TIME, PRIMARY_KEY, source_change_fields};

use super::{builder::projected, changes};
use crate::{
    catalog::Catalog,
    diagnosis,
    error::error_message,
    expr::compile::compile_as,
    graph::{Graph, LookupSource},
    plan::{Map, Op, SourcePlan, TimeColumn},
    schema::{self, SourceColumn},
    state::lineage::Lineage,
    stream::{Properties, Stream},
    types,
    usage::Reads,
};

/// The rows of the columns that are `read`. `field` is the source's path in the manifest.
pub fn source(graph: &mut Graph, spec: &Source, read: &Schema, field: &str) -> Result<Stream, Invalid> {
    let key = spec.primary_key.iter().flat_map(|names| names.iter());
    let key = key.map(|name| schema::find_column(read, name, &format!("{field}.primaryKey")));
    let key = key.collect::<Result<Vec<_>, _>>()?;
    let is_repeated = key.iter().enumerate().any(|(at, column)| key[..at].contains(column));
    require(!is_repeated, format!("{field}.primaryKey"), "names a column twice")?;
    require(key.is_empty() != spec.has_changes(), format!("{field}.primaryKey"), "is needed to read changes")?;

    let index = graph.plan.sources.len();
    let schema = if key.is_empty() { Arc::new(read.clone()) } else { schema_of_changes(read, &key) };
    // The passes over the finished graph fill in `needed` and `window_period`.
    let (spec, needed) = (spec.clone(), Vec::new());
    let stream = Stream {
        node: graph.push(&spec.name, Op::Source(index), Reads::default()),
        schema: streamjob_batch::plain(read),
        properties: Properties::new(Default::default(), Vec::new()),
        lineages: vec![Lineage::new(&spec.name, read)],
    };
    let name = spec.name.clone();
    graph.plan.sources.push(SourcePlan {
        spec,
        schema,
        needed,
        time_column: None,
        window_period: 0,
        waits_for: Vec::new(),
        needs_order: false,
    });
    Ok(if key.is_empty() { stream } else { changes::normalize_source(graph, &name, stream, key) })
}

fn schema_of_changes(read: &Schema, key: &[usize]) -> SchemaRef {
    let fields = read.fields().iter().enumerate().map(|(column, field)| {
        let mut metadata = field.metadata().clone();
        metadata.insert(PRIMARY_KEY, "");
        let as_key = || Arc::new(Field::clone(field).with_nullable(false).with_metadata(metadata));
        if key.contains(&column) { as_key() } else { field.clone() }
    });
    Arc::new(Schema::new(fields.chain(source_change_fields()).collect::<Vec<_>>()))
}

/// Adds the computed columns to `read`, which is the last source's stream, and finds the event time.
/// A lookup table leaves the graph, since it is no stream.
/// `bind` gives the expression of a computed column, and the columns that it refers to.
pub fn finish_source(
    graph: &mut Graph,
    catalog: &Catalog,
    read: &Stream,
    columns: &[SourceColumn],
    bind: impl Fn(&str) -> datafusion::common::Result<(Expr, DFSchemaRef)>,
    field: &str,
) -> Result<Stream, Invalid> {
    let index = graph.plan.sources.len() - 1;
    let spec = graph.plan.sources[index].spec.clone();
    let invalid = |problem: String| Invalid::new(format!("{field}.schema"), problem);
    let input = DFSchema::try_from_qualified_schema(spec.name.as_str(), &read.schema);
    let input = input.map_err(|error| invalid(error_message(&error)))?;

    let (mut logical, mut physical, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    let mut next_read = read.schema.fields().iter().enumerate();
    for column in columns {
        if let SourceColumn::Computed { name, sql } = column {
            let compiled = bind(sql).and_then(|(expr, columns)| {
                Ok((compile_as(types::output_type, &expr, &columns, catalog)?, unqualified(expr)))
            });
            let ((value, data_type), expr) = compiled
                .map_err(|error| invalid(format!("column `{name}`: {}", diagnosis::of_expression(&error, catalog))))?;
            fields.push(Arc::new(Field::new(name, data_type, true)));
            logical.push(expr);
            physical.push(value);
        } else if let Some((at, field)) = next_read.next() {
            fields.push(field.clone());
            logical.push(Expr::Column(Column::from_name(field.name())));
            physical.push(Arc::new(expressions::Column::new(field.name(), at)) as Arc<dyn PhysicalExpr>);
        }
    }
    let schema = Arc::new(Schema::new(fields));
    schema::check_names(&schema).map_err(invalid)?;

    let mut properties = projected(&read.properties, &logical, &input);
    if spec.lookup.is_some() {
        graph.truncate(read.node);
        let mut table = graph.plan.sources.remove(index);
        table.needed = vec![false; table.schema.fields().len()];
        let source = LookupSource { table: graph.plan.lookup_tables.len(), columns: logical, read: Arc::new(input) };
        graph.lookups.insert(spec.name.to_ascii_lowercase(), source);
        graph.plan.lookup_tables.push(table);
        return Ok(Stream { schema, ..read.clone() });
    }
    let mut reads = Reads::of_projection(&logical, &input);
    if let Some(time) = &spec.event_time {
        let column = find_time_column(&schema, &time.column, field)?;
        let as_read = (0..read.schema.fields().len()).find(|&at| is_column(&logical[column], read.column_name(at)));
        graph.plan.sources[index].time_column =
            Some(as_read.map_or_else(|| TimeColumn::Computed(physical[column].clone()), TimeColumn::Read));
        let of_time = Reads::of([&logical[column]], &input).always;
        let source = &mut graph.plan.sources[index];
        let mut fields = source.schema.fields().to_vec();
        for (path, _) in &of_time {
            Arc::make_mut(&mut fields[path.column]).metadata_mut().insert(EVENT_TIME, "");
        }
        source.schema = Arc::new(Schema::new(fields));
        reads.always.extend(of_time);
        properties.event_times = vec![column];
    }
    if columns.len() == read.schema.fields().len() {
        return Ok(Stream { properties, ..read.clone() });
    }
    let op = Op::Map(read.node, Map::Project(physical, schema.clone()));
    Ok(Stream {
        node: graph.push(&spec.name, op, reads),
        schema,
        properties,
        lineages: read.lineages.iter().map(|lineage| lineage.project(&logical, &input)).collect(),
    })
}

fn is_column(expr: &Expr, name: &str) -> bool {
    expr.try_as_col().is_some_and(|column| column.name == name)
}

fn unqualified(expr: Expr) -> Expr {
    datafusion::logical_expr::expr_rewriter::unnormalize_col(expr.unalias())
}

fn find_time_column(schema: &Schema, name: &str, field: &str) -> Result<usize, Invalid> {
    let field = format!("{field}.eventTime.column");
    require(
        !name.contains('(') || schema.column_with_name(name).is_some(),
        &field,
        format!("must name a column; add `seen AS {name}` to the schema, and write `seen` here and in the window"),
    )?;
    let column = schema::find_column(schema, name, &field)?;
    let data_type = schema.field(column).data_type();
    let advice = match data_type.is_numeric() {
        true => format!("; add a column such as `seen AS to_timestamp_millis({name})`, and name that"),
        false => String::new(),
    };
    require(data_type == &types::timestamp(), field, format!("`{name}` must be a TIMESTAMP in the schema{advice}"))?;
    Ok(column)
}
