//! What files say about their variables, for R to make haven's attributes of.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::charset::Charset;
use super::dictionary::{Codes, LabelSets, Variable};
use crate::base::Result;
use crate::scan::ColumnNames;
use crate::types::{Schema, Type};

/// Values as R takes them.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Values {
    /// The bytes of doubles in hexadecimal, since JSON has no tagged `NA`.
    Numbers(String),
    Texts(Vec<String>),
}

impl Values {
    fn numbers(numbers: &[f64]) -> Self {
        Self::Numbers(numbers.iter().map(|x| format!("{:016x}", x.to_bits())).collect())
    }

    /// `None` if there are none.
    fn of(codes: &Codes, charset: &Charset, path: &Path) -> Result<Option<Self>> {
        Ok(match codes {
            Codes { numbers, .. } if !numbers.is_empty() => Some(Self::numbers(numbers)),
            Codes { texts, .. } if texts.is_empty() => None,
            Codes { texts, .. } => Some(Self::Texts(decode_all(texts, charset, path)?)),
        })
    }
}

fn decode_all(texts: &[Vec<u8>], charset: &Charset, path: &Path) -> Result<Vec<String>> {
    texts.iter().map(|text| charset.text(text, path)).collect()
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct ValueLabels {
    values: Values,
    names: Vec<String>,
}

/// One file's account of one variable.
#[derive(PartialEq, Serialize)]
struct Description {
    label: String,
    format: String,
    display_width: Option<u32>,
    /// A place in [`Labels::sets`].
    labels: Option<usize>,
    na_values: Option<Values>,
    na_range: Option<Values>,
}

/// The labels of a table.
#[derive(Serialize)]
pub struct Labels {
    sets: Vec<ValueLabels>,
    /// For each column, the different accounts of it, in input order.
    columns: Vec<Vec<Description>>,
}

/// Value labels, with the encoding and the path of the file that they are from.
pub struct LabelFile<'a> {
    pub sets: &'a LabelSets,
    pub charset: &'a Charset,
    pub path: &'a Path,
}

/// Gathers the labels of a table's files, in order.
#[derive(Default)]
pub struct LabelGatherer {
    sets: HashMap<ValueLabels, usize>,
    names: ColumnNames,
    columns: Vec<Vec<(Type, Description)>>,
}

impl LabelGatherer {
    /// Adds the `variables` of a `file`, whose value labels may be in a `catalog`.
    pub fn add(
        &mut self,
        names: &[&str],
        variables: &[Variable],
        file: &LabelFile,
        catalog: Option<&LabelFile>,
    ) -> Result<()> {
        let (LabelFile { charset, path, .. }, holder) = (file, catalog.unwrap_or(file));
        let mut known = HashMap::new();
        for (place, variable) in self.names.add(names).into_iter().zip(variables) {
            let key = (&variable.label_set, variable.is_number());
            let labels = match known.get(&key) {
                Some(&labels) => labels,
                None => self.value_labels(variable, holder)?,
            };
            known.insert(key, labels);
            let description = Description {
                label: charset.text(&variable.label, path)?,
                format: charset.text(&variable.format, path)?,
                display_width: variable.display_width,
                labels,
                na_values: Values::of(&variable.missing.values, charset, path)?,
                na_range: variable.missing.range.map(|ends| Values::numbers(&ends)),
            };
            self.columns.resize_with(self.names.spellings.len(), Vec::new);
            let account = (variable.ty(), description);
            if !self.columns[place].contains(&account) {
                self.columns[place].push(account);
            }
        }
        Ok(())
    }

    fn value_labels(&mut self, variable: &Variable, file: &LabelFile) -> Result<Option<usize>> {
        let set = file.sets.get(&variable.label_set).filter(|_| !variable.label_set.is_empty());
        let Some(set) = set.filter(|set| set.codes.texts.is_empty() == variable.is_number()) else {
            return Ok(None);
        };
        let Some(values) = Values::of(&set.codes, file.charset, file.path)? else {
            return Ok(None);
        };
        let (names, next) = (decode_all(&set.labels, file.charset, file.path)?, self.sets.len());
        Ok(Some(*self.sets.entry(ValueLabels { values, names }).or_insert(next)))
    }

    /// The labels for the table's columns. A file with no rows may have had another type for one.
    pub fn finish(self, schema: &Schema) -> Labels {
        let mut accounts = self.columns.into_iter();
        let columns = schema.iter().map(|column| {
            let all = accounts.next().into_iter().flatten();
            all.filter(|(ty, _)| *ty == column.ty).map(|(_, description)| description).collect()
        });
        let mut sets = Vec::from_iter(self.sets);
        sets.sort_by_key(|(_, place)| *place);
        Labels { columns: columns.collect(), sets: sets.into_iter().map(|(set, _)| set).collect() }
    }
}
