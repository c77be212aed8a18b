//! What stands between a call and its running: the permissions, the hooks and the person.

use proofmark_model::ToolCall;
use proofmark_secrets::redact;

use crate::agent::Surroundings;
use crate::hooks::Objection;
use crate::permissions::{Cause, Decision, Refusal, Rule, Workspace};
use crate::tools::{Call, Failure};
use crate::{Agent, Approval, Consent, Event};

const CHANGED_MEANWHILE: &str = "Not run: the user has just changed that file. Read it again.";

impl Agent<'_> {
    /// A hook or a person can refuse what the permissions allow. Neither can undo a denial.
    pub(crate) fn admit(
        &self,
        request: &ToolCall,
        call: &Call,
        around: Surroundings,
    ) -> Result<(), Failure> {
        if let Call::Malformed(_) = call {
            return Ok(());
        }
        let permissions = &self.settings.permissions;
        let action = call.action(around.sandbox, &self.settings.servers);
        let judged = action.map(|action| (action, Workspace::of(around.sandbox)));
        let decide = || judged.as_ref().map(|(it, place)| permissions.permit(it, place));
        let mut doubt = match decide() {
            None | Some(Decision::Allow) => None,
            Some(Decision::Ask(refusal)) if self.person.is_some() => Some(refusal),
            Some(Decision::Ask(refusal) | Decision::Deny(refusal)) => {
                return Err(self.refuse(refusal));
            }
        };
        match self.settings.hooks.before_tool(request, self.occasion(around))? {
            Some(Objection::Block(reason)) => return Err(self.refuse(Refusal::by_hook(&reason))),
            Some(Objection::Ask(reason)) => doubt = Some(Refusal::by_hook(&reason)),
            None => {}
        }
        // A hook that the time limit cut short has cleared nothing.
        if self.budget.is_out_of_time() {
            return Err(Failure::not_run());
        }
        let Some(person) = self.person else {
            return doubt.map_or(Ok(()), |refusal| Err(self.refuse(refusal)));
        };
        let preview = call.preview(&self.context(around))?;
        if let Some((path, old, new)) = preview.clone() {
            let (old, new) = (old.map(|it| redact(&it).into()), redact(&new).into());
            (around.events)(Event::Edit { id: request.id.clone(), path, old, new });
        }
        let Some(Refusal { cause, reason, .. }) = doubt else { return Ok(()) };

        let by_rule = judged.as_ref().filter(|_| cause != Cause::Hook);
        let rules = by_rule.map(|(it, place)| permissions.rules_for(it, place)).unwrap_or_default();
        let (id, tool) = (request.id.clone(), request.name.clone());
        let approval =
            Approval { id, tool, subject: redact(&call.subject()).into(), reason, rules };
        match person.approve(&approval) {
            _ if around.cancel.is_cancelled() => return Err(Failure::not_run()),
            Consent::No { reason } => return Err(self.refuse(Refusal::by_person(reason))),
            Consent::Always if !approval.rules.is_empty() => {
                let rules = approval.rules.iter().map(Rule::to_string).collect();
                permissions.grant(approval.rules);
                (around.events)(Event::Granted { rules });
            }
            Consent::Once | Consent::Always => {}
        }
        // The person may have edited the file, or changed the mode, while they thought it over.
        if let Some(Decision::Deny(refusal)) = decide() {
            return Err(self.refuse(refusal));
        }
        match call.preview(&self.context(around)).is_ok_and(|now| now == preview) {
            true => Ok(()),
            false => Err(Failure::Told(CHANGED_MEANWHILE.into())),
        }
    }

    fn refuse(&self, refusal: Refusal) -> Failure {
        self.settings.permissions.count(&refusal);
        Failure::Refused(refusal)
    }
}
