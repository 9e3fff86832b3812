//! The Rust library beside Spring Boot, and as a client of Spring's server.

pub(super) mod boot;
mod cases;
pub(super) mod restarts;
pub(super) mod spring;
