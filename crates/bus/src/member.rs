//! Whom a destination reaches.

use confluo_env::pattern::matches;

/// Whether the member `id` fits a pattern, as Spring decides it. Each of its profiles also counts alone, and each of
/// `names` in the place of its application.
///
/// ```
/// use confluo_bus::reaches;
///
/// assert!(reaches("shop:eu:**", "shop:prod,eu:8080:0a", &[]));
/// assert!(reaches("shared:**", "shop:8080:0a", &["shared".to_owned()]));
/// assert!(!reaches("shop", "shop:8080:0a", &[]));
/// ```
pub fn reaches(pattern: &str, id: &str, names: &[String]) -> bool {
    let Some((application, rest)) = id.split_once(':') else { return matches(pattern, id, ':') };
    let (profiles, tail) = rest.split_once(':').unwrap_or((rest, ""));
    names.iter().map(String::as_str).chain([application]).any(|name| {
        profiles.split(',').chain([profiles]).any(|it| matches(pattern, &format!("{name}:{it}:{tail}"), ':'))
    })
}
