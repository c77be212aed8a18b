//! The scout that turns the task into a contract: a list of requirements, each quoting the task.

use proofmark_gate::review::Contract;

use super::answer::ask_in_parts;
use super::contract::{self, ContractDraft};
use super::{Role, brief};
use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::run_context::RunContext;

pub fn write_contract(context: &RunContext) -> StepResult<Contract> {
    let session = RoleSession::for_scout(context, Role::scout("contract"));
    let instructions = [include_str!("contract_scout.md"), contract::INSTRUCTIONS].join("\n");
    let mut draft = ContractDraft::new(&context.request.task);
    let sections = brief::task(context) + &contract::list_items_section(&context.request.task);
    ask_in_parts::<Contract>(session, &instructions, &sections, |answer| {
        draft.take_from(answer);
        Ok(())
    })?;
    Ok(draft.contract)
}
