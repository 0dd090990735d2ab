//! ENUM and SET, between the numbers that MySQL stores and the text that it shows.

use crate::model::Label;
use crate::wire::Damage;

/// Not damage to the event, but a gap in the model.
pub(crate) const UNKNOWN_LABEL: Damage = Damage("a row has an ENUM or SET label that is not known");

/// Index 0 is what a lax `sql_mode` stores for a value that is no member.
#[inline]
pub(crate) fn enum_text(labels: &[Label], index: u64) -> Result<&str, Damage> {
    let Some(index) = index.checked_sub(1) else {
        return Ok("");
    };
    let label = labels.get(index as usize);
    label.and_then(Option::as_deref).ok_or(UNKNOWN_LABEL)
}

pub(crate) fn set_text<'a>(
    labels: &[Label],
    mask: u64,
    out: &'a mut String,
) -> Result<&'a str, Damage> {
    if (u64::BITS - mask.leading_zeros()) as usize > labels.len() {
        return Err(UNKNOWN_LABEL);
    }
    out.clear();
    for (bit, label) in (0..u64::BITS).zip(labels) {
        if mask >> bit & 1 == 1 {
            // As in MySQL, no comma follows an empty first member.
            if !out.is_empty() {
                out.push(',');
            }
            out.push_str(label.as_deref().ok_or(UNKNOWN_LABEL)?);
        }
    }
    Ok(out)
}

/// Every index that is shown as `text`.
pub(crate) fn enum_indexes(labels: &[Label], text: &str) -> Vec<u64> {
    let indexes = 0..=labels.len() as u64;
    indexes.filter(|&index| enum_text(labels, index) == Ok(text)).collect()
}

/// Every mask that is shown as `text`.
pub(crate) fn set_masks(labels: &[Label], text: &str) -> Vec<u64> {
    let bit = |member: &str| {
        let mut members = (0..u64::BITS).zip(labels);
        members.find_map(|(bit, label)| (label.as_deref() == Some(member)).then_some(1 << bit))
    };
    let mask = text.split(',').filter_map(bit).fold(0, |a, b| a | b);
    let empty = bit("").unwrap_or(0);
    let mut masks = vec![mask & !empty, mask | empty];
    masks.dedup();
    masks.retain(|&mask| set_text(labels, mask, &mut String::new()) == Ok(text));
    masks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_label_gives_some_text_two_meanings() {
        let labels = ["", "a", "b"].map(|label| Some(label.to_owned()));
        assert_eq!(enum_indexes(&labels, ""), [0, 1]);
        assert_eq!(enum_indexes(&labels, "b"), [3]);
        assert_eq!(set_masks(&labels, "a,b"), [6, 7]);
        assert_eq!(set_masks(&labels[1..], ""), [0]);
        assert!(set_masks(&labels, "b,a").is_empty());
        assert!(enum_text(&labels, 4).is_err());
        assert!(set_text(&labels, 8, &mut String::new()).is_err());
    }
}
