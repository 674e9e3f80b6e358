//! A shop's web server: the combined format, then the request's duration, id and cache status.

use super::Origin;
use crate::line::Line;
use crate::vocabulary::{STATUSES, Weighted};

#[rustfmt::skip]
const REQUESTS: &Weighted<&str> = &[
    (300, "GET `path`"),
    (160, "POST `path`"),
    (150, "GET /static/`asset`.`js|js|css|woff2|svg`"),
    (140, "GET /img/`product`/`thumb|320w|640w|1280w`.`webp|webp|jpg`"),
    (85, "GET /p/`slug`"),
    (45, "GET /`|||cart|login|account|deals|favicon.ico|robots.txt`"),
    (35, "GET /c/`word`?sort=`price|rating|new`&page=`count`"),
    (25, "`PUT|PUT|DELETE|PATCH|OPTIONS` `path`"),
    (20, "GET /p/`slug`?utm_source=`google|newsletter|instagram`&utm_medium=`cpc|email|social`&gclid=`token`"),
    (15, "HEAD /healthz"),
    (12, "GET /blog/posts/`slug`"),
    (8, "GET /search?q=`caf%C3%A9|gr%C3%B6%C3%9Fe|%E6%A4%85%E5%AD%90|usb%20c|t-shirt%20xl`+`word`"),
    (5, "GET /`wp-login.php|.env|.git/config|admin/config.php|cgi-bin/luci/;stok=/locale|..%2F..%2Fetc/passwd|?q=\\x22><script>`"),
];

const REFERRERS: &Weighted<&str> = &[
    (46, "-"),
    (20, "https://shop.example.com/`||cart|deals|account`"),
    (17, "https://shop.example.com/p/`slug`"),
    (9, "https://shop.example.com/c/`word`"),
    (8, "https://`www.google.com|www.google.com|www.bing.com|duckduckgo.com|t.co`/"),
];

pub(super) fn write(line: &mut Line) -> Origin {
    let is_signed_in = line.user.is_multiple_of(3);
    line.fill(if is_signed_in { "`ip` - `user` " } else { "`ip` - - " });
    line.fill("[`day`/`mon`/`year`:`clock` +0000] \"");
    line.fill_one_of(REQUESTS);
    line.text(if line.user.is_multiple_of(4) { " HTTP/1.1\" " } else { " HTTP/2.0\" " });
    let status = line.pick(STATUSES);
    line.text(status);
    line.fill(match status {
        "200" | "201" => " `size` \"",
        "204" | "304" | "499" => " 0 \"",
        _ => " `40-620` \"",
    });
    line.fill_one_of(REFERRERS);
    line.fill("\" \"`agent`\" rt=`seconds` rid=`#32`");
    line.fill_sometimes(75, " cache=`HIT|HIT|MISS|BYPASS`");
    ("/var/log/nginx/access.log", "access_combined")
}
