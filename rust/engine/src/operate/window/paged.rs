//! A queue or stack of small values that may be longer than memory.
//!
//! ```text
//! front: [a b c]   pages: (stored) (stored) ...   back: [x y z]
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::UInt8Array;
use postcard::ser_flavors::Size;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Transfer;
use crate::base::{Batch, Error, Kind, Reservation, Result, Run};
use crate::store::{Store, Stored};
use crate::types::raw_values;

const PAGE_BYTES: usize = 64 << 10;
/// The items in memory are put away once they would fill this many pages.
const FREE_PAGES: usize = 3;
/// About what a value that can't be serialised holds: it is an array of its own.
const OPAQUE_BYTES: usize = 512;

enum ItemPage<T> {
    Stored(Stored),
    /// Items that can't be serialised, and so can't spill.
    Reserved(Vec<T>, #[allow(dead_code)] Reservation),
}

/// Both ends are always in memory: with pages neither is empty, and without them `back` is.
pub struct Paged<T> {
    front: VecDeque<T>,
    pages: VecDeque<ItemPage<T>>,
    back: VecDeque<T>,
    len: usize,
    /// The bytes added since the items in memory were last weighed.
    added: usize,
    page_bytes: usize,
    store: Store,
}

#[inline]
fn weight<T: Serialize>(item: &T) -> usize {
    let heap = || postcard::serialize_with_flavor(item, Size::default()).unwrap_or(OPAQUE_BYTES);
    size_of::<T>() + if std::mem::needs_drop::<T>() { heap() } else { 0 }
}

impl<T: Serialize + DeserializeOwned> Paged<T> {
    pub fn new(run: &Arc<Run>) -> Self {
        Self::in_store(Store::new(run), PAGE_BYTES)
    }

    /// A queue that shares a file with others, and keeps a few times `page_bytes` in memory.
    pub fn in_store(store: Store, page_bytes: usize) -> Self {
        let (front, pages, back) = Default::default();
        let page_bytes = page_bytes.min(store.run.working_bytes() / 4).max(1);
        Self { front, pages, back, len: 0, added: 0, page_bytes, store }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.front.front()
    }

    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.back.back().or(self.front.back())
    }

    #[inline]
    pub fn back_mut(&mut self) -> Option<&mut T> {
        self.last_part().back_mut()
    }

    #[inline]
    pub fn push_back(&mut self, item: T) -> Result<()> {
        (self.len, self.added) = (self.len + 1, self.added + weight(&item));
        self.last_part().push_back(item);
        if self.added < self.page_bytes { Ok(()) } else { self.put_away() }
    }

    #[inline]
    pub fn pop_front(&mut self) -> Result<Option<T>> {
        let item = self.front.pop_front();
        self.len -= usize::from(item.is_some());
        if self.front.is_empty()
            && let Some(page) = self.pages.pop_front()
        {
            self.front = self.load(page)?;
            self.join_ends();
        }
        Ok(item)
    }

    #[inline]
    pub fn pop_back(&mut self) -> Result<Option<T>> {
        let item = self.last_part().pop_back();
        self.len -= usize::from(item.is_some());
        if self.back.is_empty()
            && let Some(page) = self.pages.pop_back()
        {
            self.back = self.load(page)?;
            self.join_ends();
        }
        Ok(item)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.front.clear();
        self.pages.clear();
        self.back.clear();
        (self.len, self.added) = (0, 0);
    }

    /// Adds these at the back.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        items.into_iter().try_for_each(|item| self.push_back(item))
    }

    /// Saves or restores the items.
    pub fn transfer(&mut self, state: &mut Transfer) -> Result<()> {
        let mut items = self.take_all()?;
        state.value(&mut items)?;
        self.extend(items)
    }

    /// Removes all the items, into memory.
    pub fn take_all(&mut self) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.pop_front().transpose()).collect()
    }

    #[inline]
    fn last_part(&mut self) -> &mut VecDeque<T> {
        if self.pages.is_empty() { &mut self.front } else { &mut self.back }
    }

    fn join_ends(&mut self) {
        if self.pages.is_empty() {
            self.front.append(&mut self.back);
        }
    }

    /// If the last part has grown heavy, makes pages of it, but for the ends of the queue.
    #[cold]
    fn put_away(&mut self) -> Result<()> {
        let (first, most) = (usize::from(self.pages.is_empty()), FREE_PAGES * self.page_bytes);
        self.added = 0;
        let part = self.last_part();
        if part.len() < 3 || part.iter().map(weight).sum::<usize>() < most {
            return Ok(());
        }
        let mut middle = part.split_off(first);
        self.front.shrink_to_fit();
        self.back = middle.pop_back().into_iter().collect();
        while !middle.is_empty() {
            let (mut items, mut bytes) = (Vec::new(), 0);
            while let Some(item) = (bytes < self.page_bytes).then(|| middle.pop_front()).flatten() {
                bytes += weight(&item);
                items.push(item);
            }
            let page = self.page(items, bytes)?;
            self.pages.push_back(page);
        }
        Ok(())
    }

    fn page(&self, items: Vec<T>, weight: usize) -> Result<ItemPage<T>> {
        let Ok(bytes) = postcard::to_allocvec(&items) else {
            let reserved = self.store.run.pool.reserve(weight).ok_or_else(|| {
                Error::new(Kind::Memory, "A frame holds more nested values than fit in memory.")
                    .hint("Use a narrower frame, or raise `options(keyplyr.memory = )`.")
            });
            return Ok(ItemPage::Reserved(items, reserved?));
        };
        let rows = bytes.len();
        self.store
            .put(&Batch::new(vec![Arc::new(UInt8Array::from(bytes))], rows))
            .map(ItemPage::Stored)
    }

    #[cold]
    fn load(&self, page: ItemPage<T>) -> Result<VecDeque<T>> {
        self.store.run.check()?;
        let items: Vec<T> = match page {
            ItemPage::Reserved(items, _) => items,
            ItemPage::Stored(stored) => {
                let bytes = raw_values(&stored.load()?.columns[0]);
                postcard::from_bytes(&bytes).map_err(Error::internal)?
            }
        };
        Ok(items.into())
    }
}
