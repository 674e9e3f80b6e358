//! Puts values back together.

use std::ops::Range;

use skidway_event::Texts;

use super::{Member, Shredded, Skeletons, Slot};
use crate::chunk::Chunks;
use crate::column::{Values, every_row};
use crate::error::{Result, ensure};

/// Pieces up to this long are copied at this width, which needs no call and no branch on length.
const WIDTH: usize = 32;

/// Hands out a member's values in turn.
struct Cursor<'a> {
    bytes: &'a [u8],
    bounds: &'a [usize],
    codes: std::slice::Iter<'a, u32>,
}

/// The skeletons in use, with members that have only one value written into the literals.
#[derive(Default)]
struct Recipes {
    literals: Vec<u8>,
    /// For each skeleton, its first literal and its range of `steps`.
    heads: Vec<Option<(Range<usize>, Range<usize>)>>,
    /// A member, and the literal that follows it.
    steps: Vec<(usize, Range<usize>)>,
}

impl Recipes {
    fn new(skeletons: &Skeletons, values: &[Values], used: impl Iterator<Item = u32>) -> Self {
        let mut recipes = Self { heads: vec![None; skeletons.heads.len()], ..Self::default() };
        for code in used.map(|code| code as usize) {
            if recipes.heads[code].is_none() {
                let (first, slots) = &skeletons.heads[code];
                recipes.heads[code] =
                    Some(recipes.add(skeletons, *first, &skeletons.slots[slots.clone()], values));
            }
        }
        recipes.literals.extend([0; WIDTH]);
        recipes
    }

    fn add(
        &mut self,
        skeletons: &Skeletons,
        first: u32,
        slots: &[Slot],
        values: &[Values],
    ) -> (Range<usize>, Range<usize>) {
        let (start, first_step) = (self.literals.len(), self.steps.len());
        self.literals.extend_from_slice(skeletons.literals.get(first as usize));
        let mut head = start..self.literals.len();
        for slot in slots {
            let (texts, end) = (&values[slot.member as usize].texts, self.literals.len());
            match texts.len() {
                1 => self.literals.extend_from_slice(texts.get(0)),
                _ => self.steps.push((slot.member as usize, end..end)),
            }
            self.literals.extend_from_slice(skeletons.literals.get(slot.literal as usize));
            self.steps[first_step..].last_mut().map_or(&mut head, |(_, literal)| literal).end =
                self.literals.len();
        }
        (head, first_step..self.steps.len())
    }
}

impl Shredded {
    pub fn rebuild(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let (skeletons, codes) = (self.skeletons(chunks)?, self.codes.all(chunks)?);
        let wanted = self.members.iter().zip(self.member_rows(rows, chunks)?);
        let values: Vec<Values> = wanted
            .map(|(member, rows)| member.column.values(&rows, chunks))
            .collect::<Result<_>>()?;
        let recipes = Recipes::new(skeletons, &values, rows.iter().map(|&row| codes[row as usize]));
        let pad_if_small = |values: &Values| {
            (values.texts.bytes().len() < 4096)
                .then(|| [values.texts.bytes(), &[0; WIDTH]].concat())
        };
        let padded: Vec<_> = values.iter().map(pad_if_small).collect();
        let mut cursors: Vec<Cursor<'_>> = (values.iter().zip(&padded))
            .map(|(values, padded)| Cursor {
                bytes: padded.as_deref().unwrap_or(values.texts.bytes()),
                bounds: values.texts.bounds(),
                codes: values.codes.iter(),
            })
            .collect();
        let (mut out, mut end) = (vec![0; self.bytes * rows.len() / self.rows + WIDTH], 0);
        let mut lengths = Vec::with_capacity(rows.len());
        for (head, steps) in
            rows.iter().filter_map(|&row| recipes.heads[codes[row as usize] as usize].as_ref())
        {
            let start = end;
            end = copy(&mut out, end, &recipes.literals, head.clone());
            for (member, literal) in &recipes.steps[steps.clone()] {
                let cursor = &mut cursors[*member];
                if let Some(&code) = cursor.codes.next() {
                    let bounds = &cursor.bounds[code as usize..code as usize + 2];
                    end = copy(&mut out, end, cursor.bytes, bounds[0]..bounds[1]);
                }
                end = copy(&mut out, end, &recipes.literals, literal.clone());
            }
            lengths.push(end - start);
        }
        out.truncate(end);
        Ok(Texts::from_lengths(out, lengths.into_iter()).unwrap_or_default())
    }

    /// For each member, which of its values belong to `rows`.
    fn member_rows(&self, rows: &[u32], chunks: &Chunks) -> Result<Vec<Vec<u32>>> {
        if rows.len() == self.rows {
            return Ok(self.members.iter().map(|member| every_row(member.column.rows)).collect());
        }
        let (skeletons, codes) = (self.skeletons(chunks)?, self.codes.all(chunks)?);
        let start_with =
            |member: &Member| if member.is_universal { rows.to_vec() } else { Vec::new() };
        let mut wanted: Vec<Vec<u32>> = self.members.iter().map(start_with).collect();
        let (mut others, mut ranges) = (Vec::new(), Vec::with_capacity(skeletons.heads.len()));
        for (_, slots) in skeletons.iter() {
            let start = others.len();
            others.extend(
                slots
                    .iter()
                    .map(|slot| slot.member as usize)
                    .filter(|&member| !self.members[member].is_universal),
            );
            ranges.push(start..others.len());
        }
        let others_in = |code: u32| &others[ranges[code as usize].clone()];
        let (mut passed, mut counts, mut next) =
            (vec![0; self.members.len()], vec![0; ranges.len()], 0);
        for &row in rows {
            let skipped = &codes[next..row as usize];
            // Over a long stretch it is quicker to count each skeleton's rows first.
            if skipped.len() > counts.len() {
                skipped.iter().for_each(|&code| counts[code as usize] += 1);
                for (count, code) in
                    counts.iter_mut().map(std::mem::take).zip(0..).filter(|(count, _)| *count > 0)
                {
                    others_in(code).iter().for_each(|&member| passed[member] += count);
                }
            } else {
                skipped
                    .iter()
                    .flat_map(|&code| others_in(code))
                    .for_each(|&member| passed[member] += 1);
            }
            for &member in others_in(codes[row as usize]) {
                wanted[member].push(passed[member] as u32);
                passed[member] += 1;
            }
            next = row as usize + 1;
        }
        let in_range = self
            .members
            .iter()
            .zip(passed)
            .all(|(member, passed): (_, usize)| passed <= member.column.rows);
        ensure(in_range, "a column is too short")?;
        Ok(wanted)
    }
}

/// Writes `source[range]` at `at`, and returns where it ends. Bytes after that may change.
#[inline(always)]
fn copy(out: &mut Vec<u8>, at: usize, source: &[u8], range: Range<usize>) -> usize {
    let length = range.end - range.start;
    match (out.get_mut(at..at + WIDTH), source.get(range.start..range.start + WIDTH)) {
        (Some(to), Some(from)) if length <= WIDTH => to.copy_from_slice(from),
        _ => copy_exactly(out, at, &source[range]),
    }
    at + length
}

#[inline(never)]
fn copy_exactly(out: &mut Vec<u8>, at: usize, piece: &[u8]) {
    if out.len() < at + piece.len() + WIDTH {
        out.resize(at + at / 4 + piece.len() + 8 * WIDTH, 0);
    }
    out[at..at + piece.len()].copy_from_slice(piece);
}
