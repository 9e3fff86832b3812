//! Rights follow the content.

use confluo_sources::Coordinates;

use super::*;

/// Asks for `names/profiles/label`. A file is `path` if read by path, else `path:name` or `path:name:profile`, and
/// starts with `@` if it is in the store. `billing` and `pay-eu` are applications that have been served.
fn reads(caller: &Caller, request: &str, files: &[&str]) -> bool {
    let parts: Vec<Vec<&str>> = request.splitn(3, '/').map(|list| list.split(',').collect()).collect();
    let labels = parts.get(2).map_or(&["main"][..], Vec::as_slice);
    let files = files.iter().map(|file| {
        let mut fields = file.trim_start_matches('@').split(':');
        let path = fields.next().unwrap();
        let selected = fields.next().map_or(Selected::ByPath, |name| Selected::ByName { name, profile: fields.next() });
        FileRead { path, namespace: file.starts_with('@').then_some(labels[0]), selected }
    });
    let reading = Reading { names: &parts[0], profiles: &parts[1], labels, files: &files.collect::<Vec<_>>() };
    let allowed = caller.may_read(&reading, &|name| ["billing", "pay-eu"].contains(&name)).is_ok();
    let at = Coordinates::new(parts[0].join(","), parts[1].join(","), Some(labels.join(",")));
    assert!(!allowed || caller.may_ask(&at).is_ok(), "{request} is refused before its files are known");
    allowed
}

async fn check(grants: &[&str], cases: &[(bool, &str, &[&str])]) {
    let install = Install::new(Settings::default()).await;
    install.user("others", &["read app=orders", "read app=pay-test*"]).await;
    let caller = install.user("subject", grants).await;
    for (expected, request, files) in cases {
        assert_eq!(reads(&caller, request, files), *expected, "{grants:?} {request} {files:?}");
    }
}

#[tokio::test]
async fn an_application_reaches_its_own_and_the_shared_files() {
    let cases: &[(bool, &str, &[&str])] = &[
        (true, "pay/prod", &["pay-prod.yml:pay:prod", "pay.yml:pay", "application-prod.yml:application:prod"]),
        (true, "pay/default", &["config/application.yml:application", "pay/application.yml:application"]),
        (true, "pay/prod", &["pay-prod.yml", "application.yml", "pay/nginx.conf"]),
        (true, "application/default", &["application.yml:application"]),
        (false, "pay,orders/prod", &[]),
        (false, "payroll/prod", &[]),
        (false, "pay/prod", &["orders.yml"]),
        (false, "pay/prod", &["nginx.conf"]),
        (false, "pay/prod", &["pay.gateway"]),
        (false, "pay/gateway", &["pay-gateway.yml:pay:gateway"]),
        (false, "pay/prod", &["pay-gateway.yml"]),
        (false, "pay/prod", &["pay-gateway.yml:pay:gateway"]),
        (false, "pay/test", &["pay-test.yml:pay:test"]),
    ];
    check(&["read app=pay"], cases).await;
}

#[tokio::test]
async fn no_placeholder_leads_to_another_folder() {
    let cases: &[(bool, &str, &[&str])] = &[
        (false, "pay/unheard", &["unheard/application.yml:application"]),
        (false, "pay/prod", &["payroll/application.yml:application"]),
        (false, "pay/prod", &["pay-gateway/application.yml:application"]),
        (false, "pay/prod/unheard", &["unheard/application.yml:application"]),
        (false, "pay/prod", &["teams/orders/application.yml:application"]),
        (false, "pay/prod", &["billing/pay.yml:pay"]),
        (false, "pay/prod", &["unheard/application.yml"]),
        (true, "pay/prod", &["pay-prod/application.yml:application", "prod/pay.yml:pay"]),
    ];
    check(&["read app=pay"], cases).await;
}

#[tokio::test]
async fn a_wildcard_profile_stops_at_known_applications() {
    let cases: &[(bool, &str, &[&str])] = &[
        (true, "pay/asia", &["pay-asia.yml:pay:asia"]),
        (false, "pay/eu", &["pay-eu.yml:pay:eu"]),
        (false, "pay/eu-prod", &["pay-eu-prod.yml:pay:eu-prod"]),
        (false, "pay/orders", &["application.yml:application"]),
        (false, "pay/x", &["orders.yml"]),
    ];
    check(&["read app=pay profile=*"], cases).await;
}

#[tokio::test]
async fn scopes_hold_for_every_entry_and_do_not_mix() {
    let cases: &[(bool, &str, &[&str])] = &[
        (true, "pay/default", &["pay.yml:pay"]),
        (true, "pay/eu", &["pay-eu.yml:pay:eu", "shared/db.yml"]),
        (true, "pay,orders/default", &["pay/application.yml:application", "orders/application.yml:application"]),
        (false, "pay/eu,prod", &[]),
        (false, "pay/eu/main,next", &[]),
        (false, "pay,orders/eu", &[]),
        (false, "pay/eu", &["pay/application-prod.yml"]),
        (false, "pay/eu", &["prod/pay.yml"]),
    ];
    check(&["read app=pay profile=eu label=main file=shared/*", "read app=orders", "write app=*"], cases).await;
}

#[tokio::test]
async fn a_wildcard_name_does_not_get_round_a_profile_scope() {
    let cases: &[(bool, &str, &[&str])] = &[
        (true, "order-service/dev", &["order-service-dev.yml:order-service:dev"]),
        (false, "pay-prod/dev", &["pay-prod.yml:pay-prod"]),
        (false, "application-asia/dev", &["application-asia.yml:application-asia"]),
        (false, "orders-asia/dev", &["orders-asia.yml:orders-asia"]),
        (false, "pay/dev", &["pay-prod.yml"]),
    ];
    check(&["read app=* profile=dev"], cases).await;
}

#[tokio::test]
async fn a_namespace_grant_reaches_stored_files_alone() {
    let cases: &[(bool, &str, &[&str])] = &[
        (true, "pay/any/dev", &["@pay-any.yml:pay:any"]),
        (false, "pay/any/dev", &["pay-any.yml:pay:any"]),
        (false, "pay/any/dev", &["@pay.yml:pay", "@application.yml:application"]),
        (false, "pay/any/public", &["@pay.yml:pay"]),
        (false, "pay/any/dev", &[]),
    ];
    check(&["read namespace=dev data=pay*"], cases).await;
}

#[tokio::test]
async fn an_application_grant_reaches_the_same_files_by_data_id() {
    let install = Install::new(Settings::default()).await;
    let caller = install.user("pay", &["read,write app=pay label=dev", "read namespace=ops service=*"]).await;
    for (expected, right, namespace, group, data_id) in [
        (true, Right::Write, "dev", DEFAULT_GROUP, "pay-prod.yaml"),
        (true, Right::Read, "dev", DEFAULT_GROUP, "pay"),
        (true, Right::Read, "dev", DEFAULT_GROUP, "application.yml"),
        (false, Right::Write, "dev", DEFAULT_GROUP, "application.yml"),
        (false, Right::Read, "dev", DEFAULT_GROUP, "pay-gateway.yml"),
        (false, Right::Read, "dev", "OTHER", "pay.yml"),
        (false, Right::Read, "ops", DEFAULT_GROUP, "pay.yml"),
    ] {
        assert_eq!(caller.may(right, namespace, group, data_id), expected, "{right:?} {namespace} {group} {data_id}");
    }
}

#[tokio::test]
async fn the_four_rights_are_separate() {
    let install = Install::new(Settings::default()).await;
    let pay = Reading { names: &["pay"], profiles: &["prod"], labels: &["main"], files: &[] };
    for (index, (grant, expected)) in [
        ("read", [true, false, false, false, false]),
        ("write", [false, true, false, false, false]),
        ("decrypt app=pay", [false, false, true, false, false]),
        ("decrypt", [false, false, true, true, false]),
        ("administer", [true; 5]),
    ]
    .into_iter()
    .enumerate()
    {
        let caller = install.user(&format!("user{index}"), &[grant]).await;
        let powers = [
            caller.may_read(&pay, &|_| false).is_ok(),
            caller.may(Right::Write, "public", DEFAULT_GROUP, "pay.yml"),
            caller.may_reveal(&pay, &|_| false),
            caller.may_decrypt(),
            caller.is_administrator(),
        ];
        assert_eq!(powers, expected, "{grant}");
    }
}
