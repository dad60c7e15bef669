//! Hashes, character sets, Base64, hexadecimal digits, URLs and IP addresses.

use std::{fmt::Write, net::Ipv4Addr};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA224, SHA256, SHA384, SHA512, digest};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use datafusion::{
    common::{Result, exec_datafusion_err, plan_err},
    functions::crypto::expr_fn::md5,
    logical_expr::cast,
};
use streamjob_batch::quoted;

use crate::flink::{
    call::{Call, Operand},
    text::is_digits,
    types::{BIGINT, INT, Type, Type::Bytes, Type::Text},
    value::Value,
};

/// Java's decoder needs no padding.
pub const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub fn plan(call: &Call) -> Result<Option<Operand>> {
    let text_or_bytes = || if call.fits("x") { Ok(call) } else { call.takes("s") };
    Ok(Some(match call.name.as_str() {
        "MD5" => Operand::new(cast(md5(text_or_bytes()?.args[0].expr.clone()), Text.arrow()), Text),
        "SHA2" => sha(call, call.takes("si")?.integer(1)?)?,
        "SHA1" | "SHA224" | "SHA256" | "SHA384" | "SHA512" => {
            sha(text_or_bytes()?, call.name[3..].parse().unwrap_or(1))?
        }
        "HASH_CODE" if call.fits("s") => call.strict(INT, |a| {
            let hash =
                a[0].text().encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
            Ok(Value::Int(hash.wrapping_abs().into()))
        }),
        "HASH_CODE" if *call.kind(0) != Type::Integer(64) => call.takes("i")?.strict(INT, |a| Ok(a[0].clone())),
        "HASH_CODE" => call.takes("i")?.strict(INT, |a| Ok((a[0].int() ^ a[0].int() >> 32).into())),
        "ASCII" => call
            .takes("s")?
            .strict(INT, |a| Ok(Value::Int(a[0].bytes().first().map_or(0, |it| it.cast_signed().into())))),
        "CHR" => call.takes("i")?.strict(Text, |a| {
            Ok(if a[0].int() < 0 { "".into() } else { char::from(a[0].int() as u8).to_string().into() })
        }),
        "BIN" => call.takes("i")?.strict(Text, |a| Ok(format!("{:b}", a[0].int()).into())),
        "HEX" if call.fits("i") => call.strict(Text, |a| Ok(format!("{:X}", a[0].int()).into())),
        "HEX" => text_or_bytes()?.strict(Text, |a| Ok(hex(a[0].bytes()).to_uppercase().into())),
        "UNHEX" => call.takes("s")?.strict(Bytes, |a| {
            // Flink checks the first digit of an odd number of them, and then takes it as 0.
            let bytes =
                a[0].bytes().rchunks(2).rev().map(|pair| from_hex(pair).map(|it| if pair.len() < 2 { 0 } else { it }));
            Ok(bytes.collect::<Option<Vec<_>>>().into())
        }),
        "TO_BASE64" => text_or_bytes()?.strict(Text, |a| Ok(BASE64.encode(a[0].bytes()).into())),
        "FROM_BASE64" => text_or_bytes()?.strict(Text, |a| {
            let bytes = BASE64
                .decode(a[0].bytes())
                .map_err(|_| exec_datafusion_err!("{} is not Base64", quoted(a[0].text())))?;
            Ok(lossy(&bytes))
        }),
        "ENCODE" => encode(call.takes("ss")?)?,
        "DECODE" => decode(call.takes("xs")?)?,
        "URL_ENCODE" => call.takes("s")?.strict(Text, |a| {
            let encoded = a[0].bytes().iter().map(|&byte| match byte {
                b' ' => "+".to_owned(),
                _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => char::from(byte).to_string(),
                _ => format!("%{byte:02X}"),
            });
            Ok(encoded.collect::<String>().into())
        }),
        "URL_DECODE" => {
            call.takes("s")?.strict(Text, |a| Ok(url_decode(a[0].bytes()).map(|bytes| lossy(&bytes)).into()))
        }
        "INET_ATON" => call.takes("s")?.strict(BIGINT, |a| Ok(address(a[0].text()).into())),
        "INET_NTOA" => call
            .takes("i")?
            .strict(Text, |a| Ok(u32::try_from(a[0].int()).ok().map(|it| Ipv4Addr::from(it).to_string()).into())),
        "PARSE_URL" => call.takes("ss|s")?.strict(Text, |a| Ok(url_part(a[0].text(), a[1].text(), a.get(2)).into())),
        _ => return Ok(None),
    }))
}

fn lossy(bytes: &[u8]) -> Value<'static> {
    String::from_utf8_lossy(bytes).into_owned().into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn from_hex(digits: &[u8]) -> Option<u8> {
    digits.iter().try_fold(0, |byte, digit| Some(byte << 4 | char::from(*digit).to_digit(16)? as u8))
}

fn sha(call: &Call, bits: i64) -> Result<Operand> {
    let algorithm = match bits {
        1 => &SHA1_FOR_LEGACY_USE_ONLY,
        224 => &SHA224,
        256 => &SHA256,
        384 => &SHA384,
        512 => &SHA512,
        _ => return plan_err!("SHA2 takes 224, 256, 384 or 512 bits"),
    };
    Ok(call.strict(Text, move |a| Ok(hex(digest(algorithm, a[0].bytes()).as_ref()).into())))
}

fn encode(call: &Call) -> Result<Operand> {
    fn narrow(text: &str, most: u32) -> Vec<u8> {
        text.chars().map(|letter| if u32::from(letter) > most { b'?' } else { letter as u8 }).collect()
    }
    let encode: fn(&str) -> Vec<u8> = match call.text(1)?.to_uppercase().as_str() {
        "UTF-8" | "UTF8" => |text| text.into(),
        "US-ASCII" => |text| narrow(text, 0x7f),
        "ISO-8859-1" => |text| narrow(text, 0xff),
        "UTF-16BE" => |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        "UTF-16LE" => |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16" => |text| {
            let mark = (!text.is_empty()).then_some(0xfeff);
            mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect()
        },
        other => return plan_err!("ENCODE does not support {other}; write UTF-8, US-ASCII, ISO-8859-1 or UTF-16"),
    };
    Ok(call.strict(Bytes, move |a| Ok(encode(a[0].text()).into())))
}

fn decode(call: &Call) -> Result<Operand> {
    let decode: fn(&[u8]) -> String = match call.text(1)?.to_uppercase().as_str() {
        "UTF-8" | "UTF8" => |bytes| String::from_utf8_lossy(bytes).into(),
        "US-ASCII" => |bytes| bytes.iter().map(|&it| if it.is_ascii() { it.into() } else { '\u{fffd}' }).collect(),
        "ISO-8859-1" => |bytes| bytes.iter().copied().map(char::from).collect(),
        other => return plan_err!("DECODE does not support {other}; write UTF-8, US-ASCII or ISO-8859-1"),
    };
    Ok(call.strict(Text, move |a| Ok(decode(a[0].bytes()).into())))
}

/// Of fewer than four numbers, the last is the address's last byte.
fn address(text: &str) -> Option<i64> {
    let mut bytes = text.split('.').map(|it| it.parse().ok().filter(|_| is_digits(it))).collect::<Option<Vec<u8>>>()?;
    let last = bytes.pop().filter(|_| bytes.len() < 4)?;
    bytes.resize(3, 0);
    Some(bytes.into_iter().chain([last]).fold(0, |address, byte| address << 8 | i64::from(byte)))
}

fn url_decode(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(first) = rest.split_off_first() {
        bytes.push(match first {
            b'+' => b' ',
            b'%' => from_hex(rest.split_off(..2)?)?,
            other => *other,
        });
    }
    Some(bytes)
}

/// As Java's `URL` takes the text apart, which changes nothing in it and knows few protocols.
fn url_part(url: &str, part: &str, key: Option<&Value>) -> Option<String> {
    fn cut(text: &str, at: char) -> (&str, Option<&str>) {
        text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
    }
    let (protocol, rest) = url.trim_matches(|letter| letter <= ' ').split_once(':')?;
    let protocol =
        ["http", "https", "ftp", "file", "mailto"].into_iter().find(|it| it.eq_ignore_ascii_case(protocol))?;
    let (rest, reference) = cut(rest, '#');
    let (rest, query) = cut(rest, '?');
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => {
            (Some(&rest[..rest.find('/').unwrap_or(rest.len())]), rest.find('/').map_or("", |at| &rest[at..]))
        }
        None => (None, rest),
    };
    let (user, server) = match authority.unwrap_or("").split_once('@') {
        Some((_, server)) if server.contains('@') => (None, ""),
        Some((user, server)) => (Some(user), server),
        None => (None, authority.unwrap_or("")),
    };
    let end = if server.starts_with('[') { server.find(']')? + 1 } else { server.find(':').unwrap_or(server.len()) };
    if !matches!(&server[end..], "" | ":") {
        server[end..].strip_prefix(':')?.parse::<i32>().ok().filter(|port| *port >= -1)?;
    }
    let found = match (part, key) {
        ("QUERY", Some(key)) => query?.split('&').find_map(|pair| pair.strip_prefix(key.text())?.strip_prefix('=')),
        (_, Some(_)) => None,
        ("HOST", _) => Some(&server[..end]),
        ("PATH", _) => Some(path),
        ("QUERY", _) => query,
        ("REF", _) => reference,
        ("PROTOCOL", _) => Some(protocol),
        ("FILE", _) => return Some(query.map_or(path.to_owned(), |query| format!("{path}?{query}"))),
        ("AUTHORITY", _) => authority,
        ("USERINFO", _) => user,
        _ => None,
    };
    found.map(str::to_owned)
}
