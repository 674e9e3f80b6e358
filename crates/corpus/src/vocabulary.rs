//! Names and templates that several formats share.

/// Choices, each with its relative frequency.
pub(crate) type Weighted<T> = [(u32, T)];

#[rustfmt::skip]
pub(crate) const HOSTS: &[&str] = &[
    "use1-prod-01", "use1-prod-02", "use1-prod-03", "use1-prod-04", "use1-prod-05", "use1-prod-06",
    "use1-prod-07", "use1-prod-08", "use1-prod-09", "use1-prod-10", "use1-prod-11", "use1-prod-12",
    "usw2-prod-01", "usw2-prod-02", "usw2-prod-03", "usw2-prod-04", "usw2-prod-05", "usw2-prod-06",
    "usw2-prod-07", "usw2-prod-08", "euc1-prod-01", "euc1-prod-02", "euc1-prod-03", "euc1-prod-04",
    "euc1-prod-05", "euc1-prod-06", "euc1-prod-07", "euc1-prod-08", "apne1-prod-01", "apne1-prod-02",
    "apne1-prod-03", "apne1-prod-04", "sae1-prod-01", "sae1-prod-02", "use1-canary-01", "euc1-canary-01",
];

#[rustfmt::skip]
pub(crate) const FIRST_NAMES: &[&str] = &[
    "ada", "ahmed", "aiko", "alex", "amara", "ana", "anders", "arjun", "ben", "carla", "chen",
    "chloe", "dana", "david", "diego", "elena", "emma", "eric", "fatima", "felix", "grace", "hana",
    "hugo", "ines", "ivan", "james", "jin", "jo", "julia", "kai", "kofi", "lars", "leila", "li",
    "lucas", "maria", "mei", "mike", "nadia", "noah", "olga", "omar", "priya", "raj", "rosa", "sam",
    "sofia", "tom", "yuki", "zoe",
];

#[rustfmt::skip]
pub(crate) const LAST_NAMES: &[&str] = &[
    "adams", "ali", "baker", "becker", "brown", "clark", "cohen", "costa", "davis", "diaz", "dubois",
    "evans", "garcia", "gupta", "haddad", "hansen", "ito", "ivanov", "jones", "kaya", "khan", "kim",
    "kowalski", "lee", "lopez", "martin", "meyer", "miller", "moreau", "murphy", "nguyen", "novak",
    "okafor", "park", "patel", "perez", "rossi", "santos", "sato", "schmidt", "silva", "singh",
    "smith", "tanaka", "taylor", "wang", "weber", "wilson", "wong", "zhang",
];

#[rustfmt::skip]
pub(crate) const WORDS: &[&str] = &[
    "adapter", "bag", "bamboo", "battery", "bike", "black", "blue", "book", "boots", "bottle",
    "cable", "camera", "candle", "canvas", "case", "ceramic", "chair", "charger", "classic",
    "coffee", "compact", "cotton", "deluxe", "desk", "digital", "dress", "electric", "filter",
    "folding", "frame", "garden", "gift", "glass", "gloves", "green", "grill", "headphones",
    "helmet", "holder", "jacket", "kettle", "keyboard", "kids", "kitchen", "knife", "lamp", "large",
    "leather", "linen", "mat", "mini", "mirror", "monitor", "mug", "oak", "organic", "outdoor",
    "pan", "pillow", "portable", "red", "rug", "running", "set", "shelf", "shirt", "shoes", "silver",
    "slim", "smart", "socks", "speaker", "stand", "steel", "summer", "table", "tent", "towel", "toy",
    "travel", "vintage", "wallet", "watch", "white", "winter", "wireless", "wool", "yoga",
];

pub(crate) const CLIENT_ADDRESSES: &Weighted<&str> =
    &[(92, "`11-223`.`0-255`.`0-255`.`1-254`"), (8, "`2001|2600|2a02|2409`:`#4`:`#4`:`#4`::`#4`")];

pub(crate) const API_PATHS: &Weighted<&str> = &[
    (24, "/api/v2/products/`product`"),
    (12, "/api/v2/cart`|/items|/items|/coupon`"),
    (9, "/api/v2/search?q=`word`+`word`&page=`1|1|1|2|3`"),
    (7, "/api/v2/products/`product`/reviews?limit=`10|20|50`"),
    (7, "/api/v2/session`|/refresh`"),
    (6, "/api/v2/wallet/`balance|balance|cards|topup|history`"),
    (6, "/api/v2/me`|/addresses|/wishlist|/notifications`"),
    (5, "/api/v1/events"),
    (4, "/api/v2/orders/`48000000-48999999`"),
    (3, "/api/v2/checkout/`shipping|payment|confirm`"),
    (2, "/api/v2/payments/`uuid`"),
    (1, "/api/v2/feed?cursor=`token`"),
];

pub(crate) const STATUSES: &Weighted<&str> = &[
    (800, "200"),
    (55, "304"),
    (32, "404"),
    (28, "204"),
    (22, "302"),
    (16, "201"),
    (14, "401"),
    (8, "400"),
    (6, "503"),
    (5, "403"),
    (4, "500"),
    (4, "429"),
    (3, "499"),
    (3, "502"),
];

#[rustfmt::skip]
pub(crate) const USER_AGENTS: &Weighted<&str> = &[
    (22, "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/`131|131|131|130|130|129|128|126|120|109`.0.0.0 Safari/537.36"),
    (15, "Mozilla/5.0 (iPhone; CPU iPhone OS `16|17|17|18|18`_`0-6` like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/`17|18`.`0-6` Mobile/15E148 Safari/604.1"),
    (13, "Mozilla/5.0 (Linux; Android `12-15`; `Pixel 8|Pixel 8|Pixel 8 Pro|Pixel 7a|Pixel 9|SM-S918B|SM-S921U|SM-A546E|SM-G991B|moto g54 5G|CPH2449|K|K`) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/`127-131`.0.`6533|6668|6723|6778`.`39|58|86|104|135` Mobile Safari/537.36"),
    (10, "Shop/7.`8-14`.`0-2` (`iPhone14,5|iPhone15,2|iPhone16,1|iPhone17,3|iPad13,18`; iOS `17|18`.`0-6`; Scale/3.00)"),
    (9, "Shop/7.`8-14`.`0-2` (Android `12-15`; `Pixel 8|Pixel 6|SM-S911B|SM-A155F|Redmi Note 12`) okhttp/4.12.0"),
    (7, "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/`126-131`.0.0.0 Safari/537.36"),
    (5, "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/`16-18`.`0-6` Safari/605.1.15"),
    (5, "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36 Edg/131.0.2903.`48|51|70|86`"),
    (5, "Mozilla/5.0 (`Windows NT 10.0; Win64; x64|X11; Linux x86_64|X11; Ubuntu; Linux x86_64`; rv:133.0) Gecko/20100101 Firefox/133.0"),
    (4, "Mozilla/5.0 (compatible; `Googlebot/2.1; +http://www.google.com/bot.html|bingbot/2.0; +http://www.bing.com/bingbot.htm|AhrefsBot/7.0; +http://ahrefs.com/robot/`)"),
    (5, "`curl/8.5.0|curl/7.81.0|python-requests/2.32.3|Go-http-client/2.0|axios/1.7.7|Java/17.0.12|-`"),
];
