//! Why a command failed, and the exit code that tells a script.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

/// The kinds of failure, by exit code. Code 1 is not a failure but the answer "no", as from `diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The reader of the output has seen enough.
    OutputClosed = 141,
    BadInput = 2,
    Unavailable = 3,
    Denied = 4,
    NotFound = 5,
    Conflict = 6,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct CliError {
    pub(crate) cause: Cause,
    message: String,
}

impl CliError {
    /// Something is wrong with the arguments or the files that they name.
    pub(crate) fn new(message: impl Display) -> Self {
        Self::because(Cause::BadInput, message)
    }

    pub(crate) fn because(cause: Cause, message: impl Display) -> Self {
        Self { cause, message: message.to_string() }
    }

    /// Names the file in an I/O error.
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::new(format_args!("{}: {error}", path.display()))
    }

    /// Adds what to do next.
    pub(crate) fn hint(self, hint: impl Display) -> Self {
        Self::because(self.cause, format_args!("{self}\n  {hint}"))
    }

    /// Tells the user, and gives the code to exit with.
    pub(crate) fn report(self) -> ExitCode {
        if self.cause != Cause::OutputClosed {
            let style = clap::builder::styling::AnsiColor::Red.on_default().bold();
            // A message can quote what others wrote.
            let lines: Vec<_> = self.message.lines().map(super::output::printable).collect();
            anstream::eprintln!("{style}error:{style:#} {}", lines.join("\n"));
        }
        ExitCode::from(self.cause as u8)
    }
}
