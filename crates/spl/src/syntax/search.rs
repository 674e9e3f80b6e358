//! The tree of the `search` command.

use super::{Comparison, Span};

#[derive(Clone, Debug, PartialEq)]
pub enum SearchExpr {
    /// With no operands it matches every event. No operand is itself an `And`.
    And(Vec<SearchExpr>),
    /// Two or more operands, none itself an `Or`.
    Or(Vec<SearchExpr>),
    Not(Box<SearchExpr>),
    /// Text to find in `_raw`.
    Term(Literal),
    Compare {
        field: String,
        op: Comparison,
        value: Literal,
    },
    /// `field IN (a, b)`, with one value or more.
    In {
        field: String,
        values: Vec<Literal>,
    },
    /// `field::value`.
    Indexed {
        field: String,
        value: Literal,
    },
    Time(TimeTerm),
}

/// A term or a field's value, with quotes and escapes removed. `*` is a wildcard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal {
    pub text: String,
    pub kind: LiteralKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralKind {
    Bare,
    Quoted,
    /// `TERM(text)`
    Term,
    /// `CASE(text)`
    Case,
}

/// A time modifier such as `earliest=-24h`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeTerm {
    pub bound: TimeBound,
    pub value: String,
    /// The `timeformat=` that applies, which has no node of its own.
    pub format: Option<String>,
    /// Of the value.
    pub span: Span,
}

/// The earliest bounds are inclusive, the latest exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeBound {
    /// `earliest`, `starttime`, `starttimeu`
    Earliest,
    /// `latest`, `endtime`, `endtimeu`
    Latest,
    IndexEarliest,
    IndexLatest,
}

impl TimeBound {
    /// The bound and unit of an older modifier such as `minutesago` or `enddaysago`.
    pub(super) fn counted_back(name: &str) -> Option<(Self, &str)> {
        let name = name.strip_suffix("ago")?;
        let (bound, unit) = match name.strip_prefix("end") {
            Some(unit) => (Self::Latest, unit),
            None => (Self::Earliest, name.strip_prefix("start").unwrap_or(name)),
        };
        ["minutes", "hours", "days", "months"].contains(&unit).then_some((bound, unit))
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "earliest" | "starttime" | "starttimeu" => Some(Self::Earliest),
            "latest" | "endtime" | "endtimeu" => Some(Self::Latest),
            "_index_earliest" => Some(Self::IndexEarliest),
            "_index_latest" => Some(Self::IndexLatest),
            _ => None,
        }
    }
}
