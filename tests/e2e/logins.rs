//! TLS to MySQL, a rotated password, and RDS's IAM login.

use std::fs;

use anyhow::{Result, anyhow, ensure};
use skidway_config::Config;
use skidway_mysql::Source;
use skidway_tests::certificates::Authority;
use skidway_tests::proxy::Proxy;
use skidway_tests::{iam_login, mysql};

use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};
use crate::workload;

pub fn register(suite: &mut Suite) {
    add!(suite, Servers::OwnMysql(&[]), [each_ssl_mode_checks_what_mysqls_own_does]);
    add!(suite, Servers::OwnMysql(&[]), [a_password_file_that_is_being_replaced_is_waited_for]);
    add!(suite, Servers::OwnMysql(&[]), [the_binlogs_own_connection_logs_in_as_the_others_do]);
    add!(suite, Servers::Shared, [an_iam_token_is_sent_inside_tls]);
}

fn each_ssl_mode_checks_what_mysqls_own_does(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    let directory = scenario.directory.clone();
    let authority = Authority::new(&directory)?;
    let (server, _) = (authority.issue("server", "server")?, authority.issue("client", "client")?);
    fs::create_dir(directory.join("other"))?;
    Authority::new(&directory.join("other"))?;
    let (server, ca) = (server.display(), directory.join("ca.crt"));
    scenario.sql(&format!(
        "SET GLOBAL ssl_ca = '{}', GLOBAL ssl_cert = '{server}', GLOBAL ssl_key = '{server}';
         ALTER INSTANCE RELOAD TLS; ALTER USER {} REQUIRE SSL",
        ca.display(),
        mysql::USER,
    ))?;

    // The certificate is for 127.0.0.1 alone.
    const TRUST: &str = "tls: { ca_file: ca.crt }";
    let identity = &format!("ssl_mode: VERIFY_IDENTITY, {TRUST}");
    for (host, keys, refusal) in [
        ("127.0.0.1", "", None),
        ("127.0.0.1", "ssl_mode: DISABLED", Some("mysql_login_refused")),
        ("localhost", TRUST, None),
        ("127.0.0.1", "tls: { ca_file: other/ca.crt }", Some("verify failed")),
        ("127.0.0.1", "tls: { ca_file: password.txt }", Some("ca_file has no certificate")),
        ("127.0.0.1", identity, None),
        ("localhost", identity, Some("mismatch")),
        ("127.0.0.1", "tls: { cert_file: client.crt, key_file: server.key }", Some("not the key")),
    ] {
        scenario.configure(|settings| {
            (settings.mysql_host, settings.mysql_keys) = (host, keys.into())
        })?;
        scenario.command(&["plan"])?.exited(refusal.is_some().into())?.says(refusal.as_slice())?;
    }
    let (port, without_tls) = (scenario.mysql.port, Proxy::start(scenario.mysql.port)?);
    scenario.configure(|settings| {
        (settings.mysql_port, settings.mysql_keys) =
            (without_tls.port, "ssl_mode: REQUIRED".into());
    })?;
    scenario.command(&["plan"])?.exited(1)?.says(&["offers no TLS"])?;

    scenario.sql(&format!("ALTER USER {} REQUIRE SUBJECT '/CN=client'", mysql::USER))?;
    let own = "tls: { ca_file: ca.crt, cert_file: client.crt, key_file: client.key }";
    scenario
        .configure(|settings| (settings.mysql_port, settings.mysql_keys) = (port, own.into()))?;
    // A running extractor takes up files that are mended.
    fs::write(directory.join("client.crt"), "")?;
    let service = scenario.start("run")?;
    scenario.wait_for_log(&service, "cert_file has no certificate")?;
    fs::copy(directory.join("client.pem"), directory.join("client.crt"))?;
    scenario.converge()?;
    workload::change_items(scenario, 1)?;
    scenario.finish(&[&service])
}

fn a_password_file_that_is_being_replaced_is_waited_for(scenario: &mut Scenario) -> Result<()> {
    workload::create_items(scenario, 10)?;
    let service = scenario.start("run")?;
    scenario.converge()?;

    let file = scenario.directory.join("password.txt");
    fs::remove_file(&file)?;
    scenario.sql(&format!("ALTER USER {} IDENTIFIED BY 'rotated'", mysql::USER))?;
    let stream = "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'";
    scenario.sql(&format!("KILL {}", scenario.session()?.value::<u64>(stream)?))?;
    scenario.wait_for_log(&service, "secret_missing")?;

    let whole = file.with_extension("new");
    fs::write(&whole, "rotated")?;
    fs::rename(whole, file)?;
    workload::change_items(scenario, 1)?;
    scenario.finish(&[&service])
}

/// From inside, as a service has always just logged in on another connection, which leaves the
/// password in the server's cache and has already refused a wrong certificate.
fn the_binlogs_own_connection_logs_in_as_the_others_do(scenario: &mut Scenario) -> Result<()> {
    let (directory, runtime) = (scenario.directory.clone(), tokio::runtime::Runtime::new()?);
    fs::create_dir(directory.join("other"))?;
    let server = Authority::new(&directory)?.issue("server", "server")?;
    let impostor = Authority::new(&directory.join("other"))?.issue("server", "server")?;
    let serve = |scenario: &Scenario, file: &std::path::Path| {
        let (ca, file) = (file.with_file_name("ca.crt"), file.display());
        scenario.sql(&format!(
            "SET GLOBAL ssl_ca = '{}', GLOBAL ssl_cert = '{file}', GLOBAL ssl_key = '{file}';
             ALTER INSTANCE RELOAD TLS",
            ca.display()
        ))
    };
    let logins = |scenario: &Scenario| {
        let user = mysql::USER;
        let sql =
            format!("SELECT total_connections FROM performance_schema.users WHERE user = '{user}'");
        scenario.session()?.value::<u64>(&sql)
    };
    const TRUST: &str = "tls: { ca_file: ca.crt }";
    for (keys, then_serves, refusal) in [
        ("ssl_mode: DISABLED", &server, None),
        ("ssl_mode: REQUIRED", &impostor, None),
        (TRUST, &server, None),
        (TRUST, &impostor, Some("mysql_tls")),
    ] {
        serve(scenario, &server)?;
        scenario.configure(|settings| settings.mysql_keys = keys.into())?;
        let config = Config::load(&scenario.config_path()).map_err(|it| anyhow!("{it:?}"))?;
        let source = Source::new(&config.sources["main"].mysql);
        let head = runtime.block_on(source.head())?;
        serve(scenario, then_serves)?;
        scenario.sql("FLUSH PRIVILEGES")?;
        let before = logins(scenario)?;
        let opened = runtime.block_on(source.stream(&head.bookmark));
        assert_eq!(opened.err().map(|fault| fault.code), refusal, "{keys}");
        assert_eq!(logins(scenario)? == before, refusal.is_some(), "{keys}");
    }
    Ok(())
}

fn an_iam_token_is_sent_inside_tls(scenario: &mut Scenario) -> Result<()> {
    let (port, passwords) =
        iam_login::start(&Authority::new(&scenario.directory)?.issue("rds", "rds")?)?;
    scenario.environment.extend([
        ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    scenario.configure(|settings| {
        (settings.mysql_port, settings.mysql_keys) = (port, "auth: rds_iam".into())
    })?;
    let outcome = scenario.command(&["plan"])?.exited(1)?.says(&["mysql_login_refused"])?;
    let token = passwords.try_recv()?;
    let start = format!("127.0.0.1:{port}/?Action=connect&DBUser={}&", mysql::USER);
    ensure!(token.starts_with(&start) && token.contains("%2Feu-west-1%2Frds-db%2F"), "{token}");
    ensure!(!outcome.stderr.contains("X-Amz"));
    Ok(())
}
