//! Protobuf files, in which each message follows its length as a varint, as Java's `writeDelimitedTo` writes them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use prost::encoding::{decode_varint, encode_varint};
use streamjob_api::{Failure, Protobuf, Reason};

use super::{
    Decoded, FileDecoder, FileEncoder, FileInputFormat, FileOptions, FileOutputFormat, Framing, MAX_RECORD_BYTES,
    MessageDecoder, MessageFormat, MessageOptions, Outcome, Rows, Skipped,
    appending::appending,
    protobuf::{File, Message},
    too_long,
};

pub fn protobuf_message(spec: Option<&Protobuf>) -> Result<Message, String> {
    let Protobuf { schema, message } = spec.ok_or("format Protobuf needs `protobuf`")?;
    File::parse(schema, &[])?.message(message.as_deref())
}

pub struct ProtobufFiles;

impl FileInputFormat for ProtobufFiles {
    fn decoder(&self, rows: &Rows, options: &FileOptions) -> Result<Box<dyn FileDecoder>, String> {
        let message = protobuf_message(options.spec.protobuf.as_ref())?;
        let options = MessageOptions { set_elsewhere: message.left_to_folders(rows), is_debezium: false };
        let messages = message.decoder(rows, &options)?;
        Ok(Box::new(DelimitedDecoder { messages, from_folders: options.set_elsewhere, to_skip: 0 }))
    }
}

struct DelimitedDecoder {
    messages: Box<dyn MessageDecoder>,
    from_folders: Vec<usize>,
    /// What is left of a record that is too long.
    to_skip: u64,
}

/// Where the first message in `bytes` starts and ends.
fn frame(bytes: &[u8]) -> Option<(usize, u64)> {
    let mut rest = bytes;
    let len = decode_varint(&mut rest).ok()?;
    let start = bytes.len() - rest.len();
    Some((start, len.checked_add(start as u64)?))
}

impl FileDecoder for DelimitedDecoder {
    fn start(&mut self, _bytes: &[u8]) -> Result<usize, String> {
        Ok(0)
    }

    fn framing(&self) -> Option<Framing> {
        Some(Framing::Delimited)
    }

    fn decode_next(&mut self, bytes: &[u8], _last: bool, rows: &mut Rows) -> Option<Decoded> {
        let (start, end) = frame(bytes)?;
        let message = bytes.get(start..usize::try_from(end).ok()?)?;
        let outcome = match message.len() > MAX_RECORD_BYTES {
            true => Outcome::Bad(too_long()),
            false => {
                self.messages.decode(message, rows).and_then(|()| rows.set_from_folders(&self.from_folders)).into()
            }
        };
        Some(Decoded { len: start + message.len(), consumed: start + message.len(), lines: 1, outcome })
    }

    fn skip_part(&mut self, bytes: &[u8]) -> Skipped {
        if self.to_skip == 0 {
            self.to_skip = frame(bytes).map_or(u64::MAX, |(_, end)| end);
        }
        let consumed = self.to_skip.min(bytes.len() as u64);
        self.to_skip -= consumed;
        Skipped { consumed: consumed as usize, lines: (self.to_skip == 0).into(), is_last: self.to_skip == 0 }
    }

    fn end(&self, rest: &[u8]) -> Result<(), &'static str> {
        match rest.is_empty() && self.to_skip == 0 {
            true => Ok(()),
            false => Err("the file is cut short, or its messages do not each follow their length as a varint"),
        }
    }
}

pub struct ProtobufOutput(pub Arc<Message>);

impl FileOutputFormat for ProtobufOutput {
    fn extension(&self) -> &'static str {
        "pb"
    }

    fn may_refuse_rows(&self) -> bool {
        true
    }

    fn encoder(&self, rows: &RecordBatch) -> Result<Box<dyn FileEncoder>, Failure> {
        self.0.check_writable(rows.schema_ref()).map_err(|problem| Failure::new(Reason::InvalidSpec, problem))?;
        let message = self.0.clone();
        Ok(appending(Vec::new(), move |rows, content| {
            for encoded in message.encode(rows)? {
                encode_varint(encoded.len() as u64, content);
                content.extend(encoded);
            }
            Ok(())
        }))
    }
}
