//! Declared types, and whether content is well formed for its type.

use confluo_env::{Charset, Format};
use serde::de::IgnoredAny;

/// The declared type of a configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Anything.
    #[default]
    Text,
    /// JSON.
    Json,
    /// XML.
    Xml,
    /// YAML, of any number of documents.
    Yaml,
    /// HTML, which is never malformed.
    Html,
    /// Java properties.
    Properties,
    /// TOML.
    Toml,
}

const NAMES: [(&str, Kind); 8] = [
    ("json", Kind::Json),
    ("xml", Kind::Xml),
    ("yaml", Kind::Yaml),
    ("yml", Kind::Yaml),
    ("html", Kind::Html),
    ("htm", Kind::Html),
    ("properties", Kind::Properties),
    ("toml", Kind::Toml),
];

impl Kind {
    /// The type with this name or extension, in any case. An unknown one is text.
    pub fn from_name(name: &str) -> Self {
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or(Self::Text, |(_, kind)| *kind)
    }

    /// The type that a file's extension suggests.
    pub fn from_file_name(name: &str) -> Self {
        name.rsplit_once('.').map_or(Self::Text, |(_, extension)| Self::from_name(extension))
    }

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, kind)| *kind == self).map_or("text", |(name, _)| name)
    }

    /// Checks syntax alone, since the readers may be any program. The error names the line and quotes no value.
    pub(super) fn check(self, text: &str) -> Result<(), String> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        match self {
            Self::Text | Self::Html => Ok(()),
            Self::Json => serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(|error| error.to_string()),
            Self::Xml => check_xml(text),
            Self::Yaml => confluo_env::check_yaml(text).map_err(|error| error.to_string()),
            // A bad `\u` escape is the only way to get this format wrong.
            Self::Properties if !text.contains("\\u") => Ok(()),
            Self::Properties => confluo_env::parse(Format::Properties, text.as_bytes(), Charset::default())
                .map(drop)
                .map_err(|error| error.to_string()),
            Self::Toml => toml::de::DeTable::parse(text)
                .map(drop)
                .map_err(|error| at_offset(text, error.span().map_or(text.len(), |span| span.start), error.message())),
        }
    }
}

fn check_xml(text: &str) -> Result<(), String> {
    use roxmltree::Error;

    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let Err(error) = roxmltree::Document::parse_with_options(text, options) else { return Ok(()) };
    let line = error.pos().row;
    match error {
        // Only parsers that know namespaces mind the first. A DTD that is not fetched may declare the second.
        Error::UnknownNamespace(..) => Ok(()),
        Error::UnknownEntityReference(..) if text.contains("<!DOCTYPE") => Ok(()),
        // The parser would quote the entity, which may be the tail of a password with a bare `&`.
        Error::UnknownEntityReference(..) => Err(format!("line {line}: unknown entity; write `&` as `&amp;`")),
        Error::NoRootNode | Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            Err(at_offset(text, text.trim_end().len(), &error.to_string()))
        }
        _ => Err(format!("line {line}: {error}")),
    }
}

fn at_offset(text: &str, offset: usize, cause: &str) -> String {
    format!("line {}: {cause}", 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
}

#[cfg(test)]
mod tests {
    use super::Kind::*;

    #[test]
    fn unusual_but_well_formed_content_passes() {
        let deep = "[".repeat(1000) + &"]".repeat(1000);
        for (kind, text) in [
            (Json, "\u{feff}{\r\n\"名\": 1e999, \"名\": 123456789012345678901234567890}  "),
            (Json, "\"bare\""),
            (Json, deep.as_str()),
            (Yaml, "rules:\n- !SHARDING\n  tables: {}\n"),
            (Yaml, "\u{feff}- a\r\n---\r\n? [x, y]\r\n: z"),
            (Yaml, "spring.config.activate.on-profile: 'a & | b'"),
            (Properties, "no separator\npath=C:\\\\users\\\nname=\\u4e2d"),
            (Properties, "name=\\u4e2d\nspring.config.activate.on-profile=a & | b"),
            (Xml, "\u{feff}<?xml version=\"1.0\" encoding=\"GBK\"?>\n<a>中</a>"),
            (Xml, "<!DOCTYPE a SYSTEM \"a.dtd\"><a>&nbsp;</a>"),
            (Xml, "<log4j:configuration/>"),
            (Toml, "\u{feff}[a]\r\nb = 1979-05-27\r\n"),
            (Html, "<p>"),
        ] {
            assert_eq!(kind.check(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn malformed_content_is_refused_with_its_line_and_no_value() {
        for (kind, text) in [
            (Json, "{\n\"a\": \"hunter2\",}"),
            (Json, "{}\nhunter2"),
            (Yaml, "a: 1\nb: hunter2: c\n"),
            (Properties, "a=1\nb=hunter2\\uZZZZ"),
            (Xml, "<a>\n<b>hunter2</a>"),
            (Xml, "<a>\n&hunter2;</a>"),
            (Xml, "<a>\nhunter2\n"),
            (Toml, "a = 1\nb = hunter2"),
            (Toml, "a = 1\na = 'hunter2'"),
        ] {
            let cause = kind.check(text).unwrap_err();
            assert!(cause.contains("line 2") && !cause.contains("hunter2"), "{text}: {cause}");
        }
    }
}
