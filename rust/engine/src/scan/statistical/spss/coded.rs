//! Compressed rows. A byte stands for each cell, in groups of eight, and the cells that no byte can
//! stand for follow their group.
//!
//! Nothing marks where a group or a row starts. So a part's start is found by skimming the part
//! before it, which only counts cells, and is several times as quick as decoding them.

use std::sync::{Arc, Mutex};

use super::input::{Input, Layout};
use super::values::SYSTEM_MISSING;
use crate::base::{Result, Run, locked};
use crate::scan::FileRef;
use crate::scan::statistical::cursor::{Cursor, Order, word};
use crate::scan::statistical::dictionary::{BLOCK_BYTES, Blocks, Body, Opening};

const PADDING: u8 = 0;
const END: u8 = 252;
const LITERAL: u8 = 253;
const BLANKS: u8 = 254;
const MISSING: u8 = 255;
const ONES: u64 = u64::MAX / 255;

/// The start of a group, and the cells before it.
#[derive(Clone, Copy, Default)]
struct Mark {
    at: u64,
    cells: u64,
    is_end: bool,
}

pub struct CodedRows {
    file: FileRef,
    layout: Layout,
    order: Order,
    /// The cell that each code stands for.
    cells: [u64; 256],
    row_cells: u64,
    rows: Option<u64>,
    part_bytes: u64,
    /// The starts of the first parts. A part has the rows that start in it.
    marks: Mutex<Vec<Mark>>,
}

/// A 1 in each byte of `codes` that is `code`.
#[inline]
fn flags(codes: u64, code: u8) -> u64 {
    let (rest, low) = (codes ^ (ONES * u64::from(code)), ONES * 0x7f);
    !(((rest & low) + low) | rest | low) >> 7
}

#[inline]
fn count(flags: u64) -> u64 {
    flags.wrapping_mul(ONES) >> 56
}

impl CodedRows {
    pub fn new(
        layout: Layout,
        order: Order,
        bias: f64,
        row_bytes: usize,
        rows: Option<u64>,
        opening: &Opening,
    ) -> Self {
        let cell =
            |x: f64| if order == Order::Big { x.to_bits().swap_bytes() } else { x.to_bits() };
        let cells = std::array::from_fn(|code| match code as u8 {
            BLANKS => ONES * u64::from(b' '),
            MISSING => cell(SYSTEM_MISSING),
            code => cell(f64::from(code) - bias),
        });
        let part_bytes =
            opening.part_bytes.max(layout.bytes >> 16).next_multiple_of(layout.stride());
        let (file, marks) = (opening.file.clone(), Mutex::new(vec![Mark::default()]));
        Self {
            file,
            layout,
            order,
            cells,
            row_cells: row_bytes as u64 / 8,
            rows,
            part_bytes,
            marks,
        }
    }

    fn input(&self, at: u64) -> Result<Input> {
        Input::new(Cursor::new(&self.file, self.order, 0)?, &self.layout, at)
    }

    /// Where a part starts, or the last one ends.
    fn mark(&self, part: usize, run: &Run) -> Result<Mark> {
        loop {
            run.check()?;
            let mut marks = locked(&self.marks);
            if let Some(mark) = marks.get(part) {
                return Ok(*mark);
            }
            let (next, last) = (marks.len(), marks[marks.len() - 1]);
            let until = if next < self.parts() { next as u64 * self.part_bytes } else { u64::MAX };
            marks.push(if last.is_end { last } else { self.skim(last, until)? });
        }
    }

    /// The first group from `until` on, or else the end, where the count of rows is checked.
    fn skim(&self, Mark { at, mut cells, .. }: Mark, until: u64) -> Result<Mark> {
        let mut input = self.input(at)?;
        let is_whole = loop {
            if input.position() >= until {
                return Ok(Mark { at: input.position(), cells, is_end: false });
            }
            let Some(group) = input.group()? else { break input.position() == self.layout.bytes };
            let mut codes = word(group, 0);
            let end = flags(codes, END);
            if end != 0 {
                codes &= (end & end.wrapping_neg()) - 1;
            }
            cells += 8 - count(flags(codes, PADDING));
            input.advance(8 + 8 * count(flags(codes, LITERAL)) as usize)?;
            if end != 0 {
                break true;
            }
        };
        let found = cells / self.row_cells;
        if !cells.is_multiple_of(self.row_cells) || self.rows.map_or(!is_whole, |rows| found < rows)
        {
            return Err(input.cursor.cut_short());
        }
        if self.rows.is_some_and(|rows| found > rows) {
            return Err(input.cursor.damaged("it has more rows than it claims"));
        }
        Ok(Mark { at: input.position(), cells, is_end: true })
    }

    /// Makes `block` the next `wanted` cells. Those that the last group gave beyond them are `spare`.
    fn decode(
        &self,
        input: &mut Input,
        wanted: usize,
        spare: &mut Vec<u8>,
        block: &mut Vec<u8>,
    ) -> Result<()> {
        block.resize(8 * (wanted + 8), 0);
        block[..spare.len()].copy_from_slice(spare);
        let (cells, mut made) = (block.as_chunks_mut::<8>().0, spare.len() / 8);
        while made < wanted {
            let Some(group) = input.group()? else { return Err(input.cursor.cut_short()) };
            let (group, out) = (group.as_chunks::<8>().0, &mut cells[made..made + 8]);
            let (mut literals, mut given) = (0, 0);
            for code in group[0] {
                let (literal, coded) =
                    (u64::from_le_bytes(group[1 + literals % 8]), self.cells[usize::from(code)]);
                out[given % 8] =
                    std::hint::select_unpredictable(code == LITERAL, literal, coded).to_le_bytes();
                literals += usize::from(code == LITERAL);
                given += usize::from((code != PADDING) & (code != END));
            }
            made += given;
            input.advance(8 + 8 * literals)?;
        }
        spare.clear();
        spare.extend_from_slice(&block[8 * wanted..8 * made]);
        block.truncate(8 * wanted);
        Ok(())
    }
}

impl Body for CodedRows {
    fn parts(&self) -> usize {
        self.layout.bytes.div_ceil(self.part_bytes).max(1) as usize
    }

    fn open(self: Arc<Self>, part: usize, run: &Arc<Run>) -> Result<Blocks> {
        let (start, end, width) =
            (self.mark(part, run)?, self.mark(part + 1, run)?, self.row_cells);
        let mut left = end.cells.div_ceil(width) - start.cells.div_ceil(width);
        let (mut input, mut spare) = (self.input(start.at)?, Vec::new());
        let before = if left == 0 { 0 } else { start.cells.next_multiple_of(width) - start.cells };
        self.decode(&mut input, before as usize, &mut spare, &mut Vec::new())?;
        Ok(Box::new(move |block| {
            let rows = (BLOCK_BYTES as u64 / 8 / width).max(1).min(left);
            left -= rows;
            self.decode(&mut input, (rows * width) as usize, &mut spare, block).map(|()| rows > 0)
        }))
    }
}
