//! The client against the harness's registry.

use serde_json::json;
use sluicebox_harness::proxy::HttpProxy;
use sluicebox_harness::{SchemaRegistry, block_on, runtime, wait_until};
use sluicebox_record::{Health, Impact};
use sluicebox_schema_registry::{Registry, RegistryOptions};

fn client(url: String, health: &Health) -> Registry {
    Registry::new(RegistryOptions { url, ..RegistryOptions::default() }, health).unwrap()
}

#[test]
fn a_schema_is_fetched_by_its_id_once() {
    let server = SchemaRegistry::start();
    let references = json!([{"name": "a.proto", "subject": "a", "version": 3}]);
    let id = server.add("b", json!({"schema": "text", "schemaType": "PROTOBUF", "references": references}));
    let proxy = HttpProxy::start(&server.url());
    let registry = client(proxy.url(), &Health::new("test"));
    for _ in 0..3 {
        let schema = block_on(registry.schema(id)).unwrap().unwrap();
        assert_eq!((&*schema.text, &*schema.kind, schema.references[0].version), ("text", "PROTOBUF", 3));
    }
    assert_eq!(proxy.requests(|_| true).len(), 1);
    assert_eq!((block_on(registry.schema(id + 1)), block_on(registry.latest("none"))), (Ok(None), Ok(None)));
}

#[test]
fn a_wrong_url_is_an_outage_until_nobody_waits() {
    let (server, health) = (SchemaRegistry::start(), Health::new("test"));
    let registry = client(format!("{}/elsewhere", server.url()), &health);
    let call = runtime().spawn(async move { registry.latest("a").await });
    wait_until("it is reported", || health.impact() == Some(Impact::Halt));
    assert!(health.problems()[0].contains("check `url`"));
    call.abort();
    wait_until("the report ends", || health.impact().is_none());
}
