//! Reads a small Avro file that is in memory, for a caller that knows what its records are.

use super::read::Header;
use crate::format::{
    avro::{
        input::Input,
        walk::{skip, to_json},
    },
    binary::json_text::JsonText,
};

/// The bytes of each record.
pub fn records(file: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    Ok(read(file)?.1)
}

/// Each record as JSON, in which bytes are base64.
pub fn records_as_json(file: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let (header, records) = read(file)?;
    let as_json = |record: &Vec<u8>| {
        let mut json = JsonText::default();
        to_json(&header.schema().types, header.schema().root, &mut Input::new(record), &mut json)?;
        Ok(json.into_bytes())
    };
    records.iter().map(as_json).collect()
}

fn read(file: &[u8]) -> Result<(Header, Vec<Vec<u8>>), String> {
    const CUT_SHORT: &str = "it is cut short";
    let ((header, mut at), mut records) = (Header::read(file)?.ok_or(CUT_SHORT)?, Vec::new());
    while at < file.len() {
        let (block, len) = header.block(&file[at..])?.ok_or(CUT_SHORT)?;
        let mut rest = &block.bytes[..];
        for _ in 0..block.position().1 {
            let mut input = Input::new(rest);
            skip(&header.schema().types, header.schema().root, &mut input)?;
            records.push(rest[..input.consumed()].to_vec());
            rest = input.rest();
        }
        at += len;
    }
    Ok((header, records))
}
