//! Fields that Splunk defines for events and Skidway does not. A search that relies on one would
//! otherwise just find nothing.

use skidway_spl::SearchExpr;

use super::{field_of, for_each_leaf};
use crate::Fields;

const DATE_PARTS: [&str; 8] = ["second", "minute", "hour", "mday", "wday", "month", "year", "zone"];

pub fn warnings(filter: &SearchExpr, fields: &Fields) -> Vec<String> {
    // Many events have a `tag` of their own, so only a filter on it is in doubt.
    let mut warnings: Vec<_> =
        fields.names().filter(|&name| name != "tag").flat_map(warning).collect();
    for_each_leaf(filter, &mut |leaf| warnings.extend(field_of(leaf).and_then(warning)));
    warnings
}

fn warning(name: &str) -> Option<String> {
    let cause = match name {
        "eventtype" => "event types are not supported yet",
        "tag" => "tags are not supported yet",
        _ if DATE_PARTS.contains(&name.strip_prefix("date_")?) => {
            "date fields are not made (use strftime on _time)"
        }
        _ => return None,
    };
    Some(format!("{cause}, so only events that hold a field named '{name}' have one"))
}
