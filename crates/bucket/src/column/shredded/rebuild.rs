//! Puts values back together.

use skidway_event::Texts;

use super::{Member, Shredded, recipes};
use crate::chunk::Chunks;
use crate::column::{Values, every_row};
use crate::error::{Result, ensure};

impl Shredded {
    pub fn rebuild(&self, rows: &[u32], chunks: &Chunks) -> Result<Texts> {
        let (skeletons, codes) = (self.skeletons(chunks)?, self.codes.all(chunks)?);
        let wanted = self.members.iter().zip(self.member_rows(rows, chunks)?);
        let values: Vec<Values> = wanted
            .map(|(member, rows)| member.column.values(&rows, chunks))
            .collect::<Result<_>>()?;
        recipes::join(
            skeletons,
            &values,
            &rows.iter().map(|&row| codes[row as usize]).collect::<Vec<_>>(),
        )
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
