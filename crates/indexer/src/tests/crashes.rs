//! A crash at every step of appending, sealing, merging, stopping and recovering.

use fastrand::Rng;

use super::*;

const BATCHES: u64 = 12;
const CRASHES: [Crash; 4] = [Crash::Tear, Crash::Tear, Crash::Discard, Crash::Kill];

/// Works until the disk halts. Returns the batch that was under way, if one was.
fn work(rig: &mut Rig, rng: &mut Rng) -> Option<EventBatch> {
    let indexer = rig.try_open().ok()?;
    for number in 0..BATCHES {
        let batch =
            rig.batch(if number % 3 == 2 { &["main", "web"] } else { &["main"] }, rng.u64(8..36));
        let progress = vec![mark("sent", rig.next_id, 60)];
        if rig.append(&indexer, usize::from(number % 4 == 3), &batch, progress).is_err() {
            return Some(batch);
        }
        rig.settle(&indexer);
    }
    indexer.shutdown().ok();
    None
}

/// Returns whether the work was done before the crash.
fn crash_and_recover(workload: u64, steps: u64) -> bool {
    let seed = workload << 32 | steps;
    let (mut rig, mut rng) = (Rig::new(seed), Rng::with_seed(seed));
    rig.config.shard_bytes = 2500;
    rig.disk.halt_after(steps);
    let in_doubt = work(&mut rig, &mut Rng::with_seed(workload));
    let finished = !rig.disk.has_halted();
    rig.disk.crash(CRASHES[rng.usize(..4)]);
    if finished {
        let merged = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            name[..8] != name[9..17]
        };
        assert!(rig.disk.files(".bucket").iter().any(merged), "the workload merges nothing");
    }

    // What one recovery has shown, no later crash may take back.
    let mut shown = Ids::new();
    for _ in 0..2 {
        rig.disk.halt_after(rng.u64(..70));
        if let Ok(indexer) = rig.try_open() {
            let status = indexer.status();
            let events: u64 = status.indexes.iter().map(|index| index.events).sum();
            shown.extend(0..events);
            rig.settle(&indexer);
            rig.disk.halt_after(0);
        }
        rig.disk.crash(CRASHES[rng.usize(..4)]);
    }

    let indexer = rig.open();
    let found = searchable(&indexer.snapshot());
    let with_doubtful = rig.acknowledged.iter().copied().chain(in_doubt.iter().flat_map(ids_of));
    let case = format!("workload {workload}, {steps} steps");
    assert!(found == rig.acknowledged || found == with_doubtful.collect(), "{case}");
    assert!(found.is_superset(&shown), "{case}");
    assert_eq!(indexer.health(), Health::default(), "{case}");
    let progress = (!found.is_empty()).then(|| mark("sent", found.len(), 60));
    assert_eq!(indexer.marks(b""), Vec::from_iter(progress), "{case}");

    indexer.shutdown().unwrap();
    drop(indexer);
    let report = rig.fsck(FsckMode::Check);
    assert!(report.is_sound(), "{case}: {report:?}");
    assert_eq!((report.events, report.journals), (found.len() as u64, 0), "{case}");
    assert_eq!(rig.disk.files("/indexes/").len() as u64, report.buckets, "{case}");
    finished
}

#[test]
fn d1_d4_d5_a_crash_at_any_step_loses_nothing_and_doubles_nothing() {
    std::thread::scope(|scope| {
        for workload in 0..2 {
            scope.spawn(move || {
                let steps = (0..).find(|&steps| crash_and_recover(workload, steps));
                assert!(steps > Some(100));
            });
        }
    });
}

#[test]
fn d1_power_loss_right_after_an_acknowledgement() {
    let mut rig = Rig::new(1);
    for count in [1, 30, 500] {
        let indexer = rig.open();
        rig.assert_whole(&indexer);
        rig.send(&indexer, &["main", "web"], count);
        rig.crash(indexer, Crash::Discard);
    }
    rig.assert_whole(&rig.open());
}
