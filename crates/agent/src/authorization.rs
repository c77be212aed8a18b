//! Decides whether a tool call may run, by asking the permissions, then the hooks, then the user.

use proofmark_model::ToolCall;
use proofmark_secrets::redact;
use tracing::debug;

use crate::hooks::{HookContext, HookObjection, Hooks};
use crate::permissions::{Decision, ProjectPaths, Refusal, RefusalCause, Rule};
use crate::tools::{ParsedCall, ToolContext, ToolError};
use crate::{ApprovalRequest, ApprovalResponse, Event};

const CHANGED_MEANWHILE: &str = "Not run: the user has just changed that file. Read it again.";

/// Returns `Ok` if the call may run. A hook or the user can refuse a call that the permissions
/// allow, but neither can allow a call that the permissions deny.
pub(crate) fn authorize(
    request: &ToolCall,
    call: &ParsedCall,
    context: &ToolContext,
    hooks: &Hooks,
    hook_context: HookContext,
) -> Result<(), ToolError> {
    if let ParsedCall::Malformed(_) = call {
        return Ok(());
    }
    let ToolContext { sandbox, permissions, .. } = *context;
    let (id, tool, events) = (&request.id, &request.name, hook_context.turn.events);
    let refuse = |refusal: Refusal| {
        debug!(id, tool, cause = %refusal.cause, "refused a tool call");
        permissions.count(&refusal);
        ToolError::Refused(refusal)
    };
    let action = call.action(sandbox, context.servers).map(|it| (it, ProjectPaths::of(sandbox)));
    let decide = || {
        let decision = action.as_ref().map(|(action, project)| permissions.permit(action, project));
        decision.inspect(|decision| log_decision(request, decision, context))
    };
    let mut needs_approval = match decide() {
        None | Some(Decision::Allow) => None,
        Some(Decision::Ask(refusal)) if context.user.is_some() => Some(refusal),
        Some(Decision::Ask(refusal) | Decision::Deny(refusal)) => return Err(refuse(refusal)),
    };
    match hooks.before_tool(request, hook_context)? {
        Some(HookObjection::Stop(reason)) => {
            let output = "Not run: a hook of the user's ended the turn.".into();
            return Err(ToolError::Stopped { reason, ok: false, output });
        }
        Some(HookObjection::Block(reason)) => return Err(refuse(Refusal::by_hook(&reason))),
        Some(HookObjection::Ask(reason)) => needs_approval = Some(Refusal::by_hook(&reason)),
        None => {}
    }
    // The time limit may have stopped a hook before it could object, so the call must not run.
    if context.budget.is_out_of_time() {
        return Err(ToolError::not_run());
    }
    let Some(user) = context.user else {
        return needs_approval.map_or(Ok(()), |refusal| Err(refuse(refusal)));
    };
    let preview = call.preview(context)?;
    if let Some((path, old, new)) = preview.clone() {
        let (old, new) = (old.map(|it| redact(&it).into()), redact(&new).into());
        events(Event::Edit { id: id.clone(), path, old, new });
    }
    let Some(Refusal { cause, reason, .. }) = needs_approval else { return Ok(()) };

    // No allow rule can silence a hook, so none is offered when a hook asked for the approval.
    let rules = match &action {
        Some((action, project)) if cause != RefusalCause::Hook => {
            permissions.rules_for(action, project)
        }
        _ => Vec::new(),
    };
    let subject = redact(&call.subject()).into();
    let approval = ApprovalRequest { id: id.clone(), tool: tool.clone(), subject, reason, rules };
    match user.approve(&approval) {
        _ if context.cancel.is_cancelled() => return Err(ToolError::not_run()),
        ApprovalResponse::No { reason } => return Err(refuse(Refusal::by_user(reason))),
        ApprovalResponse::Always if !approval.rules.is_empty() => {
            let rules = approval.rules.iter().map(Rule::to_string).collect();
            permissions.grant(approval.rules);
            events(Event::Granted { rules });
        }
        ApprovalResponse::Once | ApprovalResponse::Always => {}
    }
    debug!(id, tool, "the user approved a tool call");
    // The user may have edited the file, or changed the mode, while the question was open.
    if let Some(Decision::Deny(refusal)) = decide() {
        return Err(refuse(refusal));
    }
    match call.preview(context).is_ok_and(|now| now == preview) {
        true => Ok(()),
        false => Err(ToolError::Recoverable(CHANGED_MEANWHILE.into())),
    }
}

/// A refusal's reason is not logged, because it quotes the command that the model wrote.
fn log_decision(request: &ToolCall, decision: &Decision, context: &ToolContext) {
    let (decision, refusal) = match decision {
        Decision::Allow => ("allow", None),
        Decision::Ask(refusal) => ("ask", Some(refusal)),
        Decision::Deny(refusal) => ("deny", Some(refusal)),
    };
    debug!(
        id = request.id,
        tool = request.name,
        mode = %context.permissions.mode(),
        decision,
        cause = refusal.map(|refusal| refusal.cause.to_string()),
        rule = refusal.and_then(|refusal| refusal.rule.as_deref()).map(redact).as_deref(),
        "permission decision"
    );
}
