//! A `host.toml`.

use super::toml_file;
use crate::base::text;
use crate::model::conditions::Conditions;

pub fn parse(bytes: &[u8]) -> Result<Conditions, String> {
    let decoded = text::decode(bytes).map_err(|cause| format!("the file {cause}"))?;
    let mut conditions: Conditions = toml_file::parse(&decoded)?;
    conditions.validate()?;
    Ok(conditions)
}
