//! Matches a term against skeletons and columns. Only where a match could cross from one to the
//! next are values rebuilt, and then only those that hold every piece of the term.

use super::Shredded;
use crate::Needle;
use crate::chunk::Chunks;
use crate::column::Hits;
use crate::error::Result;

impl Shredded {
    pub fn find(&self, needle: &Needle, chunks: &Chunks, scratch: &mut Vec<u8>) -> Result<Hits> {
        let mut hits = self.find_within(needle, |_| true, chunks, scratch)?;
        let crossable = self.crossable_members(needle, chunks)?;
        if !crossable.contains(&true) {
            return Ok(hits);
        }
        let mut possible = hits
            .as_ref()
            .map_or_else(|| vec![true; self.rows], |hits| hits.iter().map(|hit| !hit).collect());
        for piece in &needle.pieces {
            let Some(holds) =
                self.find_within(piece, |member| crossable[member], chunks, scratch)?
            else {
                return Ok(hits);
            };
            possible.iter_mut().zip(holds).for_each(|(possible, holds)| *possible &= holds);
        }
        let rows: Vec<u32> = (0..self.rows as u32).filter(|&row| possible[row as usize]).collect();
        if !rows.is_empty()
            && let Some(confirmed) = needle.local.find_in(&self.rebuild(&rows, chunks)?, scratch)
        {
            self.mark(&mut hits, &rows, &confirmed);
        }
        Ok(hits)
    }

    /// Rows with a match inside one literal, or inside one value of a chosen member.
    fn find_within(
        &self,
        needle: &Needle,
        is_chosen: impl Fn(usize) -> bool,
        chunks: &Chunks,
        scratch: &mut Vec<u8>,
    ) -> Result<Hits> {
        let skeletons = self.skeletons(chunks)?;
        let mut hits: Hits = None;
        if let Some(literals) = needle.local.find_in(&skeletons.literals, scratch) {
            let holds = |(first, slots): (u32, &[super::Slot])| {
                literals[first as usize] || slots.iter().any(|slot| literals[slot.literal as usize])
            };
            let holding: Vec<bool> = skeletons.iter().map(holds).collect();
            if !holding.contains(&false) {
                return Ok(Some(vec![true; self.rows]));
            }
            hits =
                Some(self.codes.all(chunks)?.iter().map(|&code| holding[code as usize]).collect());
        }
        for (place, member) in
            self.members.iter().enumerate().filter(|(place, _)| is_chosen(*place))
        {
            match (member.column.find(needle, chunks, scratch)?, &mut hits) {
                (None, _) => {}
                (found, None) if member.is_universal => hits = found,
                (Some(found), Some(hits)) if member.is_universal => {
                    hits.iter_mut().zip(found).for_each(|(hit, found)| *hit |= found);
                }
                (Some(found), hits) => self.mark(hits, self.owners(place, chunks)?, &found),
            }
        }
        Ok(hits)
    }

    fn mark(&self, hits: &mut Hits, rows: &[u32], found: &[bool]) {
        let hits = hits.get_or_insert_with(|| vec![false; self.rows]);
        rows.iter().zip(found).for_each(|(&row, found)| hits[row as usize] |= found);
    }

    /// The members that somewhere touch a literal at a byte that the term could match.
    fn crossable_members(&self, needle: &Needle, chunks: &Chunks) -> Result<Vec<bool>> {
        let skeletons = self.skeletons(chunks)?;
        let mut crossable = vec![needle.local.has_gap(); self.members.len()];
        let in_term = |edge: Option<&u8>| edge.is_some_and(|&edge| needle.cuts.contains(edge));
        if skeletons
            .literals
            .iter()
            .any(|literal| in_term(literal.first()) || in_term(literal.last()))
        {
            for (mut before, slots) in skeletons.iter() {
                for slot in slots {
                    let (left, right) = (
                        skeletons.literals.get(before as usize),
                        skeletons.literals.get(slot.literal as usize),
                    );
                    crossable[slot.member as usize] |=
                        in_term(left.last()) || in_term(right.first());
                    before = slot.literal;
                }
            }
        }
        Ok(crossable)
    }
}
