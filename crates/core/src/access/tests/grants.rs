//! The two ways to write a grant.

use super::*;

#[test]
fn a_grant_has_one_spelling() {
    for (typed, shown) in [
        ("administer", "administer"),
        (" write,read  profile=prod,dev app=pay ", "read,write app=pay profile=dev,prod"),
        ("read file=a/* label=main app=pay", "read app=pay label=main file=a/*"),
        ("read namespace=dev group=* data=pay*", "read namespace=dev data=pay*"),
    ] {
        let grant: Grant = typed.parse().unwrap();
        assert_eq!(grant.to_string(), shown);
        assert_eq!(shown.parse(), Ok(grant));
    }
}

#[test]
fn a_slip_never_widens_a_grant() {
    for (typed, cause) in [
        ("", "not a right"),
        ("app=pay", "not a right"),
        ("read pay", "key=name"),
        ("read app=", "key=name"),
        ("read app=pay, orders", "key=name"),
        ("read ap=pay", "`ap=` does not fit"),
        ("read profile=dev", "`profile=` does not fit"),
        ("read app=pay namespace=dev", "`namespace=` does not fit"),
        ("read app=a app=b", "twice"),
        ("administer app=pay", "no scope"),
    ] {
        let error = typed.parse::<Grant>().unwrap_err().to_string();
        assert!(error.contains(cause), "{typed}: {error}");
    }
}

#[test]
fn nacos_permissions_map_both_ways() {
    for (resource, action, text) in [
        ("dev:*:*", "rw", "read,write namespace=dev"),
        ("dev:G:config/a:b*", "r", "read namespace=dev group=G data=a:b*"),
        ("*:*:naming/*", "w", "write namespace=* service=*"),
    ] {
        let grant = Grant::from_nacos(resource, action).unwrap();
        assert_eq!(grant.to_string(), text);
        assert_eq!(grant.to_nacos(), [(resource.to_owned(), action)]);
    }
    assert_eq!(Grant::from_nacos(":*:*", "r").unwrap().to_string(), "read namespace=public");
    for resource in ["console/users", "dev", "dev:G:other/x", "a,b:*:*", "dev:G:config/a service=*"] {
        assert!(Grant::from_nacos(resource, "r").is_err(), "{resource}");
    }
}
