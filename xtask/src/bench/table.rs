//! A benchmark's figures with their targets and verdicts, printed as Markdown.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Seconds,
    Bytes,
    PerSecond,
    Count,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1e-6 => format!("{} ns", digits(value * 1e9)),
            Self::Seconds if value < 1e-3 => format!("{} µs", digits(value * 1e6)),
            Self::Seconds if value < 1.0 => format!("{} ms", digits(value * 1e3)),
            Self::Seconds => format!("{} s", digits(value)),
            Self::Bytes if value < 1e6 => format!("{} KB", digits(value / 1e3)),
            Self::Bytes => format!("{} MB", digits(value / 1e6)),
            Self::PerSecond => format!("{}/s", digits(value)),
            Self::Count => value.to_string(),
        }
    }
}

/// Three significant digits, or all of a larger whole part.
fn digits(value: f64) -> String {
    let decimals = if value == 0.0 { 0 } else { (2.0 - value.abs().log10().floor()).max(0.0) as usize };
    format!("{value:.decimals$}")
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The figure is for information.
    None,
    AtMost(f64),
    AtLeast(f64),
}

struct Row {
    cells: [String; 5],
    met: Option<bool>,
}

#[derive(Default)]
pub(super) struct Table {
    rows: Vec<Row>,
}

impl Table {
    /// A figure of Confluo's alone, with the target applying to it.
    pub(super) fn figure(&mut self, name: &str, unit: Unit, ours: f64, target: Target) {
        let (wanted, met) = judge(ours, target, |bound| unit.show(bound));
        self.rows.push(Row { cells: [name.to_owned(), unit.show(ours), String::new(), String::new(), wanted], met });
    }

    /// Confluo's figure beside a named peer's, with the target applying to ours divided by theirs.
    pub(super) fn ratio(&mut self, name: &str, unit: Unit, ours: f64, (peer, theirs): (&str, f64), target: Target) {
        let ratio = ours / theirs;
        let (wanted, met) = judge(ratio, target, |bound| format!("{bound}x"));
        let peer = format!("{peer}: {}", unit.show(theirs));
        self.rows
            .push(Row { cells: [name.to_owned(), unit.show(ours), peer, format!("{}x", digits(ratio)), wanted], met });
    }

    /// [`Self::ratio`], or the figure alone if the peer was left out of the run.
    pub(super) fn ratio_if_any(
        &mut self,
        name: &str,
        unit: Unit,
        ours: f64,
        peer: Option<(&str, f64)>,
        target: Target,
    ) {
        match peer {
            Some(peer) => self.ratio(name, unit, ours, peer, target),
            None => self.figure(name, unit, ours, Target::None),
        }
    }

    pub(super) fn all_met(&self) -> bool {
        self.rows.iter().all(|row| row.met != Some(false))
    }
}

fn judge(value: f64, target: Target, show: impl Fn(f64) -> String) -> (String, Option<bool>) {
    match target {
        Target::None => (String::new(), None),
        Target::AtMost(bound) => (format!("at most {}", show(bound)), Some(value <= bound)),
        Target::AtLeast(bound) => (format!("at least {}", show(bound)), Some(value >= bound)),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| Figure | Confluo | Against | Ratio | Target | Verdict |\n|---|---|---|---|---|---|")?;
        for row in &self.rows {
            let verdict = row.met.map_or("", |met| if met { "met" } else { "MISSED" });
            writeln!(out, "| {} | {verdict} |", row.cells.join(" | "))?;
        }
        Ok(())
    }
}
