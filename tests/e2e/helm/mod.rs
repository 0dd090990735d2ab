//! The chart: on a real API server, as real processes, and under promtool.

mod cluster;
mod pods;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde_json::{Map, Value, json};
use skidway_tests::api::Api;
use skidway_tests::process::{self, Outcome, Process};
use skidway_tests::warehouse::Warehouse;
use skidway_tests::{mysql, oracle, paths};

use self::cluster::{Cluster, kubectl};
use crate::scenario::Scenario;
use crate::suite::{Servers, Suite, add};

const PROMTOOL: &str = "promtool/promtool";

pub fn register(suite: &mut Suite) {
    add!(
        suite,
        Servers::Shared,
        [
            six_sources_install_as_restricted_pods_and_deliver,
            mistakes_in_values_are_named,
            a_change_restarts_only_the_pods_that_it_is_about,
            promtool_passes_the_alerts_and_the_dashboard,
        ]
    );
}

fn in_chart(file: &str) -> String {
    paths::checkout().join("deploy/helm").join(file).display().to_string()
}

fn helm(scenario: &Scenario, arguments: &[&str]) -> Result<Outcome> {
    scenario.tool("kubernetes/bin/helm", arguments)
}

fn render(scenario: &Scenario, options: &[&str]) -> Result<Outcome> {
    let values = in_chart("ci/six-sources-values.yaml");
    helm(scenario, &[&["template", "hms", &in_chart(""), "--values", &values], options].concat())
}

fn rendered_objects(scenario: &Scenario, options: &[&str]) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(&render(scenario, options)?.exited(0)?.stdout)?)
}

fn six_sources_install_as_restricted_pods_and_deliver(scenario: &mut Scenario) -> Result<()> {
    let (chart, example) = (in_chart(""), in_chart("ci/six-sources-values.yaml"));
    helm(scenario, &["lint", &chart])?.exited(0)?;
    helm(scenario, &["lint", "--strict", &chart, "--values", &example])?.exited(0)?;
    let cluster = Cluster::start(scenario)?;
    helm(scenario, &["install", "hms", &chart, "--values", &example])?.exited(0)?;
    for (kind, count) in
        [("statefulset", 7), ("deployment", 1), ("networkpolicy", 1), ("servicemonitor", 1)]
    {
        assert_eq!(cluster.list(kind, "hms")?.len(), count, "{kind}");
    }
    // A workload that breaks the level only draws a warning, which Helm ignores.
    for (escalates, exit_code) in [(false, 0), (true, 1)] {
        let option =
            format!("--set=extractor.securityContext.allowPrivilegeEscalation={escalates}");
        let rendered = render(
            scenario,
            &[
                "--set=fullnameOverride=trial",
                "--set=serviceAccount.name=hms-skidway",
                "--set=serviceAccount.create=false",
                &option,
            ],
        )?;
        fs::write(scenario.directory.join("all.yaml"), rendered.exited(0)?.stdout)?;
        let outcome =
            kubectl(scenario, "create --dry-run=server --warnings-as-errors --filename all.yaml")?;
        assert_eq!(outcome.exited(exit_code)?.stderr.contains("restricted"), escalates);
    }

    let databases = Vec::from_iter((0..6).map(|number| format!("{}_{number}", scenario.name)));
    let mut sources = Map::new();
    for (number, database) in databases.iter().enumerate() {
        scenario.sql(&format!("CREATE DATABASE {database}; CREATE TABLE {database}.t (id INT PRIMARY KEY) SELECT {number} AS id"))?;
        kubectl(
            scenario,
            &format!("create secret generic mysql-{number} --from-file=password.txt"),
        )?
        .exited(0)?;
        let password = json!({"file": format!("/secrets/mysql-{number}/password.txt")});
        let mysql = json!({"host": "127.0.0.1", "port": scenario.mysql.port, "user": mysql::USER, "password": password});
        let source = json!({"mysql": mysql, "tables": [format!("{database}.*")], "backfill": {"chunk_rows": 1_000_001}});
        sources.insert(format!("Server_{number}"), source);
    }
    let local = json!({"duckdb": {"path": "/data/warehouse.duckdb"}, "flush_every": "200ms"});
    let config = json!({"kafka": {"brokers": scenario.kafka.address}, "sources": sources, "destinations": {"local": local}});
    let values = json!({"image": {"repository": "skidway"}, "config": config});
    fs::write(scenario.directory.join("values.json"), values.to_string())?;
    helm(scenario, &["install", &scenario.name, &chart, "--values", "values.json"])?.exited(0)?;

    fs::write(
        scenario.directory.join("hook.yaml"),
        helm(scenario, &["get", "hooks", &scenario.name])?.stdout,
    )?;
    let hook = kubectl(scenario, "create --filename hook.yaml --output json")?.exited(0)?;
    let hook: Value = serde_json::from_str(&hook.stdout)?;
    pods::start(&cluster, &hook["spec"], &scenario.directory.join("check"))?
        .finish()?
        .exited(0)?
        .says(&["Server_5: ok"])?;

    let (mut services, mut metrics) = (Vec::new(), String::new());
    for set in cluster.list("statefulset", &scenario.name)? {
        let (pod, name) = (
            &set["spec"]["template"]["spec"],
            set["metadata"]["name"].as_str().context("no name")?,
        );
        let process = pods::start(&cluster, pod, &scenario.directory.join(name))?;
        let (api, container) = (Api::of(&process)?, &pod["containers"][0]);
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            api.text(container[probe]["httpGet"]["path"].as_str().context(probe)?)?;
        }
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
        let secrets = pod["volumes"].to_string().matches("secretName").count();
        assert_eq!(secrets, usize::from(name.contains("extractor")), "{name} has another's secret");
        services.push((process, api));
    }
    let mut expected = Vec::new();
    for database in &databases {
        scenario.sql(&format!("INSERT {database}.t VALUES (10)"))?;
        expected.extend(oracle::read_database(&mut scenario.session()?, database)?);
    }
    let file = scenario
        .directory
        .join(format!("{}-skidway-sink-local/data/warehouse.duckdb", scenario.name));
    scenario
        .wait_until("the data arrives", || oracle::compare(&expected, &Warehouse::read(&file)?))?;
    scenario.wait_until("every metric that the chart names is served", || {
        metrics = services.iter().map(|(_, api)| api.text("/metrics")).collect::<Result<_>>()?;
        ensure_metrics_exist(&metrics)
    })?;
    for (_, api) in [&services[0], &services[6]] {
        lint_metrics(scenario, &api.text("/metrics")?)?;
    }
    services.iter().try_for_each(|(process, _)| process.terminate()?.exited(0).map(drop))
}

fn ensure_metrics_exist(served: &str) -> Result<()> {
    let files = ["files/alerts.yaml", "files/dashboard.json", "templates/prometheusrule.yaml"];
    let text = files
        .iter()
        .map(|file| fs::read_to_string(in_chart(file)))
        .collect::<Result<String, _>>()?;
    let mut named: BTreeSet<_> =
        Regex::new("skidway_[a-z_]+")?.find_iter(&text).map(|it| it.as_str()).collect();
    named.retain(|name| !served.contains(&format!("\n{name}{{")));
    // They take a long copy and a schedule, which `steering` and `verify` have.
    let elsewhere = ["skidway_backfill_remaining_seconds", "skidway_verify_tables"];
    ensure!(named == elsewhere.into(), "{named:?} are not");
    Ok(())
}

fn lint_metrics(scenario: &Scenario, page: &str) -> Result<()> {
    let path = scenario.directory.join("metrics.txt");
    fs::write(&path, page)?;
    let mut promtool = process::command(&paths::tool(PROMTOOL)?);
    promtool.args(["check", "metrics"]).stdin(fs::File::open(&path)?);
    Process::spawn(promtool, path)?.finish()?.exited(0).map(drop)
}

fn mistakes_in_values_are_named(scenario: &mut Scenario) -> Result<()> {
    for (setting, phrase) in [
        ("replicaz=3", "replicaz"),
        ("extractor.replicas=2", "replicas"),
        ("config.sources.chat.mysql.prot=1", "prot"),
        ("config.destinations.bq.mode=upsert", "mode"),
        ("sinks.bigquery.replicas=2", "sinks.bigquery is not one of"),
        ("config.destinations.local.duckdb.path=w.duckdb", "must start with /data/"),
        ("config.destinations.lake.files.path=/lake", "is on no volume"),
        (
            "config.destinations.lake.files.path=s3://b,config.destinations.lake.files.secret_access_key=hunter2",
            "put it in a Secret",
        ),
        (
            "config.destinations.d.databricks.host=h,config.destinations.d.databricks.catalog=c,config.destinations.d.databricks.warehouse=1234567890123456",
            "put it in quotes",
        ),
        ("config.webhook.url=u,config.webhook.token=hunter2", "put it in a Secret"),
        ("config.webhook.url=https://hooks/hunter2", "put it in a Secret"),
        ("config.schema_registry.url=u,config.schema_registry.password=1234", "put it in a Secret"),
        ("config.sources.chat.mysql.password.file=/secrets/key", "/secrets/NAME/KEY"),
        ("config.sources.chat.verify.every=1d", "name another under verify.destination"),
        ("image.repository=", "set image.repository"),
    ] {
        let outcome = render(scenario, &["--set", setting])?.exited(1)?.says(&[phrase])?;
        assert!(!outcome.stderr.contains("hunter2"));
    }
    Ok(())
}

fn a_change_restarts_only_the_pods_that_it_is_about(scenario: &mut Scenario) -> Result<()> {
    let before = rendered_objects(scenario, &[])?;
    let after = rendered_objects(scenario, &["--set=config.sources.chat.memory=32MiB"])?;
    let changed = before
        .iter()
        .zip(&after)
        .filter(|(old, new)| old["spec"]["template"] != new["spec"]["template"]);
    let names =
        BTreeSet::from_iter(changed.filter_map(|(old, _)| old["metadata"]["name"].as_str()));
    assert_eq!(
        names,
        ["hms-skidway-extractor-chat", "hms-skidway-sink-bq", "hms-skidway-sink-local"].into()
    );

    let schedule =
        "--set=config.sources.chat.verify.every=1d,config.sources.chat.verify.destination=bq";
    let key = "--set=config.destinations.bq.bigquery.credentials.file=/secrets/bq-key/key.json";
    let mounts_key = |it: &&Value| it["spec"]["template"].to_string().contains("bq-key");
    let objects = rendered_objects(scenario, &[schedule, key])?;
    let names = BTreeSet::from_iter(
        objects.iter().filter(mounts_key).filter_map(|it| it["metadata"]["name"].as_str()),
    );
    assert_eq!(names, ["hms-skidway-extractor-chat", "hms-skidway-sink-bq"].into());

    let config = before.iter().find_map(|object| object["data"]["skidway.yaml"].as_str());
    fs::write(scenario.config_path(), config.context("no config")?)?;
    scenario.command(&["check", "--offline"])?.exited(0).map(drop)
}

fn promtool_passes_the_alerts_and_the_dashboard(scenario: &mut Scenario) -> Result<()> {
    let objects = rendered_objects(scenario, &[])?;
    let rules =
        objects.iter().find(|object| object["kind"] == "PrometheusRule").context("no rules")?;
    fs::write(scenario.directory.join("rules.json"), rules["spec"].to_string())?;
    let cases = fs::read_to_string(paths::checkout().join("tests/alerts.yaml"))?;
    for rule in rules["spec"]["groups"][0]["rules"].as_array().context("no group")? {
        let name = rule["alert"].as_str().context("no name")?;
        ensure!(cases.contains(&format!("alertname: {name}")), "{name} has no test");
    }
    fs::write(scenario.directory.join("alerts.yaml"), cases)?;
    scenario.tool(PROMTOOL, &["test", "rules", "alerts.yaml"])?.exited(0)?;

    let dashboard = objects.iter().find_map(|object| object["data"]["skidway.json"].as_str());
    let dashboard: Value = serde_json::from_str(dashboard.context("no dashboard")?)?;
    let as_rule = |panel: &Value| {
        let query = panel["targets"][0]["expr"]
            .as_str()
            .unwrap_or_default()
            .replace("$__rate_interval", "1m");
        json!({"record": format!("panel_{}", panel["id"]), "expr": query})
    };
    let queries =
        Vec::from_iter(dashboard["panels"].as_array().context("no panels")?.iter().map(as_rule));
    fs::write(
        scenario.directory.join("panels.json"),
        json!({"groups": [{"name": "g", "rules": queries}]}).to_string(),
    )?;
    scenario.tool(PROMTOOL, &["check", "rules", "panels.json"])?.exited(0).map(drop)
}
