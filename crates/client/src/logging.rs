//! `logging.level.*` as a live `tracing` filter.

use std::collections::BTreeMap;

use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use crate::{Changed, Config, Error, Live};

/// Lets through what `logging.level.*` allows. `root` is `info` unless it is set.
pub struct LogFilter(Live<Levels>);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    /// YAML reads a bare `off` as false, and a server passes that on.
    #[serde(alias = "false")]
    Off,
    #[serde(alias = "fatal")]
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// Each rule's words and level, the longest rule first.
struct Levels(Vec<(Vec<String>, LevelFilter)>);

/// A variable cannot tell `my_crate::db` from `my::crate::db`, so nothing does.
fn words(target: &str) -> impl Iterator<Item = &str> {
    target.split([':', '.', '_', '-']).filter(|word| !word.is_empty())
}

impl Levels {
    fn new(levels: &BTreeMap<String, Level>) -> Self {
        use LevelFilter as Filter;
        let filters = [Filter::OFF, Filter::ERROR, Filter::WARN, Filter::INFO, Filter::DEBUG, Filter::TRACE];
        let rule = |(name, level): (&String, &Level)| {
            let name = if name.eq_ignore_ascii_case("root") { "" } else { name };
            (words(name).map(str::to_owned).collect::<Vec<_>>(), filters[*level as usize])
        };
        let mut rules: Vec<_> = levels.iter().map(rule).chain([(Vec::new(), Filter::INFO)]).collect();
        rules.sort_by_key(|(words, _)| std::cmp::Reverse(words.len()));
        Self(rules)
    }

    fn allow(&self, event: &Metadata<'_>) -> bool {
        let fits = |rule: &[String]| {
            let mut target = words(event.target());
            rule.iter().all(|word| target.next().is_some_and(|found| found.eq_ignore_ascii_case(word)))
        };
        self.0.iter().find(|(rule, _)| fits(rule)).is_some_and(|(_, level)| event.level() <= level)
    }
}

impl Config {
    /// A layer that follows `logging.level.root` and `logging.level.my_crate.db`. An unknown level refuses the reload.
    ///
    /// ```
    /// use tracing_subscriber::prelude::*;
    ///
    /// let config = confluo_client::Config::load()?;
    /// tracing_subscriber::registry().with(config.log_filter()?).with(tracing_subscriber::fmt::layer()).init();
    /// assert!(!tracing::enabled!(target: "shop::db", tracing::Level::DEBUG));
    /// config.set("logging.level.shop", "debug")?;
    /// assert!(tracing::enabled!(target: "shop::db", tracing::Level::DEBUG));
    /// # Ok::<(), confluo_client::Error>(())
    /// ```
    pub fn log_filter(&self) -> Result<LogFilter, Error> {
        let levels = self.live("logging.level")?.derive(|levels| Ok::<_, String>(Levels::new(levels)))?;
        self.events().listen(|_: &Changed| tracing::callsite::rebuild_interest_cache());
        Ok(LogFilter(levels))
    }
}

impl<S: Subscriber> Layer<S> for LogFilter {
    fn register_callsite(&self, event: &'static Metadata<'static>) -> Interest {
        if self.0.read().allow(event) { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, event: &Metadata<'_>, _: Context<'_, S>) -> bool {
        self.0.read().allow(event)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.read().0.iter().map(|(_, level)| *level).max()
    }
}
