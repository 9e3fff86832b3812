//! The `random.*` keys, which give a new value at every read.

use std::ops::Range;

/// The value of a key, if it is one of `random.*` and any range in it is well-formed.
pub(super) fn get(key: &str) -> Option<String> {
    let kind = key.strip_prefix("random.")?;
    // These values end up as passwords, so they come from the system's generator.
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    let bits = u128::from_be_bytes(bytes);
    Some(match kind {
        "int" => (bits as i32).to_string(),
        "long" => (bits as i64).to_string(),
        "uuid" => uuid(bits),
        _ => match kind.strip_prefix("int").or(kind.strip_prefix("long")) {
            Some(bounds) => {
                let Range { start, end } = range(bounds)?;
                start.checked_add_unsigned((bits % u128::from(end.abs_diff(start))) as u64)?.to_string()
            }
            None => format!("{bits:032x}"),
        },
    })
}

/// `(max)` or `[min,max]`, in any brackets. The upper bound is excluded.
fn range(bounds: &str) -> Option<Range<i64>> {
    let inner = bounds.get(1..bounds.len().checked_sub(1)?)?;
    let (start, end) = inner.split_once(',').unwrap_or(("0", inner));
    Some(start.trim().parse().ok()?..end.trim().parse().ok()?).filter(|range| !range.is_empty())
}

/// Version 4, variant 1.
fn uuid(bits: u128) -> String {
    let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
