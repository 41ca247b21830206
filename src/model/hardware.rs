//! What a hardware string means, by the table in `hardware.csv` and a pipeline's own rows.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{names, shipped};

pub const UNKNOWN: &str = "unknown";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HardwareRow {
    /// The string as entries spell it.
    pub name: String,
    pub vendor: String,
    pub product: String,
    pub architecture: String,
    pub form_factor: Option<String>,
}

impl HardwareRow {
    fn hardware(&self) -> Hardware {
        Hardware {
            vendor: self.vendor.clone(),
            product: self.product.clone(),
            architecture: self.architecture.clone(),
            form_factor: self.form_factor.clone(),
        }
    }
}

static BUILT_IN: LazyLock<Vec<HardwareRow>> =
    LazyLock::new(|| shipped::rows(include_str!("hardware.csv")));

/// Whether a string is one that ROCm gives to many different GPUs, and so names none.
pub fn is_generic(name: &str) -> bool {
    ["AMD Radeon Graphics", "AMD Radeon(TM) Graphics", "AMD GPU"].contains(&name.trim())
}

/// A pipeline's rows come before the built-in ones.
pub fn identify(name: Option<&str>, added: &[HardwareRow]) -> Hardware {
    let name = name.unwrap_or(UNKNOWN);
    if let Some(row) = added
        .iter()
        .chain(BUILT_IN.iter())
        .find(|row| row.name == name)
    {
        return row.hardware();
    }
    // The driver names a MIG slice after its GPU, as in `NVIDIA H100 PCIe MIG 1g.10gb`.
    if let Some((gpu, slice)) = name.split_once(" MIG ") {
        let whole = identify(Some(gpu), added);
        let form_factor = format!(
            "{} MIG {slice}",
            whole.form_factor.as_deref().unwrap_or_default()
        );
        if whole.architecture != UNKNOWN && names::schema_length(&form_factor) <= 100 {
            return Hardware {
                form_factor: Some(form_factor.trim_start().into()),
                ..whole
            };
        }
    }
    let vendor = match name.split(' ').next() {
        Some("NVIDIA") => "nvidia",
        Some("AMD") => "amd",
        _ => UNKNOWN,
    };
    Hardware {
        vendor: vendor.into(),
        product: name.into(),
        architecture: UNKNOWN.into(),
        form_factor: None,
    }
}

/// Checks that added rows fit the schemas, and that two strings still never share a digest.
pub fn validate(added: &[HardwareRow]) -> Result<(), String> {
    for (index, row) in added.iter().enumerate() {
        let fault = |cause: &str| Err(format!("the hardware row {:?} {cause}", row.name));
        if !names::is_plain_name(&row.vendor) || !names::is_plain_name(&row.architecture) {
            return fault(
                "needs a vendor and an architecture in lower case, like nvidia and sm_90",
            );
        }
        let form_factor = row.form_factor.as_deref().unwrap_or_default();
        if names::schema_length(&row.product) > 200 || names::schema_length(form_factor) > 100 {
            return fault("has a product over 200 characters or a form factor over 100");
        }
        if added[..index]
            .iter()
            .any(|earlier| earlier.name == row.name)
        {
            return fault("is given twice");
        }
        let names = added.iter().chain(BUILT_IN.iter()).map(|other| &other.name);
        let mut others = names
            .chain([&row.product])
            .filter(|other| **other != row.name);
        if let Some(twin) = others.find(|other| identify(Some(other), added) == row.hardware()) {
            return fault(&format!(
                "would share a digest with {twin:?}; give it its own form_factor"
            ));
        }
    }
    Ok(())
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hardware {
    pub vendor: String,
    pub product: String,
    pub architecture: String,
    pub form_factor: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_rows_fit_the_schemas_and_share_no_digest() {
        assert_eq!(validate(&BUILT_IN), Ok(()));
    }

    #[test]
    fn an_unknown_string_is_its_own_product() {
        let told = |name| {
            let hardware = identify(name, &[]);
            [hardware.vendor, hardware.product, hardware.architecture]
        };
        assert_eq!(told(Some("NVIDIA Z9")), ["nvidia", "NVIDIA Z9", "unknown"]);
        assert_eq!(told(Some("Abacus")), ["unknown", "Abacus", "unknown"]);
        assert_eq!(told(None), ["unknown"; 3]);
    }

    #[test]
    fn a_mig_slice_has_its_gpus_architecture_and_a_digest_of_its_own() {
        let slice = identify(Some("NVIDIA A100-SXM4-40GB MIG 1g.5gb"), &[]);
        assert_eq!(
            (&*slice.product, &*slice.architecture),
            ("NVIDIA A100", "sm_80")
        );
        assert_eq!(slice.form_factor.as_deref(), Some("SXM4-40GB MIG 1g.5gb"));
    }

    #[test]
    fn an_added_row_may_not_pose_as_another() {
        let twin = HardwareRow {
            name: "my H100".into(),
            ..BUILT_IN[0].clone()
        };
        assert!(
            validate(&[twin])
                .unwrap_err()
                .contains("NVIDIA H100 80GB HBM3")
        );
    }
}
