use proofmark_app::display::summary::VerdictOrigin;
use proofmark_app::flags::GateFlags;
use proofmark_app::gate_run::GateRun;
use proofmark_app::{Context, Result, exit};

use crate::commands::gate;
use crate::terminal::Terminal;
use crate::terminal::json::JsonLine;

pub fn pre_commit(context: &Context, terminal: &Terminal, flags: &GateFlags) -> Result<u8> {
    let mut repository = gate::repository(context, flags)?;
    let (base, base_time) = repository.base(None)?;
    let candidate = gate::staged_tree(context, &repository)?;
    // A commit that only rewords a message is fine, so it is not rejected as an empty patch.
    if candidate == base {
        terminal.result(&JsonLine::NothingStaged, "Nothing is staged, so nothing is judged.")?;
        return Ok(exit::SUCCESS);
    }
    let case =
        GateRun { snapshot: repository.snapshot()?, base, base_time, candidate, earlier: None };
    let (judgement, receipt) = gate::judge(context, terminal, &case, &mut repository, flags)?;
    terminal.verdict(&judgement, &receipt, VerdictOrigin::Gate)?;
    Ok(exit::of(&judgement.verdict))
}
