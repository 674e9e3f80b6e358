//! Searches that are refused before they run, and the manual's list of what is not.

use super::harness::{engine, options};
use crate::aggregate::Function;
use crate::{COMMANDS, SearchError};

#[test]
fn a_refusal_points_at_the_place_and_says_why() {
    let cases = [
        ("* | stast count", "stast", "unknown command 'stast'; did you mean 'stats'?"),
        ("* | join host", "join", "the join command is not supported yet"),
        ("| tstats count", "tstats", "the tstats command is not supported yet"),
        ("| stats count", "stats", "stats cannot be the first command"),
        ("* | makeresults", "makeresults", "makeresults must be the first command"),
        ("* | stats cuont", "cuont", "unknown aggregate function 'cuont'; did you mean 'count'?"),
        ("* | stats rate(x)", "rate", "the rate function is not supported yet"),
        ("* | stats avg", "avg", "avg needs a field"),
        ("* | stats perc101(x)", "perc101", "perc must be followed by a number from 0 to 100"),
        ("* | stats by x", "by", "expected an aggregate"),
        ("* | stats count by", "", "expected a field name"),
        ("* | stats count by a*", "a*", "a wildcard cannot stand for a field here"),
        ("* | stats avg(*) as x", "avg(*) as x", "the field and its new name must have the same"),
        ("* | stats count as a by a", "count as a", "two columns would be named 'a'"),
        ("* | stats allnum=t count", "allnum", "the allnum option is not supported yet"),
        ("* | stats per_hour(x)", "per_hour(x)", "this function works only in timechart"),
        ("* | timechart spam=1m count", "spam", "unknown option 'spam'; did you mean 'span'?"),
        ("* | timechart span=1x count", "1x", "'x' is not a time unit"),
        ("* | timechart count by a b", "b", "timechart splits by only one field"),
        (
            "* | timechart count by a where max>1",
            "where",
            "timechart's where clause is not supported",
        ),
        ("* | top limit=many a", "many", "limit must be a whole number"),
        ("* | top count", "count", "two columns would be named 'count'"),
        ("* | rename a b", "b", "expected 'as'"),
        ("* | rename a* as b", "a* as b", "both names must have the same number of wildcards"),
        ("* | dedup a keepevents=t", "keepevents", "the keepevents option is not supported yet"),
        ("* | head 5 more", "more", "unexpected 'more'"),
        ("* | bin span=0 x", "0", "span must be above 0"),
        ("* | bin span=log2 x", "log2", "logarithmic spans are not supported yet"),
        ("* | rex \"(a)\"", "\"(a)\"", "the regex has no named group"),
        ("* | rex \"(?<a>\"", "\"(?<a>\"", "invalid regex"),
        ("* | spath output=o", "o", "output needs a path"),
        ("* | eval a=lenn(b)", "lenn", "unknown function 'lenn'"),
        ("earliest=soon", "soon", "'soon' is not a time"),
    ];
    let engine = engine(1);
    for (spl, place, message) in cases {
        let Err(SearchError::Syntax(error)) = engine.prepare(spl, options()) else {
            panic!("{spl} was accepted");
        };
        assert!(error.to_string().starts_with(message), "{spl}: {error}");
        assert_eq!(&spl[error.span.start..error.span.end], place, "{spl}");
    }
}

#[test]
fn the_manual_names_every_command_and_aggregate() {
    let manual = include_str!("../../../../docs/commands.md");
    for name in COMMANDS.iter().map(|command| command.name).chain(Function::names()) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
