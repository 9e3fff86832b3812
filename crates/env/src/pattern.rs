//! Ant patterns, as Spring has them for resources and for the destinations of bus events.

/// Whether `text` fits `pattern`. Both are split at `separator`. Within a part `?` is one character and `*` is any
/// number of them, and the part `**` is any number of parts.
///
/// ```
/// use confluo_env::pattern::matches;
///
/// assert!(matches("sql/**/V*.sql", "sql/pay/V1.sql", '/'));
/// assert!(!matches("pay:*", "pay:prod:8080", ':'));
/// ```
pub fn matches(pattern: &str, text: &str, separator: char) -> bool {
    let [pattern, text] = [pattern, text].map(|it| Vec::from_iter(it.split(separator).filter(|part| !part.is_empty())));
    glob(&pattern, &text, &"**", |pattern, part| {
        let [pattern, part] = [pattern, part].map(|it| Vec::from_iter(it.chars()));
        glob(&pattern, &part, &'*', |wanted, found| *wanted == '?' || wanted == found)
    })
}

/// Only the last `any` is ever taken back, so the work is at most the product of the two lengths.
fn glob<T: PartialEq>(pattern: &[T], items: &[T], any: &T, fits: impl Fn(&T, &T) -> bool) -> bool {
    let (mut step, mut item, mut retry) = (0, 0, None);
    while item < items.len() {
        match (pattern.get(step), retry) {
            (Some(wanted), _) if wanted == any => (step, retry) = (step + 1, Some((step + 1, item))),
            (Some(wanted), _) if fits(wanted, &items[item]) => (step, item) = (step + 1, item + 1),
            (_, Some((after, from))) => (step, item, retry) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[step..].iter().all(|rest| rest == any)
}
