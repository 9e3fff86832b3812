//! The program as users run it: a real process, on real files and repositories, over loopback.

#![expect(clippy::unwrap_used, reason = "a test helper may panic as a test may")]

mod api;
mod cli;
mod gate;
mod operation;
mod rights;
mod routes;
mod services;
mod settings;
mod support;
mod tools;
