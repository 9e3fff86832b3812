//! What commands print: tables for people and JSON for scripts on standard output, and files.

use std::io::{self, Read, Write};
use std::iter;
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::error::{Cause, CliError};

/// Prints `text` as it is. Unlike `print!`, it does not panic on a closed pipe.
pub(crate) fn text(text: &str) -> Result<(), CliError> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => CliError::because(Cause::OutputClosed, error),
        _ => CliError::new(format_args!("cannot write the output: {error}")),
    })
}

pub(crate) fn json(value: &impl Serialize) -> Result<(), CliError> {
    text(&(serde_json::to_string_pretty(value).map_err(CliError::new)? + "\n"))
}

/// Prints `value` as JSON, or else a line for people.
pub(crate) fn outcome(as_json: bool, value: &impl Serialize, line: &str) -> Result<(), CliError> {
    if as_json { json(value) } else { text(&format!("{line}\n")) }
}

/// Prints aligned columns.
pub(crate) fn table<const N: usize>(
    headers: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), CliError> {
    let rows: Vec<_> =
        iter::once(headers.map(str::to_owned)).chain(rows).map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let mut all = String::new();
    for row in &rows {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        let line = padded.collect::<String>();
        all.push_str(&if all.is_empty() { bold(line.trim_end()) } else { line.trim_end().to_owned() });
        all.push('\n');
    }
    text(&all)
}

/// For standard output, if that is a terminal and `NO_COLOR` is not set.
pub(crate) fn bold(text: &str) -> String {
    let style = clap::builder::styling::Style::new().bold();
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => text.to_owned(),
        _ => format!("{style}{text}{style:#}"),
    }
}

/// Shows on a terminal that work of an unknown length goes on, until it is dropped.
pub(crate) fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {template} ({{elapsed}})"));
    let spinner = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner.with_finish(ProgressFinish::AndClear)
}

/// Keeps what others wrote from steering the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A moment, given in milliseconds since 1970, in UTC to the second.
pub(crate) fn time(ms: u64) -> String {
    jiff::Timestamp::from_second((ms / 1000) as i64).map_or_else(|_| ms.to_string(), |time| time.to_string())
}

/// Saves a download as a new file that only its owner can read and that is whole or absent. Gives its size.
pub(crate) fn save<R: Read>(path: &Path, download: impl FnOnce() -> Result<R, CliError>) -> Result<u64, CliError> {
    if path.exists() {
        return Err(CliError::because(Cause::Conflict, format_args!("{} exists: choose another name", path.display())));
    }
    let failed = CliError::file(path);
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).map_err(&failed)?;
    let progress = spinner("Saving, {bytes} so far");
    let size = io::copy(&mut progress.wrap_read(download()?), &mut draft).map_err(&failed)?;
    draft.as_file().sync_all().map_err(&failed)?;
    draft.persist_noclobber(path).map_err(|error| failed(error.error))?;
    Ok(size)
}
