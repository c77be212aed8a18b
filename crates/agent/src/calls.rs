//! Carries out the calls of one reply, and records a result for each, in their order.

use std::panic::resume_unwind;
use std::{iter, thread};

use proofmark_model::ToolCall;
use proofmark_secrets::redact_in_place;

use crate::agent::Surroundings;
use crate::history::{CUT_SHORT, Record};
use crate::tools::{self, Call, Context, Failure};
use crate::{Agent, Error, Event};

const MAX_SIDE_BY_SIDE: usize = 8;

impl Agent<'_> {
    /// Every call gets a result, even once the work must stop: providers refuse a conversation
    /// in which one has none.
    pub(crate) fn answer_calls(
        &mut self,
        requests: &[ToolCall],
        around: Surroundings,
    ) -> Result<(), Error> {
        let only_reads = |request: &ToolCall| Call::parse(request).only_reads();
        let runs = requests.chunk_by(|a, b| only_reads(a) && only_reads(b));
        let mut fatal = None;
        for batch in runs.flat_map(|run| run.chunks(MAX_SIDE_BY_SIDE)) {
            let calls = batch.iter().map(|request| announce(request, around)).collect();
            let results = match fatal.is_some() || self.context(around).must_stop() {
                true => batch.iter().map(|_| Err(Failure::not_run())).collect(),
                false => self.run(batch, calls, around),
            };
            for (ToolCall { id, name, .. }, result) in iter::zip(batch.iter().cloned(), results) {
                let (ok, mut output) = match result {
                    Ok(output) => (true, output),
                    Err(Failure::Told(output)) => (false, output),
                    Err(Failure::Refused(refusal)) => {
                        (around.events)(Event::Refused { id: id.clone(), cause: refusal.cause });
                        (false, format!("Refused: {refusal}"))
                    }
                    Err(Failure::Fatal(error)) => {
                        fatal = Some(error);
                        (false, CUT_SHORT.into())
                    }
                };
                redact_in_place(&mut output);
                output +=
                    &tools::report_reverted(around.sandbox.take_reverted(false), around.events);
                let record = Record::Result { call_id: id.clone(), ok, output: output.clone() };
                // First, so that a listener can save the call's effect before the log vouches for it.
                (around.events)(Event::ToolResult { id, name, ok, output });
                self.history.add(record)?;
            }
        }
        fatal.map_or(Ok(()), Err)
    }

    fn run(
        &self,
        requests: &[ToolCall],
        calls: Vec<Call>,
        around: Surroundings,
    ) -> Vec<Result<String, Failure>> {
        let context = &self.context(around);
        let admit = |(request, call)| self.admit(request, &call, around).map(|()| call);
        let admitted: Vec<_> = iter::zip(requests, calls).map(admit).collect();
        let have_run: Vec<_> =
            admitted.iter().map(|it| it.as_ref().is_ok_and(Call::is_valid)).collect();
        let results = match &admitted[..] {
            [Ok(Call::Task(task))] => vec![self.delegate(&requests[0].id, task, around)],
            _ => thread::scope(|scope| {
                let start = |call: Result<Call, _>| scope.spawn(move || call?.run(context));
                let started: Vec<_> = admitted.into_iter().map(start).collect();
                let joined = started.into_iter().map(|call| call.join());
                joined.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
            }),
        };
        let finish = |((request, has_run), result)| match has_run {
            true => self.with_remarks_of_hooks(request, result, around),
            false => result,
        };
        requests.iter().zip(have_run).zip(results).map(finish).collect()
    }

    fn with_remarks_of_hooks(
        &self,
        request: &ToolCall,
        mut result: Result<String, Failure>,
        around: Surroundings,
    ) -> Result<String, Failure> {
        let ok = result.is_ok();
        if let Ok(output) | Err(Failure::Told(output)) = &mut result {
            let hooks = &self.settings.hooks;
            for remark in hooks.after_tool(request, (ok, output), self.occasion(around))? {
                *output += &format!("\n\nA hook of the user's says: {remark}");
            }
        }
        result
    }

    pub(crate) fn context<'c>(&'c self, around: Surroundings<'c>) -> Context<'c> {
        Context {
            sandbox: around.sandbox,
            cancel: around.cancel,
            budget: self.budget,
            permissions: &self.settings.permissions,
            servers: &self.settings.servers,
            person: self.person,
            background: &self.background,
            messages: &self.history.conversation().messages,
            edited_lines: &self.edited_lines,
            call_number: self.history.calls_answered() + 1,
        }
    }
}

fn announce(request: &ToolCall, around: Surroundings) -> Call {
    let call = Call::parse(request);
    (around.events)(Event::ToolCall {
        id: request.id.clone(),
        name: request.name.clone(),
        summary: call.summary(),
        arguments: tools::arguments(request),
    });
    call
}
