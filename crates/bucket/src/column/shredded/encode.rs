//! Sorts the slots of many values into columns.

use std::ops::Range;

use skidway_event::json::{self, Kind};
use skidway_event::wire::{put_size, put_sized};
use skidway_event::{Interner, Span, append_range, kv};

use super::Role;
use super::inner_keys::InnerKeysBuilder;
use super::split::{Cut, Look, look_of, split_json, split_lines, split_runs, split_words};
use crate::chunk::Content;
use crate::column::integers::Codes;
use crate::column::{Encoder, Level, TextMarks, tag};
use crate::limits::{MAX_COLUMNS, MAX_SKELETONS, MAX_SLOTS, MIN_SHREDDED_ROWS};

/// Shredding is given up if most of this many first values have a skeleton of their own.
const TRIAL_ROWS: usize = 256;

impl Encoder<'_> {
    /// Writes nothing, and returns false, if the values have no structure in common.
    pub(in crate::column) fn try_shredded(
        &mut self,
        spans: &[Span],
        families: &[u32],
        level: Level,
        out: &mut Vec<u8>,
    ) -> bool {
        let Some(level) = self.level_that_cuts(spans, level) else { return false };
        let mut shredder = Shredder::new(self.text, self.marks, level, spans.len());
        for (row, &span) in spans.iter().enumerate() {
            shredder.add(span, families.get(row).copied().unwrap_or(0));
            if row == TRIAL_ROWS && shredder.plans.len() > TRIAL_ROWS - TRIAL_ROWS / 8 {
                return false;
            }
        }
        shredder.put(self, out);
        true
    }

    fn level_that_cuts(&self, spans: &[Span], mut level: Level) -> Option<Level> {
        let sample = || spans.iter().step_by(spans.len() / 32 + 1);
        let is_digits =
            |span: &&Span| look_of(self.text, self.marks.digits(), **span) == Look::Digits;
        while level != Level::Leaf && spans.len() >= MIN_SHREDDED_ROWS {
            let is_cut =
                |span: &&Span| span.of(self.text).iter().any(|&byte| level.cuts().contains(byte));
            // At the last level, it also pays to part numbers from other values.
            let gains = |span: &&Span| is_cut(span) || (level == Level::Runs && is_digits(span));
            // A few paths among plain values are not worth a level of their own.
            let share = if level == Level::Segments { 3 } else { 8 };
            if level == Level::Events || sample().filter(gains).count() * share > sample().count() {
                return Some(level);
            }
            level = level.next();
        }
        None
    }
}

/// What to do with the values that have one skeleton.
#[derive(Clone)]
enum Plan {
    /// The skeleton's number, and its range of `Shredder::slot_members`.
    Shred(u32, Range<usize>),
    KeepWhole,
    NotJson,
}

struct Member {
    role: Role,
    name: Vec<u8>,
    level: Level,
    spans: Vec<Span>,
}

/// A slot of a new skeleton. Slots with equal descriptions share a column.
struct SlotDescription {
    role: Role,
    name: Vec<u8>,
    look: Look,
    /// Where an unnamed slot stands in its value.
    place: u64,
}

struct Shredder<'a> {
    text: &'a [u8],
    marks: &'a TextMarks<'a>,
    level: Level,
    /// The slots of the value at hand, and its skeleton spelled out.
    cuts: Vec<Cut>,
    spelled: Vec<u8>,
    known: Interner,
    plans: Vec<Plan>,
    slot_members: Vec<u32>,
    member_keys: Interner,
    members: Vec<Member>,
    literals: Interner,
    literal_spans: Vec<Span>,
    /// Each skeleton as it is stored, and its range of `slot_members`.
    table: Vec<u8>,
    skeletons: Vec<Range<usize>>,
    /// The skeleton and member for values that are kept whole.
    whole: Option<(u32, usize)>,
    inner_keys: InnerKeysBuilder,
    codes: Vec<u32>,
}

impl<'a> Shredder<'a> {
    fn new(text: &'a [u8], marks: &'a TextMarks<'a>, level: Level, rows: usize) -> Self {
        Self {
            text,
            marks,
            level,
            cuts: Vec::new(),
            spelled: Vec::new(),
            known: Interner::default(),
            plans: Vec::new(),
            slot_members: Vec::new(),
            member_keys: Interner::default(),
            members: Vec::new(),
            literals: Interner::default(),
            literal_spans: Vec::new(),
            table: Vec::new(),
            skeletons: Vec::new(),
            whole: None,
            inner_keys: InnerKeysBuilder::default(),

            codes: Vec::with_capacity(rows),
        }
    }

    #[inline]
    fn add(&mut self, span: Span, family: u32) {
        let (text, marks) = (self.text, self.marks);
        let mut plan = Plan::NotJson;
        if self.level == Level::Events
            && json::looks_like_document(span.of(text))
            && split_json(text, marks, span, &mut self.cuts)
        {
            plan = self.plan(span, family, true);
        }
        if matches!(plan, Plan::NotJson) {
            match self.level {
                Level::Events | Level::Words => split_words(text, marks, span, &mut self.cuts),
                Level::Lines => split_lines(text, span, &mut self.cuts),
                level => split_runs(text, marks, level, span, &mut self.cuts),
            }
            plan = self.plan(span, family, false);
        }

        let Plan::Shred(code, slots) = plan else { return self.keep_whole(span) };
        if self.level == Level::Events {
            self.inner_keys.add(text, marks.equals(), span, &self.cuts);
        }
        self.codes.push(code);
        for (&member, cut) in self.slot_members[slots].iter().zip(&self.cuts) {
            self.members[member as usize].spans.push(cut.span);
        }
    }

    #[inline]
    fn plan(&mut self, span: Span, family: u32, is_json: bool) -> Plan {
        if self.cuts.len() > MAX_SLOTS {
            return Plan::KeepWhole;
        }
        let spelled = &mut self.spelled;
        spelled.clear();
        put_size(spelled, (family as usize) << 1 | usize::from(is_json));
        put_size(spelled, self.cuts.len());
        let mut at = span.start as usize;
        for cut in &self.cuts {
            put_size(spelled, (cut.span.start as usize - at) << 3 | cut.look as usize);
            append_range(spelled, self.text, at..cut.span.start as usize);
            at = cut.span.end as usize;
        }
        append_range(spelled, self.text, at..span.end as usize);
        let code = self.known.intern(spelled) as usize;
        if code == self.plans.len() {
            let plan = self.plan_new_skeleton(span, family, is_json);
            self.plans.push(plan);
        }
        self.plans[code].clone()
    }

    #[cold]
    fn plan_new_skeleton(&mut self, span: Span, family: u32, is_json: bool) -> Plan {
        if self.skeletons.len() >= MAX_SKELETONS {
            return Plan::KeepWhole;
        }
        let slots = if is_json {
            describe_json(span.of(self.text))
        } else {
            Some(self.describe_text(span))
        };
        let Some(slots) = slots else { return Plan::NotJson };
        let key_of = |slot: &SlotDescription| {
            let kind = [slot.role as u8, slot.look as u8];
            [&family.to_le_bytes()[..], &kind, &slot.place.to_le_bytes(), &slot.name].concat()
        };
        let keys: Vec<Vec<u8>> = slots.iter().map(key_of).collect();
        let new_members = keys.iter().filter(|key| self.member_keys.find(key).is_none()).count();
        if slots.len() != self.cuts.len() || self.members.len() + new_members > MAX_COLUMNS {
            return Plan::KeepWhole;
        }
        let members: Vec<u32> =
            keys.iter().zip(slots).map(|(key, slot)| self.member(key, slot)).collect();
        let (code, slots) = self.add_skeleton(span, &members);
        Plan::Shred(code, slots)
    }

    /// Names the first pair of each key. Other slots are told apart by what stands before them,
    /// counted from the last key, quote or column separator.
    fn describe_text(&self, span: Span) -> Vec<SlotDescription> {
        let mut slots: Vec<SlotDescription> = Vec::with_capacity(self.cuts.len());
        let (mut anchor, mut place, mut at) = (0, 0, span.start as usize);
        let mix = |seed: u64, bytes: &[u8]| xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seed);
        for cut in &self.cuts {
            let literal = &self.text[at..cut.span.start as usize];
            at = cut.span.end as usize;
            let mut name = Vec::new();
            kv::clean_key(cut.key.of(self.text), &mut name);
            if !name.is_empty() {
                anchor = mix(0, &name);
                place = anchor;
            } else if !matches!(self.level, Level::Events | Level::Words) {
                place = mix(place, literal);
            } else if !literal.trim_ascii().is_empty() || literal.contains(&b'\t') {
                anchor = mix(anchor, b",");
                place = anchor;
            }
            let is_named = !name.is_empty() && slots.iter().all(|slot| slot.name != name);
            slots.push(match (is_named, cut.look) {
                (true, look @ Look::Quoted) => {
                    SlotDescription { role: Role::QuotedPair, name, look, place: 0 }
                }
                (true, look) => SlotDescription { role: Role::Pair, name, look, place: 0 },
                (false, look @ (Look::Tail | Look::Line)) => {
                    SlotDescription { role: Role::Unnamed, name: Vec::new(), look, place: 0 }
                }
                (false, look) => {
                    SlotDescription { role: Role::Unnamed, name: Vec::new(), look, place }
                }
            });
            place = mix(place, &[cut.look as u8]);
        }
        slots
    }

    fn member(&mut self, key: &[u8], slot: SlotDescription) -> u32 {
        let member = self.member_keys.intern(key);
        if member as usize == self.members.len() {
            // The first skeleton is likely the commonest.
            let spans = Vec::with_capacity(if self.skeletons.is_empty() {
                self.codes.capacity().min(1 << 15)
            } else {
                0
            });
            self.members.push(Member {
                role: slot.role,
                name: slot.name,
                level: if slot.look == Look::Tail { Level::Lines } else { self.level.next() },
                spans,
            });
        }
        member
    }

    /// Stores the skeleton of the value at hand.
    fn add_skeleton(&mut self, span: Span, members: &[u32]) -> (u32, Range<usize>) {
        put_size(&mut self.table, members.len());
        let starts = std::iter::once(span.start).chain(self.cuts.iter().map(|cut| cut.span.end));
        let ends = self.cuts.iter().map(|cut| cut.span.start).chain([span.end]);
        for (place, (start, end)) in starts.zip(ends).enumerate() {
            let literal = self.literals.intern(Span { start, end }.of(self.text)) as usize;
            if literal == self.literal_spans.len() {
                self.literal_spans.push(Span { start, end });
            }
            put_size(&mut self.table, literal);
            members
                .get(place)
                .into_iter()
                .for_each(|&member| put_size(&mut self.table, member as usize));
        }
        let slots = self.slot_members.len()..self.slot_members.len() + members.len();
        self.slot_members.extend(members);
        self.skeletons.push(slots.clone());
        (self.skeletons.len() as u32 - 1, slots)
    }

    fn keep_whole(&mut self, span: Span) {
        let (code, member) = self.whole.unwrap_or_else(|| {
            let member = self.member(
                b"",
                SlotDescription { role: Role::Whole, name: Vec::new(), look: Look::Tail, place: 0 },
            );
            self.cuts = vec![Cut { span, key: Span::default(), look: Look::Tail }];
            (self.add_skeleton(span, &[member]).0, member as usize)
        });
        self.whole = Some((code, member));
        self.codes.push(code);
        self.members[member].spans.push(span);
    }

    fn put(mut self, encoder: &mut Encoder<'_>, out: &mut Vec<u8>) {
        // A member is universal if every skeleton uses it and it has one value a row.
        let mut users = vec![(0, usize::MAX); self.members.len()];
        for (skeleton, slots) in self.skeletons.iter().enumerate() {
            for &member in &self.slot_members[slots.clone()] {
                let (count, last) = &mut users[member as usize];
                *count += usize::from(std::mem::replace(last, skeleton) != skeleton);
            }
        }
        out.push(tag::SHREDDED);

        self.inner_keys.put(out);
        put_size(out, self.members.len());
        let mut description = Vec::new();
        for (member, (users, _)) in self.members.into_iter().zip(users) {
            let is_universal =
                users == self.skeletons.len() && member.spans.len() == self.codes.len();
            description.clear();
            encoder.put_column(&member.spans, member.level, &mut description);
            if self.level == Level::Events {
                encoder.set_apart_if_long(&mut description);
            }
            out.extend([member.role as u8, u8::from(is_universal)]);
            put_sized(out, &member.name);
            put_size(out, member.spans.len());
            put_sized(out, &description);
        }
        encoder.add_tokens(&self.literal_spans);
        let mut table = Vec::new();
        put_size(&mut table, self.literal_spans.len());
        self.literals.texts().iter().for_each(|literal| put_sized(&mut table, literal));
        table.extend(self.table);
        put_size(out, self.skeletons.len());
        encoder.chunks.put(&table, Content::Text, out);
        Codes::put(&mut self.codes, self.skeletons.len(), encoder.chunks, out);
    }
}

/// `None` if the text is not JSON after all.
fn describe_json(text: &[u8]) -> Option<Vec<SlotDescription>> {
    let mut slots = Vec::new();
    let is_json = json::walk(text, |path, leaf| {
        let role = if leaf.kind == Kind::String { Role::JsonString } else { Role::JsonBare };
        slots.push(SlotDescription { role, name: path.to_vec(), look: Look::Value, place: 0 });
    });
    is_json.then_some(slots)
}
