//! What `.confluo` holds: a schema for each application, and the rollout policies.

mod coerce;
mod policy;
mod schema;

pub use self::policy::{Metric, POLICY_FILE, Policies, Policy, Probe, Step};
pub use self::schema::{SCHEMA_SUFFIX, Schema, Violation};

/// The profile that a file is for, if it is one of `application`'s: `default` for `shop.yml`, `prod` for `shop-prod.yml`.
pub(crate) fn profile_of<'a>(stem: &'a str, application: &str) -> Option<&'a str> {
    match stem.strip_prefix(application)? {
        "" => Some("default"),
        rest => rest.strip_prefix('-').filter(|profile| confluo_env::profile::is_valid_name(profile)),
    }
}
