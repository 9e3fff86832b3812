use serde_json::{Value, json};

use super::{FORM, Reply, Web, column, start};

const PAY: &str = "serviceName=pay&groupName=G";

impl Web {
    async fn put(&self, path: &str, form: &str) -> Reply {
        self.send("PUT", path, FORM, form.to_owned()).await
    }

    async fn hosts(&self, query: &str) -> Value {
        self.get(&format!("/v1/ns/instance/list?{PAY}&{query}")).await.json()["hosts"].take()
    }
}

#[tokio::test]
async fn every_version_registers_lists_and_deregisters() {
    let (_server, admin) = start().await;
    for (path, hosts) in [
        ("/v1/ns/instance", "/hosts"),
        ("/v2/ns/instance", "/data/hosts"),
        ("/v3/client/ns/instance", "/data"),
        ("/v3/admin/ns/instance", "/data"),
    ] {
        let instance = format!("{PAY}&ip=10.0.0.1&port=80&clusterName=A");
        assert!(admin.post(path, &format!("{instance}&metadata=zone=a,tier=b")).await.text().contains("ok"));
        let list = admin.get(&format!("{path}/list?serviceName=G@@pay")).await.json();
        assert_eq!(column(list.pointer(hosts).unwrap(), "instanceId"), ["10.0.0.1#80#A#G@@pay"], "{path}");
        assert_eq!(admin.hosts("clusters=A,B").await[0]["metadata"], json!({"tier": "b", "zone": "a"}));
        assert_eq!(admin.hosts("clusters=B").await, json!([]));
        admin.delete(&format!("{path}?{instance}")).await.text();
        assert_eq!(admin.hosts("").await, json!([]));
    }
}

#[tokio::test]
async fn a_full_beat_registers_and_a_light_one_asks_for_that() {
    let (_server, admin) = start().await;
    let (beat, light) = ("/v1/ns/instance/beat", format!("{PAY}&ip=10.0.0.1&port=80"));
    let v3 = async || admin.post("/v3/client/ns/instance", &format!("{light}&heartBeat=true")).await.json();
    assert_eq!(admin.put(beat, &light).await.json()["code"], 20404);
    assert_eq!(v3().await["code"], 21003);
    let full = json!({"ip": "10.0.0.1", "port": 80, "metadata": {"preserved.heart.beat.interval": "1000"}});
    let taken = json!({"clientBeatInterval": 1000, "code": 10200, "lightBeatEnabled": true});
    assert_eq!(admin.put(beat, &format!("{PAY}&beat={full}")).await.json(), taken);
    assert_eq!(admin.put(beat, &light).await.json(), taken);
    assert_eq!(v3().await["code"], 0);
}

#[tokio::test]
async fn an_update_changes_only_what_it_names() {
    let (_server, admin) = start().await;
    let instance = format!("{PAY}&ip=10.0.0.1&port=80");
    admin.put("/v1/ns/instance", &format!("{instance}&weight=2")).await.assert_refused(404, "no instance");
    admin.post("/v1/ns/instance", &format!("{instance}&metadata=a=1,b=2")).await.text();
    admin.put("/v1/ns/instance", &format!("{instance}&enabled=false")).await.text();
    admin.put("/v3/admin/ns/instance", &format!("{instance}&weight=5")).await.text();
    let batch = "/v1/ns/instance/metadata/batch";
    assert_eq!(admin.put(batch, &format!("{PAY}&metadata=c=3")).await.json()["updated"].as_array().unwrap().len(), 1);
    admin.delete(&format!("{batch}?{PAY}&metadata=a=1")).await.json();
    assert_eq!(admin.hosts("").await, json!([]));
    let shown = admin.get(&format!("/v1/ns/instance?{instance}")).await.json();
    assert_eq!([&shown["service"], &shown["weight"]], [&json!("G@@pay"), &json!(5.0)]);
    assert_eq!(shown["metadata"], json!({"b": "2", "c": "3"}));
}

#[tokio::test]
async fn a_service_has_a_threshold_and_its_clusters_have_checks() {
    let (_server, admin) = start().await;
    admin.post("/v2/ns/service", &format!("{PAY}&protectThreshold=0.5")).await.json();
    admin.post("/v2/ns/service", PAY).await.assert_refused(400, "21007");
    assert_eq!(admin.get("/v1/ns/service/list?groupName=G").await.json(), json!({"count": 1, "doms": ["pay"]}));
    let instance = |port| format!("{PAY}&ip=10.0.0.1&port={port}&ephemeral=false");
    for port in [1, 2] {
        admin.post("/v1/ns/instance", &instance(port)).await.text();
    }
    admin.put("/v1/ns/health/instance", &format!("{}&healthy=false", instance(1))).await.text();
    let list = admin.get(&format!("/v1/ns/instance/list?{PAY}&healthyOnly=True")).await.json();
    assert_eq!([&list["reachProtectionThreshold"], &list["hosts"][0]["healthy"]], [true, true]);
    assert_eq!(admin.get("/v3/admin/ns/service/list").await.json()["data"]["pageItems"][0]["healthyInstanceCount"], 1);
    admin.put("/v1/ns/service", &format!("{PAY}&protectThreshold=0.1")).await.text();
    assert_eq!(admin.hosts("healthyOnly=true").await.as_array().unwrap().len(), 1);

    let checker = json!({"type": "HTTP", "path": "/up", "headers": "X-Key:hunter2", "expectedResponseCode": 204});
    admin.put("/v1/ns/cluster", &format!("{PAY}&clusterName=DEFAULT&healthChecker={checker}")).await.text();
    let show = format!("/v1/ns/service?{PAY}");
    assert_eq!(admin.get(&show).await.json()["clusters"][0]["healthChecker"], checker);
    assert!(!admin.user("reader", &[("public:G:naming/pay", "r")]).await.get(&show).await.text().contains("hunter2"));

    admin.delete(&show).await.assert_refused(400, "not empty");
    for port in [1, 2] {
        admin.delete(&format!("/v1/ns/instance?{}", instance(port))).await.text();
    }
    admin.delete(&show).await.text();
    admin.get(&format!("/v3/admin/ns/service?{PAY}")).await.assert_refused(404, "21008");
}

#[tokio::test]
async fn bad_parameters_are_refused_with_the_cause() {
    let (_server, admin) = start().await;
    let large = format!("port=1&metadata=k={}", "v".repeat(1024));
    for (form, cause) in [
        ("", "`port` is required"),
        ("port=x", "`port` must be a number"),
        ("port=-1", "port -1"),
        ("port=1&weight=10001", "weight 10001"),
        ("port=1&weight=inf", "weight inf"),
        ("port=1&healthy=maybe", "true or false"),
        ("port=1&metadata={", "`metadata` must be"),
        ("port=1&clusterName=a.b", "cluster"),
        ("port=1&metadata=preserved.ip.delete.timeout=10", "no timeout may be below"),
        (&large, "limit is 1024"),
    ] {
        admin.post("/v1/ns/instance", &format!("{PAY}&ip=10.0.0.1&{form}")).await.assert_refused(400, cause);
    }
    admin.post("/v1/ns/service", &format!("{PAY}&protectThreshold=2")).await.assert_refused(400, "0 to 1");
    admin
        .post("/v1/ns/service", &format!(r#"{PAY}&selector={{"type":"label"}}"#))
        .await
        .assert_refused(501, "selectors");
    let mysql = format!(r#"{PAY}&clusterName=A&healthChecker={{"type":"MYSQL"}}"#);
    admin.put("/v1/ns/cluster", &mysql).await.assert_refused(400, "TCP, HTTP or NONE");
    assert_eq!(admin.get("/v2/ns/service/list?groupName=G").await.json()["data"]["count"], 0);
}

#[tokio::test]
async fn every_route_needs_a_right_to_the_service() {
    let (_server, admin) = start().await;
    let query = format!("{PAY}&ip=10.0.0.1&port=80&healthy=true&metadata=a=b&clusterName=A");
    admin.post("/v1/ns/instance", &query).await.text();
    let reader = admin.user("reader", &[("public:G:naming/pay", "r")]).await;
    let other = admin.user("other", &[("public:G:naming/shop", "rw"), ("public:G:config/pay", "rw")]).await;
    for path in ["instance", "instance/list", "catalog/instances", "service", "service/subscribers"] {
        let path = format!("/v1/ns/{path}?{query}");
        reader.get(&path).await.json();
        other.get(&path).await.assert_refused(403, "may not read service public/G/pay");
        assert_eq!(admin.anonymous().get(&path).await.status, 403);
    }
    let changes = ["instance", "service"].into_iter().flat_map(|path| ["POST", "PUT", "DELETE"].map(|it| (it, path)));
    let puts = ["instance/beat", "instance/metadata/batch", "health/instance", "cluster"].map(|path| ("PUT", path));
    for (method, path) in changes.chain(puts) {
        reader.send(method, &format!("/v1/ns/{path}?{query}"), FORM, "").await.assert_refused(403, "may not write");
    }
    assert_eq!(other.get("/v1/ns/catalog/services").await.json()["count"], 0);
}
