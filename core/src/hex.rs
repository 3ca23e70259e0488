//! Ids that are a fixed number of hex digits.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// `DIGITS` hex digits in lower case. They are safe in a path, a query or a command.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{}", &**self)]
pub struct Hex<const DIGITS: usize>([u8; DIGITS]);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("it is not {0} hex digits in lower case")]
pub struct NotHex(usize);

impl<const DIGITS: usize> Hex<DIGITS> {
    pub(crate) const ZERO: Self = Self([b'0'; DIGITS]);
}

impl<const DIGITS: usize> FromStr for Hex<DIGITS> {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        let digits = <[u8; DIGITS]>::try_from(text.as_bytes()).ok();
        let is_hex =
            |digits: &[u8; DIGITS]| digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        digits.filter(is_hex).map(Self).ok_or(NotHex(DIGITS))
    }
}

impl<const DIGITS: usize> Deref for Hex<DIGITS> {
    type Target = str;

    fn deref(&self) -> &str {
        str::from_utf8(&self.0).expect("hex digits are ASCII")
    }
}

impl<const DIGITS: usize> Serialize for Hex<DIGITS> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de, const DIGITS: usize> Deserialize<'de> for Hex<DIGITS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl<const DIGITS: usize> fmt::Debug for Hex<DIGITS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}
