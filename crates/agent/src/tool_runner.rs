//! Runs the tool calls of one reply, and records a result for each call, in order.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError, mpsc};
use std::{iter, thread};

use proofmark_model::{Image, ToolCall};
use proofmark_secrets::redact_in_place;

use crate::authorization::authorize;
use crate::history::{CUT_SHORT, History, HistoryRecord};
use crate::hooks::HookContext;
use crate::repetition::Repetitions;
use crate::subagent::{self, StartSubagent};
use crate::tools::{self, BackgroundCommands, EditedLines, ParsedCall, ToolContext, ToolError};
use crate::turn::TurnContext;
use crate::{AgentSettings, Budget, Error, Event, InteractiveUser};

const MAX_PARALLEL_CALLS: usize = 8;

/// The parts of an agent that are needed to run one reply's tool calls.
pub(crate) struct ToolRunner<'a> {
    pub history: &'a mut History,
    pub repetitions: &'a mut Repetitions,
    /// The images that the calls have read. `None` if the model cannot see images.
    pub images: Option<Mutex<Vec<Image>>>,
    pub settings: &'a AgentSettings,
    pub budget: &'a Budget,
    pub user: Option<&'a dyn InteractiveUser>,
    pub background: &'a BackgroundCommands,
    pub edited_lines: &'a EditedLines,
    /// `None` in a subagent, which may not start another subagent.
    pub start_subagent: Option<StartSubagent<'a>>,
    pub turn: TurnContext<'a>,
}

impl ToolRunner<'_> {
    /// Runs consecutive read-only calls in parallel, and every other call alone. Every call gets a
    /// result, even after an interruption, since providers reject a call that has no result.
    pub fn run_all(&mut self, requests: &[ToolCall]) -> Result<(), Error> {
        let TurnContext { sandbox, events, .. } = self.turn;
        let only_reads = |request: &ToolCall| ParsedCall::parse(request).only_reads();
        let groups = requests.chunk_by(|a, b| only_reads(a) && only_reads(b));
        let mut fatal = None;
        for batch in groups.flat_map(|group| group.chunks(MAX_PARALLEL_CALLS)) {
            let calls = batch.iter().map(|request| parse_and_report(request, events)).collect();
            let results = match fatal.is_some() || self.tool_context().must_stop() {
                true => batch.iter().map(|_| Err(ToolError::not_run())).collect(),
                false => self.run_batch(batch, calls),
            };
            for (request, result) in iter::zip(batch, results) {
                let (id, name) = (request.id.clone(), request.name.clone());
                let (ok, mut output) = match result {
                    Ok(output) => (true, output),
                    Err(ToolError::Recoverable(output)) => (false, output),
                    Err(ToolError::Refused(refusal)) => {
                        events(Event::Refused { id: id.clone(), cause: refusal.cause });
                        (false, format!("Refused: {refusal}"))
                    }
                    Err(ToolError::Stopped { reason, ok, output }) => {
                        fatal = Some(Error::StoppedByHook(reason));
                        (ok, output)
                    }
                    Err(ToolError::Fatal(error)) => {
                        fatal = Some(error);
                        (false, CUT_SHORT.into())
                    }
                };
                redact_in_place(&mut output);
                output += &self.repetitions.remark(request, &output);
                output += &tools::report_reverted(sandbox.take_reverted(false), events);
                let record =
                    HistoryRecord::Result { call_id: id.clone(), ok, output: output.clone() };
                // The event goes out first, so that a listener can save the call's changes before
                // the log records the call as done.
                events(Event::ToolResult { id, name, ok, output });
                self.history.add(record)?;
            }
        }
        // Not every wire format takes an image in a result, so images follow as messages.
        let images = self.images.take().unwrap_or_default().into_inner();
        for image in images.unwrap_or_else(PoisonError::into_inner) {
            self.history.add(HistoryRecord::Image(image))?;
        }
        fatal.map_or(Ok(()), Err)
    }

    fn run_batch(
        &self,
        requests: &[ToolCall],
        calls: Vec<ParsedCall>,
    ) -> Vec<Result<String, ToolError>> {
        let context = &self.tool_context();
        let check = |(request, call)| {
            authorize(request, &call, context, &self.settings.hooks, self.hook_context())
                .map(|()| call)
        };
        let authorized: Vec<_> = iter::zip(requests, calls).map(check).collect();
        let have_run: Vec<_> =
            authorized.iter().map(|call| call.as_ref().is_ok_and(ParsedCall::is_valid)).collect();
        let results = match &authorized[..] {
            [Ok(ParsedCall::Task(task))] => {
                vec![subagent::run(
                    &requests[0].id,
                    task,
                    self.history,
                    self.start_subagent,
                    self.turn,
                )]
            }
            _ => self.run_in_threads(requests, authorized),
        };
        let finish =
            |((request, has_run), result)| match has_run && !self.turn.cancel.is_cancelled() {
                true => self.run_post_tool_hooks(request, result),
                false => result,
            };
        requests.iter().zip(have_run).zip(results).map(finish).collect()
    }

    /// Runs each call in a thread of its own, and meanwhile reports the output of commands.
    fn run_in_threads(
        &self,
        requests: &[ToolCall],
        calls: Vec<Result<ParsedCall, ToolError>>,
    ) -> Vec<Result<String, ToolError>> {
        let (context, (sender, tails)) = (&self.tool_context(), mpsc::channel());
        thread::scope(|scope| {
            let start = |(request, call): (&ToolCall, Result<ParsedCall, _>)| {
                let (id, sender) = (request.id.clone(), sender.clone());
                let on_tail = move |tail, lines| {
                    drop(sender.send(Event::ToolOutput { id: id.clone(), tail, lines }))
                };
                scope.spawn(move || call?.run(context, &on_tail))
            };
            let started: Vec<_> = iter::zip(requests, calls).map(start).collect();
            drop(sender);
            tails.into_iter().filter(|_| self.user.is_some()).for_each(self.turn.events);
            let joined = started.into_iter().map(|call| call.join());
            joined.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
        })
    }

    /// Appends each `PostToolUse` hook's message to the call's result.
    fn run_post_tool_hooks(
        &self,
        request: &ToolCall,
        mut result: Result<String, ToolError>,
    ) -> Result<String, ToolError> {
        let ok = result.is_ok();
        if let Ok(output) | Err(ToolError::Recoverable(output)) = &mut result {
            let said =
                self.settings.hooks.after_tool(request, (ok, output), self.hook_context())?;
            for message in said.messages {
                *output += &format!("\n\nA hook of the user's says: {message}");
            }
            if let Some(reason) = said.stop_reason {
                return Err(ToolError::Stopped { reason, ok, output: std::mem::take(output) });
            }
        }
        result
    }

    fn hook_context(&self) -> HookContext<'_> {
        HookContext::new(self.history, self.budget, &self.settings.permissions, self.turn)
    }

    fn tool_context(&self) -> ToolContext<'_> {
        ToolContext {
            sandbox: self.turn.sandbox,
            cancel: self.turn.cancel,
            budget: self.budget,
            permissions: &self.settings.permissions,
            servers: &self.settings.servers,
            user: self.user,
            background: self.background,
            messages: &self.history.conversation().messages,
            edited_lines: self.edited_lines,
            images: self.images.as_ref(),
            call_number: self.history.calls_answered() + 1,
        }
    }
}

fn parse_and_report(request: &ToolCall, events: &dyn Fn(Event)) -> ParsedCall {
    let call = ParsedCall::parse(request);
    events(Event::ToolCall {
        id: request.id.clone(),
        name: request.name.clone(),
        summary: call.summary(),
        arguments: tools::arguments(request),
    });
    call
}
