//! Spring's routes: Confluo against nginx and Spring Cloud Config Server.

pub(super) mod backends;
pub(super) mod commits;
mod connection;
pub(super) mod fetches;
pub(super) mod reads;
mod server;
pub(super) mod start;
mod workload;
