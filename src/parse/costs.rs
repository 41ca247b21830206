//! Reads a `costs.csv`. Errors are phrases that follow the file's name.

use crate::base::{limits, text};
use crate::model::costs::Cost;

pub fn parse(bytes: &[u8]) -> Result<Vec<Cost>, String> {
    let text = text::decode(bytes)?;
    // The reader skips an empty line, but would take one of spaces for a row with too few cells.
    let text = Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let mut reader = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let heading = reader
        .headers()
        .map_err(|error| format!("is not CSV: {error}"))?
        .clone();
    let mut costs = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| format!("is not CSV: {error}"))?;
        if record.iter().all(str::is_empty) {
            continue;
        }
        let cost = record
            .deserialize(Some(&heading))
            .map_err(|error| cause(&error, &heading))
            .and_then(checked);
        let line = record.position().map_or(0, csv::Position::line);
        costs.push(cost.map_err(|cause| format!("is wrong in line {line}: {cause}"))?);
    }
    Ok(costs)
}

fn cause(error: &csv::Error, heading: &csv::StringRecord) -> String {
    let csv::ErrorKind::Deserialize { err, .. } = error.kind() else {
        return error.to_string();
    };
    match err.field().and_then(|index| heading.get(index as usize)) {
        Some(column) => format!("`{column}` must be a whole number in plain digits"),
        None => format!("{}; the columns must be separated by commas", err.kind()),
    }
}

fn checked(mut cost: Cost) -> Result<Cost, String> {
    cost.module_sha256.make_ascii_lowercase();
    if cost.module_sha256.len() != 64
        || !cost
            .module_sha256
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
    {
        return Err("`module_sha256` must have 64 hexadecimal digits".into());
    }
    if cost
        .counts()
        .iter()
        .any(|count| !(0..=limits::EXACT_INTEGER).contains(count))
    {
        return Err(format!(
            "each count must be from 0 to {}",
            limits::EXACT_INTEGER
        ));
    }
    if cost.float_bytes().is_none() {
        return Err("`dtype` must be fp32, fp16, bf16 or fp64".into());
    }
    Ok(cost)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_of_spaces_is_skipped() {
        let costs = super::parse(b" \nmodule_sha256,dtype\r\n \t \r\n").unwrap();
        assert!(costs.is_empty());
    }
}
