//! Matching a file's column names to the table's, which may differ in case.

use std::collections::HashMap;

/// The names of a table's columns.
#[derive(Default)]
pub struct ColumnNames {
    /// Each as it was first spelt.
    pub spellings: Vec<String>,
    exact: HashMap<String, usize>,
    /// The columns that have each name, once in lower case.
    folded: HashMap<String, Vec<usize>>,
}

impl ColumnNames {
    /// These names, which must be distinct.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = Self::default();
        names.into_iter().for_each(|name| _ = all.push(name));
        all
    }

    /// Adds a column, whose name is not that of another.
    pub fn push(&mut self, name: &str) -> usize {
        let at = self.spellings.len();
        self.spellings.push(name.into());
        self.exact.insert(name.into(), at);
        self.folded.entry(name.to_lowercase()).or_default().push(at);
        at
    }

    /// As [`Self::locate`], but a name with no column becomes one, after the others.
    pub fn add(&mut self, names: &[&str]) -> Vec<usize> {
        let places = self.locate(names).into_iter().zip(names);
        places.map(|(place, name)| place.unwrap_or_else(|| self.push(name))).collect()
    }

    /// For each of one file's `names`, its column in the table: the one of that very name, or
    /// else the first that differs only in case and that the file has no other claim on.
    pub fn locate(&self, names: &[&str]) -> Vec<Option<usize>> {
        let mut places: Vec<_> = names.iter().map(|&name| self.exact.get(name).copied()).collect();
        let mut taken = vec![false; self.exact.len()];
        places.iter().flatten().for_each(|&at| taken[at] = true);
        for (name, place) in names.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
            let alike = self.folded.get(&name.to_lowercase()).into_iter().flatten();
            *place = alike.copied().find(|&at| !taken[at]).inspect(|&at| taken[at] = true);
        }
        places
    }
}
