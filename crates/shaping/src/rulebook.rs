//! From the config's rules to each table's [`Shaper`].

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ring::hmac;
use secrecy::ExposeSecret;
use skidway_config::{Config, Mask, Rule, TableSettings};
use skidway_core::control::Rename;
use skidway_core::{Fault, Finding, Layout, Ledger, Shaped, TableName, Target};

use crate::Shaper;
use crate::aliases::{AliasBook, Aliases};
use crate::binding::{bind, known_as};
use crate::rules::{Rules, type_names};

/// All that a table's shaping depends on. It names no table, so tenants share the outcome.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub layout: Arc<Layout>,
    /// For each column, whether it is a TINYINT(1).
    pub flags: Vec<bool>,
    /// The indexes of the rules that match, in order.
    pub rules: Vec<usize>,
    pub aliases: Aliases,
}

#[derive(Debug, Default)]
pub struct Rulebook {
    rules: Vec<Rule>,
    key: Option<hmac::Key>,
    aliases: AliasBook,
    /// An error says why the rules are refused.
    made: HashMap<Subject, Result<Option<Arc<Shaper>>, String>>,
}

impl Rulebook {
    pub fn new(config: &Config) -> Result<Self, Fault> {
        let hashes = config
            .rules
            .iter()
            .flat_map(|rule| rule.mask.values())
            .any(|it| matches!(it, Mask::Hash));
        let secret =
            config.mask_key.as_ref().filter(|_| hashes).map(|it| it.reveal()).transpose()?;
        if secret.as_ref().is_some_and(|secret| secret.expose_secret().is_empty()) {
            return Err(Fault::fatal(
                "secret_missing",
                "mask_key is empty",
                "Set it to a long random text.",
            ));
        }
        let key = secret.map(|it| hmac::Key::new(hmac::HMAC_SHA256, it.expose_secret().as_bytes()));
        Ok(Self { rules: config.rules.clone(), key, ..Self::default() })
    }

    /// Learns of every hidden column that any source has renamed.
    pub fn recall(&mut self, ledger: &Ledger) {
        for shape in ledger
            .sources
            .values()
            .flat_map(|it| it.tables.values())
            .flat_map(|it| it.shapes.values())
        {
            shape
                .shaped
                .iter()
                .for_each(|shaped| self.aliases.learn(&shape.route.target, &shape.layout, shaped));
        }
    }

    pub fn note_use(&mut self, target: &Target, shaper: &Shaper) {
        self.aliases.learn(target, &shaper.layout, &shaper.shaped);
    }

    pub fn note_renames(&mut self, target: &Target, shaper: &Shaper, renamed: &[Rename]) {
        self.aliases.learn_renames(target, &shaper.shaped, renamed);
    }

    /// Whether some of these rules convert TINYINT(1).
    pub fn reads_flags(&self, rules: &[usize]) -> bool {
        rules.iter().any(|&index| self.rules[index].types.contains_key("tinyint(1)"))
    }

    /// `flags` says of each column whether it is a TINYINT(1).
    pub fn subject(
        &self,
        settings: &TableSettings,
        layout: &Arc<Layout>,
        flags: Vec<bool>,
    ) -> Subject {
        let aliases = self.aliases.of(&settings.route.target, layout);
        Subject { layout: Arc::clone(layout), flags, rules: settings.shaping.clone(), aliases }
    }

    /// None if the rules leave the table as it is.
    pub fn shaper(
        &mut self,
        table: &TableName,
        subject: Subject,
    ) -> Result<Option<Arc<Shaper>>, Fault> {
        if !self.made.contains_key(&subject) {
            let made = bind(&self.rules_of(&subject), &subject, self.key.as_ref());
            self.made.insert(subject.clone(), made);
        }
        self.made[&subject].clone().map_err(|why| {
            let cause = format!("the rules do not fit {table}: {why}");
            Fault::table(
                "rule_refused",
                cause,
                "Correct the rule, or override it in a later one for this table.",
            )
        })
    }

    /// For columns that were read afresh, where a rename looks like a drop and an add.
    /// `earlier` is the table's last shape.
    pub fn vet_new_columns(
        &self,
        table: &TableName,
        subject: &Subject,
        earlier: (&Layout, &Shaped),
    ) -> Result<(), Fault> {
        let (rules, (layout, Shaped { hidden, .. })) = (self.rules_of(subject), earlier);
        let names = Vec::from_iter(subject.layout.fields.iter().map(|it| it.name.to_lowercase()));
        let is_there = |known: &String| {
            names.iter().any(|it| it == known || subject.aliases.get(it) == Some(known))
        };
        let lost = hidden.iter().find(|(_, known)| rules.hides(known) && !is_there(known));
        let is_new_and_bare = |name: &&String| {
            let was_there = hidden.contains_key(*name)
                || layout.fields.iter().any(|it| it.mysql_name().to_lowercase() == **name);
            !was_there && is_bare(&rules, subject, name)
        };
        let Some(((lost, _), new)) = lost.zip(names.iter().find(is_new_and_bare)) else {
            return Ok(());
        };
        Err(Fault::table(
            "mask_uncertain",
            format!(
                "{table} has lost the hidden column {lost}, and its new column {new} may have those values"
            ),
            "Name the new column under the rule's `mask`, with `none` if it needs no mask.",
        ))
    }

    /// For a table that has been renamed from one in which these columns were hidden.
    pub fn vet_inherited(
        &self,
        table: &TableName,
        subject: &Subject,
        hidden: &BTreeSet<String>,
    ) -> Result<(), Fault> {
        let rules = self.rules_of(subject);
        let mut names = subject.layout.fields.iter().map(|it| it.name.to_lowercase());
        let Some(bare) = names.find(|name| hidden.contains(name) && is_bare(&rules, subject, name))
        else {
            return Ok(());
        };
        let cause = format!(
            "{table} was renamed from a table whose column {bare} is hidden, and no rule hides it here"
        );
        Err(Fault::table(
            "mask_uncertain",
            cause,
            "Exclude the table. Or name the column under a rule's `mask`, with `none` if it needs no mask.",
        ))
    }

    /// What the rules name in vain, in the tables that it has been asked about.
    pub fn unmatched(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            let subjects = Vec::from_iter(self.made.keys().filter(|it| it.rules.contains(&index)));
            let columns = || subjects.iter().flat_map(|it| it.layout.fields.iter().zip(&it.flags));
            let names = || {
                columns()
                    .map(|(field, _)| &field.name)
                    .chain(subjects.iter().flat_map(|it| it.aliases.values()))
            };
            let shapers = self
                .made
                .iter()
                .filter(|(it, _)| it.rules.contains(&index))
                .filter_map(|(_, it)| it.as_ref().ok()?.as_ref());
            let hidden = Vec::from_iter(shapers.flat_map(|it| it.shaped.hidden.values()));
            let by_name = rule.columns().filter(|(_, pattern)| {
                !names().chain(hidden.iter().copied()).any(|it| pattern.matches(it))
            });
            let by_type = rule.types.keys().filter(|name| {
                !columns().any(|(field, &is_flag)| type_names(field, is_flag).any(|it| it == *name))
            });
            let unmatched = by_name
                .map(|(key, it)| (key, it.to_string()))
                .chain(by_type.map(|it| ("types", it.clone())));
            findings.extend(unmatched.filter(|_| !subjects.is_empty()).map(|(key, name)| {
                let cause =
                    format!("`{name}`, under `{key}` in {}, matches no column", rule.title(index));
                let fix = "Write it as MySQL does, or remove it.";
                match key {
                    // A slip here lets values through.
                    "mask" | "exclude_columns" => {
                        Finding::problem("rule_matches_no_column", cause, fix)
                    }
                    _ => Finding::advice("rule_matches_no_column", cause, fix),
                }
            }));
        }
        findings
    }

    fn rules_of(&self, subject: &Subject) -> Rules<'_> {
        Rules(subject.rules.iter().rev().map(|&index| &self.rules[index]).collect())
    }
}

/// Whether it would go out as it is, with no rule that says it may.
fn is_bare(rules: &Rules<'_>, subject: &Subject, name: &str) -> bool {
    rules.mask(name).is_none()
        && !rules.hides(&known_as(rules, subject, name))
        && rules.includes(name)
}
