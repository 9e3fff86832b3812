//! The messages that read, write and listen to configurations. Those with content have no `Debug`.

objects! {
    ConfigQueryRequest {
        data_id: String,
        group: String,
        tenant: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        tag: String,
    }

    /// It has no `tag`: Go and Python declare that field a bool and fail on a string.
    ConfigQueryResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<String>,
        #[serde(skip_serializing_if = "String::is_empty")]
        md5: String,
        /// A configuration type such as `yaml`, not a MIME type.
        #[serde(skip_serializing_if = "String::is_empty")]
        content_type: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_data_key: Option<String>,
        /// Milliseconds since the epoch.
        last_modified: i64,
        #[serde(alias = "isBeta")]
        beta: bool,
    }

    /// The optional parts of a publish. HTTP v1 has parameters of the same names.
    Additions {
        #[serde(rename = "type")]
        kind: String,
        app_name: String,
        tag: String,
        beta_ips: String,
        #[serde(rename = "src_user")]
        src_user: String,
        #[serde(rename = "config_tags")]
        config_tags: String,
        desc: String,
        #[serde(rename = "use")]
        usage: String,
        effect: String,
        schema: String,
        encrypted_data_key: String,
    }

    ConfigPublishRequest {
        data_id: String,
        group: String,
        tenant: String,
        content: String,
        /// The md5 that the present content must have. Blank means any.
        #[serde(skip_serializing_if = "String::is_empty")]
        cas_md5: String,
        addition_map: Additions,
    }

    ConfigPublishResponse {}

    ConfigRemoveRequest {
        data_id: String,
        group: String,
        tenant: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        tag: String,
    }

    ConfigRemoveResponse {}

    /// A configuration and the md5 that the client holds for it, empty if it holds none.
    #[derive(Debug)]
    ListenContext {
        data_id: String,
        group: String,
        tenant: String,
        md5: String,
    }

    /// Adds to, or takes from, what the session listens to.
    ConfigBatchListenRequest {
        /// Absent means true.
        #[serde(skip_serializing_if = "Option::is_none")]
        listen: Option<bool>,
        config_listen_contexts: Vec<ListenContext>,
    }

    ConfigChangeBatchListenResponse {
        changed_configs: Vec<ConfigChangeNotifyRequest>,
    }

    /// Names a configuration that has changed, with the tenant spelled as the listener spelled it.
    #[derive(Debug)]
    ConfigChangeNotifyRequest {
        data_id: String,
        group: String,
        tenant: String,
    }

    ConfigChangeNotifyResponse {}
}

calls! { "config":
    ConfigQueryRequest => ConfigQueryResponse,
    ConfigPublishRequest => ConfigPublishResponse,
    ConfigRemoveRequest => ConfigRemoveResponse,
    ConfigBatchListenRequest => ConfigChangeBatchListenResponse,
    ConfigChangeNotifyRequest => ConfigChangeNotifyResponse,
}
