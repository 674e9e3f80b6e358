//! Runs a plan.
//!
//! Each scan task is followed, on its own thread, by the streaming commands and the partial half of
//! the first command that has two. What is left comes back in order to the thread that runs the
//! search, which takes it through the rest.

mod wave;

use std::ops::ControlFlow;
use std::time::Instant;

use self::wave::{Wave, WaveEnd};
use crate::commands::{Command, FinalHalf};
use crate::plan::Plan;
use crate::{Batch, Context, EventSource, SearchError, Sink, Summary};

/// A finished command's rows go on in batches of this many.
pub const BATCH_ROWS: usize = 16_384;

pub fn run(
    plan: &Plan,
    source: &dyn EventSource,
    sink: &mut dyn Sink,
    deadline: Option<Instant>,
    context: &Context,
) -> Result<Summary, SearchError> {
    plan.warnings.iter().for_each(|warning| context.warn(warning.clone()));
    let source = plan.generator.as_ref().map_or(source, |generator| generator);
    let mut scan = source.scan(&plan.request, context)?;
    sink.begin(plan.same_columns).map_err(SearchError::Output)?;
    let mut rest = Rest::new(&plan.commands, sink, context);
    let on_pool = &plan.commands[..plan.commands.len().min(rest.first + 1)];
    let work = |mut batch: Batch, place| {
        let mut memory = context.empty_reservation();
        for command in on_pool {
            if batch.is_empty() {
                break;
            }
            context.check()?;
            memory.resize(batch.size())?;
            batch = command.partial(batch, place, context)?;
        }
        Ok(batch)
    };
    let mut next_place = 0;
    while !rest.is_satisfied_from(0) {
        context.check()?;
        let Some(tasks) = scan.next_wave()? else { break };
        let wave = Wave::new(tasks, next_place, &work, deadline, context);
        next_place = wave.next_place();
        if let WaveEnd::OutOfTime = wave.run(|batch| rest.push(batch))? {
            let message = "the search reached max_time, so the result leaves out some events";
            context.warn_incomplete(message.to_owned());
            break;
        }
    }
    drop(scan);
    rest.finish()
}

struct Stage<'a> {
    command: &'a dyn Command,
    final_half: Option<Box<dyn FinalHalf + 'a>>,
    batches_seen: u64,
}

/// All that follows the work on the pool: from the first final half to the sink.
struct Rest<'a> {
    stages: Vec<Stage<'a>>,
    /// The first stage that has a final half, or else the number of stages.
    first: usize,
    sink: &'a mut dyn Sink,
    results: u64,
    context: &'a Context,
}

impl<'a> Rest<'a> {
    fn new(commands: &'a [Box<dyn Command>], sink: &'a mut dyn Sink, context: &'a Context) -> Self {
        let stages: Vec<_> = commands
            .iter()
            .map(|command| Stage {
                command: &**command,
                final_half: command.final_half(context),
                batches_seen: 0,
            })
            .collect();
        let first = stages.iter().take_while(|stage| stage.final_half.is_none()).count();
        Self { stages, first, sink, results: 0, context }
    }

    /// Whether rows given to this stage could no longer change the results.
    fn is_satisfied_from(&self, stage: usize) -> bool {
        self.stages[stage..]
            .iter()
            .flat_map(|stage| &stage.final_half)
            .any(|half| half.is_satisfied())
    }

    fn push(&mut self, mut batch: Batch) -> Result<ControlFlow<()>, SearchError> {
        if let Some(Stage { final_half: Some(half), .. }) = self.stages.get_mut(self.first) {
            batch = half.push(batch)?;
        }
        self.pass_on(self.first, batch)?;
        Ok(if self.is_satisfied_from(0) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }

    /// Takes what a stage gave out through the stages after it.
    fn pass_on(&mut self, from: usize, mut batch: Batch) -> Result<(), SearchError> {
        for stage in self.stages.iter_mut().skip(from + 1) {
            if batch.is_empty() {
                break;
            }
            self.context.check()?;
            batch = stage.command.partial(batch, stage.batches_seen, self.context)?;
            stage.batches_seen += 1;
            if let Some(half) = stage.final_half.as_mut().filter(|_| !batch.is_empty()) {
                batch = half.push(batch)?;
            }
        }
        self.context.check()?;
        if batch.is_empty() {
            return Ok(());
        }
        self.results += batch.len() as u64;
        self.sink.push(&batch).map_err(SearchError::Output)
    }

    fn finish(mut self) -> Result<Summary, SearchError> {
        for stage in self.first..self.stages.len() {
            self.context.check()?;
            let Some(half) = self.stages[stage].final_half.take() else { continue };
            let all = half.finish()?;
            let _memory = self.context.reserve(all.size())?;
            for start in (0..all.len()).step_by(BATCH_ROWS) {
                if self.is_satisfied_from(stage) {
                    break;
                }
                self.pass_on(stage, all.slice(start..all.len().min(start + BATCH_ROWS)))?;
            }
        }
        let summary = self.context.summary(self.results);
        self.sink.finish(&summary).map_err(SearchError::Output)?;
        Ok(summary)
    }
}
