//! `get`, `put`, `delete`, `history`, `diff`, `backup` and `restore`.

use super::Operator;
use crate::support::Home;

#[test]
fn a_change_can_be_previewed_guarded_and_taken_back() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let first = operator.put("pay.yml", "workers: 4\n", "--if-revision 0");
    home.write("pay.yml", "workers: 0\n");
    assert!(operator.exits(1, "diff pay.yml").contains("-workers: 4\n+workers: 0\n"));
    let second = operator.put("pay.yml", "workers: 0\n", &format!("--if-revision {first}"));
    assert_eq!(operator.ok("diff pay.yml"), "");
    operator.exits(6, &format!("put pay.yml --if-revision {first}"));
    assert!(operator.exits(1, &format!("diff pay.yml --from {first} --to {second}")).contains("+workers: 0"));

    operator.ok("delete pay.yml");
    operator.exits(5, "get pay.yml");
    operator.exits(5, "delete pay.yml");
    let history = operator.json("history pay.yml");
    assert_eq!([0, 1, 2].map(|index| &history[index]["operation"]), ["delete", "update", "create"]);
    assert_eq!(history[0]["author"], "admin");
    let old = operator.ok(&format!("get pay.yml --revision {first}"));
    assert_eq!(operator.run(&["put", "-", "--as", "pay.yml"], &[], &old).0, 0);
    assert_eq!(operator.ok("get pay.yml"), "workers: 4\n");
}

#[test]
fn several_files_are_one_commit_or_none() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    home.write("a.yml", "a: 1\n");
    home.write("b.yml", "b: 1\nc: [\n");
    assert!(operator.exits(2, "put a.yml b.yml").contains("b.yml"));
    assert!(operator.exits(2, "put a.yml missing.yml").contains("missing.yml"));
    assert!(operator.exits(2, "put a.yml ./a.yml").contains("would both be a.yml"));
    operator.exits(5, "get a.yml");

    home.write("b.yml", "b: 1\n");
    let revision = &operator.json("put a.yml b.yml -n dev -g G")["revision"];
    let listed = operator.json("get *.yml -n dev");
    assert_eq!([&listed[0]["revision"], &listed[1]["revision"]], [revision; 2]);
}

#[test]
fn a_file_is_stored_as_utf8_however_it_was_saved() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let text = "name: 中\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let gbk = b"name: \xd6\xd0\r\n";
    for (bytes, options) in [(format!("\u{feff}{text}").as_bytes(), ""), (&utf16, ""), (gbk, "--charset GBK")] {
        home.write("a.yml", bytes);
        operator.ok(&format!("put a.yml {options}"));
        assert_eq!(operator.ok("get a.yml"), text);
    }
    let refusal = operator.exits(2, "put a.yml");
    assert!(refusal.contains("a.yml:1:") && refusal.contains("--charset"), "{refusal}");
}

#[test]
fn a_gray_release_leaves_the_formal_one_alone() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    operator.put("pay.yml", "v: 1\n", "");
    operator.put("pay.yml", "v: 2\n", "--beta 192.0.2.7");
    assert_eq!([operator.ok("get pay.yml"), operator.ok("get pay.yml --gray beta")], ["v: 1\n", "v: 2\n"]);
    assert!(operator.exits(2, "put pay.yml --beta 192.0.2.0/24").contains("invalid IP address"));
    operator.ok("delete pay.yml --gray beta");
    operator.exits(5, "get pay.yml --gray beta");
    assert_eq!(operator.ok("get pay.yml"), "v: 1\n");
}

#[test]
fn a_backup_of_a_running_server_starts_another() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    operator.put("pay.yml", "v: 1\n", "");
    let password = operator.add_user("pay", "read app=pay");
    operator.ok("backup saved");
    operator.exits(6, "backup saved");
    operator.exits(6, "restore saved");
    assert!(operator.exits(2, "restore pay.yml --data-dir elsewhere").contains("not a Confluo backup"));
    operator.ok("restore saved --data-dir copy");

    let other = Home::new();
    let copy = Operator::new(&other, &["--data-dir", home.path("copy").to_str().unwrap()]);
    assert_eq!(copy.as_user("pay", &password, "get pay.yml"), (0, "v: 1\n".into()));
}

#[test]
fn a_quota_from_the_settings_refuses_the_whole_commit() {
    let home = Home::new();
    let quota = ["namespace=*", "max-count=1", "max-size=1KB"].map(|field| format!("--confluo.quotas[0].{field}"));
    let operator = Operator::new(&home, &quota.each_ref().map(String::as_str));
    home.write("a", "x").write("b", "x").write("large", "x".repeat(1025));
    assert!(operator.exits(6, "put a b").contains("at most 1 configurations"));
    assert!(operator.exits(2, "put large").contains("1024 bytes"));
    operator.exits(5, "get a");
    operator.ok("put a");
}

#[test]
fn a_broken_file_in_a_mount_is_counted_and_the_rest_is_served() {
    let home = Home::new();
    home.write("mounted/good.yml", "v: 1\n").write("mounted/broken.yml", "v: [\n");
    let mount = format!("--confluo.mounts.files.native.search-locations={}", home.path("mounted").display());
    let operator = Operator::new(&home, &[&mount]);
    assert_eq!(operator.ok("get good.yml -n files"), "v: 1\n");
    assert!(operator.exits(6, "put mounted/good.yml -n files").contains("read-only"));
    let metrics = operator.server.admin("/metrics").text;
    assert!(metrics.contains("confluo_nacos_held_files 1\n") && metrics.contains("confluo_nacos_stale_mounts 0\n"));
}
