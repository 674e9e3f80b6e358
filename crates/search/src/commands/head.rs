//! `head [N]`

use skidway_spl::{Args, SyntaxError};

use super::arguments::{self, Options};
use super::{Command, Demand, Environment, FinalHalf, Parsed};
use crate::{Batch, Context, Order, SearchError};

const OPTIONS: Options = Options { built: &["limit"], unbuilt: &["null", "keeplast"] };

#[derive(Clone, Copy)]
struct Head {
    rows: usize,
}

pub fn parse(args: &mut Args<'_>, _: &Environment) -> Parsed {
    let mut rows = arguments::count(args).unwrap_or(10);
    for option in OPTIONS.take(args)? {
        rows = option.count()?;
    }
    if args.peek('(') {
        return Err(SyntaxError::new(args.span(), "head with a condition is not supported yet"));
    }
    Ok(Box::new(Head { rows }))
}

impl Command for Head {
    fn plan(&mut self, demand: &mut Demand) {
        demand.order = Order::NewestFirst;
        demand.limit = Some(demand.limit.map_or(self.rows, |limit| limit.min(self.rows)));
    }

    fn partial(&self, batch: Batch, _: u64, _: &Context) -> Result<Batch, SearchError> {
        Ok(batch.slice(0..batch.len().min(self.rows)))
    }

    fn final_half<'a>(&'a self, _: &'a Context) -> Option<Box<dyn FinalHalf + 'a>> {
        Some(Box::new(*self))
    }
}

impl FinalHalf for Head {
    fn push(&mut self, batch: Batch) -> Result<Batch, SearchError> {
        let kept = batch.len().min(self.rows);
        self.rows -= kept;
        Ok(batch.slice(0..kept))
    }

    fn is_satisfied(&self) -> bool {
        self.rows == 0
    }
}
