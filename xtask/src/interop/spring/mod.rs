//! Confluo against Spring Cloud Config's own server and its clients.

pub(super) mod answers;
pub(super) mod cipher;
pub(super) mod clients;
mod differences;
mod generate;
mod pair;
mod scenario;
pub(super) mod shop;
