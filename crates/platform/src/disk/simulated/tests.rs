use std::collections::BTreeSet;
use std::path::Path;

use super::{Crash, SimulatedDisk};
use crate::disk::{self, Disk};

#[test]
fn power_loss_keeps_only_what_was_synced() {
    let cases: [(bool, bool, Option<&[u8]>); 3] =
        [(true, false, None), (false, true, Some(b"")), (true, true, Some(b"text"))];
    for (sync_file, sync_folder, expected) in cases {
        let (disk, path) = (SimulatedDisk::new(1), Path::new("/file"));
        let file = disk.create(path).unwrap();
        file.write_at(b"text", 0).unwrap();
        if sync_file {
            file.sync().unwrap();
        }
        if sync_folder {
            disk.sync_folder(Path::new("/")).unwrap();
        }
        disk.crash(Crash::Discard);
        assert_eq!(disk::read(&disk, path).ok().as_deref(), expected);
        assert!(file.size().is_err(), "a handle outlived the crash");
    }
}

#[test]
fn a_retried_sync_succeeds_without_storing_the_data() {
    let lost = (0..20).filter(|&seed| {
        let (disk, path) = (SimulatedDisk::new(seed), Path::new("/file"));
        let file = disk.create(path).unwrap();
        disk.sync_folder(Path::new("/")).unwrap();
        file.write_at(&[1; 4096], 0).unwrap();
        disk.fail_syncs("file", 1);
        file.sync().unwrap_err();
        file.sync().unwrap();
        assert_eq!((disk::read(&disk, path).unwrap(), disk.retried_syncs()), (vec![1; 4096], 1));
        disk.crash(Crash::Discard);
        disk::read(&disk, path).unwrap() != [1; 4096]
    });
    assert!(lost.count() > 0);
}

#[test]
fn replace_leaves_the_old_or_the_new_contents_at_every_step() {
    let path = Path::new("/a/b/file");
    let (old, new) = (vec![1; 2000], vec![2; 3000]);
    let mut seen = BTreeSet::new();
    for seed in 0..200 {
        let disk = SimulatedDisk::new(seed);
        disk::ensure_folder(&disk, Path::new("/a/b")).unwrap();
        disk::replace(&disk, path, &old).unwrap();
        disk.halt_after(seed % 8);
        let replaced = disk::replace(&disk, path, &new).is_ok();
        disk.crash(Crash::Tear);
        let found = disk::read(&disk, path).unwrap();
        assert!(found == new || (found == old && !replaced), "seed {seed}");
        seen.insert((replaced, found == new));
    }
    assert_eq!(seen.len(), 3);
}
