//! The program as users run it: a real process, on real files and repositories, over loopback.

#![expect(clippy::unwrap_used, reason = "a test helper may panic as a test may")]

mod api;
mod backends;
mod check;
mod cli;
mod console;
mod discovery;
mod fleet;
mod gate;
mod library;
mod monitor;
mod operation;
mod rights;
mod rollouts;
mod routes;
mod schemas;
mod services;
mod settings;
mod sign_in;
mod support;
mod tools;
