//! `user`, `audit`, and signing in.

use super::Operator;
use crate::support::Home;

#[test]
fn a_user_can_do_what_was_granted_and_no_more() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    operator.put("pay.yml", "v: 1\n", "");
    operator.put("orders.yml", "v: 1\n", "");
    let password = operator.add_user("pay", "read app=pay");
    let pay = |line: &str| operator.as_user("pay", &password, line);
    assert_eq!(pay("get pay.yml").0, 0);
    for line in
        ["get orders.yml", "get unknown.yml", "history orders.yml", "put pay.yml", "delete pay.yml", "user list"]
    {
        assert_eq!(pay(line).0, 4, "{line}");
    }
    let listed = pay("get").1;
    assert!(listed.contains("pay.yml") && !listed.contains("orders.yml"));
    assert_eq!(pay("export own.zip").0, 0);
    assert_eq!(operator.json("import nacos own.zip -n copy")["configurations"]["created"], 1);

    assert_eq!(operator.run(&["user", "role", "grant", "writers", "write app=pay"], &[], "").0, 0);
    operator.ok("user join pay writers");
    assert_eq!([pay("put pay.yml orders.yml").0, pay("put pay.yml").0], [4, 0]);
    operator.ok("user role delete writers");
    assert_eq!(pay("put pay.yml").0, 4);
}

#[test]
fn a_new_password_ends_the_old_one() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let old = operator.add_user("pay", "read");
    let set = |input| operator.run(&["user", "passwd", "pay", "--password-stdin"], &[], input).0;
    assert_eq!(operator.as_user("pay", &old, "get").0, 0);
    assert_eq!([set("short\n"), set("a: longer 密码\r\n")], [2, 0]);
    assert_eq!(operator.as_user("pay", "a: longer 密码", "get").0, 0);
    let (code, message) = operator.as_user("pay", &old, "get");
    assert!(code == 4 && message.contains("CONFLUO_PASSWORD"), "{message}");
}

#[test]
fn slips_are_refused_with_what_to_do() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    assert!(operator.exits(6, "user leave admin ROLE_ADMIN").contains("last administrator"));
    assert!(operator.exits(6, "user add admin").contains("already exists"));
    assert!(operator.exits(2, "user grant admin reed").contains("not a right"));
    assert!(operator.exits(5, "user revoke admin read").contains("no grant"));
    assert!(operator.exits(4, "get --data-dir elsewhere").contains("--data-dir"));
    assert!(!operator.exits(2, "get --server http://admin:hunter2@127.0.0.1").contains("hunter2"));
}

#[test]
fn the_trail_names_every_change_and_holds_no_secret() {
    let home = Home::new();
    let operator = Operator::new(&home, &[]);
    let password = operator.add_user("pay", "write app=pay");
    home.write("pay.yml", "key: hunter2\n");
    assert_eq!(operator.as_user("pay", &password, "put pay.yml").0, 0);
    let trail = operator.ok("audit");
    assert!(
        trail.contains("give `write app=pay` to user pay") && !trail.contains("hunter2") && !trail.contains(&password)
    );
    let entries = operator.json("audit --by pay --action config");
    assert_eq!(entries.as_array().unwrap().len(), 1);
    assert_eq!(entries[0]["address"], "127.0.0.1");
    assert!(entries[0]["detail"].as_str().unwrap().contains("pay.yml"));
}
