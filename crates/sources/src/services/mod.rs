//! Databases and secret managers. Each is opened from its settings, inside the runtime, and contacts nothing to start.

mod aws;
mod credhub;
mod gcp;
mod http;
mod idle;
mod jdbc;
mod mongodb;
mod redis;
mod vault;

pub use self::aws::{ParameterStoreSettings, S3Settings, SecretsManagerSettings};
pub use self::credhub::{CredHubSettings, OAuthClients};
pub use self::gcp::GcpSettings;
pub use self::jdbc::{DataSource, JdbcSettings};
pub use self::mongodb::{MongoConnection, MongoSettings};
pub use self::redis::RedisConnection;
pub use self::vault::VaultSettings;
