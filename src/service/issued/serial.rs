//! Serial numbers as text: hexadecimal for X.509, decimal for SSH.

use crate::service::error::{Error, Result};
use crate::store::Kind;

pub fn format_serial(kind: Kind, serial: &[u8]) -> String {
    match kind {
        Kind::X509 if serial.is_empty() => "00".into(),
        Kind::X509 => hex::encode(serial),
        Kind::Ssh => decode_ssh_serial(serial).to_string(),
    }
}

pub fn parse_serial(kind: Kind, text: &str) -> Result<Vec<u8>> {
    match kind {
        Kind::X509 => {
            let digits = text.trim().to_ascii_lowercase().replace([':', ' '], "");
            let digits = digits.strip_prefix("0x").unwrap_or(&digits).trim_start_matches('0');
            hex::decode([if digits.len() % 2 == 1 { "0" } else { "" }, digits].concat())
                .map_err(|_| Error::parameter("serial", "is not a serial in hex"))
        }
        Kind::Ssh => match text.trim().parse::<u64>() {
            Ok(serial) => Ok(serial.to_be_bytes().into()),
            Err(_) => Err(Error::parameter("serial", "is not a serial in decimal")),
        },
    }
}

pub fn decode_ssh_serial(serial: &[u8]) -> u64 {
    serial.try_into().map_or(0, u64::from_be_bytes)
}
