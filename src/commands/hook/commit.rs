use crate::case::Case;
use crate::commands::gate;
use crate::context::Context;
use crate::exit;
use crate::failure::Result;
use crate::flags::GateFlags;
use crate::record::Record;
use crate::terminal::Occasion;

pub fn pre_commit(context: &Context, flags: &GateFlags) -> Result<u8> {
    let mut repository = gate::repository(context, flags)?;
    let (base, base_time) = repository.base(None)?;
    let candidate = gate::staged_tree(context, &repository)?;
    // Rewording a commit is no empty patch passed off as work.
    if candidate == base {
        context
            .terminal
            .result(&Record::NothingStaged, "Nothing is staged, so nothing is judged.")?;
        return Ok(exit::SUCCESS);
    }
    let case = Case { snapshot: repository.snapshot()?, base, base_time, candidate, earlier: None };
    let (judgement, receipt) = case.judge(context, &mut repository, flags)?;
    context.terminal.verdict(&judgement, &receipt, Occasion::Gate)?;
    Ok(exit::of(&judgement.verdict))
}
