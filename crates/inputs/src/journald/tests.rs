//! The real journalctl, before a simulated disk.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use skidway_conf::Conf;

use super::*;
use crate::sets::tests::Node;

fn write_journal(path: &Path, numbers: Range<u64>) {
    let entry = |n: u64| {
        let (time, padding) = (1_790_000_000_000_000 + n, "x".repeat(400));
        format!(
            "__REALTIME_TIMESTAMP={time}\n__MONOTONIC_TIMESTAMP={n}\n_BOOT_ID={:032x}\n\
             MESSAGE={n} {padding}\n\n",
            1
        )
    };
    let export = path.with_extension("export");
    std::fs::write(&export, numbers.map(entry).collect::<String>()).unwrap();
    let mut writer = Command::new("/lib/systemd/systemd-journal-remote");
    let output = writer.arg("--output").args([path, &export]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn j3_entries_that_are_vacuumed_while_the_disk_is_full_are_a_gap() {
    let (node, folder) = (Node::start(1, &[]), tempfile::tempdir().unwrap());
    let [old, new] = ["old.journal", "new.journal"].map(|name| folder.path().join(name));
    write_journal(&old, 1..5000);
    node.disk.set_free_bytes(0);
    let inputs = format!("[journald://j]\njournalctl-directory = {}", folder.path().display());
    let conf = Conf::from_texts("/home".as_ref(), &[("inputs", &inputs)]);
    let (config, rules) = (JournaldConfig::from_conf(&conf), Rules::from_conf(&conf));
    let _running = run(config.unwrap(), &rules.unwrap(), &node.sets, &Shutdown::default());

    node.until_refused().await;
    write_journal(&new, 5000..5010);
    std::fs::remove_file(old).unwrap();
    node.disk.set_free_bytes(1 << 40);
    let has_last = || {
        let stored = node.sets.marks(b"journald://j").pop().and_then(|it| Position::from_mark(&it));
        stored.is_some_and(|it| it.cursor.contains(&format!(";m={:x};", 5009)))
    };
    let started = Instant::now();
    while !has_last() {
        assert!(started.elapsed().as_secs() < 60, "{:?}", node.sets.inputs());
        sleep(Duration::from_millis(10)).await;
    }
    let status = node.sets.input("journald", "j").status();
    assert_eq!(status.gaps, 1, "{status:?}");
}
