//! What a function sees of its call. It evaluates its own arguments, so `if` skips a branch and no
//! list of arguments is built.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::EvalError;
use super::node::{Env, Node};
use super::pattern::{Pattern, PatternKind};
use crate::regex::RegexError;
use crate::value::{MAX_VALUE_BYTES, MAX_VALUE_COUNT, Value};

pub(super) type Text<'a> = Cow<'a, [u8]>;
pub(super) type Outcome<'a> = Result<Value<'a>, Halt>;

/// Why a function stops early.
pub(super) enum Halt {
    /// An argument is missing or makes no sense, so the result is null.
    Null,
    Error(EvalError),
}

impl From<EvalError> for Halt {
    fn from(error: EvalError) -> Self {
        Self::Error(error)
    }
}

impl From<RegexError> for Halt {
    fn from(error: RegexError) -> Self {
        Self::Error(EvalError::Regex(Box::new(error)))
    }
}

pub(super) struct Call<'a, 'c, 'e> {
    pub(super) args: &'a [Node],
    pub(super) env: &'c mut Env<'a, 'e>,
}

impl<'a> Call<'a, '_, '_> {
    #[inline]
    pub(super) fn value(&mut self, position: usize) -> Outcome<'a> {
        Ok(self.args.get(position).ok_or(Halt::Null)?.eval(self.env)?)
    }

    #[inline]
    pub(super) fn text(&mut self, position: usize) -> Result<Text<'a>, Halt> {
        self.value(position)?.into_text().ok_or(Halt::Null)
    }

    #[inline]
    pub(super) fn number(&mut self, position: usize) -> Result<f64, Halt> {
        self.value(position)?.as_number().ok_or(Halt::Null)
    }

    #[inline]
    pub(super) fn integer(&mut self, position: usize) -> Result<i64, Halt> {
        let number = self.number(position)?;
        if number.fract() == 0.0 { Ok(number as i64) } else { Err(Halt::Null) }
    }

    /// An optional argument, read by one of the methods above.
    #[inline]
    pub(super) fn optional<T>(
        &mut self,
        position: usize,
        read: impl FnOnce(&mut Self, usize) -> Result<T, Halt>,
    ) -> Result<Option<T>, Halt> {
        (position < self.args.len()).then(|| read(self, position)).transpose()
    }

    #[inline]
    pub(super) fn pattern(
        &mut self,
        position: usize,
        kind: PatternKind,
    ) -> Result<PatternRef<'a>, Halt> {
        if let Some(pattern) = self.args.get(position).and_then(Node::pattern) {
            return Ok(PatternRef::Constant(pattern));
        }
        let text = self.text(position)?;
        self.env.scratch.patterns.get(kind, &text).map(PatternRef::Cached).ok_or(Halt::Null)
    }

    /// [`Call::map_over`] the first argument.
    #[inline]
    pub(super) fn map(
        &mut self,
        map: impl FnMut(&mut Self, Value<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        let values = self.value(0)?;
        self.map_over(values, map)
    }

    /// [`Call::map`] for a function of text.
    #[inline]
    pub(super) fn map_text(
        &mut self,
        mut map: impl FnMut(&mut Self, Text<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        self.map(|call, value| map(call, value.into_text().ok_or(Halt::Null)?))
    }

    /// Maps each value. Those that give null are left out.
    #[inline]
    pub(super) fn map_over(
        &mut self,
        values: Value<'a>,
        mut map: impl FnMut(&mut Self, Value<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        let values = match values {
            Value::Null => return Ok(Value::Null),
            Value::Multi(values) => values,
            single => return map(self, single),
        };
        let mut mapped = Values::default();
        for value in values {
            self.env.scratch.turn()?;
            match map(self, Value::Text(value)) {
                Ok(value) => mapped.extend(value)?,
                Err(Halt::Null) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(mapped.finish())
    }

    /// Evaluates an argument as if the field in `slot` held `value`.
    pub(super) fn value_with(
        &mut self,
        position: usize,
        slot: usize,
        value: &Value<'a>,
    ) -> Outcome<'a> {
        let Env { row: outer, context, scratch } = self.env;
        let row = |wanted| if wanted == slot { value.clone() } else { outer.get(wanted) };
        Call { args: self.args, env: &mut Env { row: &row, context, scratch } }.value(position)
    }
}

pub(super) enum PatternRef<'a> {
    Constant(&'a Pattern),
    Cached(Arc<Pattern>),
}

impl Deref for PatternRef<'_> {
    type Target = Pattern;

    #[inline]
    fn deref(&self) -> &Pattern {
        match self {
            Self::Constant(pattern) => pattern,
            Self::Cached(pattern) => pattern,
        }
    }
}

/// A multivalue in the making, held within the limits.
#[derive(Default)]
pub(super) struct Values<'a> {
    values: Vec<Text<'a>>,
    bytes: usize,
}

impl<'a> Values<'a> {
    pub(super) fn push(&mut self, value: impl Into<Text<'a>>) -> Result<(), EvalError> {
        let value = value.into();
        self.bytes += value.len();
        check_size(self.bytes)?;
        if self.values.len() == MAX_VALUE_COUNT {
            return Err(EvalError::TooManyValues);
        }
        self.values.push(value);
        Ok(())
    }

    pub(super) fn extend(&mut self, value: Value<'a>) -> Result<(), EvalError> {
        match value {
            Value::Multi(values) => values.into_iter().try_for_each(|value| self.push(value)),
            single => single.into_text().map_or(Ok(()), |text| self.push(text)),
        }
    }

    pub(super) fn finish(self) -> Value<'a> {
        Value::from_values(self.values)
    }
}

#[inline]
pub(super) fn check_size(bytes: usize) -> Result<(), EvalError> {
    if bytes > MAX_VALUE_BYTES { Err(EvalError::TooLarge) } else { Ok(()) }
}

/// Part of a text, borrowed if the text is.
#[inline]
pub(super) fn slice<'a>(text: &Text<'a>, range: Range<usize>) -> Text<'a> {
    match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[range]),
        Cow::Owned(text) => Cow::Owned(text[range].to_vec()),
    }
}
