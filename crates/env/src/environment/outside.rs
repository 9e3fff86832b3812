//! The sources that outrank every file: arguments, inline JSON and variables.

use indexmap::IndexMap;

use super::{Cause, Source, SourceKind};
use crate::{Charset, Format};

/// The three sources, strongest first.
pub(super) fn sources(arguments: &[String], variables: &[(String, String)]) -> Result<Vec<Source>, Cause> {
    let arguments = Source::from_texts(SourceKind::Arguments, Source::ARGUMENTS, options(arguments));
    let variables = variables.iter().map(|(name, value)| (name, value));
    let variables = Source::from_texts(SourceKind::Variables, Source::VARIABLES, variables);
    let json = [&arguments, &variables].into_iter().find_map(|source| source.get("spring.application.json"));
    let parse = |text: &str| crate::parse(Format::Json, text.as_bytes(), Charset::default()).map_err(Cause::Json);
    let json = json.inspect(|entry| entry.mark_used()).map(|entry| parse(&entry.text())).transpose()?;
    let properties = json.into_iter().flat_map(|file| file.into_documents()).flatten();
    Ok(vec![arguments, Source::of(SourceKind::Json, Source::JSON, None, properties), variables])
}

/// `--key=value` and `--key`, up to a lone `--`. The values of a repeated key join with commas.
fn options(arguments: &[String]) -> impl Iterator<Item = (String, String)> {
    let mut options = IndexMap::<&str, Vec<&str>>::new();
    let before_end = arguments.iter().take_while(|argument| *argument != "--");
    for option in before_end.filter_map(|argument| argument.strip_prefix("--")) {
        let (key, value) = option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
        options.entry(key).or_default().extend(value);
    }
    options.into_iter().map(|(key, values)| (key.into(), values.join(",")))
}
