//! Puts values back together.

use skidway_event::{Texts, append_range};

use super::Shredded;
use crate::chunk::Chunks;
use crate::column::{Values, every_row};
use crate::error::{Result, ensure};

/// Hands out a member's values in turn.
struct Cursor<'a> {
    bytes: &'a [u8],
    bounds: &'a [usize],
    codes: std::slice::Iter<'a, u32>,
}

impl Shredded {
    pub fn rebuild(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let (skeletons, codes) = (self.skeletons(chunks)?, self.codes.all(chunks)?);
        let wanted = self.members.iter().zip(self.member_rows(rows, chunks)?);
        let values: Vec<Values> = wanted
            .map(|(member, rows)| member.column.values(&rows, chunks))
            .collect::<Result<_>>()?;
        // Spare bytes at the end let every short piece be copied at a fixed width.
        let padded = |texts: &Texts| [texts.bytes(), &[0; 32]].concat();
        let small: Vec<_> = values
            .iter()
            .map(|values| (values.texts.bytes().len() < 4096).then(|| padded(&values.texts)))
            .collect();
        let mut cursors: Vec<Cursor<'_>> = (values.iter().zip(&small))
            .map(|(values, small)| Cursor {
                bytes: small.as_deref().unwrap_or(values.texts.bytes()),
                bounds: values.texts.bounds(),
                codes: values.codes.iter(),
            })
            .collect();
        let (literals, literal_bounds) = (padded(&skeletons.literals), skeletons.literals.bounds());
        let literal = |code: u32| literal_bounds[code as usize]..literal_bounds[code as usize + 1];
        let mut texts = Texts::with_capacity(rows.len(), 0);
        for (done, &row) in rows.iter().enumerate() {
            if done == 64 {
                texts.reserve_bytes(texts.bytes().len().min(64 << 10) / 56 * (rows.len() - done));
            }
            let (first, slots) = &skeletons.heads[codes[row as usize] as usize];
            texts.push_with(|out| {
                append_range(out, &literals, literal(*first));
                for slot in &skeletons.slots[slots.clone()] {
                    let cursor = &mut cursors[slot.member as usize];
                    if let Some(&code) = cursor.codes.next() {
                        append_range(
                            out,
                            cursor.bytes,
                            cursor.bounds[code as usize]..cursor.bounds[code as usize + 1],
                        );
                    }
                    append_range(out, &literals, literal(slot.literal));
                }
            });
        }
        Ok(texts)
    }

    /// For each member, which of its values belong to `rows`.
    fn member_rows(&self, rows: &[u32], chunks: &Chunks) -> Result<Vec<Vec<u32>>> {
        if rows.len() == self.rows {
            return Ok(self.members.iter().map(|member| every_row(member.column.rows)).collect());
        }
        let is_universal = |member: &u32| self.members[*member as usize].is_universal;
        let start_with =
            |member: &super::Member| if member.is_universal { rows.to_vec() } else { Vec::new() };
        let mut wanted: Vec<Vec<u32>> = self.members.iter().map(start_with).collect();
        let others_in = |slots: &[super::Slot]| {
            slots.iter().map(|slot| slot.member).filter(|member| !is_universal(member)).collect()
        };
        let others: Vec<Vec<u32>> =
            self.skeletons(chunks)?.iter().map(|(_, slots)| others_in(slots)).collect();
        let codes = self.codes.all(chunks)?;
        let mut passed = vec![0u32; self.members.len()];
        let mut next = 0;
        for &row in rows {
            for &code in &codes[next..row as usize] {
                others[code as usize].iter().for_each(|&member| passed[member as usize] += 1);
            }
            for &member in &others[codes[row as usize] as usize] {
                wanted[member as usize].push(passed[member as usize]);
                passed[member as usize] += 1;
            }
            next = row as usize + 1;
        }
        let in_range = self
            .members
            .iter()
            .zip(passed)
            .all(|(member, passed)| passed as usize <= member.column.rows);
        ensure(in_range, "a column is too short")?;
        Ok(wanted)
    }
}
