use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use skidway_corpus::{Awkward, Corpus};
use skidway_event::{Case, Event, EventBatch, Term};
use skidway_platform::disk::{Disk, File, SimulatedDisk, read};

use crate::*;

const PATH: &str = "/bucket";

fn batch_of(raws: impl IntoIterator<Item = Vec<u8>>) -> EventBatch {
    let mut batch = EventBatch::default();
    for (row, raw) in raws.into_iter().enumerate() {
        let (host, fields) = (format!("web{}", row % 7), format!("{{\"row\":{row}}}"));
        let labels: [&[u8]; 4] =
            [b"main", host.as_bytes(), b"", if row % 11 == 0 { b"one" } else { b"two" }];
        let fields = if row % 3 == 0 { b"" } else { fields.as_bytes() };
        batch.push(Event { time: 1_000 * row as i64, index_time: 5, labels, raw: &raw, fields });
    }
    batch
}

fn write(batches: &[&EventBatch]) -> (SimulatedDisk, Arc<dyn File>, BucketWriter) {
    let disk = SimulatedDisk::new(0);
    let file = disk.create(Path::new(PATH)).unwrap();
    let (mut writer, mut encoder) = (BucketWriter::new(file.clone()), BlockEncoder::default());
    batches.iter().for_each(|batch| writer.append(&encoder.encode(batch)).unwrap());
    (disk, file, writer)
}

fn seal(batch: &EventBatch) -> Bucket {
    let (_, file, mut writer) = write(&[batch]);
    writer.finish(&[]).unwrap();
    Bucket::open(file).unwrap()
}

/// The whole block, and a random choice of its rows, come back as they went in.
fn assert_survives(batch: &EventBatch, name: &str) -> Bucket {
    let bucket = seal(batch);
    assert!(bucket.read_events(0, b"main").unwrap() == *batch, "{name}");
    let mut rng = Rng::with_seed(batch.len() as u64);
    for share in [2, 40] {
        let rows: Vec<u32> = (0..batch.len() as u32).filter(|_| rng.u8(..share) == 0).collect();
        let raws = bucket.block(0).text(FieldSource::Raw, &rows).unwrap();
        assert!(
            rows.iter().enumerate().all(|(at, &row)| raws.get(at) == batch.get(row as usize).raw),
            "{name}"
        );
    }
    bucket
}

fn corpus_batch(corpus: Corpus, events: usize) -> EventBatch {
    let mut generator = corpus.generator(3);
    batch_of((0..events).map(|_| {
        let mut text = Vec::new();
        generator.next(&mut text);
        text
    }))
}

#[test]
fn any_bytes_survive() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let alphabet: Vec<u8> = match seed % 3 {
            0 => (0..=255).collect(),
            1 => b"{}[]\":,\\ 01aA".to_vec(),
            _ => (0..rng.usize(1..6)).map(|_| b"0019aF =\",.\n%\xff"[rng.usize(..14)]).collect(),
        };
        let longest = rng.usize(1..40);
        let raws = (0..rng.usize(..700)).map(|_| {
            (0..rng.usize(..longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        });
        assert_survives(&batch_of(raws), &format!("seed {seed}"));
    }
}

#[test]
fn extreme_times_survive() {
    for times in
        [[i64::MIN, i64::MAX, 0], [-1_000_000, 4_070_908_800_000_000, 0], [-1_000, 1_000, -3_000]]
    {
        let event = |time| Event {
            time,
            index_time: -time.max(0),
            labels: [b"main"; 4],
            ..Event::default()
        };
        let bucket = assert_survives(&times.into_iter().map(event).collect(), "times");
        assert_eq!(Some(bucket.blocks()[0].earliest), times.into_iter().min());
    }
}

#[test]
fn values_past_every_cap_survive() {
    let wide = |row| {
        format!(
            "{{{}}}",
            (0..1100).map(|key| format!("\"k{key}\":{row}")).collect::<Vec<_>>().join(",")
        )
    };
    let event = |row: usize| match row {
        0..300 => format!("{{\"a\":{row}}}"),
        300..310 => wide(row),
        310..320 => format!("{row} ").repeat(400),
        320..330 => format!("{{\"{}\":{row}}}", "k".repeat(5000)),
        330..3000 => format!("{{\"key{row}\":1}}"),
        _ => format!("{{\"a\":{}1{}}}", " ".repeat(row % 80), " ".repeat(row / 80)),
    };
    assert_survives(&batch_of((0..6000).map(|row| event(row).into_bytes())), "caps");
}

#[test]
fn realistic_logs_survive_and_take_less_room_than_zstd_gives() {
    for corpus in Corpus::ALL {
        let batch = corpus_batch(corpus, 4000);
        assert_survives(&batch, corpus.name());
        let raws: EventBatch =
            batch.iter().map(|event| Event { raw: event.raw, ..Event::default() }).collect();
        let shredded = BlockEncoder::default().encode(&raws).bytes.len();
        let plain = zstd::bulk::compress(batch.raws().bytes(), 1).unwrap().len();
        assert!(shredded < plain, "{}: {shredded} bytes against {plain}", corpus.name());
    }
}

#[test]
fn columns_and_filters_find_exactly_the_events_that_match() {
    let (mut matched, scratch) = (0, &mut Vec::new());
    for seed in 0..120 {
        let mut awkward = Awkward::new(seed);
        let batch = batch_of((0..400).map(|_| awkward.event()));
        let bucket = assert_survives(&batch, &format!("seed {seed}"));
        let block = bucket.block(0);
        for round in 0..30 {
            let pattern = awkward.pattern(batch.get(round).raw);
            let case = if round % 5 == 0 { Case::Exact } else { Case::Ignore };
            let term =
                if round % 7 == 0 { Term::whole } else { Term::new }(pattern.as_bytes(), case);
            let expected: Vec<bool> =
                batch.iter().map(|event| term.matches(event.raw, scratch)).collect();
            let needle = Needle::new(term);
            let found = block.find(&needle).unwrap().unwrap_or(vec![false; batch.len()]);
            if let Some(row) = (0..batch.len()).find(|&row| found[row] != expected[row]) {
                panic!(
                    "seed {seed}, {pattern:?} should be {}: {}",
                    expected[row],
                    batch.get(row).raw.escape_ascii()
                );
            }
            if expected.contains(&true) {
                matched += 1;
                let in_filter = |token| bucket.may_hold(token).unwrap() == [true];
                assert!(needle.tokens().iter().copied().all(in_filter), "seed {seed}, {pattern:?}");
            }
        }
    }
    assert!(matched > 2000, "only {matched} patterns matched anything");
}

#[test]
fn filters_tell_blocks_apart_before_and_after_sealing() {
    let block =
        |name: &str| batch_of((0..500).map(|row| format!("{name}{row} shared").into_bytes()));
    let (_, file, mut writer) = write(&[&block("alpha"), &EventBatch::default(), &block("beta")]);
    let hot = writer.view();
    writer.finish(&[7, u128::MAX]).unwrap();
    let sealed = Bucket::open(file).unwrap();
    assert_eq!(sealed.shards(), [7, u128::MAX]);
    for bucket in [hot, sealed] {
        let blocks_of = |word: &str| {
            bucket.may_hold(TokenHash::of(word.as_bytes(), &mut Vec::new()).unwrap()).unwrap()
        };
        assert_eq!(blocks_of("BETA499"), [false, false, true]);
        assert_eq!(blocks_of("shared"), [true, false, true]);
        bucket.verify().unwrap();
    }
}

#[test]
fn a_flipped_bit_anywhere_is_noticed_and_never_read_as_other_events() {
    let batch = corpus_batch(Corpus::Mixed, 60);
    let (disk, file, mut writer) = write(&[&batch]);
    writer.finish(&[1]).unwrap();
    let bits = 8 * file.size().unwrap() as usize;
    for bit in (0..bits).step_by(211).chain(bits - 600..bits) {
        disk.flip_bit(Path::new(PATH), bit).unwrap();
        if let Ok(bucket) = Bucket::open(file.clone()) {
            assert!(bucket.verify().is_err(), "bit {bit}");
            assert!(
                bucket.read_events(0, b"main").ok().is_none_or(|read| read == batch),
                "bit {bit}"
            );
        }
        disk.flip_bit(Path::new(PATH), bit).unwrap();
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (disk, file, mut writer) = write(&[]);
    writer.finish(&[]).unwrap();
    let mut bytes = read(&disk, Path::new(PATH)).unwrap();
    let trailer = bytes.len() - 20;
    bytes[trailer + 8] = 2;
    bytes.truncate(trailer + 16);
    chunk::put_checksum(&mut bytes, trailer);
    file.write_at(&bytes, 0).unwrap();
    assert!(matches!(Bucket::open(file), Err(BucketError::NewerFormat { found: 2, known: 1 })));
}
