//! What holds for any input.

use std::sync::Arc;

use crate::import::{Entry, Files, Request, for_request};
use crate::placeholder::{Mode, resolve};
use crate::{Charset, Document, Format, ParsedFile, Property, parse, profile};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::imports::Memory;

/// Text made of pieces of syntax, which reaches further into a parser than random bytes do.
fn text_of(pieces: &'static str) -> impl Strategy<Value = String> {
    vec(select(pieces.split('¦').collect::<Vec<_>>()), 0..24).prop_map(|pieces| pieces.concat())
}

const SYNTAX: &str = "a¦é¦0¦1¦.¦_¦e¦x¦:¦: ¦- ¦? ¦ ¦\t¦\n¦\r¦\n  ¦\
    [¦]¦{¦}¦,¦&a ¦*a¦<<¦!¦!!int ¦!!set ¦|¦>¦'¦\"¦#¦---¦\\¦\\ud83d¦=¦[]=¦\
    \u{feff}¦<properties>¦</properties>¦<entry key='a'>¦</entry>¦<?xml encoding='¦spring.profiles.group";

/// Fails the test if the engine asks for a path that is not plainly beneath the root.
struct Guarded<'a>(Memory<'a>);

fn assert_confined(path: &str) {
    assert!(!path.contains('\\') && path.split('/').all(|segment| !matches!(segment, "" | "." | "..")), "{path}");
}

impl Files for Guarded<'_> {
    type File = Arc<ParsedFile>;
    type Error = String;

    fn load(&self, path: &str, format: Format) -> Result<Option<Self::File>, String> {
        assert_confined(path);
        self.0.load(path, format)
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>, String> {
        assert_confined(&format!("{folder}name"));
        self.0.list(folder)
    }
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn properties(file: &ParsedFile) -> impl Iterator<Item = &Property> {
    file.documents().iter().flat_map(Document::iter).map(|(_, property)| property)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_reader_answers_with_a_place_inside_the_file(
        bytes in prop_oneof![4 => text_of(SYNTAX).prop_map(String::into_bytes), 1 => vec(any::<u8>(), 0..32)],
    ) {
        let last_line = 2 + bytes.iter().filter(|byte| matches!(byte, b'\n' | b'\r')).count() as u32;
        for format in [Format::Yaml, Format::Properties, Format::Xml] {
            let positions: Vec<_> = match parse(format, &bytes, Charset::default()) {
                Ok(file) => properties(&file).filter_map(|property| property.position).collect(),
                Err(error) => error.position.into_iter().collect(),
            };
            prop_assert!(positions.iter().all(|position| (1..=last_line).contains(&position.line)));
        }
    }

    #[test]
    fn escaped_text_comes_back_unchanged(value in any::<String>()) {
        let escaped: String = value.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let (yaml, plain) = (format!("k: \"{escaped}\""), format!("k={escaped}"));
        for (format, text) in [(Format::Yaml, yaml), (Format::Properties, plain)] {
            let file = parse(format, text.as_bytes(), Charset::default())?;
            prop_assert_eq!(properties(&file).next().and_then(|property| property.value.as_str()), Some(&*value));
        }
    }

    #[test]
    fn the_modes_agree_where_strict_succeeds(
        text in text_of("${¦${¦}¦}¦{¦$¦:¦\\¦a¦é"),
        value in text_of("${a}¦${é:¦}¦x"),
    ) {
        let run = |mode| resolve(&text, |key| (key == "a").then(|| value.as_str().into()), mode);
        let (strict, lenient) = (run(Mode::Strict), run(Mode::Lenient));
        prop_assert!(strict.is_err() || strict == lenient);
    }

    #[test]
    fn negation_inverts_an_expression(expression in text_of("a¦é¦ ¦!¦&¦|¦(¦)")) {
        if let Ok(result) = profile::matches(&expression, |name| name == "a") {
            prop_assert_eq!(profile::matches(&format!("!({expression})"), |name| name == "a"), Ok(!result));
        }
    }

    #[test]
    fn no_import_or_name_reaches_outside(
        import in text_of("..¦../¦.¦/¦\\¦a¦sub/¦*/¦.yml¦[.yml]¦;¦,¦optional:¦resource:¦${x:..}"),
        name in text_of("..¦.¦/¦\\¦a"),
    ) {
        let text = format!("spring.config.import: '{import}'");
        let files = [("sub/application.yml", text.as_str())];
        for names in [&[][..], &[name.as_str()]] {
            let request = Request { names, profiles: &["a"], folders: &["", "sub/"], ..Request::default() };
            if let Ok(resolved) = for_request(&Guarded(Memory(&files)), &request) {
                prop_assert_eq!(resolved.sources.len(), 1);
            }
        }
    }
}
