//! The command line: one module for each command.

mod audit;
mod backup;
mod check;
mod client;
mod compare;
mod completions;
mod config;
mod demo;
mod encrypt;
mod error;
mod explain;
mod export;
mod import;
mod instances;
mod login;
mod output;
mod rollback;
mod rollout;
mod rotate;
mod saved;
mod serve;
mod services;
mod status;
mod token;
mod user;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use self::error::CliError;
use crate::settings::arguments;

/// A configuration server for Spring Cloud Config and Nacos clients that holds back bad changes
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  confluo demo
  confluo serve --dir examples/config
  confluo status

Exit codes: 0 done, 1 the answer is no, 2 bad input, 3 no server, 4 not allowed, 5 not found, 6 conflict."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Demo(demo::Demo),
    Login(login::Login),
    Logout(login::Logout),
    Check(check::Check),
    Status(status::Status),
    Rollout(rollout::Rollout),
    Rollback(rollback::Rollback),
    Explain(explain::Explain),
    Encrypt(encrypt::Encrypt),
    Compare(compare::Compare),
    Get(config::Get),
    Put(config::Put),
    Delete(config::Delete),
    History(config::History),
    Diff(config::Diff),
    Services(services::Services),
    User(user::User),
    Token(token::Token),
    Audit(audit::Audit),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Export(export::Export),
    Import(import::Import),
    Completions(completions::Completions),
}

pub(crate) fn run(command_line: impl IntoIterator<Item = OsString>) -> Result<ExitCode, CliError> {
    let (command_line, settings) = arguments::split(command_line);
    match Cli::parse_from(command_line).command {
        Command::Serve(command) => command.run(settings),
        Command::Check(command) => command.run(settings),
        Command::Encrypt(command) => command.run(settings),
        _ if !settings.is_empty() => {
            Cli::command().error(ErrorKind::UnknownArgument, "only `serve`, `check` and `encrypt` take settings").exit()
        }
        Command::Demo(command) => command.run(),
        Command::Login(command) => command.run(),
        Command::Logout(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Rollout(command) => command.run(),
        Command::Rollback(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Get(command) => command.run(),
        Command::Put(command) => command.run(),
        Command::Delete(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Services(command) => command.run(),
        Command::User(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Import(command) => command.run(),
    }
}
