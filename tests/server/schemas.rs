//! A version that does not fit its schema reaches nobody.

use crate::support::{Home, assert_contains};

const SCHEMA: &str = r#"{"properties": {"workers": {"type": "integer", "minimum": 1}}}"#;

#[test]
fn a_shared_file_holds_back_only_those_whose_schema_it_breaks() {
    for source in [["--git", "repo"], ["--dir", "repo"]] {
        let home = Home::new();
        home.commit(&[("application.properties", "workers=8"), (".confluo/shop.schema.json", SCHEMA)]);
        let mut server = home.serve(&source);
        assert_eq!(server.get("/shop/prod").value("workers"), "8");
        home.commit(&[("application.properties", "workers=0")]);
        assert_eq!(server.get("/cart/prod").value("workers"), "0");
        for _ in 0..2 {
            let shop = server.get("/shop/prod");
            assert_eq!(shop.value("workers"), "8");
            assert_contains(
                shop.header("x-confluo-held").unwrap(),
                "application.properties:1:9: `workers` is less than",
            );
            server.crash(&source);
        }
        assert_eq!(server.get("/shop/prod/main/.confluo/shop.schema.json").status, 404);
    }
}

#[test]
fn a_bad_schema_or_policy_is_held_back_with_its_line() {
    for (rule, text) in [("shop.schema.json", "{\n\"minimum\": \"one\"}"), ("rollout.yml", "shop:\n  bkae: 1s")] {
        let home = Home::new();
        let good = home.commit(&[("shop.yml", "workers: 8")]);
        let server = home.serve(&["--git", "repo"]);
        server.get("/shop/default");
        home.commit(&[(&format!(".confluo/{rule}"), text), ("shop.yml", "workers: 9")]);
        assert_eq!(server.get("/shop/default").version(), good);
        assert_contains(&server.cli(&["status"]).out, &format!("{rule}:2:"));
    }
}

#[test]
fn the_store_refuses_a_write_that_breaks_an_exported_schema() {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct Pool {
        #[schemars(range(min = 1))]
        max_size: u32,
        timeout: std::time::Duration,
    }
    let home = Home::new();
    let server = home.serve(&[]);
    home.write("shop.schema.json", confluo_client::schema::<Pool>("db.pool").to_string());
    server.cli(&["put", "--group", ".confluo", "shop.schema.json"]).ok();
    let put = |text: &str| {
        home.write("shop.yml", text);
        server.cli(&["put", "shop.yml"])
    };
    assert_contains(&put("db.pool: {max-size: 4}").error, "`db.pool.timeout` is required");
    put("db.pool: {max-size: 4, timeout: 5s}").ok();
    assert_contains(&put("db.pool: {max-size: 0, timeout: 5s}").error, "shop.yml:1:21");
    assert_eq!(server.get("/shop/default").value("db.pool.max-size"), 4);
}
