//! From the text of a search to a scan request and the commands that follow it.

mod range;
mod undefined;

use skidway_spl::{SearchExpr, SyntaxError, split_pipeline};

use crate::commands::{self, Command, Demand, Environment, MakeResults, Shape};
use crate::fields::RAW;
use crate::{Fields, Order, ScanRequest, SearchOptions, TimeRange};

/// A search that has been parsed.
pub struct Pipeline {
    generator: Option<MakeResults>,
    filter: SearchExpr,
    environment: Environment,
    index_time: TimeRange,
    commands: Vec<Box<dyn Command>>,
}

pub struct Plan {
    /// Stands in for the source of events.
    pub generator: Option<MakeResults>,
    pub request: ScanRequest,
    pub commands: Vec<Box<dyn Command>>,
    /// Whether every batch of results has the same columns.
    pub same_columns: bool,
    pub warnings: Vec<String>,
}

impl Pipeline {
    pub fn parse(spl: &str, options: SearchOptions) -> Result<Self, SyntaxError> {
        let mut parts = split_pipeline(spl)?.into_iter().peekable();
        let (mut generator, mut terms) = (None, Vec::new());
        match parts.next() {
            Some(mut first) if first.name == "search" => {
                add_terms(first.args.search()?, &mut terms)
            }
            Some(first) => generator = Some(commands::parse_generator(first)?),
            None => {}
        }
        while generator.is_none()
            && let Some(next) = parts.peek().filter(|next| next.name == "search")
            && let Some(tree) = Some({ next.args }.search()?).filter(only_filters)
        {
            add_terms(tree, &mut terms);
            parts.next();
        }
        let filter = SearchExpr::And(terms);
        let (time, index_time) = range::resolve(&filter, &options)?;
        let environment = Environment { now: options.now, zone: options.zone, time };
        let commands =
            parts.map(|part| commands::parse(part, &environment)).collect::<Result<_, _>>()?;
        Ok(Self { generator, filter, environment, index_time, commands })
    }

    /// Works backwards from the results, to read no more than they need.
    pub fn plan(self, only_raw: bool) -> Plan {
        let Self { generator, filter, environment, index_time, mut commands } = self;
        let fields = if only_raw { Fields::from_iter([RAW]) } else { Fields::defaults() };
        let mut demand = Demand { fields, order: Order::NewestFirst, limit: None };
        commands.iter_mut().rev().for_each(|command| command.plan(&mut demand));
        let Demand { mut fields, order, limit } = demand;
        for_each_leaf(&filter, &mut |leaf| {
            if let Some(name) = field_of(leaf).filter(|name| fields.would_use(name)) {
                fields.add(name);
            }
        });
        let last_shape = commands
            .iter()
            .rev()
            .map(|command| command.shape())
            .find(|&shape| shape != Shape::AsBefore);
        let same_columns = last_shape.map_or(generator.is_some(), |shape| shape == Shape::Same);
        let warnings = undefined::warnings(&filter, &fields);
        let Environment { now, zone, time } = environment;
        let request = ScanRequest { filter, time, index_time, now, zone, fields, order, limit };
        Plan { generator, request, commands, same_columns, warnings }
    }
}

fn add_terms(tree: SearchExpr, terms: &mut Vec<SearchExpr>) {
    match tree {
        SearchExpr::And(operands) => terms.extend(operands),
        other => terms.push(other),
    }
}

/// In the first command, an index or a time modifier also chooses what is read. In a later one it
/// does not, so such a command cannot be folded into the first.
fn only_filters(tree: &SearchExpr) -> bool {
    let mut only_filters = true;
    for_each_leaf(tree, &mut |leaf| {
        only_filters &= !matches!(leaf, SearchExpr::Time(_)) && field_of(leaf) != Some("index");
    });
    only_filters
}

fn for_each_leaf(tree: &SearchExpr, visit: &mut impl FnMut(&SearchExpr)) {
    match tree {
        SearchExpr::And(operands) | SearchExpr::Or(operands) => {
            operands.iter().for_each(|operand| for_each_leaf(operand, visit));
        }
        SearchExpr::Not(operand) => for_each_leaf(operand, visit),
        leaf => visit(leaf),
    }
}

fn field_of(leaf: &SearchExpr) -> Option<&str> {
    match leaf {
        SearchExpr::Compare { field, .. }
        | SearchExpr::In { field, .. }
        | SearchExpr::Indexed { field, .. } => Some(field),
        _ => None,
    }
}
