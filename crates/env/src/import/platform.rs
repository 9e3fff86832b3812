//! The platforms that `spring.config.activate.on-cloud-platform` can name.

use crate::name::letters;

/// Where a process runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Platform {
    /// On none of the others.
    #[default]
    None,
    /// Cloud Foundry.
    CloudFoundry,
    /// Heroku.
    Heroku,
    /// SAP Cloud Platform.
    Sap,
    /// HashiCorp Nomad.
    Nomad,
    /// Kubernetes.
    Kubernetes,
    /// Azure App Service.
    AzureAppService,
    /// Amazon Elastic Container Service.
    AwsEcs,
}

impl Platform {
    /// Tells the platform from environment variables, as Spring Boot does.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let signs: [(Self, &[&str]); 7] = [
            (Self::CloudFoundry, &["VCAP_APPLICATION"]),
            (Self::CloudFoundry, &["VCAP_SERVICES"]),
            (Self::Heroku, &["DYNO"]),
            (Self::Sap, &["HC_LANDSCAPE"]),
            (Self::Nomad, &["NOMAD_ALLOC_ID"]),
            (Self::Kubernetes, &["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"]),
            (
                Self::AzureAppService,
                &["WEBSITE_SITE_NAME", "WEBSITE_INSTANCE_ID", "WEBSITE_RESOURCE_GROUP", "WEBSITE_SKU"],
            ),
        ];
        match signs.iter().find(|(_, names)| names.iter().all(|name| variable(name).is_some())) {
            Some((platform, _)) => *platform,
            None if variable("AWS_EXECUTION_ENV").is_some_and(|name| name.starts_with("AWS_ECS")) => Self::AwsEcs,
            None => Self::None,
        }
    }

    pub(super) fn from_name(name: &str) -> Option<Self> {
        let names = [
            ("none", Self::None),
            ("cloud-foundry", Self::CloudFoundry),
            ("heroku", Self::Heroku),
            ("sap", Self::Sap),
            ("nomad", Self::Nomad),
            ("kubernetes", Self::Kubernetes),
            ("azure-app-service", Self::AzureAppService),
            ("aws-ecs", Self::AwsEcs),
        ];
        names.into_iter().find(|(known, _)| letters(known).eq(letters(name))).map(|(_, platform)| platform)
    }
}
