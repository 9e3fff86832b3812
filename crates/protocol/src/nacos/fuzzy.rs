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

/// In a sync: the configuration exists.
pub const ADDED: &str = "ADD_CONFIG";
/// In a change notice: the configuration exists.
pub const APPEARED: &str = "CONFIG_CHANGED";
/// The configuration does not exist.
pub const DELETED: &str = "DELETE_CONFIG";

objects! {
    ConfigFuzzyWatchRequest {
        /// See [`split_pattern`].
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

/// The parts of `namespace>>group>>name`. The namespace is exact; the others may start or end with `*`.
pub fn split_pattern(pattern: &str) -> Option<[&str; 3]> {
    split_in_three(pattern, ">>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_has_three_parts() {
        assert_eq!(split_pattern("dev>>G*>>*.yml"), Some(["dev", "G*", "*.yml"]));
        assert_eq!((split_pattern("dev>>G"), split_pattern("a>>b>>c>>d")), (None, None));
    }

    #[test]
    fn group_keys_escape_their_separator() {
        let key = group_key("a+b", "100%2B", "public");
        assert_eq!(key, "a%2Bb+100%252B+public");
        assert_eq!(split_group_key(&key).unwrap(), ["a+b", "100%2B", "public"]);
    }
}
