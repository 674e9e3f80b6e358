//! Times searches, and checks every answer against the text that was sent.

mod answer;
mod catalogue;
mod tally;

use anyhow::{Context, Result, ensure};

use self::answer::{Answer, Shape};
pub use self::tally::Tally;
use crate::options::Options;
use crate::report::{Figure, Target, median_millis};
use crate::server::{Query, Searcher, Server};

struct Search {
    title: String,
    query: Query,
    shape: Shape,
    expected: Answer,
}

/// Each search's median time, then their geometric mean.
pub fn time_all(server: &Server, tally: &Tally, options: &Options) -> Result<Vec<Figure>> {
    let mut searches = catalogue::searches(tally);
    if let Some(only) = &options.only {
        searches.retain(|search| search.title.contains(only));
        ensure!(!searches.is_empty(), "no search of this corpus has {only:?} in its title");
    }
    let mut searcher = server.searcher();
    let mut figures = Vec::new();
    for search in &searches {
        let millis = time(&mut searcher, search, options.runs)
            .with_context(|| format!("search failed: {}", search.title))?;
        figures.push(
            Figure::time(format!("{}, ms", search.title), millis).with(Target::SlowerBy(5.0)),
        );
    }
    let mean_log =
        figures.iter().map(|figure| figure.value.ln()).sum::<f64>() / figures.len() as f64;
    let mean = Figure::time("Searches, geometric mean, ms", mean_log.exp());
    figures.push(mean.with(Target::Ratio { must: 2.0, aim: 5.0 }));
    Ok(figures)
}

fn time(searcher: &mut Searcher, search: &Search, runs: u32) -> Result<f64> {
    let mut run = || {
        let (rows, elapsed) = searcher.search(&search.query)?;
        Answer::read(&search.shape, &rows)?.check_against(&search.expected)?;
        Ok(elapsed)
    };
    let _warm_up = run()?;
    Ok(median_millis((0..runs).map(|_| run()).collect::<Result<_>>()?))
}
