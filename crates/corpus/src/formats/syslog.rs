//! What Linux servers write to `/var/log/syslog`.

use super::Origin;
use crate::line::Line;
use crate::vocabulary::Weighted;

#[rustfmt::skip]
const MESSAGES: &Weighted<&str> = &[
    (14, "kernel: [`1200000-1900000`.`fraction``fraction`] [UFW BLOCK] IN=eth0 OUT= MAC=02:42:ac:11:00:`#2`:02:42:9d:5e:71:c4:08:00 SRC=`wan` DST=`lan` LEN=`40|44|52|60` TOS=0x00 PREC=0x00 TTL=`40-250` ID=`1-65535` PROTO=TCP SPT=`port` DPT=`22|23|445|3389|8080|5900` WINDOW=`1024|29200|64240|65535` RES=0x00 SYN URGP=0"),
    (10, "systemd[1]: `Started|Stopping|Stopped` session-`10000-99999`.scope - Session of User `user`."),
    (9, "sshd[`1000-400000`]: Failed password for `root|root|invalid user admin|invalid user test|invalid user oracle` from `wan` port `port` ssh2"),
    (8, "sshd[`1000-400000`]: `Received disconnect from|Connection closed by|Connection reset by` `wan` port `port` [preauth]"),
    (5, "sshd[`1000-400000`]: Accepted publickey for `user` from `lan` port `port` ssh2: ED25519 SHA256:`token``token`"),
    (8, "CRON[`1000-400000`]: pam_unix(cron:session): session `opened for user root(uid=0) by (uid=0)|closed for user root`"),
    (4, "CRON[`1000-400000`]: (root) CMD (`command -v debian-sa1 > /dev/null && debian-sa1 1 1|/usr/local/bin/backup.sh --quiet|cd / && run-parts --report /etc/cron.hourly`)"),
    (9, "kubelet[`1184|1207|1311`]: I`month``day` `clock`.`ms``fraction` kubelet.go:`2421|2453|2528`] \"SyncLoop (`probe|PLEG|UPDATE`)\" pod=\"prod/`pod`\" status=\"`ready|ready|unhealthy`\""),
    (5, "containerd[`812|845|901`]: time=\"`iso`\" level=info msg=\"`StartContainer|StopContainer|RemoveContainer` for \\\"`#64`\\\" returns successfully\""),
    (7, "postfix/smtp[`1000-400000`]: `#10`: to=<`user`@example.`com|org|net`>, relay=mx`1-4`.example.net[`wan`]:25, delay=`seconds`, dsn=2.0.0, status=sent (250 2.0.0 OK `epoch`)"),
    (7, "named[`644|702`]: client @0x7f`#10` `lan`#`port`: query: `word`.example.com IN `A|A|AAAA|MX|TXT` + (10.16.0.2)"),
    (4, "dhclient[`530|561`]: DHCP`REQUEST for|ACK of` `lan` on eth`0-1` from 10.16.0.1 (xid=0x`#8`)"),
    (4, "sudo: `user` : TTY=pts/`0-9` ; PWD=/`root|srv/app|var/log|tmp` ; USER=root ; COMMAND=/usr/bin/`systemctl restart nginx|journalctl -u app -n 200|apt-get update|docker ps`"),
    (3, "chronyd[`498|517`]: Selected source `wan`; system clock wrong by `-|+`0.000`fraction` seconds"),
    (1, "kernel: [`1200000-1900000`.`fraction``fraction`] Out of memory: Killed process `1000-400000` (`java|node|python3`) total-vm:`size`0kB, anon-rss:`size`kB, file-rss:0kB, UID:1000 oom_score_adj:`0-999`"),
];

pub(super) fn write(line: &mut Line, host: &str) -> Origin {
    line.fill("`mon` `spaced_day` `clock` ");
    line.text(host);
    line.text(" ");
    line.fill_one_of(MESSAGES);
    ("/var/log/syslog", "syslog")
}
