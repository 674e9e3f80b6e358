//! Expressions evaluated over whole batches.

use skidway_spl::{Expr, Program, Scratch, SyntaxError, Value};

use crate::commands::Environment;
use crate::{Batch, Column, ColumnBuilder, Context, SearchError};

/// One of [`Program`]'s constructors, which differ in the types that they accept.
type Compiler = fn(&Expr, &skidway_spl::Context) -> Result<Program, SyntaxError>;

pub struct Expression(Program);

impl Expression {
    pub fn compile(
        compiler: Compiler,
        expr: &Expr,
        environment: &Environment,
    ) -> Result<Self, SyntaxError> {
        let context = skidway_spl::Context { now: environment.now, zone: environment.zone.clone() };
        compiler(expr, &context).map(Self)
    }

    pub fn fields(&self) -> &[String] {
        self.0.fields()
    }

    /// The result for each row, as `convert` leaves it.
    pub fn column(
        &self,
        batch: &Batch,
        command: &'static str,
        context: &Context,
        convert: impl Fn(Value<'_>) -> Result<Value<'_>, SearchError>,
    ) -> Result<Column, SearchError> {
        let evaluate = |inputs: &[&Column], rows: usize| {
            let (mut results, mut scratch) = (ColumnBuilder::default(), Scratch::default());
            let mut memory = context.empty_reservation();
            for row in 0..rows {
                context.check()?;
                let result = self.0.eval(&|slot: usize| inputs[slot].get(row), &mut scratch);
                results
                    .push(convert(result.map_err(|error| SearchError::command(command, error))?)?);
                memory.cover(results.size())?;
            }
            Ok(results.finish())
        };
        let inputs: Vec<_> = self.fields().iter().map(|name| batch.column_or_null(name)).collect();
        if let [only] = &*inputs
            && self.0.is_deterministic()
            && let Some((values, rows)) = only.distinct()
        {
            let results = evaluate(&[&values], values.len())?;
            let _memory = context.reserve(results.size_of_take(&rows))?;
            return Ok(results.take(&rows));
        }
        evaluate(&inputs.iter().map(|column| &**column).collect::<Vec<_>>(), batch.len())
    }
}
