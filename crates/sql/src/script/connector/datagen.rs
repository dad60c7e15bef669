//! The connector `datagen`.

use std::collections::BTreeMap;

use streamjob_api::{DatagenField, DatagenKind, DatagenNumber, DatagenSource, Source};

use super::site::Site;
use crate::script::{remark::Result, syntax::Entry};

pub fn source(site: &mut Site) -> Result<Source> {
    let mut fields = BTreeMap::<String, DatagenField>::new();
    for (key, entry) in site.options.take_below("fields.") {
        let (name, option) = key.rsplit_once('.').unwrap_or_default();
        let field = fields.entry(name.into()).or_default();
        let number = || entry.number::<f64>().map(|_| Some(DatagenNumber(entry.value.trim().into())));
        match option {
            "kind" => {
                field.kind =
                    Some(entry.one_of(&[("random", DatagenKind::Random), ("sequence", DatagenKind::Sequence)])?)
            }
            "min" => field.min = number()?,
            "max" => field.max = number()?,
            "start" => field.start = Some(entry.number()?),
            "end" => field.end = Some(entry.number()?),
            "length" => field.length = Some(entry.number()?),
            "var-len" => field.var_len = Some(entry.flag()?),
            "null-rate" => field.null_rate = Some(entry.number()?),
            "max-past" => field.max_past = Some(entry.duration()?),
            _ => site.options.put(&entry.key.clone(), entry),
        }
    }
    for (column, data_type) in site.table.physical() {
        // The schema does not keep a type's length.
        let length = match (data_type.root().as_str(), data_type.size()) {
            ("CHAR" | "BINARY", size) => size.unwrap_or(1),
            ("VARCHAR" | "VARBINARY", Some(size)) if size < i32::MAX as u32 => size,
            _ => continue,
        };
        let field = fields.entry(column.name.clone()).or_default();
        if field.kind != Some(DatagenKind::Sequence) {
            field.length.get_or_insert(length);
        }
    }
    let datagen = DatagenSource {
        rows_per_second: site.options.read("rows-per-second", Entry::number)?,
        number_of_rows: site.options.read("number-of-rows", Entry::number)?,
        fields: Some(fields).filter(|fields| !fields.is_empty()),
    };
    Ok(Source { datagen: Some(datagen), ..Source::default() })
}
