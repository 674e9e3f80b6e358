//! Logs that real programs write on this machine come back byte for byte, and count as grep does.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::harness::{Node, run};

/// Python's own web server, logging requests for files that exist and files that do not.
const WEB_SERVER: &str = r#"
import http.client, http.server, threading
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for n in range(600):
    client = http.client.HTTPConnection(*server.server_address)
    path = ["/", "/main.c", f"/missing/{n}.png", f"/?q=a%20b&page={n}"][n % 4]
    client.request(["GET", "GET", "HEAD", "GET", "POST"][n % 5], path)
    client.getresponse().read()
"#;

const C_PROGRAM: &str = "#include <math.h>\n#include <pthread.h>\n#include <stdio.h>\n\
                         int main(int count, char **words) { int unused; printf(\"%s\", count); }\n";

struct Log {
    name: &'static str,
    text: String,
    /// Words that stand between spaces or punctuation, where grep and SPL agree on what a word is.
    words: [&'static str; 3],
}

fn output_of(folder: &Path, script: &str, input: &str) -> String {
    let script = format!("exec 2>&1; {script}");
    let ran = run(Command::new("sh").args(["-ec", &script]).current_dir(folder), input.as_bytes());
    assert_eq!(ran.code, Some(0), "{}\nif a tool is missing, run scripts/test", ran.stdout);
    ran.stdout
}

fn real_logs() -> [Log; 3] {
    let folder = tempfile::tempdir().unwrap();
    let output = |script, input| output_of(folder.path(), script, input);
    let build = output("cat > main.c; cc -v -H -Wall -Wextra -Wl,--verbose main.c", C_PROGRAM);
    let web = output("python3 -", WEB_SERVER);
    let packages = output(
        "python3 -m venv env; pip='env/bin/pip --disable-pip-version-check --quiet --log pip.log'
         $pip config debug >/dev/null; $pip show --files pip; $pip uninstall --yes pip; cat pip.log",
        "",
    );
    [
        Log { name: "build", text: build, words: ["include", "warning", "succeeded"] },
        Log { name: "web", text: web, words: ["GET", "missing", "Unsupported"] },
        Log { name: "packages", text: packages, words: ["pip", "vendor", "uninstalled"] },
    ]
}

impl Log {
    fn lines(&self) -> Vec<&str> {
        self.text.lines().filter(|line| !line.trim().is_empty()).collect()
    }

    fn send(&self, node: &Node) {
        let reply =
            node.post(&format!("/services/collector/raw?source=raw-{}", self.name), &self.text);
        assert_eq!(reply.status, 200, "{reply:?}");
        let source = format!("event-{}", self.name);
        let envelope = |line| json!({ "event": line, "source": source }).to_string();
        node.send(self.lines().into_iter().map(envelope).collect::<String>());
    }

    fn grep(&self, word: &str) -> u64 {
        let mut grep = Command::new("grep");
        grep.args(["-ciE", &format!("(^|[^[:alnum:]]){word}([^[:alnum:]]|$)")]);
        run(&mut grep, self.text.as_bytes()).ok().trim().parse().unwrap()
    }

    fn assert_stored(&self, node: &Node) {
        let newest_first: Vec<&str> = self.lines().into_iter().rev().collect();
        assert!(newest_first.len() > 100, "{}", self.text);
        for endpoint in ["raw", "event"] {
            let source = format!("source={endpoint}-{}", self.name);
            let found = node.run(&["search", &source, "--output", "raw"]).ok();
            assert!(found == newest_first.join("\n") + "\n", "{source} came back as:\n{found}");
            for word in self.words {
                assert_eq!(node.count(&format!("{source} {word}")), self.grep(word), "{word}");
            }
        }
    }
}

#[test]
fn real_logs_come_back_whole_from_memory_the_journal_and_sealed_buckets() {
    let (logs, mut node) = (real_logs(), Node::start());
    logs.iter().for_each(|log| log.send(&node));
    logs.iter().for_each(|log| log.assert_stored(&node));
    for end in [Node::kill, Node::stop] {
        end(&mut node);
        node.serve();
        logs.iter().for_each(|log| log.assert_stored(&node));
    }
}
