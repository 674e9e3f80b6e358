//! A firewall's traffic log: CSV with many columns, some always empty.

use super::Origin;
use crate::line::Line;
use crate::vocabulary::Weighted;

pub(super) const DEVICES: &[&str] =
    &["fw-hq-01", "fw-hq-02", "fw-dc1-01", "fw-dc2-01", "fw-ber-01"];

/// Rule, user, application, zones, interfaces, session, ports, flags, protocol and action.
#[rustfmt::skip]
const FLOWS: &Weighted<&str> = &[
    (52, "allow-web,corp\\`user`,,`ssl|ssl|ssl|ms-teams|google-base|slack-base`,vsys1,trust,untrust,ethernet1/2,ethernet1/1,default,`1-4000000`,1,`port`,443,`1024-65535`,443,0x40001c,tcp,allow"),
    (22, "allow-dns,,,dns-base,vsys1,trust,untrust,ethernet1/2,ethernet1/1,default,`1-4000000`,1,`port`,53,`1024-65535`,53,0x400019,udp,allow"),
    (9, "allow-web,corp\\`user`,,web-browsing,vsys1,`trust|guest`,untrust,ethernet1/`2-4`,ethernet1/1,default,`1-4000000`,1,`port`,80,`1024-65535`,80,0x40001c,tcp,allow"),
    (13, "default-deny,,,not-applicable,vsys1,`trust|guest|dmz`,untrust,ethernet1/`2-4`,,default,0,1,`port`,`22|23|25|445|3389|6881`,0,0,0x0,tcp,`deny|drop|reset-both`"),
    (4, "monitoring,,,ping,vsys1,dmz,untrust,ethernet1/3,ethernet1/1,default,`1-4000000`,`count`,0,0,0,0,0x100019,icmp,allow"),
];

pub(super) fn write(line: &mut Line, device: &str) -> Origin {
    line.fill("1,`year`/`month`/`day` `clock`,");
    line.stable(device.bytes().map(u64::from).sum(), |line| {
        line.fill("0`13201000000-13201999999`")
    });
    line.fill(",TRAFFIC,`end|end|end|start`,2562,`year`/`month`/`day` `clock`,");
    line.fill("`lan`,`wan`,198.51.100.`10-13`,0.0.0.0,");
    line.fill_one_of(FLOWS);
    line.fill(",`size`,`size`,`count`,`count`,`0|0|0|1|2|15|30|120`,");
    line.fill(
        "`any|any|business-and-economy|computer-and-internet-info|search-engines`,,`sequence`,0x0,",
    );
    line.fill("10.0.0.0-10.255.255.255,`United States|United States|Germany|Ireland|Japan|\"Korea, Republic Of\"`,,");
    line.fill("`tcp-fin|tcp-fin|aged-out|aged-out|tcp-rst-from-client|policy-deny`,0,0,0,0,,");
    line.text(device);
    line.text(",from-policy,,,0,,0,,N/A");
    ("udp:514", "firewall_traffic")
}
