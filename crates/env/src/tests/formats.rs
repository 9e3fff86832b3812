//! Bytes to keys, values and origins.

use crate::Format::{Properties, Xml, Yaml};
use crate::{Charset, Format, MAX_FILE_BYTES, ParsedFile, Property, Value, check_yaml, decode, parse};

fn read(format: Format, text: impl AsRef<[u8]>) -> ParsedFile {
    parse(format, text.as_ref(), Charset::default()).expect("the file is valid")
}

/// `key=JSON@origin` for each key, with `|` between documents.
fn show(file: &ParsedFile) -> String {
    let key = |(key, property): (&str, &Property)| {
        let origin = property.position.map(|position| format!("@{position}")).unwrap_or_default();
        format!("{key}={}{origin}", serde_json::to_string(&property.value).expect("a value is JSON"))
    };
    let documents = file.documents().iter().map(|document| document.iter().map(key).collect::<Vec<_>>().join(" "));
    documents.collect::<Vec<_>>().join(" | ")
}

fn check(format: Format, table: &[(&str, &str)]) {
    for (text, expected) in table {
        assert_eq!(show(&read(format, text)), *expected, "{text:?}");
    }
}

#[track_caller]
fn check_error(format: Format, text: impl AsRef<[u8]>, line: u32, cause: &str) {
    let error = parse(format, text.as_ref(), Charset::default()).expect_err(cause);
    assert!(error.cause.contains(cause), "{error} should say {cause:?}");
    assert_eq!(error.position.map_or(0, |position| position.line), line, "{error}");
    assert!(!error.cause.contains("hunter2"), "{error} quotes a value");
}

#[test]
fn yaml_types_follow_version_1_1() {
    let typed = [
        ("YES", "true"),
        ("Off", "false"),
        ("Null", r#""""#),
        ("2_500", "2500"),
        ("+7", "7"),
        ("-0x_ff", "-255"),
        ("0b110", "6"),
        ("0755", "493"),
        ("1:02:03", "3723"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("9223372036854775808", "9223372036854775808"),
        ("-0x1000000000000000000000000000000000", "-5444517870735015415413993718908291383296"),
        ("2.50", "2.5"),
        ("3.", "3.0"),
        ("-.25", "-0.25"),
        ("2E2", "200.0"),
        ("12345678.0", "1.2345678E7"),
        ("0.0001", "1.0E-4"),
        ("2:00.25", "120.25"),
        ("-.INF", r#""-Infinity""#),
        (".NaN", r#""NaN""#),
        ("'12'", r#""12""#),
        ("!!str 12", r#""12""#),
        ("!!int '12'", "12"),
        ("!!float 12", "12.0"),
        ("!!bool oN", "true"),
        ("!!binary 'aG k='", r#""aGk=""#),
    ];
    for (text, json) in typed {
        assert_eq!(show(&read(Yaml, format!("k: {text}"))), format!("k={json}@1:4"), "{text}");
    }
    for text in ["n", "yEs", "09", "0o7", "0XF", "0x", "0_", "4.5.6", "443:80", "07:15", "1e", "-.nan", "2031-12-24"] {
        assert_eq!(show(&read(Yaml, format!("k: {text}"))), format!("k=\"{text}\"@1:4"));
    }
}

#[test]
fn yaml_keeps_the_spelling_that_typing_changed() {
    let file = read(Yaml, "[007, 1.20, off, 7, true, text, ~]");
    let written: Vec<_> = file.documents()[0].iter().map(|(_, property)| property.written.as_deref()).collect();
    assert_eq!(written, [Some("007"), Some("1.20"), Some("off"), None, None, None, None]);
}

#[test]
fn yaml_structure_becomes_flat_keys() {
    check(
        Yaml,
        &[
            ("a:\n  b: [1, {c: 2}]", "a.b[0]=1@2:7 a.b[1].c=2@2:14"),
            ("a: {'[x.y]': 1, 503: 2, no: 3, ~: 4}", "a[x.y]=1@1:14 a[503]=2@1:22 a[false]=3@1:29 a[null]=4@1:35"),
            ("a: []\nb: {}", r#"a=""@1:4 b="""#),
            ("a.b: 1\nc: 2\na: {b: 3}", "a.b=3@3:8 c=2@2:4"),
            ("1: 1\n'1': 2", "[1]=1@1:4 1=2@2:6"),
            ("a: {{ name }}", r#"a[{name=}]=""@1:13"#),
            ("- 1", "document[0]=1@1:3"),
            ("a: !!set {x}\nb: !!omap [y: 1]", r#"a[0]="x" b.y=1@2:15"#),
            ("---\n# blank\n---\na: 1\n---\n[]\n---\n{}\n---\na: 2", "a=1@4:4 |  | a=2@10:4"),
            ("m: &m {x: 1, y: 2}\nn: {<<: *m, x: 3}", "m.x=1@1:11 m.y=2@1:17 n.x=3@2:16 n.y=2@1:17"),
            ("m: &m {x: 1}\nn: {x: 3, <<: *m}", "m.x=1@1:11 n.x=3@2:8"),
            ("{x: 1, <<: [{x: 2, y: 3}, {y: 4}]}", "x=2@1:17 y=3@1:23"),
        ],
    );
}

#[test]
fn yaml_origins_are_where_the_node_starts() {
    check(
        Yaml,
        &[
            ("a:   # later\nb:", r#"a=""@1:3 b=""@2:3"#),
            ("a:\n  -  # later\n  -\n", r#"a[0]=""@2:4 a[1]=""@3:4"#),
            ("é: >- # ü\n\n  x\n", r#"é="\nx"@1:4"#),
            ("a: &n !!str 1\nb: *n", r#"a="1"@1:4 b="1"@1:4"#),
            ("a:\n  'x'", r#"a="x"@2:3"#),
        ],
    );
}

#[test]
fn yaml_errors_give_line_and_cause_but_no_value() {
    let table = [
        ("a: 1\nb: {cipher}hunter2", 2, "{cipher} value must be in quotes"),
        ("a: @hunter2@", 1, "starts with @"),
        ("a: !hunter2", 1, "starts with !"),
        ("a: *hunter2", 1, "starts with *"),
        ("a: %hunter2", 1, "in quotes"),
        ("a: \"hunter2\\q\"", 1, "unknown escape"),
        ("a: !!java.net.URL [hunter2]", 1, "tag"),
        ("a: !!int hunter2", 1, "not a valid int"),
        ("a: hunter2\nb: 1\na: hunter2", 3, "duplicate key `a`, first set on line 1"),
        ("a:\n- 200: ok", 2, "put this key in quotes"),
        ("a:\n\tb: 1", 2, "tab"),
        ("<<: {a: 1}\na: 2\na: 3", 3, "first set on line 2"),
        ("a:\u{a0}1\nb: 2", 2, "plain space"),
        ("```yaml\na: 1\n```", 1, "code fence"),
        ("a: 1\n<<: hunter2", 2, "takes a map"),
        ("a: &a [*a]", 1, "its own anchor"),
        ("a: 1\nb: \u{1b}[0m", 2, "control character"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n=======\nb: 3\n>>>>>>> main\n", 2, "merge conflict"),
    ];
    for (text, line, cause) in table {
        check_error(Yaml, text, line, cause);
    }
}

#[test]
fn the_syntax_check_allows_what_is_not_for_spring() {
    assert_eq!(check_yaml("\u{feff}rules:\n- !SHARDING\n  1: !!com.example.Bean {}\n"), Ok(()));
    for text in ["a: 1\nb: @x@", "a: 1\nb: *unknown", "a: 1\nb: \0"] {
        assert_eq!(check_yaml(text).unwrap_err().position.unwrap().line, 2, "{text}");
    }
}

#[test]
fn limits_stop_files_that_explode() {
    let levels = (1..30).map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}]\n", level - 1));
    check_error(Yaml, format!("l0: &l0 x\n{}", levels.collect::<String>()), 18, "aliases expand");
    let long = "x".repeat(1 << 20);
    check_error(Yaml, format!("a: &a {long}\nb: [{}]", "*a,".repeat(70)), 1, "more than 64 MiB");
    check_error(Properties, format!("{long}[]={}", "x,".repeat(70)), 1, "more than 64 MiB");
    check_error(Yaml, "[".repeat(100_000), 1, "nested more than 50");
    check_error(Yaml, "- ".repeat(100_000), 1, "nested more than 50");
    let chain = (1..60).map(|level| format!("l{level}: &l{level} [*l{}]\n", level - 1));
    check_error(Yaml, format!("l0: &l0 x\n{}", chain.collect::<String>()), 51, "nested more than 50");
    check_error(Yaml, format!("? {long}\n: 1"), 1, "a key of more than");
    check_error(Properties, "a=1\n#---\n".repeat(10_001), 20_001, "documents");
    check_error(Xml, vec![b' '; MAX_FILE_BYTES + 1], 0, "larger than 16 MiB");
}

#[test]
fn a_file_of_five_megabytes_is_read() {
    let text: String = (0..25_000).map(|index| format!("k{index}: {}\n", "v".repeat(200))).collect();
    assert_eq!(read(Yaml, text).documents()[0].len(), 25_000);
}

#[test]
fn properties_have_escapes_lists_and_documents() {
    check(
        Properties,
        &[
            ("a=1\n  b :  2 \nc 3\n", r#"a="1"@1:3 b="2 "@2:8 c="3"@3:3"#),
            ("a\\:b=x\\\n    y\\tz\n", r#"a:b="xy\tz"@1:5"#),
            ("a=\\ud83c\\udf0d\\u4e2d 文\n", r#"a="🌍中 文"@1:3"#),
            ("a=\nb=", r#"a=""@2:0 b=""@3:3"#),
            ("l[]=p, q\\,r\nm=p,q", r#"l[0]="p"@1:5 l[1]="q,r"@1:8 m="p,q"@2:3"#),
            ("a=1\nb=2\na=3\n=4", r#"a="3"@3:3 b="2"@2:3"#),
            ("# not continued \\\na=1", r#"a="1"@2:3"#),
            ("a=1\n#---\na=2\n!--- \na=3", r#"a="1"@1:3 | a="2"@3:3 | a="3"@5:3"#),
            ("a=1\n# note\n#---\nb=2", r#"a="1"@1:3 b="2"@4:3"#),
            ("a=1\n#---\n! note\nb=2", r#"a="1"@1:3 b="2"@4:3"#),
            ("a=1\n #---\n\n#----\nb=2", r#"a="1"@1:3 b="2"@5:3"#),
        ],
    );
    check_error(Properties, "a=1\nb=C:\\users\\hunter2", 2, "four hex digits");
    check_error(Properties, "a=\\ud83c", 1, "surrogate");
}

#[test]
fn xml_has_entries_and_no_entities() {
    let text = "<!DOCTYPE properties SYSTEM 'properties.dtd'><properties><comment>c</comment>\
                <entry key='b'> x &lt; <![CDATA[<y>]]></entry><entry key='a'/></properties>";
    check(Xml, &[(text, r#"b=" x < <y>" a="""#)]);
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><properties><entry key='a'>\xe9</entry></properties>";
    assert_eq!(show(&read(Xml, latin)), r#"a="é""#);
    let table = [
        ("<!DOCTYPE p [\n<!ENTITY e SYSTEM 'secret.txt'>]><properties/>", 2, "entities may not"),
        ("<project/>", 1, "root element"),
        ("<properties>\n<entry>hunter2</entry></properties>", 2, "attribute `key`"),
        ("<properties>\n<entry key='a'>&hunter2;</entry></properties>", 2, "&amp;"),
        ("<properties>\n<entry key='a'><hunter2/></entry></properties>", 2, "&lt;"),
        ("<properties>", 0, "ends too early"),
    ];
    for (text, line, cause) in table {
        check_error(Xml, text, line, cause);
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let samples = [
        (Yaml, "name: 商店\nnote: |\n  one\n  two\nlist:\n  -\n  - é\n"),
        (Properties, "name=商店\nnote=one\\\n  two\n#---\nempty=\n"),
        (Xml, "<properties>\n<entry key='name'>商\n店</entry>\n</properties>\n"),
    ];
    for (format, text) in samples {
        let marked = format!("\u{feff}{text}");
        let variants = [
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into_bytes(),
        ];
        for bytes in variants {
            assert_eq!(show(&read(format, bytes)), show(&read(format, text)));
        }
    }
}

#[test]
fn the_charset_is_a_setting_and_never_a_guess() {
    check_error(Properties, b"a=1\r\nb=caf\xe9\n", 2, "confluo.charset");
    check_error(Properties, b"a\0=\x001\0", 1, "UTF-16 without a byte order mark");
    let charset = |label: &str| serde_json::from_value::<Charset>(label.into());
    assert_eq!(decode(b"caf\xe9", charset("Latin-1").unwrap()).unwrap(), "café");
    assert_eq!(decode(b"\xd6\xd0", charset("gbk").unwrap()).unwrap(), "中");
    assert_eq!(decode("\u{feff}中".as_bytes(), charset("gbk").unwrap()).unwrap(), "中");
    assert!(charset("morse").unwrap_err().to_string().contains("unknown charset `morse`"));
}

#[test]
fn a_copy_replaces_values_and_debug_shows_none() {
    let file = read(Yaml, "a: '{cipher}00'\nb: 2\nc: 3\n");
    let copy = file.with_values(|_, key, _| Ok::<_, ()>((key == "a").then(|| Property::new("hunter2", None)))).unwrap();
    assert_eq!(show(&copy), r#"a="hunter2" b=2@2:4 c=3@3:4"#);
    assert!(!format!("{copy:?}").contains("hunter2"));

    let mut document = file.documents()[0].clone();
    assert_eq!(document.remove("a").unwrap().value, Value::from("{cipher}00"));
    assert_eq!(document.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["b", "c"]);
}
