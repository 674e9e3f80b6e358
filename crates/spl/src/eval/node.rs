//! The compiled tree, and the walk that evaluates it.

use super::call::{Call, Halt};
use super::functions::Function;
use super::operators;
use super::pattern::Pattern;
use super::{Context, EvalError, Row, Scratch};
use crate::syntax::{Arithmetic, Comparison};
use crate::value::Value;

/// What is known of a value before any row is seen. Any of them may turn out null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// Like a field: text that acts as a number if it reads as one.
    Any,
    Number,
    /// Text that stays text, even if it is all digits.
    Text,
    Bool,
    Null,
}

impl Type {
    /// The type of something that is one or the other.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, ty) | (ty, Self::Null) => ty,
            _ if self == other => self,
            _ => Self::Any,
        }
    }

    /// What two values are added or compared as.
    #[inline]
    pub(super) fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Number, _) | (_, Self::Number) => Self::Number,
            (Self::Text, _) | (_, Self::Text) => Self::Text,
            _ => Self::Any,
        }
    }
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) operands: Vec<Node>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Constant(Value<'static>),
    /// A constant argument, prepared for its function.
    Pattern(Box<Pattern>),
    Field(usize),
    Call(&'static Function),
    Negate,
    /// For each operand after the first: the operator, and the type of its result.
    Arithmetic(Vec<(Arithmetic, Type)>),
    Concat,
    Compare(Comparison),
    Not,
    And,
    Or,
    Xor,
}

pub(super) struct Env<'a, 'e> {
    pub(super) row: &'e dyn Row<'a>,
    pub(super) context: &'e Context,
    pub(super) scratch: &'e mut Scratch,
}

impl Node {
    pub(super) fn leaf(kind: Kind, ty: Type) -> Self {
        Self { kind, ty, operands: Vec::new() }
    }

    pub(super) fn constant(&self) -> Option<&Value<'static>> {
        if let Kind::Constant(value) = &self.kind { Some(value) } else { None }
    }

    pub(super) fn pattern(&self) -> Option<&Pattern> {
        if let Kind::Pattern(pattern) = &self.kind { Some(pattern) } else { None }
    }

    /// The first field that it reads, other than `except`.
    pub(super) fn first_slot(&self, except: Option<usize>) -> Option<usize> {
        match self.kind {
            Kind::Field(slot) if Some(slot) != except => Some(slot),
            _ => self.operands.iter().find_map(|operand| operand.first_slot(except)),
        }
    }

    /// Leaves are most of a tree, and cost no call.
    #[inline]
    pub(super) fn eval<'a>(&'a self, env: &mut Env<'a, '_>) -> Result<Value<'a>, EvalError> {
        match &self.kind {
            Kind::Field(slot) => Ok(env.row.get(*slot)),
            Kind::Constant(value) => Ok(value.borrowed()),
            _ => self.eval_branch(env),
        }
    }

    fn eval_branch<'a>(&'a self, env: &mut Env<'a, '_>) -> Result<Value<'a>, EvalError> {
        match (&self.kind, self.operands.as_slice()) {
            (Kind::Call(function), args) => match (function.body)(&mut Call { args, env }) {
                Ok(value) => Ok(value),
                Err(Halt::Null) => Ok(Value::Null),
                Err(Halt::Error(error)) => Err(error),
            },
            (Kind::Negate, [operand]) => {
                operand.eval(env).map(|value| value.as_number().map(|number| -number).into())
            }
            (Kind::Arithmetic(steps), _) => {
                self.fold(env, |step, left, right| operators::arithmetic(left, steps[step], right))
            }
            (Kind::Concat, _) => self.fold(env, |_, left, right| operators::join(left, right)),
            (Kind::Compare(op), [left, right]) => left.compare(*op, right, env),
            (Kind::Not | Kind::And | Kind::Or | Kind::Xor, _) => self.logic(env).map(Value::Bool),
            _ => Ok(Value::Null),
        }
    }

    fn fold<'a>(
        &'a self,
        env: &mut Env<'a, '_>,
        combine: impl Fn(usize, Value<'a>, Value<'a>) -> Result<Value<'a>, EvalError>,
    ) -> Result<Value<'a>, EvalError> {
        let Some((first, rest)) = self.operands.split_first() else { return Ok(Value::Null) };
        let mut result = first.eval(env)?;
        for (step, operand) in rest.iter().enumerate() {
            result = combine(step, result, operand.eval(env)?)?;
        }
        Ok(result)
    }

    fn compare<'a>(
        &'a self,
        op: Comparison,
        right: &'a Self,
        env: &mut Env<'a, '_>,
    ) -> Result<Value<'a>, EvalError> {
        let (left_value, right_value) = (self.eval(env)?, right.eval(env)?);
        operators::compare((&left_value, self.ty), op, (&right_value, right.ty), env.scratch)
            .map(Value::from)
    }

    /// Null counts as false, so `NOT f=1` holds for a row without `f`, as it does in `search`.
    fn logic<'a>(&'a self, env: &mut Env<'a, '_>) -> Result<bool, EvalError> {
        let mut odd = false;
        for operand in &self.operands {
            match (&self.kind, operand.eval(env)?.is_true()) {
                (Kind::And, false) => return Ok(false),
                (Kind::Or, true) => return Ok(true),
                (_, truth) => odd ^= truth,
            }
        }
        Ok(match self.kind {
            Kind::And => true,
            Kind::Not => !odd,
            _ => odd,
        })
    }
}
