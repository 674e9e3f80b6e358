//! Flipped bits, and files that go missing.

use std::path::Path;

use skidway_platform::disk::{self, Disk};

use super::*;

impl Rig {
    /// Flips a bit this far through the file, from 0 to 1.
    fn flip(&self, path: &Path, share: f64) {
        let bits = 8 * disk::read(&self.disk, path).unwrap().len();
        self.disk.flip_bit(path, ((bits - 1) as f64 * share) as usize).unwrap();
    }

    fn remove(&self, part: &str) {
        self.disk.files(part).iter().for_each(|path| self.disk.remove(path).unwrap());
    }

    fn problems(&self) -> Vec<ProblemKind> {
        self.fsck(FsckMode::Check).problems.iter().map(|problem| problem.kind).collect()
    }
}

fn shares() -> impl Iterator<Item = f64> {
    (0..=40).map(|step| f64::from(step) / 40.0)
}

#[test]
fn d6_a_flipped_bit_in_a_journal_costs_one_record_and_leaves_a_lasting_gap() {
    for share in shares() {
        let mut rig = Rig::new(1);
        // No tick, so no receipt vouches for the last record.
        rig.config.tick = Duration::from_secs(3600);
        let indexer = rig.open();
        let batches = [(); 3].map(|()| rig.send(&indexer, &["main", "web"], 4));
        rig.crash(indexer, Crash::Discard);
        rig.flip(&rig.file("/journals/"), share);
        assert_eq!(rig.problems(), [ProblemKind::DamagedJournal]);

        for _ in 0..2 {
            let snapshot = rig.open().snapshot();
            let lost = &rig.acknowledged - &searchable(&snapshot);
            assert!(lost.is_empty() || batches.contains(&lost), "at {share}: {lost:?}");
            assert_eq!(snapshot.gaps.len(), 1);
            assert_eq!(rig.disk.files("/journals/"), [rig.file(".quarantined")]);
            rig.remove("/catalogue/");
        }
        assert_eq!(rig.fsck(FsckMode::AcceptLoss).accepted.len(), 1);
        assert_eq!(rig.open().health(), Health::default());
    }
}

#[test]
fn d6_a_flipped_bit_in_a_hot_bucket_is_mended_from_the_journal() {
    let mut rig = Rig::new(2);
    let indexer = rig.open();
    rig.send(&indexer, &["main"], 100);
    rig.settle(&indexer);
    rig.flip(&rig.file(".hot"), 0.5);
    rig.clock.advance(rig.config.shard_age);
    wait_until(|| rig.disk.files("/journals/").is_empty());
    rig.assert_whole(&indexer);
}

#[test]
fn d6_fsck_finds_any_flipped_bit_in_a_bucket_and_gives_up_only_what_is_damaged() {
    let mut losses = BTreeSet::new();
    for share in shares() {
        let mut rig = Rig::new(3);
        rig.seal_run(&["main"], 50);
        rig.seal_run(&["web"], 50);
        let path = rig.file("/web/");
        rig.flip(&path, share);
        assert_eq!(rig.problems(), [ProblemKind::DamagedBucket], "at {share}");
        assert_eq!(rig.file("/web/"), path, "a check changes nothing");

        let repaired = rig.fsck(FsckMode::Repair);
        assert_eq!((rig.problems(), &rig.fsck(FsckMode::Check).gaps), (vec![], &repaired.gaps));
        let snapshot = rig.open().snapshot();
        let lost = &rig.acknowledged - &searchable(&snapshot);
        losses.insert(lost.len());
        assert_eq!(repaired.is_sound(), lost.is_empty());
        let times = lost.first().zip(lost.last()).map(|(a, z)| (NOW + *a as i64, NOW + *z as i64));
        let gaps = snapshot.gaps.iter().map(|it| (it.index.as_deref(), (it.earliest, it.latest)));
        assert_eq!(Vec::from_iter(gaps), Vec::from_iter(times.map(|it| (Some("web"), it))));

        assert!(rig.fsck(FsckMode::AcceptLoss).is_sound());
        assert_eq!(rig.open().health(), Health::default());
        assert_eq!(rig.disk.files(".accepted").len(), usize::from(!lost.is_empty()));
    }
    // A filter costs nothing, a block its events, and only the footer everything.
    assert!(losses.len() > 2 && losses.contains(&0) && losses.contains(&50), "{losses:?}");
}

/// Reads every block as a search does.
fn search_and_report(indexer: &Indexer) {
    for part in indexer.snapshot().parts {
        let PartData::Bucket(source) = part.data else { continue };
        let Ok(bucket) = source.open() else { continue };
        let errors = (0..bucket.blocks().len()).filter_map(|it| bucket.read_events(it, b"").err());
        errors.for_each(|error| source.report(&error));
    }
}

#[test]
fn d6_a_block_that_a_search_finds_damaged_shows_in_health_even_with_no_room_to_salvage() {
    let mut rig = Rig::new(10);
    rig.seal_run(&["main"], 100);
    rig.flip(&rig.file(".bucket"), 0.02);
    rig.config.min_free_space = MinFreeSpace::Bytes(u64::MAX);
    let indexer = rig.open();
    assert!(indexer.health().gaps.is_empty());
    search_and_report(&indexer);
    rig.settle(&indexer);
    assert!(indexer.health().gaps[0].contains("the rest is still searched"));
    assert_eq!(indexer.snapshot().parts.len(), 1);
}

#[test]
fn d6_a_salvage_survives_a_power_loss_at_any_step_and_gives_way_to_a_backup() {
    for steps in 0..40 {
        let mut rig = Rig::new(11);
        rig.seal_run(&["main"], 100);
        let path = rig.file(".bucket");
        let backup = disk::read(&rig.disk, &path).unwrap();
        rig.flip(&path, 0.02);
        let indexer = rig.open();
        rig.disk.halt_after(steps);
        search_and_report(&indexer);
        rig.settle(&indexer);
        rig.crash(indexer, Crash::Discard);

        let indexer = rig.open();
        search_and_report(&indexer);
        rig.settle(&indexer);
        let found = searchable(&indexer.snapshot()).len();
        assert!((70..100).contains(&found), "after {steps} steps: {found}");
        assert_eq!(indexer.health().gaps.len(), 1);
        drop(indexer);

        // These would be merged with what was saved, if anything were.
        (0..4).for_each(|_| drop(rig.seal_run(&["main"], 100)));
        rig.settle(&rig.open());
        disk::replace(&rig.disk, &path, &backup).unwrap();
        rig.assert_whole(&rig.open());
    }
}

#[test]
fn d6_a_sector_that_cannot_be_read_costs_one_block() {
    for is_offline in [true, false] {
        let mut rig = Rig::new(13);
        rig.seal_run(&["main"], 100);
        rig.disk.spoil_sector(&rig.file(".bucket"), 20).unwrap();
        assert_eq!(rig.problems(), [ProblemKind::DamagedBucket]);
        if is_offline {
            rig.fsck(FsckMode::Repair);
        }
        let indexer = rig.open();
        search_and_report(&indexer);
        rig.settle(&indexer);
        assert!((70..100).contains(&searchable(&indexer.snapshot()).len()));
        assert_eq!(indexer.health().gaps.len(), 1);
    }
}

#[test]
fn a_bucket_restored_amid_a_wider_one_is_neither_doubled_nor_lost_unnoticed() {
    let mut rig = Rig::new(12);
    let small_bucket_bytes = std::mem::take(&mut rig.config.small_bucket_bytes);
    (0..5).for_each(|_| drop(rig.seal_run(&["main"], 50)));
    let path = rig.disk.files(".bucket").remove(2);
    let backup = disk::read(&rig.disk, &path).unwrap();
    rig.disk.remove(&path).unwrap();
    rig.config.small_bucket_bytes = small_bucket_bytes;
    rig.settle(&rig.open());

    disk::replace(&rig.disk, &path, &backup).unwrap();
    rig.flip(&path, 0.02);
    rig.fsck(FsckMode::Repair);
    assert_eq!(rig.disk.files(".bucket").len(), 3);
    disk::replace(&rig.disk, &path, &backup).unwrap();
    let indexer = rig.open();
    rig.assert_whole(&indexer);
    indexer.shutdown().unwrap();

    rig.disk.remove(&path).unwrap();
    assert_eq!(rig.problems(), [ProblemKind::MissingBucket]);
}

#[test]
fn d6_a_bucket_that_fails_to_open_is_set_aside_and_can_be_restored() {
    let mut rig = Rig::new(4);
    rig.seal_run(&["main"], 50);
    let path = rig.file(".bucket");
    let backup = disk::read(&rig.disk, &path).unwrap();
    rig.flip(&path, 1.0);

    let indexer = rig.open();
    let PartData::Bucket(bucket) = indexer.snapshot().parts.remove(0).data else { panic!() };
    assert!(bucket.open().is_err());
    let snapshot = indexer.snapshot();
    assert_eq!((snapshot.parts.len(), snapshot.gaps.len()), (0, 1));
    rig.settle(&indexer);
    assert!(indexer.health().gaps.len() == 1 && indexer.health().is_accepting());
    drop(indexer);

    disk::replace(&rig.disk, &path, &backup).unwrap();
    rig.assert_whole(&rig.open());
    assert!(rig.disk.files(".quarantined").is_empty());
}

#[test]
fn d6_a_damaged_input_is_salvaged_and_merging_goes_on() {
    let mut rig = Rig::new(5);
    let small_bucket_bytes = std::mem::take(&mut rig.config.small_bucket_bytes);
    let runs = [(); 7].map(|()| rig.seal_run(&["main"], 30));
    rig.flip(&rig.disk.files(".bucket")[2], 0.02);
    rig.config.small_bucket_bytes = small_bucket_bytes;
    let indexer = rig.open();
    rig.settle(&indexer);
    let snapshot = indexer.snapshot();
    let lost = &rig.acknowledged - &searchable(&snapshot);
    assert!(lost.is_subset(&runs[2]) && (1..30).contains(&lost.len()), "{lost:?}");
    assert_eq!((snapshot.parts.len(), snapshot.gaps.len()), (4, 1));
}

#[test]
fn d6_a_missing_bucket_is_a_gap() {
    let mut rig = Rig::new(6);
    let runs = [(); 3].map(|()| rig.seal_run(&["main"], 5));
    rig.disk.remove(&rig.disk.files(".bucket")[1]).unwrap();
    assert_eq!(rig.problems(), [ProblemKind::MissingBucket]);
    let snapshot = rig.open().snapshot();
    assert_eq!(searchable(&snapshot), &runs[0] | &runs[2]);
    assert!(snapshot.gaps[0].message.contains("missing; it held 5 events"));
}

#[test]
fn d6_a_damaged_or_missing_catalogue_is_rebuilt_from_the_buckets() {
    for share in shares().map(Some).chain([None]) {
        let mut rig = Rig::new(7);
        rig.config.shard_bytes = 4096;
        let indexer = rig.open();
        for _ in 0..7 {
            rig.send(&indexer, &["main", "web"], 50);
            rig.settle(&indexer);
        }
        indexer.shutdown().unwrap();
        drop(indexer);
        let buckets = rig.disk.files(".bucket");
        match share {
            Some(share) => rig.flip(&rig.file("/catalogue/"), share),
            None => rig.remove("/catalogue/"),
        }
        assert_eq!(rig.problems(), Vec::from_iter(share.map(|_| ProblemKind::DamagedCatalogue)));

        let indexer = rig.open();
        rig.assert_whole(&indexer);
        assert_eq!(indexer.health().warnings.len(), usize::from(share.is_some()));
        indexer.shutdown().unwrap();
        assert_eq!((rig.problems(), rig.disk.files(".bucket")), (Vec::new(), buckets));
    }
}

#[test]
fn an_input_of_a_merge_is_given_up_only_for_a_sound_result() {
    for is_sound in [true, false] {
        let mut rig = Rig::new(8);
        let small_bucket_bytes = std::mem::take(&mut rig.config.small_bucket_bytes);
        let runs = [(); 4].map(|()| rig.seal_run(&["main"], 30));
        let input = rig.disk.files(".bucket").remove(1);
        let copy = disk::read(&rig.disk, &input).unwrap();
        rig.config.small_bucket_bytes = small_bucket_bytes;
        rig.settle(&rig.open());
        if !is_sound {
            rig.flip(&rig.file(".bucket"), 0.02);
        }
        disk::replace(&rig.disk, &input, &copy).unwrap();

        let snapshot = rig.open().snapshot();
        let expected = if is_sound { &rig.acknowledged } else { &runs[1] };
        assert_eq!((&searchable(&snapshot), snapshot.gaps.is_empty()), (expected, is_sound));
    }
}

#[test]
fn d6_damaged_marks_are_reported_and_cost_no_events() {
    let mut rig = Rig::new(9);
    let indexer = rig.open();
    let batch = rig.batch(&["main"], 3);
    rig.append(&indexer, 0, &batch, vec![mark("key", 1, 60)]).unwrap();
    indexer.shutdown().unwrap();
    rig.flip(&rig.file("/marks"), 0.5);
    assert_eq!(rig.problems(), [ProblemKind::DamagedMarks]);
    let indexer = rig.open();
    rig.assert_whole(&indexer);
    assert_eq!((indexer.marks(b"").len(), indexer.health().warnings.len()), (0, 1));
    drop(indexer);
    assert!(rig.fsck(FsckMode::Repair).is_sound());
    assert_eq!(rig.problems(), []);
}
