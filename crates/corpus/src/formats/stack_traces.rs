//! Application logs in which many events carry a Java or Python trace.

use super::Origin;
use crate::line::{Line, skewed};
use crate::vocabulary::Weighted;

/// Each place that throws has its own frames, the same every time.
const THROW_SITES: u64 = 400;

#[rustfmt::skip]
const NOTES: &Weighted<&str> = &[
    (5, "INFO  [http-nio-8080-exec-`1-200`] c.e.shop.order.OrderService - Order `48000000-48999999` placed by `user` in `millis` ms"),
    (3, "DEBUG [pool-`1-4`-thread-`1-16`] c.e.shop.stock.StockCache - Refreshed `count` entries for product `product`"),
    (1, "WARN  [HikariPool-1 housekeeper] c.z.hikari.pool.HikariPool - Pool stats (total=50, active=`30-50`, waiting=`count`)"),
];

#[rustfmt::skip]
const JAVA_EXCEPTIONS: &Weighted<&str> = &[
    (4, "java.lang.NullPointerException: Cannot invoke \"com.example.shop.`Order.getId|Cart.getItems|Price.getAmount`()\" because \"`result|current|entry`\" is null"),
    (3, "java.net.SocketTimeoutException: Connect to `lan`:8443 timed out after `millis` ms"),
    (2, "java.sql.SQLTransientConnectionException: HikariPool-1 - Connection is not available, request timed out after 30`fraction`ms"),
    (2, "java.lang.IllegalStateException: Payment `uuid` is already `captured|refunded|void`"),
];

#[rustfmt::skip]
const JAVA_FRAMES: &Weighted<&str> = &[
    (8, "\n\tat com.example.shop.`word`.`Service|Repository|Controller|Client|Mapper`.`find|save|apply|validate|lambda$load$0`(`Service|Repository|Controller`.java:`20-900`)"),
    (3, "\n\tat org.springframework.web.servlet.`DispatcherServlet.doDispatch(DispatcherServlet.java:1089)|FrameworkServlet.service(FrameworkServlet.java:885)`"),
    (3, "\n\tat org.apache.catalina.core.ApplicationFilterChain.`doFilter(ApplicationFilterChain.java:140)|internalDoFilter(ApplicationFilterChain.java:164)`"),
    (2, "\n\tat java.base/`java.lang.reflect.Method.invoke(Method.java:580)|java.util.ArrayList.forEach(ArrayList.java:1596)|java.lang.Thread.run(Thread.java:1583)`"),
    (1, "\n\tat jdk.proxy2/jdk.proxy2.$Proxy`100-240`.`find|save`(Unknown Source)"),
];

#[rustfmt::skip]
const PYTHON_FRAMES: &Weighted<&str> = &[
    (3, "\n  File \"/srv/app/`word`/`views|models|tasks`.py\", line `10-600`, in `get|load|run`_`word`\n    `word` = self.`word`[\"`word`\"]"),
    (2, "\n  File \"/usr/lib/python3.12/site-packages/`celery/app/trace|django/core/handlers/base|requests/sessions`.py\", line `50-800`, in `__call__|inner|send`\n    return `self.run(*args, **kwargs)|get_response(request)`"),
];

pub(super) fn write(line: &mut Line) -> Origin {
    line.fill("`year`-`month`-`day` `clock`,`ms` ");
    match line.rng.u8(..100) {
        0..55 => line.fill_one_of(NOTES),
        55..88 => write_java_trace(line),
        _ => {
            line.fill("ERROR [worker-`1-16`] tasks - Task `uuid` failed\nTraceback (most recent call last):");
            write_frames(line, PYTHON_FRAMES, 9);
            line.fill("\n`KeyError|ValueError|LookupError`: '`slug`'");
            return ("/var/log/app/worker.log", "python");
        }
    }
    ("/var/log/app/server.log", "log4j")
}

fn write_java_trace(line: &mut Line) {
    line.fill("ERROR [http-nio-8080-exec-`1-200`] c.e.shop.web.ErrorHandler - Request `#16` to `path` failed for `user`\n");
    line.fill_one_of(JAVA_EXCEPTIONS);
    write_frames(line, JAVA_FRAMES, 36);
    if line.chance(35) {
        line.text("\nCaused by: ");
        line.fill_one_of(JAVA_EXCEPTIONS);
        write_frames(line, JAVA_FRAMES, 10);
        line.fill("\n\t... `12-90` more");
    }
}

fn write_frames(line: &mut Line, frames: &Weighted<&str>, most: u32) {
    let site = skewed(line.rng, THROW_SITES);
    line.stable(site + u64::from(most) * THROW_SITES, |line| {
        for _ in 0..line.rng.u32(3..=most) {
            line.fill_one_of(frames);
        }
    });
}
