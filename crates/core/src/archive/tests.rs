//! Archives as Nacos writes them, and as it does not.

use super::*;

fn zip_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn refusal(zip: &[u8]) -> String {
    read(zip).err().unwrap().to_string()
}

#[test]
fn what_is_written_reads_back() {
    let plain = Item {
        group: "010".into(),
        data_id: "支付.prod.yml".into(),
        content: "\u{feff}a: 1\r\nb: 二 ".into(),
        application: Some("pay".into()),
        ..Item::default()
    };
    let described =
        Item { kind: Some("yaml".into()), description: Some("no".into()), tags: Some("a,b".into()), ..plain.clone() };
    for (format, item) in [(Format::V1, plain), (Format::V2, described)] {
        let items = [item];
        let archive = read(&write(&items, format).unwrap()).unwrap();
        assert!(archive.items == items && archive.unrecognized.is_empty(), "{format:?}");
        assert!(read(&write(&[], format).unwrap()).unwrap().items.is_empty());
    }
}

#[test]
fn the_first_format_names_applications_by_a_respelled_key() {
    let zip =
        zip_of(&[("G/a.b.yml", b"x: 1"), (".meta.yml", b"G.a.b~yml.app=shop\r\n"), ("../../x", b"\xff"), ("top", b"")]);
    let archive = read(&zip).unwrap();
    assert_eq!(archive.items.iter().map(|item| item.application.as_deref()).collect::<Vec<_>>(), [Some("shop")]);
    assert_eq!(archive.unrecognized, ["../../x", "top"]);
}

#[test]
fn the_second_format_reports_what_has_no_partner() {
    let metadata = b"metadata:\n- appName: ''\n  dataId: '12'\n  desc: null\n  group: G\n  type: json\n\
                     - {dataId: lost, group: G, type: text}\n";
    let archive = read(&zip_of(&[("G/12", b"{}"), ("G/stray", b"x"), (".metadata.yml", metadata)])).unwrap();
    let kind = Some("json".into());
    assert!(
        archive.items
            == [Item { group: "G".into(), data_id: "12".into(), content: "{}".into(), kind, ..Item::default() }]
    );
    assert_eq!(archive.unrecognized, ["G/lost", "G/stray"]);
}

#[test]
fn an_export_that_was_unpacked_and_zipped_again_reads_the_same() {
    let applications = "\u{feff}G.a~yml.app=shop\r\n".as_bytes();
    let finder = zip_of(&[
        ("export/G/a.yml", b"x: 1"),
        ("export/.meta.yml", applications),
        ("export/G/.DS_Store", b"\xff"),
        ("__MACOSX/export/._G", b"\xff"),
    ]);
    let windows = zip_of(&[("G\\a.yml", b"x: 1"), (".meta.yml", applications)]);
    let (group, data_id, application) = ("G".into(), "a.yml".into(), Some("shop".into()));
    let wanted = [Item { group, data_id, content: "x: 1".into(), application, ..Item::default() }];
    for archive in [finder, windows].map(|zip| read(&zip).unwrap()) {
        assert!(archive.items == wanted && archive.unrecognized.is_empty(), "{:?}", archive.unrecognized);
    }
}

#[test]
fn a_bad_archive_is_refused_with_the_cause() {
    assert!(refusal(b"plain text").starts_with("not a readable zip"));
    assert_eq!(refusal(&zip_of(&[("G/gbk.txt", b"\xd6\xd0")])), "G/gbk.txt: not UTF-8 text");
    assert!(refusal(&zip_of(&[(".metadata.yml", b"metadata:\n- group: G\n")])).contains("dataId"));
}

#[test]
fn an_entry_that_declares_too_much_is_not_expanded() {
    let mut zip = zip_of(&[("G/big", b"x")]);
    let directory = zip.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    zip[directory + 24..][..4].copy_from_slice(&(MAX_EXPANDED as u32 + 1).to_le_bytes());
    assert!(matches!(read(&zip), Err(ArchiveError::TooLarge)));
}
