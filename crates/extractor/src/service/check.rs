use skidway_config::Config;
use skidway_core::{Fault, Finding, TableName};
use skidway_mysql::Source;

/// Reading the catalog for more would make `check` slow. The extractor reports on the rest.
const TABLES_EXAMINED: usize = 1000;

/// Everything about a source that would stop, or limit, its extractor.
pub async fn check(config: &Config, source: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(fault) = examine(config, source, &mut findings).await {
        findings.push(fault.into());
    }
    findings
}

async fn examine(config: &Config, name: &str, findings: &mut Vec<Finding>) -> Result<(), Fault> {
    let source = &config.sources[name];
    let mysql = Source::new(&source.mysql);
    findings.extend(mysql.preflight().await?);
    let tables = mysql.list_tables().await?;
    findings.extend(unmatched_patterns(source, &tables));
    findings.extend(unmatched_rules(config, &tables));
    findings.extend(cascades(config, name, &mysql).await?);
    // Without a working binlog, every table would fail for that same reason.
    if mysql.head().await.is_err() {
        return Ok(());
    }
    let captured =
        tables.iter().filter(|table| source.table_settings(&config.rules, table).is_some());
    for table in captured.take(TABLES_EXAMINED) {
        let fault = match mysql.describe(table).await {
            Ok(description) => description
                .model
                .filter(|model| model.layout().key.is_empty())
                .map(|_| crate::table::no_key(table)),
            Err(fault) => Some(fault),
        };
        findings.extend(fault.map(Finding::from));
    }
    Ok(())
}

pub(super) fn unmatched_patterns(
    source: &skidway_config::Source,
    tables: &[TableName],
) -> Vec<Finding> {
    let unmatched =
        source.tables.iter().filter(|pattern| !tables.iter().any(|table| pattern.matches(table)));
    let finding = |pattern| {
        Finding::problem(
            "pattern_matches_nothing",
            format!(
                "the pattern `{pattern}` matches no table that user {} can see",
                source.mysql.user
            ),
            "Check its spelling and case, and that the user has SELECT on those tables.",
        )
    };
    unmatched.map(finding).collect()
}

/// With several sources, a rule may well be for another.
fn unmatched_rules(config: &Config, tables: &[TableName]) -> Vec<Finding> {
    let patterns =
        config.rules.iter().flat_map(|rule| &rule.patterns).filter(|_| config.sources.len() == 1);
    let unmatched = patterns.filter(|pattern| !tables.iter().any(|table| pattern.matches(table)));
    let finding = |pattern| {
        Finding::advice(
            "rule_matches_nothing",
            format!("the rule for `{pattern}` matches no table"),
            "Check its spelling and case.",
        )
    };
    unmatched.map(finding).collect()
}

pub(super) async fn cascades(
    config: &Config,
    source: &str,
    mysql: &Source,
) -> Result<Option<Finding>, Fault> {
    let mut tables = mysql.cascading_tables().await?;
    tables.retain(|table| config.sources[source].table_settings(&config.rules, table).is_some());
    let named: Vec<_> = tables.iter().take(5).map(TableName::to_string).collect();
    Ok((!tables.is_empty()).then(|| {
        Finding::advice(
            "cascading_foreign_keys",
            format!(
                "this server leaves changes made by foreign-key cascades out of its binlog, so the warehouse will miss \
                 them in {} captured tables, such as {}",
                tables.len(),
                named.join(", "),
            ),
            "Change child rows explicitly, or use MySQL 9.6 or later.",
        )
    }))
}
