//! The rules of time zones, from the files that R reads them in.
//!
//! Expressions are bound with no settings at hand, so the rules are the process's, as they are in
//! R. Each request names the folder again.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{Error, Result, Settings, locked};

static RULES: LazyLock<Mutex<Rules>> = LazyLock::new(|| {
    Mutex::new(Rules { folder: Settings::default().zone_dir, ..Rules::default() })
});

#[derive(Default)]
struct Rules {
    folder: PathBuf,
    /// Those that this request has read, or was given.
    files: ZoneFiles,
    by_name: HashMap<String, &'static TimeZone>,
    /// By name and file. They last for ever, so that a zone can be copied into any kernel.
    parsed: HashMap<(String, Option<Vec<u8>>), &'static TimeZone>,
}

impl Rules {
    fn file(&mut self, name: &str) -> Option<Vec<u8>> {
        // A name may come from any parquet file, and must not lead out of the folder.
        let is_within = Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let read = || is_within.then(|| std::fs::read(self.folder.join(name)).ok()).flatten();
        self.files.0.entry(name.into()).or_insert_with(read).clone()
    }
}

/// The zone that has a file of this name, or else that it spells out, as `AEST-10` does.
pub fn rules_of(name: &str) -> Option<&'static TimeZone> {
    let mut rules = locked(&RULES);
    if let Some(zone) = rules.by_name.get(name) {
        return Some(zone);
    }
    let key = (name.to_owned(), rules.file(name));
    if !rules.parsed.contains_key(&key) {
        let zone =
            key.1.as_ref().map_or_else(|| TimeZone::posix(name), |it| TimeZone::tzif(name, it));
        rules.parsed.insert(key.clone(), Box::leak(Box::new(zone.ok()?)));
    }
    let zone = rules.parsed[&key];
    rules.by_name.insert(key.0, zone);
    Some(zone)
}

/// The files of some zones, by name. `None` is for a name that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ZoneFiles(BTreeMap<String, Option<Vec<u8>>>);

impl ZoneFiles {
    /// From now on, files are read afresh from this folder.
    pub fn read_from(folder: &Path) {
        Self::default().adopt();
        locked(&RULES).folder = folder.into();
    }

    /// Puts these before the folder's, as a worker does with its driver's.
    pub fn adopt(self) {
        let mut rules = locked(&RULES);
        rules.files = self;
        rules.by_name.clear();
    }

    /// Those that a query may use: the session's zone, and each that a type in the query names.
    pub fn of(query: &impl Serialize, settings: &Settings) -> Result<Self> {
        let query = serde_json::to_value(query).map_err(Error::internal)?;
        let (mut names, mut unseen) = (vec![settings.timezone.as_str()], vec![&query]);
        while let Some(value) = unseen.pop() {
            match value {
                Value::Array(items) => unseen.extend(items),
                Value::Object(fields) => {
                    names.extend(value["Timestamp"][1].as_str());
                    unseen.extend(fields.values());
                }
                _ => {}
            }
        }
        let mut rules = locked(&RULES);
        Ok(Self(names.into_iter().map(|name| (name.into(), rules.file(name))).collect()))
    }
}
