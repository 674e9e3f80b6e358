//! An audit trail in `key=value` pairs.

use super::Origin;
use crate::line::Line;
use crate::vocabulary::{STATUSES, Weighted};

#[rustfmt::skip]
const ACTIONS: &Weighted<&str> = &[
    (40, "level=info service=`gateway|catalog|cart` action=request method=`GET|GET|GET|POST|PUT` path=\"`path`\" bytes=`size`"),
    (16, "level=info service=auth action=login method=`password|password|sso|passkey` mfa=`true|false` user_agent=\"`agent`\""),
    (14, "level=info service=payments action=`charge|charge|charge|refund` order_id=`48000000-48999999` amount=`millis`.`cents` currency=`USD|EUR|JPY` txn=`uuid`"),
    (12, "level=debug service=worker action=job queue=`default|mail|exports` job=`SendReceipt|SyncStock|ResizeImage|BuildReport` attempt=`1|1|1|2|3` waited=`seconds`s"),
    (10, "level=info service=catalog action=update sku=`product` field=`title|price|stock` note=\"`word` `word`, `größe M|taille unique|size L|see \\\"details\\\"`\""),
    (6, "level=warn service=auth action=login_failed reason=\"`wrong password|account locked|code expired`\" failures=`count`"),
    (2, "level=error service=payments action=charge order_id=`48000000-48999999` err=\"call to https://psp.example.net/v1/charges failed: read tcp `lan`:`port`->`wan`:443: connection reset by peer\""),
];

pub(super) fn write(line: &mut Line) -> Origin {
    line.fill("`iso` ");
    line.fill_one_of(ACTIONS);
    line.text(" status=");
    line.fill_one_of(STATUSES);
    line.fill_sometimes(90, " user=`user` src_ip=`ip`");
    line.fill(" duration_ms=`millis` request_id=`#16`");
    line.fill_sometimes(15, " region=`us-east-1|us-west-2|eu-central-1` cached=`true|false`");
    ("/var/log/app/audit.log", "app_audit")
}
