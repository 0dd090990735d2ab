//! Binds the rules that match a table to its columns, which gives its [`Shaper`].

use std::collections::BTreeMap;
use std::sync::Arc;

use ring::{digest, hmac};
use skidway_config::{Conversion, Mask};
use skidway_core::{Field, Layout, Shaped};

use crate::filter::Filter;
use crate::rules::Rules;
use crate::treatment::Treatment;
use crate::{Shaper, Subject};

/// None if the rules leave the table as it is. An error says why they are refused.
pub(crate) fn bind(
    rules: &Rules<'_>,
    subject: &Subject,
    mask_key: Option<&hmac::Key>,
) -> Result<Option<Arc<Shaper>>, String> {
    let source = &subject.layout;
    let conversions = source
        .fields
        .iter()
        .zip(&subject.flags)
        .map(|(field, &is_flag)| rules.conversion(field, is_flag));
    let conversions = conversions.collect::<Result<Vec<_>, _>>()?;
    let (mut fields, mut steps, mut hidden) = (Vec::<Field>::new(), Vec::new(), BTreeMap::new());
    for (index, (field, &conversion)) in source.fields.iter().zip(&conversions).enumerate() {
        let (own, is_key) = (field.name.to_lowercase(), source.key.contains(&index));
        let known = &known_as(rules, subject, &own);
        let mask = rules.mask(known).cloned().unwrap_or(Mask::None);
        let key = mask_key.filter(|_| matches!(mask, Mask::Hash)).cloned();
        let treatment = Treatment { from: field.kind, conversion, mask, key };
        let is_left_out = rules.excludes(known) || !(is_key || rules.includes(&own));
        if is_key {
            vet_key(field, &treatment, is_left_out)?;
        }
        if is_left_out || treatment.is_masked() {
            hidden.insert(own.clone(), known.to_owned());
        }
        if !is_left_out {
            fields.push(named(field, rules.name(&field.name), &treatment, &fields)?);
            steps.push((index, treatment));
        }
    }
    let filter = rules
        .filter()
        .map(|it| Filter::bind(&it.test, &source.fields, &conversions))
        .transpose()?;
    let place = |index: &usize| steps.iter().position(|(from, _)| from == index);
    let layout = Layout { key: source.key.iter().filter_map(place).collect(), fields };
    if layout == **source && filter.is_none() && !steps.iter().any(|(_, it)| it.changes_values()) {
        return Ok(None);
    }
    let fingerprint = fingerprint(&layout, &steps, rules.filter().map_or("", |it| &it.text));
    let (layout, shaped) = (Arc::new(layout), Arc::new(Shaped { fingerprint, hidden }));
    Ok(Some(Arc::new(Shaper { source: Arc::clone(source), layout, shaped, steps, filter })))
}

/// Its own name, unless only an earlier one hides it, or one that differs only in style.
pub(crate) fn known_as(rules: &Rules<'_>, subject: &Subject, own: &str) -> String {
    let alias = subject.aliases.get(own).filter(|alias| rules.hides(alias)).cloned();
    let is_named = rules.mask(own).is_some() || rules.excludes(own);
    alias
        .or_else(|| rules.hidden_namesake(own))
        .filter(|_| !is_named)
        .unwrap_or_else(|| own.to_owned())
}

fn vet_key(field: &Field, treatment: &Treatment, is_left_out: bool) -> Result<(), String> {
    let how = match (&treatment.mask, treatment.conversion) {
        _ if is_left_out => "leaving it out",
        (Mask::None, Conversion::Boolean) => "a boolean",
        (Mask::None | Mask::Hash, _) => return Ok(()),
        _ => "any mask but `hash`",
    };
    Err(format!("its column {} is in the key, and {how} would merge rows", field.name))
}

/// `taken` are the fields before it.
fn named(
    field: &Field,
    name: String,
    treatment: &Treatment,
    taken: &[Field],
) -> Result<Field, String> {
    if let Some(other) = taken.iter().find(|it| it.name.to_lowercase() == name.to_lowercase()) {
        return Err(format!(
            "its columns {} and {} would both be {name}, so one needs a `rename`",
            other.mysql_name(),
            field.name
        ));
    }
    let renamed_from = (name != field.name).then(|| field.name.clone());
    Ok(Field { name, mysql_type: field.mysql_type.clone(), kind: treatment.kind(), renamed_from })
}

/// A stored format: if it came out otherwise, an upgrade would copy every shaped table.
fn fingerprint(layout: &Layout, steps: &[(usize, Treatment)], filter: &str) -> String {
    let mut digest = digest::Context::new(&digest::SHA256);
    for (field, (_, treatment)) in layout.fields.iter().zip(steps) {
        digest.update(format!("{}\0{}\0{treatment}\0", field.mysql_name(), field.name).as_bytes());
        treatment.key.iter().for_each(|key| digest.update(hmac::sign(key, b"").as_ref()));
    }
    digest.update(filter.as_bytes());
    hex::encode(&digest.finish().as_ref()[..8])
}
