//! Values cut into a skeleton and slots.
//!
//! A skeleton is a run of literals, with a slot between each two. Each slot names the column that
//! holds its text. Skeletons share columns, so `duration_ms` is one column whichever optional keys
//! stand around it, and a rare skeleton costs only its own few bytes.

mod encode;
mod field;
mod find;
mod inner_keys;
mod rebuild;
mod recipes;
mod split;

use std::cell::OnceCell;
use std::ops::Range;

use bytes::Bytes;
use skidway_event::Texts;
use skidway_event::wire::Reader;

use self::inner_keys::InnerKeys;
use super::integers::Codes;
use super::{Column, cached, every_row};
use crate::chunk::{Chunks, Data};
use crate::error::{BucketError, Result, ensure};
use crate::limits::{MAX_COLUMNS, MAX_ROWS, MAX_SKELETONS};

/// What a column's values are to field extraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Unnamed,
    /// Values that were not cut at all.
    Whole,
    JsonString,
    JsonBare,
    Pair,
    QuotedPair,
}

impl Role {
    const ALL: [Self; 6] = [
        Self::Unnamed,
        Self::Whole,
        Self::JsonString,
        Self::JsonBare,
        Self::Pair,
        Self::QuotedPair,
    ];
}

pub(super) struct Shredded {
    rows: usize,

    inner_keys: InnerKeys,
    members: Vec<Member>,
    skeleton_count: usize,
    table: Data,
    /// Each row's skeleton.
    codes: Codes,
    skeletons: OnceCell<Skeletons>,
}

/// One of the columns of a shredded column.
struct Member {
    role: Role,
    /// The field that it holds, if any.
    name: Bytes,
    /// Whether every skeleton has exactly one slot for it, so that its rows are the parent's.
    is_universal: bool,
    column: Column,
    owners: OnceCell<Vec<u32>>,
}

#[derive(Default)]
struct Skeletons {
    literals: Texts,
    /// For each skeleton, its first literal and its range of `slots`.
    heads: Vec<(u32, Range<usize>)>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    member: u32,
    /// The literal that follows.
    literal: u32,
}

impl Skeletons {
    fn iter(&self) -> impl Iterator<Item = (u32, &[Slot])> {
        self.heads.iter().map(|(first, slots)| (*first, &self.slots[slots.clone()]))
    }
}

impl Shredded {
    pub fn read(reader: &mut Reader<'_>, column: &Column) -> Result<Self> {
        let description = &column.description;
        let inner_keys = InnerKeys::read(reader)?;
        let mut members = Vec::new();
        for _ in 0..reader.size(MAX_COLUMNS + 1)? {
            let (role, is_universal) =
                (Role::ALL[reader.index(Role::ALL.len())?], reader.byte()? != 0);
            let (name, rows) = (description.slice_ref(reader.sized()?), reader.size(MAX_ROWS)?);
            ensure(!is_universal || rows == column.rows, "a column has the wrong length")?;
            let column = column.child(reader.sized()?, rows);
            members.push(Member { role, name, is_universal, column, owners: OnceCell::new() });
        }
        let skeleton_count = reader.size(MAX_SKELETONS + 1)?;
        let table = Data::read(reader, description)?;
        let codes = Codes::read(reader, description, column.rows, skeleton_count)?;
        Ok(Self {
            rows: column.rows,
            inner_keys,
            members,
            skeleton_count,
            table,
            codes,
            skeletons: OnceCell::new(),
        })
    }

    /// Whether a pair of this name may lie inside a slot.
    pub fn may_hide_pair(&self, name: &[u8]) -> bool {
        self.inner_keys.may_include(name)
    }

    fn skeletons(&self, chunks: &Chunks) -> Result<&Skeletons> {
        cached(&self.skeletons, || {
            let table = self.table.load(chunks)?;
            let reader = &mut Reader::new(&table);
            let mut all =
                Skeletons { slots: Vec::with_capacity(table.len() / 2), ..Skeletons::default() };
            for _ in 0..reader.count()? {
                all.literals.push(reader.sized()?);
            }
            let literals = all.literals.len();
            for _ in 0..self.skeleton_count {
                let (start, count, first) =
                    (all.slots.len(), reader.count()?, reader.index(literals)?);
                for _ in 0..count {
                    let member = reader.index(self.members.len())? as u32;
                    all.slots.push(Slot { member, literal: reader.index(literals)? as u32 });
                }
                all.heads.push((first as u32, start..all.slots.len()));
            }
            Ok(all)
        })
    }

    /// The row that each of a member's values belongs to.
    fn owners(&self, member: usize, chunks: &Chunks) -> Result<&[u32]> {
        let Member { is_universal, column, owners, .. } = &self.members[member];
        let list = || {
            if *is_universal {
                return Ok(every_row(self.rows));
            }
            let uses_in = |(_, slots): (u32, &[Slot])| {
                slots.iter().filter(|slot| slot.member as usize == member).count()
            };
            let uses: Vec<usize> = self.skeletons(chunks)?.iter().map(uses_in).collect();
            // One spare place lets a row be written before it is known to count.
            let (mut owners, mut count) = (vec![0; column.rows + 1], 0);
            for (row, &code) in self.codes.all(chunks)?.iter().enumerate() {
                let uses = uses[code as usize];
                let places = owners.get_mut(count..count + uses.max(1));
                match places.ok_or(BucketError::Damaged("a column is too short"))? {
                    [place] => *place = row as u32,
                    places => places.fill(row as u32),
                }
                count += uses;
            }
            ensure(count == column.rows, "a column has the wrong length")?;
            owners.pop();
            Ok(owners)
        };
        cached(owners, list).map(Vec::as_slice)
    }
}
