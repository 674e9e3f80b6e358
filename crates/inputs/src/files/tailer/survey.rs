//! Unpacks a compressed file that looks like known content, a slice at a time, to make sure.

use std::io;
use std::time::Duration;

use super::Tailer;
use super::timers::Due;
use crate::files::content::{Content, FileId, Next, Stat};
use crate::files::fingerprint::{PAGE, Sums};

const SLICE_BYTES: usize = 8 * PAGE as usize;
/// A file that keeps growing is surveyed for at most a tenth of the time.
const REST_RATIO: u32 = 10;
const LEAST_REST: Duration = Duration::from_millis(500);

pub struct Surveyed {
    /// The file as it was when the survey began.
    pub stat: Stat,
    pub length: u64,
    pub is_whole: bool,
    pub sums: Sums,
}

pub struct Survey {
    content: Content,
    /// The offsets whose checksums are wanted, highest first.
    wanted: Vec<u64>,
    found: Surveyed,
    began: Duration,
}

impl Survey {
    /// Tells whether it has reached the end.
    fn step(&mut self) -> io::Result<bool> {
        let start = self.found.length;
        let piece = self.content.read(start, SLICE_BYTES)?;
        let end = start + piece.bytes.len() as u64;
        while let Some(offset) = self.wanted.pop_if(|offset| *offset <= end) {
            self.found.sums.learn(offset, start, &piece.bytes);
        }
        if end > start {
            self.found.sums.learn(end, start, &piece.bytes);
        }
        (self.found.length, self.found.is_whole) = (end, piece.next != Next::Unfinished);
        Ok(piece.next != Next::More)
    }
}

impl Tailer {
    pub(super) fn is_surveying(&self) -> bool {
        self.survey.is_some() || !self.surveys.is_empty()
    }

    pub(super) fn ask_for_survey(&mut self, id: FileId, wanted: Vec<u64>) {
        let Some(file) = self.files.get_mut(&id) else { return };
        if file.next_survey <= self.now {
            file.next_survey = Duration::MAX;
            self.surveys.push_back((id, wanted));
        } else if file.next_survey != Duration::MAX {
            self.timers.set(Due::File(id), file.next_survey);
        }
    }

    pub(super) fn continue_survey(&mut self) {
        let (id, stepped) = match (self.survey.as_mut(), self.surveys.front()) {
            (Some(survey), _) => (survey.found.stat.id, survey.step()),
            (None, Some(&(id, _))) => (id, self.begin_survey()),
            (None, None) => return,
        };
        if matches!(stepped, Ok(false)) {
            return;
        }
        let survey = self.survey.take();
        let Some(file) = self.files.get_mut(&id) else { return };
        let took = survey.as_ref().map_or(Duration::ZERO, |it| self.now.saturating_sub(it.began));
        file.next_survey = self.now + LEAST_REST.max(took * REST_RATIO);
        match stepped {
            Ok(_) => {
                file.surveyed = survey.map(|survey| survey.found.into());
                self.unknown.push(id);
            }
            Err(error) => {
                let input = self.best_name(id).map_or(0, |(_, name)| name.input);
                self.report_unreadable(id, input, &error);
            }
        }
    }

    /// Tells whether there is nothing to do, because the file is gone.
    fn begin_survey(&mut self) -> io::Result<bool> {
        let Some((id, mut wanted)) = self.surveys.pop_front() else { return Ok(true) };
        let Some(content) = self.open_anew(id)? else { return Ok(true) };
        wanted.sort_unstable_by(|one, other| other.cmp(one));
        let found =
            Surveyed { stat: content.stat()?, length: 0, is_whole: false, sums: Sums::default() };
        self.survey = Some(Survey { content, wanted, found, began: self.now });
        Ok(false)
    }
}
