//! The aggregate functions by name.

use std::cmp::Ordering::{self, Greater, Less};
use std::sync::Arc;

use skidway_spl::{Spanned, SyntaxError, parse_number};

use super::accumulator::Accumulator;
use super::count::Count;
use super::distinct::{Distinct, Tally};
use super::extreme::{Extreme, Extremes};
use super::list::List;
use super::percentile::{Percentiles, Rank};
use super::pick::{Choice, Picks};
use super::sparkline::{SparklineSpec, Sparklines};
use super::sum::{Moment, Sums};

#[derive(Clone)]
pub enum Function {
    Rows,
    Count,
    Distinct(Distinct),
    Moment(Moment),
    Extreme(Extreme),
    Percentile(Rank),
    Pick(Choice),
    List,
    /// A sum, which `timechart` scales from the length of its bin to so many seconds.
    Per(f64),
    Sparkline(Arc<SparklineSpec>),
}

const fn pick(by_time: bool, wanted: Ordering, gives_time: bool) -> Function {
    Function::Pick(Choice { by_time, wanted, gives_time })
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("count", Function::Count),
    ("c", Function::Count),
    ("dc", Function::Distinct(Distinct::Count)),
    ("distinct_count", Function::Distinct(Distinct::Count)),
    ("estdc", Function::Distinct(Distinct::Count)),
    ("values", Function::Distinct(Distinct::Values)),
    ("mode", Function::Distinct(Distinct::Mode)),
    ("list", Function::List),
    ("sum", Function::Moment(Moment::Sum)),
    ("sumsq", Function::Moment(Moment::SumOfSquares)),
    ("avg", Function::Moment(Moment::Mean)),
    ("mean", Function::Moment(Moment::Mean)),
    ("var", Function::Moment(Moment::Variance { of_sample: true })),
    ("varp", Function::Moment(Moment::Variance { of_sample: false })),
    ("stdev", Function::Moment(Moment::Deviation { of_sample: true })),
    ("stdevp", Function::Moment(Moment::Deviation { of_sample: false })),
    ("min", Function::Extreme(Extreme::Min)),
    ("max", Function::Extreme(Extreme::Max)),
    ("range", Function::Extreme(Extreme::Range)),
    ("median", Function::Percentile(Rank { percent: 50.0, is_exact: false })),
    ("first", pick(false, Less, false)),
    ("last", pick(false, Greater, false)),
    ("earliest", pick(true, Less, false)),
    ("latest", pick(true, Greater, false)),
    ("earliest_time", pick(true, Less, true)),
    ("latest_time", pick(true, Greater, true)),
    ("per_second", Function::Per(1.0)),
    ("per_minute", Function::Per(60.0)),
    ("per_hour", Function::Per(3600.0)),
    ("per_day", Function::Per(86_400.0)),
];

const PERCENTILES: [&str; 4] = ["perc", "p", "exactperc", "upperperc"];
const UNBUILT: [&str; 4] = ["estdc_error", "rate", "rate_avg", "rate_sum"];

impl Function {
    pub fn named(typed: &Spanned<String>) -> Result<Self, SyntaxError> {
        let name = typed.value.to_ascii_lowercase();
        if let Some((_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) {
            return Ok(function.clone());
        }
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if PERCENTILES.contains(&prefix) {
            let percent =
                parse_number(&name.as_bytes()[prefix.len()..]).filter(|&percent| percent <= 100.0);
            let message =
                format!("{prefix} must be followed by a number from 0 to 100, as in {prefix}95");
            let percent = percent.ok_or_else(|| SyntaxError::new(typed.span, message))?;
            return Ok(Self::Percentile(Rank { percent, is_exact: prefix == "exactperc" }));
        }
        if UNBUILT.contains(&name.as_str()) {
            let message = format!("the {name} function is not supported yet");
            return Err(SyntaxError::new(typed.span, message));
        }
        Err(SyntaxError::unknown(typed.span, "aggregate function", &typed.value, Self::names()))
    }

    /// All but the percentiles, whose names hold a number.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().map(|&(name, _)| name).chain(["sparkline"])
    }

    pub(super) fn start(&self) -> Box<dyn Accumulator> {
        match self {
            Self::Rows => Box::new(Count::new(false)),
            Self::Count => Box::new(Count::new(true)),
            Self::Distinct(distinct) => Box::new(Tally::new(*distinct)),
            Self::Moment(moment) => Box::new(Sums::new(*moment)),
            Self::Per(_) => Box::new(Sums::new(Moment::Sum)),
            Self::Extreme(extreme) => Box::new(Extremes::new(*extreme)),
            Self::Percentile(rank) => Box::new(Percentiles::new(*rank)),
            Self::Pick(choice) => Box::new(Picks::new(*choice)),
            Self::List => Box::new(List::default()),
            Self::Sparkline(spec) => Box::new(Sparklines::new(spec.clone())),
        }
    }

    /// Whether the result for no rows is 0 rather than null.
    pub fn counts(&self) -> bool {
        matches!(self, Self::Rows | Self::Count | Self::Distinct(Distinct::Count))
    }

    /// Whether the result depends on the order of the input.
    pub(super) fn follows_order(&self) -> bool {
        matches!(self, Self::List | Self::Pick(Choice { gives_time: false, .. }))
    }

    pub(super) fn uses_time(&self) -> bool {
        matches!(self, Self::Sparkline(_) | Self::Pick(Choice { by_time: true, .. }))
    }

    pub(super) fn suits_sparkline(&self) -> bool {
        let is_arithmetic =
            matches!(self, Self::Moment(_) | Self::Extreme(_) | Self::Percentile(_));
        self.counts() || is_arithmetic
    }
}
