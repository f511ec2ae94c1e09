//! A catalogue's formats, as value labels. An index points to each, which is a chain of pieces.

use std::collections::BTreeSet;

use super::formats::missing;
use super::header::Header;
use crate::base::{Result, Run};
use crate::scan::statistical::cursor::{Cursor, Order};
use crate::scan::statistical::dictionary::{LabelSet, LabelSets, unpadded};
use crate::types::is_plain_na;

const INDEX_MARK: &[u8] = b"XLSR";

/// A page, counted from 1, and a place in it.
type Link = (usize, usize);

/// The labels by the names of their formats, and the name of their encoding.
pub fn catalog(mut cursor: Cursor, run: &Run) -> Result<(LabelSets, String)> {
    let header = Header::read(&mut cursor)?;
    let (mut links, mut page) = (BTreeSet::new(), Vec::new());
    for at in (1..header.pages).filter(|&at| at != 2) {
        run.check()?;
        header.load(&mut cursor, at..at + 1, &mut page)?;
        let start =
            if at == 1 { 712 + 36 * header.word + 2 * header.padding } else { 4 * header.word };
        links.extend(index(&page[start..], &header));
    }
    // Chains that overlapped, or went round, could fill memory.
    let (mut sets, mut room) = (LabelSets::new(), header.page_start(header.pages));
    for (mut page, mut place) in links {
        run.check()?;
        let mut entry = Vec::new();
        while page > 0 && place > 0 {
            cursor.at = header.page_start((page as u64 - 1).min(header.pages)) + place as u64;
            let link = cursor.bytes(4 * header.word as u64)?;
            let field = |at: usize, width: usize| header.order.number(&link[at..][..width]);
            (page, place) = (field(0, header.word) as usize, field(header.word, 2) as usize);
            let length = field(header.word + 2, 2);
            room = room
                .checked_sub(length + 1)
                .ok_or_else(|| cursor.damaged("its formats overlap"))?;
            entry.extend_from_slice(cursor.bytes(length)?);
        }
        if entry.len() >= 106 {
            let format = format(&entry, &header);
            sets.extend([format.ok_or_else(|| cursor.damaged("a format can't be parsed"))?]);
        }
    }
    Ok((sets, header.encoding))
}

/// Where the formats that a page of the index lists start.
fn index(mut records: &[u8], header: &Header) -> Vec<Link> {
    let Header { order, word, padding, .. } = *header;
    let (size, mut links) = (140 + 18 * word + padding, Vec::new());
    while records.len() >= size {
        if !records.starts_with(INDEX_MARK) {
            records = &records[8..];
        }
        if !records.starts_with(INDEX_MARK) {
            break;
        }
        if records[26 + 6 * word + padding] == b'O' {
            links.extend(order.count(records, word, word).zip(order.count(records, 2 * word, 2)));
        }
        records = records.get(size..).unwrap_or_default();
    }
    links
}

/// A format's name and labels. Its values come first, each with its label's number.
fn format(entry: &[u8], header: &Header) -> Option<(Vec<u8>, LabelSet)> {
    let Header { order, word, padding, .. } = *header;
    let flags = order.count(entry, 2, 2)?;
    let shift = if flags & 0x08 != 0 { 4 } else { 0 };
    let slots = order.count(entry, 34 + word + shift, word)?;
    let count = order.count(entry, 34 + 2 * word + shift, word)?;
    let (mut name, mut at) = (&entry[8..16], 74 + 8 * word + 5 * shift);
    if flags & if word == 8 { 0x20 } else { 0x80 } != 0 {
        (name, at) = (entry.get(at..at + 32)?, at + 32);
    }
    let (mut values, mut set) = (Vec::new(), LabelSet::default());
    for slot in (0..slots).take_while(|_| count > 0) {
        let length = 6 + order.count(entry, at + 2, 2)?;
        if slot < count {
            values.push((order.count(entry, at + 10 + padding, 4)?, entry.get(at..at + length)?));
        }
        at += length;
    }
    values.sort_by_key(|(label, _)| *label);
    for (_, value) in values {
        if name.starts_with(b"$") {
            set.codes.texts.push(unpadded(value.last_chunk::<16>()?).to_vec());
        } else {
            set.codes.numbers.push(number(Order::Big.number(value.get(22..30)?)));
        }
        let length = order.count(entry, at + 8, 2)?;
        let label = entry.get(at + 10..)?;
        set.labels.push(unpadded(&label[..length.min(label.len())]).to_vec());
        at += length + 11;
    }
    Some((unpadded(name).to_ascii_uppercase(), set))
}

/// A number whose bits were changed so that it sorts as they do. haven has NaN for `.`.
fn number(bits: u64) -> f64 {
    if bits | 0xff << 40 == (1 << 48) - 1 {
        return Some(missing((bits >> 40) as u8)).filter(|&x| !is_plain_na(x)).unwrap_or(f64::NAN);
    }
    f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits })
}
