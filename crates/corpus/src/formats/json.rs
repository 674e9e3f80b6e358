//! Structured logs of a dozen services, written by two logging libraries.

use super::Origin;
use crate::line::Line;
use crate::vocabulary::{STATUSES, Weighted};

const SERVICES: &Weighted<&str> = &[
    (24, "gateway"),
    (16, "catalog"),
    (12, "search"),
    (10, "cart"),
    (9, "auth"),
    (7, "checkout"),
    (6, "payments"),
    (5, "inventory"),
    (4, "recommendations"),
    (3, "shipping"),
    (3, "notifications"),
    (1, "billing"),
];

const LEVELS: &Weighted<&str> = &[(80, "info"), (12, "debug"), (6, "warn"), (2, "error")];

/// Each is a message and the members that come with it.
#[rustfmt::skip]
const ROUTINE: &Weighted<&str> = &[
    (22, r#""cache `hit|hit|hit|miss`","cache":{"key":"product:`product`:`en-US|de-DE|ja-JP|pt-BR`","ttl":`1-3600`}"#),
    (20, r#""query finished","db":{"statement":"SELECT * FROM \"`orders|carts|stock|prices`\" WHERE id = $1","rows":`count`}"#),
    (14, r#""added `count` of `slug` to the cart","cart":{"items":[`product`,`product`],"total":`millis`.`cents`}"#),
    (12, r#""search for \"`word` `word`\" found `millis` results","filters":[`|"in_stock"|"in_stock","sale"|"brand","price","rating"`]"#),
    (10, r#""token refreshed","session":{"id":"`token`","mfa":`true|false|false`,"expires":`epoch`}"#),
    (8, r#""published to `orders|emails|stock`.v1","kafka":{"partition":`0-23`,"offset":`sequence`}"#),
    (7, r#""payment authorized","order":{"id":`48000000-48999999`,"amount":`millis`.`cents`,"currency":"`USD|USD|EUR|JPY|BRL`","method":"`card|card|wallet|paypal`","coupon":`null|null|"WELCOME10"`}"#),
    (7, r#""quoted delivery to `Zürich|São Paulo|東京|Kraków|Montréal|New York|Austin|Berlin|M\u00fcnchen`","quotes":[{"carrier":"`ups|dhl|fedex`","days":`1-9`},{"carrier":"local","days":`2-14`}]"#),
];

#[rustfmt::skip]
const WARNINGS: &Weighted<&str> = &[
    (5, r#""retrying call to `inventory|payments|tax` in `millis`ms (attempt `1-4` of 5)","peer":"`lan`:8443""#),
    (3, r#""slow query on `orders|stock|prices`: scanned `size` rows","db":{"pool":{"active":`10-50`,"idle":`0-5`}}"#),
    (2, r#""rate limit nearly reached for `ip`","limit":{"remaining":`0-20`,"reset":`epoch`}"#),
];

#[rustfmt::skip]
const ERRORS: &Weighted<&str> = &[
    (4, r#""upstream call failed","error":{"type":"TimeoutError","message":"dial tcp `lan`:`5432|6379|8443`: i/o timeout after `millis`ms","retryable":true}"#),
    (3, r#""could not save order `48000000-48999999`","error":{"type":"IntegrityError","message":"duplicate key value violates unique constraint \"orders_key\"\nDETAIL: Key (token)=(`uuid`) already exists.","retryable":false}"#),
    (3, r#""unhandled exception","error":{"type":"TypeError","message":"Cannot read properties of undefined (reading '`price|sku|address`')","stack":"at `total|render|validate` (/app/src/`cart|order|price`.js:`20-400`:`3-60`)\n    at async Router.handle (/app/src/router.js:88:12)\n    at async Server.<anonymous> (/app/src/server.js:41:5)"}"#),
];

pub(super) fn write(line: &mut Line) -> Origin {
    let service = line.pick(SERVICES);
    let level = line.pick(LEVELS);
    // The second library orders its keys differently, and measures fractions of a millisecond.
    let is_second_library = matches!(service, "search" | "auth" | "recommendations");
    line.fill(if is_second_library {
        r#"{"level":""#
    } else {
        r#"{"timestamp":"`iso`","level":""#
    });
    line.text(level);
    line.fill(if is_second_library {
        r#"","timestamp":"`iso`","service":""#
    } else {
        r#"","service":""#
    });
    line.text(service);
    line.stable_for(service, r#"","version":"`1-4`.`0-40`-`#7`"#);
    line.fill(r#"","request_id":"`#16`""#);
    line.fill_sometimes(92, r#","user":"`user`""#);
    line.text(r#","message":"#);
    match level {
        "error" => line.fill_one_of(ERRORS),
        "warn" => line.fill_one_of(WARNINGS),
        "info" if line.chance(60) => write_request(line),
        _ => line.fill_one_of(ROUTINE),
    }
    if line.chance(95) {
        line.fill(r#","duration_ms":`millis`"#);
        if is_second_library {
            line.fill(".`cents`");
        }
    }
    line.fill_sometimes(10, r#","trace":{"id":"`#32`","sampled":true}"#);
    line.fill_sometimes(
        8,
        r#","tags":[`"canary"|"mobile"|"mobile","beta"|"web","ab:checkout-b","eu"`]"#,
    );
    line.text("}");
    ("/var/log/app/app.json", "_json")
}

fn write_request(line: &mut Line) {
    line.fill(r#""request completed","http":{"method":"`GET|GET|GET|GET|POST|POST|PUT`","path":"`path`","status":"#);
    line.fill_one_of(STATUSES);
    line.fill_sometimes(50, r#","bytes":`size`"#);
    line.text("}");
    line.fill_sometimes(35, r#","client":{"ip":"`ip`"}"#);
}
