//! Arithmetic, joining and comparing.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::call::{Values, check_size};
use super::node::Type;
use super::{EvalError, Scratch};
use crate::syntax::{Arithmetic, Comparison};
use crate::value::{Value, compare_numeric};

#[inline]
pub(super) fn arithmetic<'a>(
    left: Value<'a>,
    (op, ty): (Arithmetic, Type),
    right: Value<'a>,
) -> Result<Value<'a>, EvalError> {
    if ty == Type::Text {
        return join(left, right);
    }
    let (Some(a), Some(b)) = (left.as_number(), right.as_number()) else {
        let joins = ty == Type::Any && matches!((&left, &right), (Value::Text(_), Value::Text(_)));
        return if joins { join(left, right) } else { Ok(Value::Null) };
    };
    Ok(Value::number(match op {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    }))
}

/// A single value joins each of a multivalue's. Two multivalues give null.
pub(super) fn join<'a>(left: Value<'a>, right: Value<'a>) -> Result<Value<'a>, EvalError> {
    match (left.count(), right.count()) {
        (1, 1) => {
            check_size(left.text_bytes() + right.text_bytes())?;
            let mut joined = match left {
                Value::Text(Cow::Owned(text)) => text,
                _ => {
                    let mut text = Vec::with_capacity(left.text_bytes() + right.text_bytes() + 24);
                    left.write(&mut text);
                    text
                }
            };
            right.write(&mut joined);
            Ok(Value::text(joined))
        }
        (1, _) | (_, 1) => {
            let mut joined = Values::default();
            for start in left.values() {
                right.values().try_for_each(|end| joined.push([&*start, &*end].concat()))?;
            }
            Ok(joined.finish())
        }
        _ => Ok(Value::Null),
    }
}

/// `None` if a side is null. With multivalues any pair will do, but `!=` means that no pair is equal.
#[inline]
pub(super) fn compare(
    (left, left_type): (&Value, Type),
    op: Comparison,
    (right, right_type): (&Value, Type),
    scratch: &mut Scratch,
) -> Result<Option<bool>, EvalError> {
    let ty = left_type.with(right_type);
    let negated = op == Comparison::NotEqual;
    let op = if negated { Comparison::Equal } else { op };
    let holds =
        |left: &Value, right: &Value| order(left, right, ty).is_some_and(|order| op.holds(order));
    match (left.count(), right.count()) {
        (0, _) | (_, 0) => return Ok(None),
        (1, 1) => return Ok(Some(holds(left, right) != negated)),
        _ => {}
    }
    for one in left.values().map(Value::Text) {
        scratch.turn()?;
        if right.values().any(|other| holds(&one, &Value::Text(other))) {
            return Ok(Some(!negated));
        }
    }
    Ok(Some(negated))
}

/// Text that is no number has no order with a number.
#[inline]
fn order(left: &Value, right: &Value, ty: Type) -> Option<Ordering> {
    if ty != Type::Text {
        match left.as_number().zip(right.as_number()) {
            Some((a, b)) => {
                return Some(compare_numeric((a, spelling(left)), (b, spelling(right))));
            }
            None if ty == Type::Number => return None,
            None => {}
        }
    }
    Some(left.as_text()?.cmp(&right.as_text()?))
}

#[inline]
fn spelling<'v>(value: &'v Value) -> &'v [u8] {
    if let Value::Text(text) = value { text } else { &[] }
}
