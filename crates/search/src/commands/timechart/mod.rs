//! `timechart [option...] aggregate... [by field]`

mod series;

use std::sync::Arc;

use skidway_spl::time::to_seconds;
use skidway_spl::{Args, SyntaxError, Value};

use self::series::{Chart, SeriesChoice};
use super::arguments::{self, Options};
use super::command::at_end;
use super::{Command, Demand, Environment, FinalHalf, Parsed, Shape};
use crate::aggregate::{Aggregate, Aggregated, Aggregation, Function, Measure};
use crate::fields::TIME;
use crate::timeline::{Axis, SpanChoice, Timeline};
use crate::{Batch, Column, Context, NULL_CODE, SearchError};

const OPTIONS: Options = Options {
    built: &[
        "span",
        "bins",
        "minspan",
        "cont",
        "fixedrange",
        "partial",
        "limit",
        "usenull",
        "useother",
        "nullstr",
        "otherstr",
    ],
    unbuilt: &["agg", "aligntime", "dedup_splitvals", "end", "format", "sep", "start"],
};

struct Timechart {
    /// By `_time`, then the field that splits it into series, if there is one.
    aggregation: Aggregation,
    timeline: Timeline,
    series: Option<SeriesChoice>,
    /// Whether the last measure is a count of rows that only ranks the series. One column of
    /// results ranks them by itself, but several do not.
    ranks_by_rows: bool,
    shows_empty_bins: bool,
    shows_partial_bins: bool,
    covers_range: bool,
}

pub fn parse(args: &mut Args<'_>, environment: &Environment) -> Parsed {
    let mut options = OPTIONS.take(args)?;
    let mut measures = arguments::measures(args, environment)?;
    options.extend(OPTIONS.take(args)?);
    let split = args.keyword("by").then(|| arguments::name(args)).transpose()?;
    options.extend(OPTIONS.take(args)?);
    check_end(args, split.is_some())?;
    Measure::check_names(&measures, &[TIME.into()])?;
    if let Some(line) =
        measures.iter().find(|measure| matches!(measure.function, Function::Sparkline(_)))
    {
        return Err(SyntaxError::new(line.span, "sparkline works only in stats"));
    }

    let (mut span, mut series) = (SpanChoice::default(), SeriesChoice::default());
    let (mut shows_empty_bins, mut shows_partial_bins, mut covers_range) = (true, true, true);
    for option in options {
        match option.name {
            "span" | "bins" | "minspan" => arguments::choose_span(&mut span, &option)?,
            "cont" => shows_empty_bins = option.boolean()?,
            "partial" => shows_partial_bins = option.boolean()?,
            "fixedrange" => covers_range = option.boolean()?,
            _ => series.apply(option)?,
        }
    }
    let series = split.is_some().then_some(series);
    let ranks_by_rows =
        series.is_some() && !matches!(&*measures, [one] if one.plain_name().is_some());
    measures.extend(ranks_by_rows.then(|| Measure::row_count("")));
    let by = std::iter::once(TIME.into()).chain(split).collect();
    let mut aggregation = Aggregation::new("timechart", measures, by);
    if series.as_ref().is_some_and(SeriesChoice::shows_null) {
        aggregation.keep_missing_last();
    }
    let timeline = Timeline::new(span, environment);
    Ok(Box::new(Timechart {
        aggregation,
        timeline,
        series,
        ranks_by_rows,
        shows_empty_bins,
        shows_partial_bins,
        covers_range,
    }))
}

fn check_end(args: &Args<'_>, is_split: bool) -> Parsed<()> {
    if args.peek_keyword("where") {
        return Err(SyntaxError::new(args.span(), "timechart's where clause is not supported yet")
            .suggest("choose the series with limit="));
    }
    if is_split && !args.is_empty() {
        return Err(SyntaxError::new(args.span(), "timechart splits by only one field")
            .suggest("join the fields with eval first"));
    }
    Ok(())
}

impl Command for Timechart {
    fn plan(&mut self, demand: &mut Demand) {
        *demand = self.aggregation.demand();
    }

    fn shape(&self) -> Shape {
        Shape::Same
    }

    fn partial(&self, batch: Batch, place: u64, context: &Context) -> Result<Batch, SearchError> {
        let mut keys = self.aggregation.key_columns(&batch);
        let bins = self.timeline.bin(&keys[0].numbers());
        if bins.has_nulls() {
            context.warn("timechart left out rows that have no time in _time".to_owned());
        }
        keys[0] = Arc::new(bins);
        self.aggregation.absorb(&batch, &keys, place, context)?;
        Ok(Batch::default())
    }

    fn final_half<'a>(&'a self, context: &'a Context) -> Option<Box<dyn FinalHalf + 'a>> {
        at_end(|| self.finish(context))
    }
}

impl Timechart {
    fn finish(&self, context: &Context) -> Result<Batch, SearchError> {
        let Aggregated { keys, mut aggregates, mut memory } = self.aggregation.finish(context)?;
        let axis = self.timeline.axis(self.covers_range);
        let axis = axis.map_err(|error| SearchError::command("timechart", error))?;
        let mut chart = Chart::new(&keys, &axis, self.series.is_some());
        aggregates.iter_mut().for_each(|aggregate| chart.regroup(aggregate));
        if let Some(choice) = &self.series {
            let scores = aggregates.last_mut().map(|last| last.results(context)).transpose()?;
            aggregates.truncate(aggregates.len() - usize::from(self.ranks_by_rows));
            chart = chart.keep_series(choice, &scores.unwrap_or_default());
            aggregates.iter_mut().for_each(|aggregate| chart.regroup(aggregate));
        }
        if chart.labels().is_empty() {
            return Ok(Batch::default());
        }

        let bins = self.shown_bins(&axis, &chart);
        let cell_count = (axis.len() * chart.labels().len()).saturating_mul(aggregates.len() + 1);
        memory.grow(cell_count.saturating_mul(size_of::<f64>()))?;
        let starts = bins.iter().map(|&bin| to_seconds(axis.bounds(bin).0));
        let mut columns = vec![(TIME.into(), Arc::new(Column::Numbers(starts.collect())))];
        let (cells, is_alone) = (chart.cells_by_series(axis.len()), aggregates.len() == 1);
        for mut aggregate in aggregates {
            let results = aggregate.results(context)?;
            for (label, cells) in chart.labels().iter().zip(&cells) {
                let name = match &self.series {
                    None => aggregate.name.clone(),
                    Some(_) if is_alone => label.as_str().into(),
                    Some(_) => format!("{}: {label}", aggregate.name).into(),
                };
                let value = |&bin: &usize| {
                    cell_value(&aggregate, results.get(cells[bin] as usize), axis.bounds(bin))
                };
                columns.push((name, Arc::new(bins.iter().map(value).collect())));
            }
        }
        Ok(Batch::from_columns(bins.len(), columns))
    }

    fn shown_bins(&self, axis: &Axis, chart: &Chart) -> Vec<usize> {
        let mut is_shown = vec![self.shows_empty_bins; axis.len()];
        for bin in chart.used_bins().filter(|&bin| bin != NULL_CODE) {
            is_shown[bin as usize] = true;
        }
        let is_whole = |bin| self.shows_partial_bins || self.timeline.covers(axis.bounds(bin));
        (0..axis.len()).filter(|&bin| is_shown[bin] && is_whole(bin)).collect()
    }
}

fn cell_value<'r>(
    aggregate: &Aggregate<'_>,
    result: Option<&'r Value<'static>>,
    (start, end): (i64, i64),
) -> Value<'r> {
    match (aggregate.function, result) {
        (Function::Per(seconds), Some(Value::Number(sum))) => {
            Value::number(sum * seconds / to_seconds(end - start))
        }
        (_, Some(result)) => result.borrowed(),
        (function, None) => Value::from(function.counts().then_some(0.0)),
    }
}
