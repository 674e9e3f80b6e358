//! Writes, rotations of every kind and restarts, in any order.

use super::*;

struct Log {
    name: String,
    /// What the files that it was rotated to are called, oldest first.
    rotated: Vec<String>,
    /// The rest of a line that is half written.
    unwritten: String,
    lines: usize,
    rotations: usize,
}

impl Log {
    fn write(&mut self, node: &mut Node, random: &mut fastrand::Rng) {
        let count = if random.u8(..10) == 0 { random.usize(1..4000) } else { random.usize(1..10) };
        let text = lines(&self.name, self.lines..self.lines + count);
        self.lines += count;
        node.expect(&text);
        let mut text = std::mem::take(&mut self.unwritten) + &text;
        if random.bool() {
            self.unwritten = text.split_off(text.len() - random.usize(1..10));
        }
        node.append(&self.name, text);
    }

    fn finish_line(&mut self, node: &Node, name: &str) {
        node.append(name, std::mem::take(&mut self.unwritten));
    }

    fn rotate(&mut self, node: &Node, by_copy: bool) {
        let name = format!("{}-{}", self.name, self.rotations);
        self.rotations += 1;
        if by_copy {
            self.finish_line(node, &self.name.clone());
            node.copy_and_truncate(&self.name, &name);
        } else {
            node.rename(&self.name, &name);
            node.append(&self.name, "");
            self.finish_line(node, &name);
        }
        self.rotated.push(name);
    }
}

fn run(seed: u64) {
    let (mut random, mut node) = (fastrand::Rng::with_seed(seed), Node::new("[monitor://$LOGS]"));
    node.texts.push(("limits", format!("[inputproc]\nmax_fd = {}", [1, 100][random.usize(..2)])));
    let mut logs = ["a.log", "b.log"].map(|name| {
        node.append(name, "");
        Log {
            name: name.into(),
            rotated: Vec::new(),
            unwritten: String::new(),
            lines: 0,
            rotations: 0,
        }
    });
    node.start();
    for _ in 0..120 {
        let log = &mut logs[random.usize(..2)];
        match random.u8(..20) {
            0..10 => log.write(&mut node, &mut random),
            10..14 => log.rotate(&node, random.bool()),
            14..16 if !log.rotated.is_empty() => node.gzip(&log.rotated.remove(0)),
            16 if node.running.is_some() => node.stop(),
            17..19 if node.running.is_none() => node.start(),
            _ => std::thread::sleep(Duration::from_millis(random.u64(..30))),
        }
    }
    for log in &mut logs {
        log.finish_line(&node, &log.name.clone());
    }
    if node.running.is_none() {
        node.start();
    }
    node.check_for_good("a.log");
}

#[test]
fn every_line_is_stored_once() {
    let seeds = std::env::var("SKIDWAY_SEEDS").map_or(6, |count| count.parse().unwrap());
    let seeds: Vec<u64> = (0..seeds).collect();
    for some in seeds.chunks(6) {
        std::thread::scope(|scope| {
            for &seed in some {
                let thread = std::thread::Builder::new().name(format!("seed {seed}"));
                thread.spawn_scoped(scope, move || run(seed)).unwrap();
            }
        });
    }
}
