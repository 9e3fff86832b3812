//! One fault or warning, and how it is shown.

use std::io::IsTerminal;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use confluo_env::{Charset, Position};
use serde::Serialize;

use super::lint::is_sensitive;
use crate::cli::output::printable;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Severity {
    Warning,
    Error,
}

/// Errors sort last, where people look.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Finding {
    pub(super) severity: Severity,
    /// Relative to the directory.
    file: Option<String>,
    line: Option<u32>,
    column: Option<u32>,
    message: String,
}

impl Finding {
    pub(super) fn error(message: String) -> Self {
        Self { severity: Severity::Error, file: None, line: None, column: None, message }
    }

    pub(super) fn warning(file: &str, position: Option<Position>, message: String) -> Self {
        let (line, column) = position.map(|it| (it.line, it.column)).unzip();
        Self { severity: Severity::Warning, file: Some(file.to_owned()), line, column, message }
    }

    /// From the gate's words, which are `file:line:column: cause` or `file: cause`.
    pub(super) fn of_problem(problem: &str) -> Self {
        let Some((place, cause)) = problem.split_once(": ") else { return Self::error(problem.to_owned()) };
        let mut parts = place.split(':');
        let (file, line, column) = (parts.next().map(str::to_owned), parts.next(), parts.next());
        let number = |text: Option<&str>| text?.parse().ok();
        Self { file, line: number(line), column: number(column), ..Self::error(cause.to_owned()) }
    }

    pub(super) fn render(&self, root: &Path, charset: Charset) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let renderer = if std::io::stdout().is_terminal() { Renderer::styled() } else { Renderer::plain() };
        let (file, message) = (printable(self.file.as_deref().unwrap_or_default()), printable(&self.message));
        let report = match (self.source_line(root, charset), self.line) {
            (Some((text, start)), Some(line)) => {
                let mark = AnnotationKind::Primary.span(start..text.trim_end().len().max(start));
                let snippet = Snippet::source(text).line_start(line as usize).path(&file).annotation(mark);
                renderer.render(&[level.primary_title(&message).element(snippet)])
            }
            _ if file.is_empty() => {
                renderer.render(&[annotate_snippets::Group::with_title(level.primary_title(&message))])
            }
            _ => renderer.render(&[level.primary_title(&message).element(annotate_snippets::Origin::path(&file))]),
        };
        report + "\n\n"
    }

    /// The line, and where in it the finding starts. CI logs are widely read, so what may be a secret is hidden.
    fn source_line(&self, root: &Path, charset: Charset) -> Option<(String, usize)> {
        let bytes = std::fs::read(root.join(self.file.as_ref()?)).ok()?;
        let text = confluo_env::decode(&bytes, charset).ok()?;
        let mut line = printable(&text.lines().nth(self.line?.checked_sub(1)? as usize)?.replace('\t', " "));
        let offset = |column: u32| line.char_indices().nth(column.saturating_sub(1) as usize).map(|(at, _)| at);
        let start = offset(self.column.unwrap_or(1)).unwrap_or(line.len());
        let value = line.find([':', '=']).map_or(start, |at| at + 1);
        if is_sensitive(line[..value].trim_end_matches([':', '=']), &line[value..]) || self.message.contains("secret") {
            line.replace_range(value.., " ******");
            return Some((line, start.min(value + 1)));
        }
        Some((line, start))
    }
}
