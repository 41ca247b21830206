//! JSON as Python writes it: with `NaN`, `Infinity` and integers of any size.

use std::sync::Arc;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue, Peek};
use serde_json::Value;

use crate::base::text;

const DEEPEST: usize = 200;

pub fn reader(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

/// The error is a phrase that follows the file's name.
pub fn document(bytes: &[u8]) -> Result<JsonValue<'_>, String> {
    let mut json = reader(bytes);
    let read = next_value(&mut json).and_then(|value| json.finish().map(|()| value));
    read.map_err(|error| fault(bytes, &error))
}

/// An integer of over 64 bits becomes text.
pub fn next_value<'a>(json: &mut Jiter<'a>) -> Result<JsonValue<'a>, JiterError> {
    value_at_depth(json, 0)
}

fn value_at_depth<'a>(json: &mut Jiter<'a>, depth: usize) -> Result<JsonValue<'a>, JiterError> {
    if depth > DEEPEST {
        let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
        return Err(JiterError {
            error_type,
            index: json.current_index(),
        });
    }
    match json.peek()? {
        Peek::Array => {
            let mut items = Vec::new();
            let mut next = json.known_array()?;
            while next.is_some() {
                items.push(value_at_depth(json, depth + 1)?);
                next = json.array_step()?;
            }
            Ok(JsonValue::Array(Arc::new(items)))
        }
        Peek::Object => {
            let mut members = Vec::new();
            let mut next = json.known_object()?.map(str::to_owned);
            while let Some(key) = next {
                members.push((key.into(), value_at_depth(json, depth + 1)?));
                next = json.next_key()?.map(str::to_owned);
            }
            Ok(JsonValue::Object(Arc::new(members)))
        }
        peek if peek.is_num() => Ok(spelled_number(&String::from_utf8_lossy(
            json.known_number_bytes(peek)?,
        ))),
        peek => json.known_value(peek),
    }
}

fn spelled_number(spelled: &str) -> JsonValue<'static> {
    let is_integer = spelled
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'-');
    let number = if is_integer {
        spelled.parse().ok().map(JsonValue::Int)
    } else {
        spelled.parse().ok().map(JsonValue::Float)
    };
    number.unwrap_or_else(|| JsonValue::Str(spelled.to_owned().into()))
}

/// Describes a syntax error, in a phrase that follows the file's name.
pub fn fault(bytes: &[u8], error: &JiterError) -> String {
    use JsonErrorType as Kind;
    let place = text::place(bytes, error.index);
    match &error.error_type {
        JiterErrorType::JsonError(
            Kind::EofWhileParsingList
            | Kind::EofWhileParsingObject
            | Kind::EofWhileParsingString
            | Kind::EofWhileParsingValue,
        ) => format!("is cut off: its JSON ends early at {place}"),
        JiterErrorType::JsonError(Kind::RecursionLimitExceeded) => {
            format!("is nested deeper than the limit of {DEEPEST} at {place}")
        }
        other => format!("is not JSON: {other} at {place}"),
    }
}

/// A JSON number, or one in quotes. It may be `NaN` or infinite.
pub fn number(value: &JsonValue<'_>) -> Option<f64> {
    match value {
        JsonValue::Float(number) => Some(*number),
        JsonValue::Int(number) => Some(*number as f64),
        JsonValue::Str(text) => text.trim().parse().ok(),
        _ => None,
    }
}

/// Converts a value for keeping. `NaN` and `Infinity` become text, as JSON has no such numbers.
pub fn plain(value: &JsonValue<'_>) -> Value {
    match value {
        JsonValue::Null => Value::Null,
        JsonValue::Bool(flag) => Value::from(*flag),
        JsonValue::Int(number) => Value::from(*number),
        JsonValue::Float(number) if number.is_finite() => Value::from(*number),
        JsonValue::Float(number) => Value::from(ryu_js::Buffer::new().format(*number)),
        JsonValue::Str(text) => Value::from(text.as_ref()),
        JsonValue::Array(items) => items.iter().map(plain).collect(),
        JsonValue::Object(members) => members
            .iter()
            .map(|(key, value)| (key.as_ref(), plain(value)))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_size_are_kept() {
        let text = b"[1767232800000000000, 123456789012345678901234567890, -1.5e3, NaN, -Infinity]";
        assert_eq!(
            plain(&document(text).unwrap()).to_string(),
            r#"[1767232800000000000,"123456789012345678901234567890",-1500.0,"NaN","-Infinity"]"#
        );
    }
}
