//! Small random mutations of text, bytes and JSON.

use fastrand::Rng;

use crate::support::*;

/// Tokens that are significant to one of the parsers, and characters whose length or meaning changes under
/// normalization.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    ",", "+", "=", "/", "\\", "\"", "#", ";", "<", ">", ".", "..", "*", "**", "@", ":", "::", "-", "_", "%", "%2e", "?",
    "[", "]", "${", "}", "$", "${sub}", " ", "  ", "\t", "\n", "\0", "\u{7f}", "\\00", "\\2C", "\\ff", "\\C3\\A9", "\\20",
    "0", "00", "1", "39", "40", "255", "256", "4294967296", "9223372036854775807", "18446744073709551616", "1e9", "0x",
    "xn--", "ß", "İ", "ǰ", "K", "ﬃ", "é", "\u{301}", "\u{338}", "\u{a0}", "\u{ad}", "\u{85}", "\u{200d}", "\u{202e}",
    "\u{2000}", "\u{feff}", "\u{37e}", "。", "．", "＊", "＠", "１", "א", "😀", "\u{10ffff}",
    "DNS:", "IP:", "URI:", "email:", "UPN:", "CN=", "C=", "OID.", "://", "/0", "/33", "::ffff:", "no-", "permit-",
    "critical:", "extension:", "P", "T", "Z", "y", "w", "d", "M", "s", " ago",
];

pub fn mutate_text(rng: &mut Rng, original: &str) -> String {
    let mut text: Vec<char> = original.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = match rng.u8(..6) {
            0 => 0,
            1 => text.len(),
            _ => rng.usize(..=text.len()),
        };
        let span_end = rng.usize(start..=text.len().min(start + 8));
        let token = rng.choice(TOKENS).unwrap();
        let (end, replacement): (usize, String) = match rng.u8(..12) {
            0..5 => (start, token.to_string()),
            5..7 => (span_end, token.to_string()),
            7 => (span_end, String::new()),
            8 => (text.len(), String::new()),
            9 => (start, text[start..span_end].iter().collect::<String>().repeat(rng.choice([1, 2, 9, 70]).unwrap())),
            10 => (span_end, text[start..span_end].iter().flat_map(|character| character.to_uppercase()).collect()),
            _ => (start, rng.char(..'\u{3000}').into()),
        };
        text.splice(start..end, replacement.chars());
    }
    text.into_iter().collect()
}

/// Usually preserves the length, because a wrong DER length stops parsing immediately.
pub fn mutate_bytes(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..3) {
        let index = rng.usize(..bytes.len());
        match rng.u8(..20) {
            0 => bytes.insert(index, rng.u8(..)),
            1 => bytes.truncate(index + 1),
            2..8 => bytes[index] ^= 1 << rng.u8(..8),
            8..12 => bytes[index] = rng.u8(..),
            // DER tags and boundary values.
            _ => {
                bytes[index] = *rng
                    .choice(b"\0\x01\x02\x04\x06\x0c\x13\x14\x16\x1c\x1e\x30\x7f\x80\x81\x82\x86\x87\xa0\xff*.")
                    .unwrap()
            }
        }
    }
    bytes
}

/// Mutates one randomly chosen value nested in `value`.
pub fn mutate_json(rng: &mut Rng, value: &mut Value) {
    let keeps_shape = rng.u8(..25) > 0;
    match value {
        Value::String(old) if keeps_shape => *old = mutate_text(rng, old),
        Value::Array(items) if keeps_shape && !items.is_empty() => {
            let index = rng.usize(..items.len());
            if rng.bool() {
                items.push(items[index].clone());
            }
            mutate_json(rng, &mut items[index]);
        }
        Value::Object(members) if keeps_shape && !members.is_empty() => {
            let key = rng.choice(members.keys().cloned().collect::<Vec<_>>()).unwrap();
            match rng.u8(..12) {
                0 => drop(members.remove(&key)),
                1 => drop(members.insert(mutate_text(rng, &key), members[&key].clone())),
                _ => mutate_json(rng, &mut members[&key]),
            }
        }
        _ => {
            let replacements =
                json!([null, true, false, 0, -1, 1e300, u64::MAX, "", [], {}, [null], [value], {"": value}]);
            *value = rng.choice(replacements.array()).unwrap().clone();
        }
    }
}
