//! Answers in one form, whichever product or plain count gave them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::server::Row;

/// Numbers by name. A number that is absent is zero.
#[derive(Clone, Debug, Default)]
pub struct Answer(BTreeMap<String, f64>);

/// How to read a search's rows.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Events, each of which should hold this text.
    EventsHolding(String),
    /// Events, known by their times alone, since events of one time may come in any order.
    EventTimes,
    Count,
    /// `count`, and perhaps `mean`, for each value of a field.
    By(&'static str),
    /// The ten commonest values of a field.
    Top(&'static str),
    /// A row for each minute with a column for each host, or a row for each minute and host.
    HostsByMinute,
}

impl Answer {
    pub fn add(&mut self, name: impl Into<String>, number: f64) {
        *self.0.entry(name.into()).or_default() += number;
    }

    pub fn add_cell(&mut self, millis: i64, host: &str, count: f64) {
        self.add(format!("{host} at {millis}"), count);
    }

    /// Values tied for the last place go unnamed, since any of them may be chosen.
    pub fn top_ten(mut counts: Vec<(&str, f64)>) -> Self {
        counts.sort_by(|a, b| b.1.total_cmp(&a.1));
        counts.truncate(10);
        let least = counts.last().map(|(_, count)| *count);
        let mut answer = Self::default();
        for (value, count) in counts {
            answer.add(if Some(count) == least { "last place" } else { value }, count);
        }
        answer
    }

    pub fn read(shape: &Shape, rows: &[Row]) -> Result<Self> {
        if let Shape::Top(field) = shape {
            // VictoriaLogs counts the events that lack the field, too.
            let named = rows.iter().filter_map(|row| Some((row.get(*field)?.as_str(), row)));
            let named = named.filter(|(value, _)| !value.is_empty());
            let counts = named.map(|(value, row)| Ok((value, number(row, "count")?)));
            return Ok(Self::top_ten(counts.collect::<Result<_>>()?));
        }
        let mut answer = Self::default();
        rows.iter().try_for_each(|row| answer.add_row(shape, row))?;
        Ok(answer)
    }

    fn add_row(&mut self, shape: &Shape, row: &Row) -> Result<()> {
        match shape {
            Shape::EventsHolding(text) => {
                let holds = row.values().any(|value| value.contains(text));
                self.add(if holds { "events" } else { "wrong events" }, 1.0);
            }
            Shape::EventTimes => self.add(millis(row)?.to_string(), 1.0),
            Shape::Count => self.add("count", number(row, "count")?),
            Shape::By(field) | Shape::Top(field) => {
                let value = text(row, field)?;
                self.add(value, number(row, "count")?);
                if row.get("mean").is_some_and(|mean| !matches!(mean.as_str(), "" | "NaN")) {
                    self.add(format!("mean of {value}"), number(row, "mean")?);
                }
            }
            Shape::HostsByMinute if row.contains_key("host") => {
                self.add_cell(millis(row)?, text(row, "host")?, number(row, "count")?);
            }
            Shape::HostsByMinute => {
                for host in row.keys().filter(|column| !column.starts_with('_')) {
                    self.add_cell(millis(row)?, host, number(row, host)?);
                }
            }
        }
        Ok(())
    }

    /// Counts must be equal. The tolerance is for the rounding of means.
    pub fn check_against(&self, expected: &Self) -> Result<()> {
        for name in expected.0.keys().chain(self.0.keys()) {
            let [got, want] = [self, expected].map(|answer| answer.0.get(name).map_or(0.0, |n| *n));
            ensure!(
                (got - want).abs() < 1e-4,
                "wrong answer: {name} is {got}, and should be {want}"
            );
        }
        Ok(())
    }
}

fn text<'a>(row: &'a Row, field: &str) -> Result<&'a str> {
    row.get(field).map(String::as_str).with_context(|| format!("no {field} in the row {row:?}"))
}

fn number(row: &Row, field: &str) -> Result<f64> {
    text(row, field)?.parse().with_context(|| format!("{field} is no number in the row {row:?}"))
}

/// An export writes `2026-01-01 00:00:00.000 UTC`; other times are RFC 3339.
fn millis(row: &Row) -> Result<i64> {
    let time = text(row, "_time")?.replace(" UTC", "Z").parse::<Timestamp>();
    Ok(time.with_context(|| format!("bad _time in the row {row:?}"))?.as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(shape: &Shape, rows: &str) -> Answer {
        Answer::read(shape, &serde_json::from_str::<Vec<Row>>(rows).unwrap()).unwrap()
    }

    #[test]
    fn both_layouts_of_a_chart_agree() {
        let shape = Shape::HostsByMinute;
        let wide = read(
            &shape,
            r#"[{"_time":"2026-01-01 00:01:00.000 UTC","_span":"60","a":"3","b":"0"}]"#,
        );
        let long =
            |time| read(&shape, &format!(r#"[{{"_time":"{time}","host":"a","count":"3"}}]"#));
        assert!(wide.check_against(&long("2026-01-01T00:01:00Z")).is_ok());
        assert!(wide.check_against(&long("2026-01-01T00:02:00Z")).is_err());
    }

    #[test]
    fn a_missing_extra_or_different_row_is_wrong() {
        let shape = Shape::By("k");
        let expected = read(&shape, r#"[{"k":"a","count":"3000000","mean":"1.5"}]"#);
        for rows in [
            "[]",
            r#"[{"k":"a","count":"3000001","mean":"1.5"}]"#,
            r#"[{"k":"a","count":"3000000","mean":"1.51"}]"#,
            r#"[{"k":"a","count":"3000000"}]"#,
            r#"[{"k":"a","count":"3000000","mean":"1.5"},{"k":"b","count":"1"}]"#,
        ] {
            assert!(read(&shape, rows).check_against(&expected).is_err(), "{rows}");
        }
    }

    #[test]
    fn only_the_last_place_may_be_any_value() {
        let top = |first, last| Answer::top_ten(vec![(last, 1.0), (first, 5.0)]);
        assert!(top("a", "b").check_against(&top("a", "c")).is_ok());
        assert!(top("a", "b").check_against(&top("c", "b")).is_err());
    }
}
