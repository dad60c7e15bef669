//! Which columns, and which fields nested in them, an operation reads.

use std::collections::BTreeMap;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        DFSchema,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::{Expr, ExprSchemable},
};

/// How much of a value is read. For an ARRAY, it says that of each element.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Usage {
    #[default]
    Nothing,
    /// A source decodes it, and so finds a bad value, but no operation needs it.
    Checked,
    /// Whether it is null, how long it is, and these fields.
    Fields(BTreeMap<String, Usage>),
    All,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::All, _) | (_, Self::Nothing) | (Self::Fields(_), Self::Checked) => {}
            (Self::Fields(fields), Self::Fields(others)) => {
                others.into_iter().for_each(|(name, usage)| fields.entry(name).or_default().add(usage));
            }
            (_, other) => *self = other,
        }
    }

    pub fn is_read(&self) -> bool {
        !matches!(self, Self::Nothing | Self::Checked)
    }

    pub fn of_field(&self, name: &str) -> Self {
        match self {
            Self::Fields(fields) => fields.get(name).cloned().unwrap_or_default(),
            other => other.clone(),
        }
    }
}

/// An input column, or a field nested in it.
#[derive(Clone, Debug)]
pub struct Path {
    pub column: usize,
    fields: Vec<String>,
}

impl Path {
    pub fn column(column: usize) -> Self {
        Self { column, fields: Vec::new() }
    }

    /// The usage of the column, if what the path leads to has `usage`.
    pub fn usage(&self, usage: Usage) -> Usage {
        let within = |usage, name: &String| match usage {
            Usage::Nothing => usage,
            _ => Usage::Fields([(name.clone(), usage)].into()),
        };
        self.fields.iter().rev().fold(usage, within)
    }

    /// What `expr` selects, if it is as plain as `items[1].price`.
    fn of(expr: &Expr, columns: &DFSchema) -> Option<Self> {
        match expr {
            Expr::Alias(alias) => Self::of(&alias.expr, columns),
            Expr::Column(column) => columns.maybe_index_of_column(column).map(Self::column),
            Expr::ScalarFunction(call) if matches!(call.name(), "get_field" | "array_element") => {
                let (base, steps) = call.args.split_first()?;
                let (mut path, mut data_type) = (Self::of(base, columns)?, base.get_type(columns).ok()?);
                for step in steps {
                    data_type = match data_type {
                        DataType::List(element) if step.column_refs().is_empty() => element.data_type().clone(),
                        DataType::Struct(fields) => {
                            let (_, field) = fields.find(step.as_literal()?.try_as_str()??)?;
                            path.fields.push(field.name().clone());
                            field.data_type().clone()
                        }
                        _ => return None,
                    };
                }
                Some(path)
            }
            _ => None,
        }
    }
}

/// What an operation reads of its inputs, as the SQL is written. Its compiled expressions may read less.
#[derive(Default)]
pub struct Reads {
    /// Whatever becomes of its result.
    pub always: Vec<(Path, Usage)>,
    /// For each column of its result that is handed on from the input, where from. That is read as much as the
    /// column is.
    pub handed_on: Vec<Option<Path>>,
}

impl Reads {
    pub fn all(columns: usize) -> Self {
        Self { always: (0..columns).map(|column| (Path::column(column), Usage::All)).collect(), ..Self::default() }
    }

    pub fn of<'a>(exprs: impl IntoIterator<Item = &'a Expr>, columns: &DFSchema) -> Self {
        let mut reads = Self::default();
        exprs.into_iter().for_each(|expr| reads.add(expr, columns));
        reads
    }

    pub fn of_projection(exprs: &[Expr], columns: &DFSchema) -> Self {
        let handed_on: Vec<_> = exprs.iter().map(|expr| Path::of(expr, columns)).collect();
        let computed = exprs.iter().zip(&handed_on).filter(|(_, path)| path.is_none()).map(|(expr, _)| expr);
        Self { always: Self::of(computed, columns).always, handed_on }
    }

    /// The same, for an operation whose first `columns` are those of its input.
    pub fn handing_on(self, columns: usize) -> Self {
        Self { handed_on: (0..columns).map(|column| Some(Path::column(column))).collect(), ..self }
    }

    fn add(&mut self, expr: &Expr, columns: &DFSchema) {
        let _ = expr.apply(|expr| {
            let (read, usage) = match expr {
                Expr::IsNull(inner) | Expr::IsNotNull(inner) => (&**inner, Usage::Fields(BTreeMap::new())),
                Expr::ScalarFunction(call) if call.name() == "_ordinals" => {
                    (&call.args[0], Usage::Fields(BTreeMap::new()))
                }
                _ => (expr, Usage::All),
            };
            let Some(path) = Path::of(read, columns) else { return Ok(TreeNodeRecursion::Continue) };
            self.always.push((path, usage));
            Ok(TreeNodeRecursion::Jump)
        });
    }
}
