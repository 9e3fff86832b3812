//! The names that upstream has for each back end.

use crate::settings::CONFIG_SERVER;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BackendKind {
    Git,
    Native,
    Subversion,
    Jdbc,
    Redis,
    MongoDb,
    Vault,
    CredHub,
    S3,
    ParameterStore,
    SecretsManager,
    Gcp,
    Composite,
    Store,
}

impl BackendKind {
    /// Those that can be members of a composite.
    pub(super) const ALL: [Self; 12] = [
        Self::Git,
        Self::Native,
        Self::Subversion,
        Self::Jdbc,
        Self::Redis,
        Self::MongoDb,
        Self::Vault,
        Self::CredHub,
        Self::S3,
        Self::ParameterStore,
        Self::SecretsManager,
        Self::Gcp,
    ];

    /// Its profile, the last part of its settings' prefix, and its `type` in a composite.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Git => ["git"; 3],
            Self::Native => ["native"; 3],
            Self::Subversion => ["subversion", "svn", "svn"],
            Self::Jdbc => ["jdbc"; 3],
            Self::Redis => ["redis"; 3],
            Self::MongoDb => ["mongodb"; 3],
            Self::Vault => ["vault"; 3],
            Self::CredHub => ["credhub"; 3],
            Self::S3 => ["awss3"; 3],
            Self::ParameterStore => ["awsparamstore", "awsparamstore", "awsparameterstore"],
            Self::SecretsManager => ["awssecretsmanager", "aws-secretsmanager", "awssecretsmanager"],
            Self::Gcp => ["secret-manager", "gcp-secret-manager", "googlesecretmanager"],
            Self::Composite => ["composite"; 3],
            Self::Store => ["store"; 3],
        }
    }

    pub(super) fn profile(self) -> &'static str {
        self.names()[0]
    }

    pub(super) fn prefix(self) -> String {
        format!("{CONFIG_SERVER}.{}", self.names()[1])
    }

    /// As upstream, the start of a name will do, in any case.
    pub(super) fn of_type(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        Self::ALL.into_iter().find(|kind| !text.is_empty() && kind.names().iter().any(|name| name.starts_with(&text)))
    }

    /// Lower wins, and equals keep their places. Upstream puts its databases first, even in a list.
    pub(super) fn default_order(self) -> i32 {
        if matches!(self, Self::Jdbc | Self::MongoDb) { i32::MAX - 10 } else { i32::MAX }
    }
}
