//! What the spelling of a flat key says.

/// Splits a key before its first list index: `a.b[0].c` gives `a.b` and `[0].c`. Brackets around anything but digits
/// are a map key, and a key with no index is left whole.
pub fn split_list_key(key: &str) -> (&str, &str) {
    let is_index = |open: &usize| {
        let rest = &key.as_bytes()[open + 1..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        digits > 0 && rest.get(digits) == Some(&b']')
    };
    key.split_at(key.match_indices('[').map(|(open, _)| open).find(is_index).unwrap_or(key.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digits_make_an_index() {
        assert_eq!(split_list_key("a.b[0].c[1]"), ("a.b", "[0].c[1]"));
        assert_eq!(split_list_key("m[h:80][12]"), ("m[h:80]", "[12]"));
        assert_eq!(split_list_key("m[][1"), ("m[][1", ""));
    }
}
