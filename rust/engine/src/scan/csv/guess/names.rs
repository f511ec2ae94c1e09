//! Column names: making them unique, and matching them to the user's settings.

use foldhash::HashMap;

use crate::scan::csv::options::ForColumn;

pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Whether a field is its column's name. A file that was joined to another may bring its mark.
pub fn is_name(field: &str, name: &str) -> bool {
    same_name(field.trim_start_matches('\u{feff}').trim().trim_matches('"'), name)
}

/// The setting for a column: by its name, then by its name in another case, then the default.
pub fn setting_for<T: Copy>(settings: &[ForColumn<T>], name: &str) -> Option<T> {
    let find =
        |is: &dyn Fn(Option<&str>) -> bool| settings.iter().find(|one| is(one.column.as_deref()));
    find(&|column| column == Some(name))
        .or_else(|| find(&|column| column.is_some_and(|column| same_name(column, name))))
        .or_else(|| find(&|column| column.is_none()))
        .map(|setting| setting.value)
}

/// Adds its position to each name that is empty or repeated, as the tidyverse does, and returns
/// the new names.
pub fn repair(names: &mut [String]) -> Vec<String> {
    let mut counts: HashMap<String, usize> = HashMap::default();
    names.iter().for_each(|name| *counts.entry(name.clone()).or_default() += 1);
    let mut repaired = Vec::new();
    for (at, name) in names.iter_mut().enumerate() {
        if name.is_empty() || counts[name] > 1 {
            while counts.contains_key(name) {
                *name = format!("{name}...{}", at + 1);
            }
            counts.insert(name.clone(), 1);
            repaired.push(name.clone());
        }
    }
    repaired
}

/// Up to five names, for a message.
pub fn list(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(5).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
