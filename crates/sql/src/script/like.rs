//! Merges a table's own definition with that of the table that it is LIKE.

use super::{
    remark::{Result, refuse},
    syntax::{ColumnKind, Definition, Like},
};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Include,
    Exclude,
    Overwrite,
}

pub fn merge<'a>(own: Definition<'a>, base: &Definition<'a>, like: &Like) -> Result<Definition<'a>> {
    let rule = |feature: &str| {
        let written = |wanted: &str| like.rules.iter().find(|(_, feature)| feature == wanted);
        match written(feature).or(written("ALL")).map(|(rule, _)| rule.as_str()) {
            Some("EXCLUDING") => Rule::Exclude,
            Some("OVERWRITING") => Rule::Overwrite,
            None if feature == "OPTIONS" => Rule::Overwrite,
            _ => Rule::Include,
        }
    };
    // Whether the base's is kept, given whether both tables have one.
    let keeps = |feature: &str, in_both: bool, what: &str| match rule(feature) {
        Rule::Include if in_both => {
            let table = like.table.parts.join(".");
            refuse(like.table.line, format!("`{table}` has {what} too; write EXCLUDING {feature}, or remove one"))
        }
        rule => Ok(rule != Rule::Exclude && !in_both),
    };

    let (mut merged, mut added) = (Definition::default(), own.columns);
    for column in &base.columns {
        let (same, what) = (added.iter().position(|it| it.name == column.name), format!("`{}`", column.name));
        let feature = match column.kind {
            ColumnKind::Computed(_) => "GENERATED",
            ColumnKind::Metadata { .. } => "METADATA",
            ColumnKind::Physical(_) if same.is_some() => {
                return refuse(like.table.line, format!("both tables have the column {what}; remove it from this one"));
            }
            ColumnKind::Physical(_) => {
                merged.columns.push(column.clone());
                continue;
            }
        };
        if keeps(feature, same.is_some(), &what)? {
            merged.columns.push(column.clone());
        } else if let Some(same) = same.filter(|_| rule(feature) == Rule::Overwrite) {
            merged.columns.push(added.remove(same));
        }
    }
    merged.columns.extend(added);

    let in_both = own.watermark.is_some() && base.watermark.is_some();
    let inherits = keeps("WATERMARKS", in_both, "a WATERMARK")?;
    merged.watermark = own.watermark.or(base.watermark.clone().filter(|_| inherits));
    let names = |feature, what, own: Vec<String>, base: &[String]| {
        let inherits = keeps(feature, !own.is_empty() && !base.is_empty(), what)?;
        Ok(if inherits && own.is_empty() { base.to_vec() } else { own })
    };
    merged.primary_key = names("CONSTRAINTS", "a PRIMARY KEY", own.primary_key, &base.primary_key)?;
    merged.partitioned_by = names("PARTITIONS", "PARTITIONED BY", own.partitioned_by, &base.partitioned_by)?;
    for option in &base.options {
        if keeps("OPTIONS", own.options.iter().any(|it| it.key == option.key), &format!("'{}'", option.key))? {
            merged.options.push(option.clone());
        }
    }
    merged.options.extend(own.options);
    Ok(merged)
}
