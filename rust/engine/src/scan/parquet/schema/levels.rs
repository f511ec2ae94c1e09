//! The levels of factors, which Arrow writers keep only in dictionary pages.

use std::collections::HashMap;
use std::sync::Arc;

use parquet::basic::Encoding;

use crate::base::Result;
use crate::scan::parquet::chunk::ColumnChunk;
use crate::scan::parquet::decode::dictionary_values;
use crate::scan::parquet::footer::Footer;
use crate::scan::parquet::handles::TableFile;
use crate::scan::parquet::page::{PageKind, PageWalker};
use crate::types::Class;

/// With more, a dictionary is a way to store text and not a set of categories.
const MAX_LEVELS: usize = 100_000;
const MAX_DICTIONARY_BYTES: usize = 16 << 20;

/// Lists of levels, united in order of appearance.
#[derive(Default)]
pub struct LevelUnion {
    places: HashMap<String, usize>,
    /// Whether some list is in another order than the union.
    conflict: bool,
}

impl LevelUnion {
    pub fn add<'a>(&mut self, levels: impl IntoIterator<Item = &'a str>) {
        let mut last = 0;
        for level in levels {
            let place = self.places.get(level).copied().unwrap_or_else(|| {
                let place = self.places.len();
                self.places.insert(level.into(), place);
                place
            });
            self.conflict |= place < last;
            last = place;
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn too_many(&self) -> bool {
        self.len() > MAX_LEVELS
    }

    /// Adds the dictionaries of a leaf column. Gives whether they hold all its values.
    pub fn add_dictionaries(
        &mut self,
        footer: &Footer,
        leaf: usize,
        input: &TableFile,
    ) -> Result<bool> {
        let mut last = None;
        for group in footer.groups() {
            let meta = group.column(leaf);
            let mut pages =
                PageWalker::new(input, &meta.column_descr_ptr(), &ColumnChunk::new(meta, input)?);
            let nulls = meta.statistics().and_then(|statistics| statistics.null_count_opt());
            let all_coded = meta.page_encoding_stats_mask().is_some_and(|used| {
                used.is_only(Encoding::RLE_DICTIONARY) || used.is_only(Encoding::PLAIN_DICTIONARY)
            });
            while let Some(header) = pages.next_header()? {
                if header.holds == PageKind::Dictionary {
                    if header.values > MAX_LEVELS || header.uncompressed > MAX_DICTIONARY_BYTES {
                        return Ok(false);
                    }
                    let page = pages.load(&header)?.buffer().clone();
                    if last.as_ref() != Some(&page) {
                        let values = dictionary_values(&page).take(header.values);
                        let levels: Option<Vec<_>> =
                            values.map(|value| std::str::from_utf8(value).ok()).collect();
                        let Some(levels) = levels else { return Ok(false) };
                        self.add(levels);
                        last = Some(page);
                    }
                    if all_coded {
                        break;
                    }
                } else if !header.coded && nulls != Some(group.num_rows() as u64) {
                    return Ok(false);
                }
            }
            if self.too_many() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The factor, which is ordered only if no list contradicts the order.
    pub fn into_class(self, ordered: bool) -> Class {
        let mut levels = vec![String::new(); self.places.len()];
        self.places.into_iter().for_each(|(level, place)| levels[place] = level);
        Class::Factor { levels: Arc::new(levels), ordered: ordered && !self.conflict }
    }
}
