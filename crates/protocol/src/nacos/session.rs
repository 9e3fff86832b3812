//! The messages that open a session and keep it alive.

use std::collections::BTreeMap;

/// What one side can do, by name.
pub type Abilities = BTreeMap<String, bool>;

/// The ability to watch configurations by pattern.
pub const FUZZY_WATCH: &str = "fuzzyWatch";

objects! {
    /// A client's first call. It needs no session.
    ServerCheckRequest {}

    ServerCheckResponse {
        connection_id: String,
        /// Promises a [`SetupAckRequest`] to a client whose setup has an ability table.
        support_ability_negotiation: bool,
    }

    /// The first message on the stream, which opens the session.
    ConnectionSetupRequest {
        client_version: String,
        tenant: String,
        labels: BTreeMap<String, Option<String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        ability_table: Option<Abilities>,
    }

    /// Never sent: a setup is answered by a [`SetupAckRequest`] or not at all.
    ConnectionSetupResponse {}

    /// The server's abilities. Clients that sent none log an error on it.
    SetupAckRequest {
        ability_table: Abilities,
    }

    /// Clients do not send it.
    SetupAckResponse {}

    /// Sent by a client after five quiet seconds.
    HealthCheckRequest {}

    HealthCheckResponse {}

    /// The server's probe of a silent client.
    ClientDetectionRequest {}

    ClientDetectionResponse {}

    /// Asks the client to connect again, to any of its servers.
    ConnectResetRequest {}

    ConnectResetResponse {}

    /// A failure below the request's own type. Java tries again, which it does not after a typed failure.
    ErrorResponse {}
}

messages!(ErrorResponse);

calls! { "internal":
    ServerCheckRequest => ServerCheckResponse,
    ConnectionSetupRequest => ConnectionSetupResponse,
    SetupAckRequest => SetupAckResponse,
    HealthCheckRequest => HealthCheckResponse,
    ClientDetectionRequest => ClientDetectionResponse,
    ConnectResetRequest => ConnectResetResponse,
}
