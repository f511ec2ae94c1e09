//! An expression of coded columns, worked out once for each entry of a small dictionary, or else
//! once for each run of equal codes. A test of equality looks only at rows whose codes differ.
//!
//! An entry is tried only when a row has it, so warnings and errors are those of the rows.

use std::sync::{Arc, Mutex, Weak};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_select::take::take;

use super::arrays::recycle::{bit_buffer, logicals, repeat_bit, test};
use super::bound::Bound;
use super::tree::Expr;
use crate::base::{
    Batch, Coded, Result, Run, as_coded, bare_codes, bits_where, coded, concat_arrays,
    is_fit_dictionary, is_same_dictionary, locked, with_missing_as,
};
use crate::key::{Bits, Keys, run_starts, spread};
use crate::types::Column;

/// The results for a larger dictionary would be dearer to keep up than the rows are to work out.
const MOST_ENTRIES: usize = 1 << 14;

/// Runs are worth finding if they have so many rows on average.
const RUN_ROWS: usize = 4;

/// Gives each row the bit of its run. The rows where that flips are marked, and summed.
fn spread_bits(bits: &BooleanBuffer, starts: &[u32], rows: usize) -> BooleanBuffer {
    if [0, bits.len()].contains(&bits.count_set_bits()) {
        return repeat_bit(bits.value(0), rows);
    }
    let (mut words, mut last) = (vec![0_u64; rows.div_ceil(64)], false);
    for (&row, bit) in starts.iter().zip(bits) {
        words[row as usize / 64] |=
            u64::from(bit != std::mem::replace(&mut last, bit)) << (row % 64);
    }
    let mut carried = 0;
    for word in &mut words {
        *word = [1, 2, 4, 8, 16, 32].iter().fold(*word, |sum, by| sum ^ sum << by) ^ carried;
        carried = (*word >> 63).wrapping_neg();
    }
    bit_buffer(words, rows)
}

/// The bit at each place. A byte is quicker to look up than a bit.
fn bits_at(bits: &BooleanBuffer, places: &[u32]) -> BooleanBuffer {
    if [0, bits.len()].contains(&bits.count_set_bits()) {
        return repeat_bit(bits.value(0), places.len());
    } else if bits.len() > places.len() / 2 {
        return BooleanBuffer::collect_bool(places.len(), |row| bits.value(places[row] as usize));
    }
    let bytes = Vec::from_iter(bits);
    test(&Vec::from_iter(places.iter().map(|&place| bytes[place as usize])), |it| it)
}

/// The results for one dictionary, and after them that for NA.
struct Results {
    dictionary: Weak<dyn Array>,
    /// An entry that is not known has another's result.
    values: ArrayRef,
    is_known: Vec<bool>,
    /// Whether every entry is known, though NA may not be.
    is_complete: bool,
    /// Whether `values` may be the dictionary of the results.
    is_fit: bool,
}

/// An expression that takes coded columns, and may give one.
pub struct PerCode {
    bound: Bound,
    /// Whether equal rows are sure to give equal results, and R needn't see them all.
    is_pure: bool,
    /// If it only asks whether two columns of one type are equal, its answer when they are.
    when_equal: Option<bool>,
    /// For the dictionaries that are being read, by any thread.
    results: Mutex<Vec<Arc<Results>>>,
}

impl PerCode {
    /// For batches of just the columns that the expression reads.
    pub fn new(expr: &Expr, read: &[Column]) -> Result<Self> {
        let when_equal = match (expr, read) {
            (Expr::Call { name, args }, [a, b]) if a.ty == b.ty => {
                let is_of_columns = matches!(args[..], [Expr::Column(_), Expr::Column(_)]);
                (is_of_columns && ["==", "!="].contains(&name.as_str())).then(|| name == "==")
            }
            _ => None,
        };
        let (bound, is_pure) = (expr.bind(read)?, !expr.calls_r());
        Ok(Self { bound, is_pure, when_equal, results: Mutex::default() })
    }

    /// One value or code for each row.
    pub fn eval(&self, batch: &Batch, run: &Run) -> Result<ArrayRef> {
        if let Some(at) = self.bound.as_column() {
            return Ok(batch.columns[at].clone());
        }
        let all = batch.columns.iter().map(|it| as_coded(it)).collect::<Option<Vec<_>>>();
        match all.as_deref().filter(|_| self.is_pure && batch.rows > 0) {
            Some([only]) if only.values().len() <= MOST_ENTRIES => self.of_codes(only, run),
            Some(&[a, b])
                if self.when_equal.is_some() && is_same_dictionary(a.values(), b.values()) =>
            {
                self.of_differing(batch, [a, b], run)
            }
            Some(all @ [_, ..]) => self.of_runs(batch, all, run),
            _ => self.bound.eval(&batch.flat()?, run),
        }
    }

    /// Equal codes are equal values, but a dictionary may hold a value twice.
    fn of_differing(&self, batch: &Batch, [a, b]: [&Coded; 2], run: &Run) -> Result<ArrayRef> {
        let nulls = NullBuffer::union(a.nulls(), b.nulls());
        let mut differing = Bits(bits_where(a.keys().values(), b.keys().values(), |a, b| a != b));
        if let Some(nulls) = &nulls {
            let words = differing.0.iter_mut().zip(nulls.inner().bit_chunks().iter_padded());
            words.for_each(|(word, known)| *word &= known);
        }
        if differing.count() * RUN_ROWS > batch.rows {
            return self.of_runs(batch, &[a, b], run);
        }
        let (rows, asks_if_equal) = (UInt32Array::from(differing.to_rows()), self.when_equal);
        if !rows.is_empty() {
            let results = self.bound.eval(&batch.take(&rows)?.flat()?, run)?;
            for (&row, result) in rows.values().iter().zip(results.as_boolean()) {
                differing.0[row as usize / 64] ^= u64::from(result == asks_if_equal) << (row % 64);
            }
        }
        let differing = bit_buffer(differing.0, batch.rows);
        Ok(logicals(if asks_if_equal == Some(true) { !&differing } else { differing }, nulls))
    }

    fn of_runs(&self, batch: &Batch, columns: &[&Coded], run: &Run) -> Result<ArrayRef> {
        let codes = Vec::from_iter(columns.iter().map(|it| bare_codes(it)));
        let codes = Keys::of_groups(&codes, batch.rows)?;
        let starts = run_starts(&codes.columns, batch.rows);
        if starts.count() * RUN_ROWS > batch.rows {
            return self.bound.eval(&batch.flat()?, run);
        }
        let heads = UInt32Array::from(starts.to_rows());
        let results = self.bound.eval(&batch.take(&heads)?.flat()?, run)?;
        let Some(flags) = results.as_boolean_opt() else {
            let runs = spread(&Vec::from_iter(0..heads.len() as u32), &starts, batch.rows);
            return Ok(take(&results, &UInt32Array::from(runs), None)?);
        };
        let spread = |bits: &BooleanBuffer| spread_bits(bits, heads.values(), batch.rows);
        Ok(logicals(spread(flags.values()), flags.nulls().map(|it| spread(it.inner()).into())))
    }

    fn of_codes(&self, column: &Coded, run: &Run) -> Result<ArrayRef> {
        let (entries, codes) = (column.values().len(), column.keys());
        let places = match codes.null_count() {
            0 => codes.values().clone(),
            _ => with_missing_as(codes.values().to_vec(), codes.nulls(), entries as u32).into(),
        };
        let results = self.results_for(column, &places, run)?;
        let places = UInt32Array::new(places, None);
        Ok(match results.is_fit {
            true if results.values.is_null(entries) => coded(codes.clone(), results.values.clone()),
            true => coded(places, results.values.clone()),
            false => match results.values.as_boolean_opt() {
                Some(flags) => {
                    let known = flags.nulls().filter(|nulls| {
                        column.null_count() > 0 || nulls.slice(0, entries).null_count() > 0
                    });
                    let of = |bits| bits_at(bits, places.values());
                    logicals(of(flags.values()), known.map(|it| of(it.inner()).into()))
                }
                None => take(&results.values, &places, None)?,
            },
        })
    }

    /// The results for a column's dictionary, of which those at these `places` are known.
    fn results_for(&self, column: &Coded, places: &[u32], run: &Run) -> Result<Arc<Results>> {
        let (dictionary, entries) = (Arc::downgrade(column.values()), column.values().len());
        let is_own = |it: &Arc<Results>| it.dictionary.ptr_eq(&dictionary);
        let old = locked(&self.results).iter().find(|it| is_own(it)).cloned();
        let has_all = |it: &&Arc<Results>| {
            it.is_complete && (it.is_known[entries] || column.null_count() == 0)
        };
        if let Some(old) = old.as_ref().filter(has_all) {
            return Ok(old.clone());
        }
        let mut is_known = old.as_ref().map_or(vec![false; entries + 1], |it| it.is_known.clone());
        let is_new = |&place: &u32| {
            !is_known[place as usize] && !std::mem::replace(&mut is_known[place as usize], true)
        };
        let new: Vec<_> = places.iter().copied().filter(is_new).collect();
        if let Some(old) = old.as_ref().filter(|_| new.is_empty()) {
            return Ok(old.clone());
        }

        let codes = new.iter().map(|&place| ((place as usize) < entries).then_some(place));
        let asked = take(column.values(), &UInt32Array::from_iter(codes), None)?;
        let mut values = self.bound.eval(&Batch::new(vec![asked], new.len()), run)?;
        let mut sources = vec![0; entries + 1];
        if let Some(old) = &old {
            values = concat_arrays(&[&values, &old.values])?;
            sources = (new.len() as u32..).take(entries + 1).collect();
        }
        (0..).zip(new).for_each(|(at, place)| sources[place as usize] = at);
        let values = take(&values, &UInt32Array::from(sources), None)?;
        let is_fit = is_fit_dictionary(&values) && values.slice(0, entries).null_count() == 0;
        let is_complete = !is_known[..entries].contains(&false);

        let mut all = locked(&self.results);
        all.retain(|it| it.dictionary.strong_count() > 0 && !is_own(it));
        all.push(Arc::new(Results { dictionary, values, is_known, is_complete, is_fit }));
        Ok(all[all.len() - 1].clone())
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::StringViewArray;

    use super::*;
    use crate::base::Settings;
    use crate::types::Type;

    #[test]
    fn two_coded_columns_compare_as_their_values_do() {
        let (mut rng, run) = (fastrand::Rng::with_seed(1), Run::new(Settings::default()));
        let read = [Column::new("a", Type::TEXT), Column::new("b", Type::TEXT)];
        let entries = ["x", "y", "x", "a text that is not inline", "a text that is not inline"];
        let dictionaries = [entries, [entries[1], "x", "z", "y", entries[3]]]
            .map(|it| Arc::new(StringViewArray::from_iter_values(it)) as ArrayRef);
        for case in 0..200 {
            let (rows, changes) = (rng.usize(2..300), [0, 10, 200][case % 3]);
            let mut code = Some(0);
            let codes = UInt32Array::from_iter((0..=rows).map(|_| {
                if rng.u8(..) < changes {
                    code = (rng.u8(..6) > 0).then(|| rng.u32(..5));
                }
                code
            }));
            let column = |at, of: usize| coded(codes.slice(at, rows), dictionaries[of].clone());
            let batch = Batch::new(vec![column(1, 0), column(0, usize::from(case % 5 == 0))], rows);
            for name in ["==", "!=", "<"] {
                let expr = Expr::call(name, vec![Expr::column("a"), Expr::column("b")]);
                let found = PerCode::new(&expr, &read).unwrap().eval(&batch, &run).unwrap();
                let plain = expr.bind(&read).unwrap().eval(&batch.flat().unwrap(), &run).unwrap();
                assert_eq!(&found, &plain, "case {case}, {name}");
            }
        }
    }
}
