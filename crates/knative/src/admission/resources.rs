//! A container's requests and limits.

use serde_json::Value;

use super::Objections;
use crate::fields::{entries, text};

pub const AMOUNT_ADVICE: &str = "Write CPU as 250m or 0.5, and memory as 128Mi or 1Gi.";

/// Of a quantity such as `250m`, `0.5` or `128Mi`.
pub fn amount(quantity: &str) -> Option<f64> {
    let (number, unit) =
        quantity.split_at(quantity.find(|character: char| character.is_ascii_alphabetic()).unwrap_or(quantity.len()));
    let power_in = |units: &[&str], first| units.iter().zip(first..).find(|(each, _)| **each == unit).map(|it| it.1);
    let decimal = power_in(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"], -3).map(|power| 1e3_f64.powi(power));
    let binary = power_in(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1).map(|power| 1024_f64.powi(power));
    let exponent = || Some(10_f64.powi(unit.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()));
    Some(number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * decimal.or(binary).or_else(exponent)?)
}

fn amount_of(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| amount(text(value)))
}

/// Knative notices this only in a dry run. Otherwise it makes a revision whose pods Kubernetes refuses.
pub fn exceeds_limit(container: &Value, resource: &str) -> bool {
    let bound = |bound: &str| amount_of(&container["resources"][bound][resource]);
    // 100m and 0.1 differ in their last bit.
    bound("requests").zip(bound("limits")).is_some_and(|(request, limit)| request > limit * (1.0 + 1e-12))
}

pub(super) fn check(found: &mut Objections, container: &Value, path: &[&str]) {
    for bound in ["requests", "limits"] {
        for (resource, value) in entries(&container["resources"][bound]) {
            let path: &[&[&str]] = &[path, &["resources", bound, resource]];
            if amount_of(value).is_none() {
                found.refuse(path, format!("{value} is not an amount of {resource}."), AMOUNT_ADVICE);
            } else if bound == "requests" && exceeds_limit(container, resource) {
                let message = format!("The request for {resource} is more than its limit.");
                found.refuse(path, message, "Lower the request, or raise the limit.");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_is_compared_with_its_limit_whatever_the_units() {
        for (request, limit, exceeds) in [
            (json!("100m"), json!(0.1), false),
            (json!("0.3"), json!("300m"), false),
            (json!("1G"), json!("1Gi"), false),
            (json!("1Gi"), json!("1G"), true),
            (json!("2e3"), json!("1k"), true),
            (json!(2), json!("1500m"), true),
            (json!(2), Value::Null, false),
        ] {
            let container = json!({"resources": {"requests": {"a": request}, "limits": {"a": limit}}});
            assert_eq!(exceeds_limit(&container, "a"), exceeds, "{container}");
        }
    }
}
