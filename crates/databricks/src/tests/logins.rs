use serde_json::{Value, json};
use skidway_warehouse::Warehouse;

use super::mock::*;

fn oauth() -> Value {
    json!({"token": null, "client_id": "id", "client_secret": "dose-secret"})
}

fn grant(request: &Request, seconds: u32) -> Option<Reply> {
    let grant = json!({"access_token": format!("t{}", request.repeats), "expires_in": seconds});
    request.is("POST", "/oidc/v1/token").then_some((200, grant))
}

fn bearers(mock: &Mock) -> Vec<String> {
    let posts = mock.requests("POST", "/statements");
    posts.iter().map(|it| it.headers["authorization"].replace("Bearer ", "")).collect()
}

#[test]
fn an_oauth_token_is_kept_until_it_is_refused() {
    let mock = Mock::start(|request| {
        let expired = (403, json!({"message": "Invalid access token."}));
        grant(request, 3600).or((request.repeats == 2).then_some(expired))
    });
    let warehouse = mock.warehouse(oauth());
    (0..3).try_for_each(|_| insert(&mut *warehouse.connect(&purpose())?)).unwrap();
    assert_eq!(bearers(&mock), ["t0", "t0", "t0", "t1"]);

    let login = &mock.requests("POST", "/oidc")[0];
    assert_eq!(login.body, b"grant_type=client_credentials&scope=all-apis");
    assert_eq!(login.headers["authorization"], "Basic aWQ6ZG9zZS1zZWNyZXQ=");
}

#[test]
fn an_oauth_token_is_not_used_after_its_time() {
    let mock = Mock::start(|request| grant(request, 0));
    let mut session = mock.warehouse(oauth()).connect(&purpose()).unwrap();
    (0..2).try_for_each(|_| insert(&mut *session)).unwrap();
    assert_eq!(bearers(&mock), ["t1", "t2"]);
}

#[test]
fn a_bad_login_says_what_to_check_and_not_the_secret() {
    let mock = Mock::start(|_| Some((401, json!({"error": "invalid_client"}))));
    for (settings, key) in [(oauth(), "client_secret"), (json!({"token": "a\n-secret"}), "token")] {
        let fault = mock.warehouse(settings).connect(&purpose()).err().unwrap();
        assert_eq!(fault.code, "databricks_login");
        assert!(fault.fix.contains(key) && !format!("{fault:?}").contains("-secret"), "{fault}");
    }
}
