//! A body in memory, paid for from the budget.

use std::io::{self, Read};

use super::Reservation;
use crate::hec::reply::{Code, Reply};

/// How far capacity runs ahead of the data: few copies, yet a client must send what it ties up.
const GROWTH: usize = 4;

/// The most that a body may hold, with the name to give in a refusal.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimit {
    pub bytes: usize,
    pub name: &'static str,
}

impl SizeLimit {
    pub fn exceeded_by(self, what: &str) -> Reply {
        Code::TooLarge.because(format!("{what} is over {} ({} bytes)", self.name, self.bytes))
    }
}

pub struct Buffer {
    bytes: Vec<u8>,
    /// Capacity is never raised past this.
    most: usize,
    reservation: Reservation,
}

impl Buffer {
    pub fn new(reservation: Reservation, most: usize) -> Self {
        Self { bytes: Vec::new(), most, reservation }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Reply> {
        self.make_room(chunk.len())?;
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    pub fn make_room(&mut self, more: usize) -> Result<(), Reply> {
        let needed = self.bytes.len() + more;
        if needed > self.bytes.capacity() {
            let capacity = needed.saturating_mul(GROWTH).min(self.most);
            self.reservation.grow_to(capacity)?;
            self.bytes.reserve_exact(capacity.saturating_sub(self.bytes.len()));
        }
        Ok(())
    }

    /// Reads into the room that there is. Returns whether `reader` has ended.
    pub fn fill_from(&mut self, reader: impl Read) -> io::Result<bool> {
        let room = self.bytes.capacity() - self.bytes.len();
        Ok(reader.take(room as u64).read_to_end(&mut self.bytes)? < room)
    }
}
