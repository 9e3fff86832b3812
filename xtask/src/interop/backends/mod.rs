//! The other back ends on real servers: beside Spring's server with the same settings file, and under failures.

mod aws;
mod composite;
mod credhub;
mod gcp;
mod jdbc;
mod mongodb;
mod redis;
mod rig;
mod subversion;
mod vault;
mod vault_logins;

pub(super) const SUITES: &[(&str, super::Suite)] = &[
    ("backends-postgres", jdbc::postgres),
    ("backends-mariadb", jdbc::mariadb),
    ("backends-redis", redis::run),
    ("backends-mongodb", mongodb::run),
    ("backends-subversion", subversion::run),
    ("backends-vault", vault::run),
    ("backends-logins", vault_logins::run),
    ("backends-aws", aws::run),
    ("backends-credhub", credhub::run),
    ("backends-gcp", gcp::run),
    ("backends-composite", composite::run),
];
