//! Which form of an answer the `Accept` header asks for.

use http::HeaderMap;
use http::header::ACCEPT;

pub(crate) const V2: &str = "application/vnd.spring-cloud.config-server.v2+json";
pub(crate) const BINARY: &str = "application/octet-stream";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Accept {
    /// Environment JSON without origins, or a file as text.
    Plain,
    /// Environment JSON with origins.
    Origins,
    /// A file's bytes.
    Binary,
}

impl Accept {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        match headers.get(ACCEPT) {
            None => Self::Plain,
            Some(value) if value == V2 => Self::Origins,
            Some(value) => value.to_str().map_or(Self::Plain, Self::preferred),
        }
    }

    /// By quality, then a full type before a wildcard, then the first listed.
    fn preferred(list: &str) -> Self {
        let ranked = list.rsplit(',').map(|entry| {
            let mut parts = entry.split(';').map(str::trim);
            let media_type = parts.next().unwrap_or_default();
            let quality = parts.find_map(|parameter| parameter.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0);
            (((quality * 1000.0) as u16, !media_type.ends_with('*')), media_type)
        });
        match ranked.max_by_key(|(rank, _)| *rank) {
            Some((_, media_type)) if media_type.eq_ignore_ascii_case(V2) => Self::Origins,
            Some((_, media_type)) if media_type.eq_ignore_ascii_case(BINARY) => Self::Binary,
            _ => Self::Plain,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_wanted_type_decides() {
        for (list, wanted) in [
            ("*/*", Accept::Plain),
            ("application/octet-stream, application/json, */*", Accept::Binary),
            ("*/*, application/octet-stream", Accept::Binary),
            ("application/octet-stream;q=0.5, text/plain", Accept::Plain),
            (&format!("{V2};charset=UTF-8, application/json"), Accept::Origins),
            (&format!("application/json, {V2}"), Accept::Plain),
        ] {
            assert_eq!(Accept::preferred(list), wanted, "{list}");
        }
    }
}
