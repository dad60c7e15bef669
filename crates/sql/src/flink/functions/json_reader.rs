//! JSON_VALUE, JSON_QUERY, JSON_EXISTS and IS JSON. In Flink a path is strict unless it starts with `lax`.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use streamjob_batch::quoted;

use super::{compiled::Compiled, json_writer};
use crate::{
    flink::{
        call::{Call, Operand},
        types::{INT, Type},
        value::Value,
    },
    functions::json::{
        node::{Node, Problem},
        query::{ERROR_ON_EMPTY, ERROR_ON_ERROR, WRAP_ALWAYS, WRAP_SEVERAL},
    },
};

/// Each step may read the whole document again.
const MAX_STEPS: usize = 64;

/// The parse pass gives a call with clauses three more arguments: options, and the values ON EMPTY and ON ERROR.
pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let name = call.name.clone();
    let returns = match name.as_str() {
        "IS JSON" => return is_json(call.takes("ss")?).map(Some),
        "JSON_VALUE" if call.args.len() > 3 => call.kind(3).clone(),
        "JSON_VALUE" | "JSON_QUERY" => Type::Text,
        "JSON_EXISTS" => Type::Boolean,
        _ => return Ok(None),
    };
    if ![Type::Text, Type::Boolean, INT, Type::Double].contains(&returns) {
        return plan_err!("JSON_VALUE returns STRING, BOOLEAN, INT or DOUBLE, not {returns}; CAST its result");
    }
    let path = Compiled::new(call.takes(if call.args.len() == 2 { "ss" } else { "sss__" })?, 1, "", Path::parse)?;
    Ok(Some(call.lenient(returns.clone(), move |a| {
        if a[0].is_null() || a[1].is_null() {
            return Ok(Value::Null);
        }
        let options = a.get(2).map_or("", Value::text);
        let failure = |problem: &str| exec_datafusion_err!("cannot read {}: {problem}", quoted(a[0].text()));
        let outcome = path.with(a, |path| {
            let found = path.find(a[0].text());
            let unfit =
                || if path.is_strict { Err("the path leads to another kind of value".into()) } else { Ok(None) };
            Ok(match (name.as_str(), found) {
                (_, Err(problem)) => Err(problem),
                ("JSON_EXISTS", Ok(found)) => Ok(Some((!matches!(found, Found::Nothing)).into())),
                (_, Ok(Found::Nothing)) => Ok(None),
                ("JSON_VALUE", Ok(Found::One(node))) if !node.is_array() && !node.is_object() => {
                    Ok(Some(scalar(node, &returns).map_err(|problem| failure(&problem))?))
                }
                ("JSON_VALUE", _) => unfit(),
                (_, Ok(found)) => match query(found, options).map_err(|problem| failure(&problem))? {
                    Some(json) => Ok(Some(json.into())),
                    None => unfit(),
                },
            })
        })?;
        match outcome {
            Ok(Some(value)) => Ok(value),
            Ok(None) if options.contains(ERROR_ON_EMPTY) => Err(failure("the path leads to nothing")),
            Ok(None) => Ok(a.get(3).cloned().into()),
            Err(problem) if options.contains(ERROR_ON_ERROR) => Err(failure(&problem)),
            Err(_) => Ok(a.get(4).cloned().or((name == "JSON_EXISTS").then_some(false.into())).into()),
        }
    })))
}

/// Flink ignores what follows the first value.
fn parse(document: &str) -> Option<Node<'_>> {
    serde_json::Deserializer::from_str(document).into_iter().next()?.ok()
}

fn is_json(call: &Call) -> Result<Operand> {
    Ok(call.lenient(Type::Boolean, |a| {
        Ok(Value::Bool(parse(a[0].text()).is_some_and(|node| match a[1].text() {
            "OBJECT" => node.is_object(),
            "ARRAY" => node.is_array(),
            "SCALAR" => !node.is_object() && !node.is_array(),
            _ => true,
        })))
    }))
}

/// Flink does not convert: a whole number is no DOUBLE, and `"1"` no INT.
fn scalar(node: Node, returns: &Type) -> Result<Value<'static>, Problem> {
    let json = node.json();
    let value = match returns {
        Type::Text if json.starts_with('"') => node.text()?.map(|text| text.into_owned().into()),
        Type::Text => Some(json_writer::rewrite(node, 0)?.into()),
        Type::Boolean => json.parse().ok().map(Value::Bool),
        Type::Double => json.parse().ok().filter(|_| json.contains(['.', 'e', 'E'])).map(Value::Double),
        _ => json.parse::<i32>().ok().map(|number| Value::Int(number.into())),
    };
    value.ok_or_else(|| format!("{} is not of type {returns}", quoted(json)))
}

/// `None` for a scalar without a wrapper.
fn query(found: Found, options: &str) -> Result<Option<String>, Problem> {
    let json = match found {
        Found::One(node) => json_writer::rewrite(node, 0)?,
        Found::Several(nodes) => json_writer::array(nodes.into_iter().map(|node| json_writer::rewrite(node, 0)))?,
        Found::Nothing => return Ok(None),
    };
    let wraps = options.contains(WRAP_ALWAYS) || (options.contains(WRAP_SEVERAL) && !json.starts_with('['));
    Ok(if wraps { Some(format!("[{json}]")) } else { Some(json).filter(|json| json.starts_with(['[', '{'])) })
}

struct Path {
    is_strict: bool,
    steps: Vec<Step>,
}

#[derive(PartialEq)]
enum Step {
    Member(String),
    Element(i64),
    All,
}

enum Found<'a> {
    Nothing,
    One(Node<'a>),
    /// What a path with `*` finds, which counts as an array.
    Several(Vec<Node<'a>>),
}

impl Path {
    fn parse(text: &str) -> Result<Self> {
        let (mode, steps) = text.trim().split_once(' ').unwrap_or_default();
        let has_mode = ["lax", "strict"].iter().any(|known| mode.eq_ignore_ascii_case(known));
        let steps = if has_mode { steps } else { text }.trim();
        match parse_steps(&steps.strip_prefix('$').map_or(format!(".{steps}"), str::to_owned)) {
            Some(steps) if steps.len() <= MAX_STEPS => Ok(Self { is_strict: !mode.eq_ignore_ascii_case("lax"), steps }),
            _ => exec_err!(
                "{} is not a supported JSON path; write `$` or `lax $`, and then any of `.name`, `['a name']`, `.*`, \
                 `[0]` and `[*]`",
                quoted(text)
            ),
        }
    }

    fn find<'a>(&self, document: &'a str) -> Result<Found<'a>, Problem> {
        let missing = |problem: &str| if self.is_strict { Err(problem.to_owned()) } else { Ok(Found::Nothing) };
        let Some(root) = parse(document) else { return missing("it is not JSON") };
        if root.json() == "null" {
            return Err("it is null".into());
        }
        let (mut nodes, mut is_several) = (vec![root], false);
        for step in &self.steps {
            if nodes.is_empty() && !is_several && self.is_strict {
                break;
            }
            for node in std::mem::take(&mut nodes) {
                match step {
                    Step::Member(name) => nodes.extend(node.member(name)?),
                    Step::Element(index) => nodes.extend(node.element(*index)?),
                    Step::All => {
                        // Of several members with one name, the last value has the first place.
                        let (members, mut seen) = (node.members()?, BTreeSet::new());
                        let last: BTreeMap<_, _> = members.iter().map(|(name, value)| (name, *value)).collect();
                        nodes.extend(members.iter().filter(|(name, _)| seen.insert(name)).map(|(name, _)| last[name]));
                        nodes.extend(node.elements()?);
                    }
                }
            }
            is_several |= *step == Step::All;
        }
        match nodes.first() {
            _ if is_several => Ok(Found::Several(nodes)),
            Some(node) if node.json() != "null" => Ok(Found::One(*node)),
            _ => missing("the path leads to nothing"),
        }
    }
}

fn parse_steps(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(inner) = rest.strip_prefix(".[").or(rest.strip_prefix('[')) {
            match inner.chars().next().filter(|first| matches!(first, '\'' | '"')) {
                Some(quote) => {
                    let (name, after) = inner[1..].split_once(quote).filter(|(name, _)| !name.contains('\\'))?;
                    (Step::Member(name.into()), after.strip_prefix(']')?)
                }
                None => match inner.split_once(']')? {
                    ("*", after) => (Step::All, after),
                    (index, after) => (Step::Element(index.trim().parse().ok()?), after),
                },
            }
        } else {
            let name = rest.strip_prefix('.')?;
            match name.split_at(name.find(['.', '[']).unwrap_or(name.len())) {
                ("*", after) => (Step::All, after),
                (name, _) if name.is_empty() || name.contains(['(', ' ', '*']) => return None,
                (name, after) => (Step::Member(name.into()), after),
            }
        };
        steps.push(step);
    }
    Some(steps)
}
