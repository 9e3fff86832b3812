//! Fuzzy watch, with which Java 3.x follows which configurations exist under a pattern.

/// The `watchType` that starts a watch or compares it again.
pub const WATCH: &str = "WATCH";
/// The `watchType` that ends a watch.
pub const CANCEL_WATCH: &str = "CANCEL_WATCH";

/// The `syncType` of the first list of matches.
pub const SYNC_INITIAL: &str = "FUZZY_WATCH_INIT_NOTIFY";
/// The `syncType` that follows the first list, once all of it is acked. Java's caller waits for it.
pub const SYNC_FINISHED: &str = "FINISH_FUZZY_WATCH_INIT_NOTIFY";
/// The `syncType` of a later correction.
pub const SYNC_DIFFERENCE: &str = "FUZZY_WATCH_DIFF_SYNC_NOTIFY";

/// The configuration exists.
pub const ADDED: &str = "ADD_CONFIG";
/// The configuration does not exist.
pub const DELETED: &str = "DELETE_CONFIG";

objects! {
    ConfigFuzzyWatchRequest {
        /// See [`Pattern`].
        group_key_pattern: String,
        /// The matches that the client knows of, as [`group_key`]s.
        received_group_keys: Vec<String>,
        watch_type: String,
        #[serde(alias = "isInitializing")]
        initializing: bool,
    }

    ConfigFuzzyWatchResponse {}

    /// Whether one configuration exists.
    #[derive(Debug)]
    SyncContext {
        group_key: String,
        changed_type: String,
    }

    /// One batch of the differences between a pattern's matches and what the client knows.
    #[derive(Debug)]
    ConfigFuzzyWatchSyncRequest {
        group_key_pattern: String,
        sync_type: String,
        contexts: Vec<SyncContext>,
        total_batch: usize,
        /// Counts from 1.
        current_batch: usize,
    }

    ConfigFuzzyWatchSyncResponse {}

    /// A configuration has appeared or vanished. The client finds the patterns that it matches.
    #[derive(Debug)]
    ConfigFuzzyWatchChangeNotifyRequest {
        group_key: String,
        change_type: String,
    }

    ConfigFuzzyWatchChangeNotifyResponse {}
}

calls! { "config":
    ConfigFuzzyWatchRequest => ConfigFuzzyWatchResponse,
    ConfigFuzzyWatchSyncRequest => ConfigFuzzyWatchSyncResponse,
    ConfigFuzzyWatchChangeNotifyRequest => ConfigFuzzyWatchChangeNotifyResponse,
}

/// Names a configuration in one string. The default namespace is spelled `public`.
pub fn group_key(data_id: &str, group: &str, namespace: &str) -> String {
    [data_id, group, namespace].map(|part| part.replace('%', "%25").replace('+', "%2B")).join("+")
}

/// The data id, group and namespace in a [`group_key`].
pub fn split_group_key(key: &str) -> Option<[String; 3]> {
    Some(split_in_three(key, "+")?.map(|part| part.replace("%2B", "+").replace("%25", "%")))
}

fn split_in_three<'a>(text: &'a str, separator: &str) -> Option<[&'a str; 3]> {
    let (first, rest) = text.split_once(separator)?;
    let (second, third) = rest.split_once(separator)?;
    (!third.contains(separator)).then_some([first, second, third])
}

/// `namespace>>group>>name`. The namespace is exact. The others may start or end with `*`, which means nothing elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    pub namespace: &'a str,
    group: &'a str,
    name: &'a str,
}

impl<'a> Pattern<'a> {
    /// `None` unless it has three parts.
    pub fn parse(text: &'a str) -> Option<Self> {
        split_in_three(text, ">>").map(|[namespace, group, name]| Self { namespace, group, name })
    }

    /// Whether something in the pattern's namespace matches.
    pub fn matches(&self, group: &str, name: &str) -> bool {
        part_matches(self.group, group) && part_matches(self.name, name)
    }
}

fn part_matches(pattern: &str, text: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(rest), _) => rest.strip_suffix('*').map_or_else(|| text.ends_with(rest), |middle| text.contains(middle)),
        (None, Some(start)) => text.starts_with(start),
        (None, None) => text == pattern,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_counts_only_at_either_end() {
        for pattern in ["shop", "*", "**", "sh*", "*op", "*ho*", "*shop*"] {
            assert!(part_matches(pattern, "shop"), "{pattern}");
        }
        for pattern in ["", "sho", "op*", "*sh", "*x*", "s*p"] {
            assert!(!part_matches(pattern, "shop"), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_has_three_parts() {
        let pattern = Pattern::parse("dev>>G*>>*.yml").unwrap();
        assert_eq!(
            (pattern.namespace, pattern.matches("G1", "a.yml"), pattern.matches("H", "a.yml")),
            ("dev", true, false)
        );
        assert!(Pattern::parse("dev>>G").is_none() && Pattern::parse("a>>b>>c>>d").is_none());
    }

    #[test]
    fn group_keys_escape_their_separator() {
        let key = group_key("a+b", "100%2B", "public");
        assert_eq!(key, "a%2Bb+100%252B+public");
        assert_eq!(split_group_key(&key).unwrap(), ["a+b", "100%2B", "public"]);
    }
}
