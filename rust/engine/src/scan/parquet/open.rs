//! Opening a source: keeping of each footer only what the columns and conditions need.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::ParquetSource;
use super::bounds::Statistics;
use super::chunk::ColumnChunk;
use super::footer::{Footer, TAIL_BYTES};
use super::handles::Handles;
use super::prune::{PieceBounds, Test};
use super::schema::{ColumnStorage, StoredColumns};
use super::source::FILES_AT_ONCE;
use super::table::{ColumnPlace, GroupColumns, ParquetTable};
use crate::base::{Result, Run, locked};
use crate::scan::hive::partition_value;
use crate::scan::{Bounds, ColumnNames, Condition, FileRef, TableGroup};
use crate::types::{Column, position};

impl ParquetSource {
    /// Prepares to read `columns`. Every row wanted meets all the `conditions`, so partitions,
    /// row groups and pages that can't hold such a row are left out. The caller still filters.
    pub fn open(
        &self,
        columns: &[String],
        conditions: &[Condition],
        run: &Arc<Run>,
    ) -> Result<Arc<ParquetTable>> {
        self.snapshot.iter().for_each(|snapshot| snapshot.pin(run));
        let names = ColumnNames::new(self.schema.iter().map(|column| column.name.as_str()));
        let places = columns.iter().map(|name| position(&self.schema, name));
        let mut places = places.collect::<Result<Vec<_>>>()?;
        let shown = places.len();
        // The columns that only conditions use come after those asked for.
        let test = Test::new(conditions, &mut |name| {
            let place = position(&self.schema, name).ok()?;
            if !places.contains(&place) {
                places.push(place);
            }
            Some((places.iter().position(|&it| it == place)?, self.schema[place].ty.clone()))
        });
        let opener = Opener {
            columns: places.iter().map(|&place| self.schema[place].clone()).collect(),
            source: self,
            names,
            places,
            test,
            handles: Handles::new(self.files.clone(), run),
            last: Mutex::default(),
        };
        // A file's own bounds are many small arrays, so they are joined as they come.
        let (mut groups, mut joined) = (Vec::new(), vec![Vec::new(); shown]);
        for files in Vec::from_iter(0..self.files.len()).chunks(FILES_AT_ONCE) {
            let opened = run.parallel(files.to_vec(), |_, file| opener.open(file))?;
            for (at, joined) in joined.iter_mut().enumerate() {
                let parts = Vec::from_iter(opened.iter().filter_map(|(_, bounds)| bounds.get(at)));
                joined.push(Bounds::concat(&parts, &opener.columns[at].ty.data)?);
            }
            groups.extend(opened.into_iter().flat_map(|(groups, _)| groups));
        }
        let whole = |(parts, column): (&Vec<Bounds>, &Column)| {
            Bounds::concat(&Vec::from_iter(parts), &column.ty.data)
        };
        let bounds = joined.iter().zip(&opener.columns).map(whole).collect::<Result<_>>()?;
        let Opener { columns, test, handles, .. } = opener;
        let (groups, stored) = groups.into_iter().unzip();
        Ok(Arc::new(ParquetTable { columns, groups, stored, bounds, test, handles }))
    }
}

type OpenGroup = (TableGroup, GroupColumns);

struct Opener<'a> {
    source: &'a ParquetSource,
    names: ColumnNames,
    /// The columns to open, and where each stands in the source's schema.
    columns: Vec<Column>,
    places: Vec<usize>,
    test: Test,
    handles: Arc<Handles>,
    /// How the latest file stored each column, to be shared by files that do the same.
    last: Mutex<Vec<Option<Arc<ColumnStorage>>>>,
}

impl Opener<'_> {
    /// The file's row groups that may hold a row wanted, and each column's bounds in them.
    fn open(&self, at: usize) -> Result<(Vec<OpenGroup>, Vec<Bounds>)> {
        let (file, input) = (&self.source.files[at], self.handles.input(at));
        let skipped = &self.handles.run.report.row_groups_skipped;
        if !self.partition_may_match(file) {
            skipped.add(self.source.groups_in(at));
            return Ok(Default::default());
        }
        let footer = Footer::read(file)?;
        input.drive().record(TAIL_BYTES, footer.waited);
        let (places, leaves) = self.locate(&footer, file)?;
        let groups = Vec::from_iter(footer.groups());
        let rows = Vec::from_iter(groups.iter().map(|group| group.num_rows() as usize));
        let bounds_of = |(place, column): (&ColumnPlace, &Column)| match place {
            ColumnPlace::Constant(value) => Bounds::constant(value, &rows),
            ColumnPlace::Stored { stored, chunks, trusted } => {
                let leaf = leaves.get(chunks.start).filter(|_| !stored.read.is_nested());
                let pieces = groups.iter().map(|group| {
                    leaf.map(|&leaf| Statistics::of_chunk(group.column(leaf), *trusted))
                });
                Ok(Bounds::new(pieces.map(Option::unwrap_or_default), stored, column))
            }
        };
        let bounds = places.iter().zip(&self.columns).map(bounds_of).collect::<Result<Vec<_>>>()?;
        let ends: Vec<_> =
            rows.iter().scan(0, |end, rows| Some(*end + rows).inspect(|it| *end = *it)).collect();
        let wanted = self.test.rows(footer.rows as usize, &mut |column| {
            Ok(Some(PieceBounds { bounds: bounds[column].clone(), ends: ends.clone() }))
        })?;
        let is_wanted = |row: usize| {
            wanted.get(wanted.partition_point(|it| it.end <= row)).is_some_and(|it| it.start <= row)
        };
        let kept = Vec::from_iter((0..rows.len()).filter(|&at| is_wanted(ends[at] - rows[at])));
        skipped.add(groups.len() - kept.len());
        let (path, places) =
            (Arc::<Path>::from(file.path.as_path()), Arc::<[ColumnPlace]>::from(places));
        let group = |&group: &usize| {
            let chunk = |&leaf: &usize| ColumnChunk::new(groups[group].column(leaf), &input);
            let chunks = leaves.iter().map(chunk).collect::<Result<_>>()?;
            let first_row = (ends[group] - rows[group]) as u64;
            let place = TableGroup { path: path.clone(), file: at, first_row, rows: rows[group] };
            Ok((place, GroupColumns { places: places.clone(), chunks }))
        };
        let groups = kept.iter().map(group).collect::<Result<_>>()?;
        Ok((groups, bounds.iter().map(|bounds| bounds.take(&kept)).collect::<Result<_>>()?))
    }

    /// Whether the names of the file's folders allow a row that is wanted. They speak only for
    /// columns that no file stores.
    fn partition_may_match(&self, file: &FileRef) -> bool {
        let first = self.source.schema.len().saturating_sub(self.source.partitions);
        let wanted = self.test.rows(1, &mut |column| {
            if self.places[column] < first {
                return Ok(None);
            }
            let bounds = Bounds::constant(&partition_value(file, &self.columns[column])?, &[1])?;
            Ok(Some(PieceBounds { bounds, ends: vec![1] }))
        });
        !wanted.is_ok_and(|rows| rows.is_empty())
    }

    /// Where the file has each column, and the leaves whose chunks they take, in order.
    fn locate(&self, footer: &Footer, file: &FileRef) -> Result<(Vec<ColumnPlace>, Vec<usize>)> {
        let theirs = StoredColumns::new(footer, &file.path)?;
        let mut roots = vec![None; self.source.schema.len()];
        for (root, place) in self.names.locate(&theirs.names()).into_iter().enumerate() {
            if let Some(place) = place.filter(|_| !theirs.leaves(root).is_empty()) {
                roots[place] = Some(root);
            }
        }
        let (mut places, mut leaves) = (Vec::new(), Vec::new());
        for (at, column) in self.columns.iter().enumerate() {
            let Some(root) = roots[self.places[at]] else {
                places.push(ColumnPlace::Constant(partition_value(file, column)?));
                continue;
            };
            let stored = self.share(at, theirs.stored(root)?);
            let trusted = Statistics::are_ordered(footer, theirs.leaves(root).start);
            let start = leaves.len();
            leaves.extend(theirs.leaves(root));
            places.push(ColumnPlace::Stored { stored, chunks: start..leaves.len(), trusted });
        }
        Ok((places, leaves))
    }

    fn share(&self, column: usize, stored: ColumnStorage) -> Arc<ColumnStorage> {
        let mut last = locked(&self.last);
        last.resize(self.columns.len(), None);
        match &mut last[column] {
            Some(same) if **same == stored => same.clone(),
            other => other.insert(Arc::new(stored)).clone(),
        }
    }
}
