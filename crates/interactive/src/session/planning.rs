//! Planning, in which the agent changes nothing, and the offer to carry out its plan.

use proofmark_agent::{UserMessage, UserQuestion};
use proofmark_app::Result;

use super::{Session, TurnEnd, TurnHandle};

const QUESTION: &str = "Carry out this plan?";
const YES: &str = "Yes";
const NO: &str = "No, keep planning";

impl Session<'_> {
    pub(super) fn toggle_planning(&mut self) -> String {
        self.mode.toggle_planning();
        match self.mode.is_planning() {
            true => {
                "Planning: the agent changes nothing until you accept a plan, or type /plan again."
                    .into()
            }
            false => format!("Planning is over, and the mode is {}.", self.mode),
        }
    }

    /// Asks what to do with the plan that the model has just given. An answer in the user's own
    /// words is their next line of input.
    pub(super) fn offer_to_carry_out(&mut self, handle: TurnHandle) -> Result<TurnEnd> {
        let question =
            UserQuestion { question: QUESTION.into(), choices: vec![YES.into(), NO.into()] };
        match handle.frontend.offer(&question).as_deref() {
            Some(YES) => {
                // The user may have left planning with Shift-Tab while the question was open.
                if self.mode.is_planning() {
                    handle.frontend.say(&self.toggle_planning());
                }
                self.send_as_turn("Carry out the plan.", handle)
            }
            None | Some(NO) => Ok(TurnEnd::Done),
            Some(words) if ["no", "n"].contains(&&*words.to_lowercase()) => Ok(TurnEnd::Done),
            Some(line) => self.handle_line(&UserMessage::typed(line), handle),
        }
    }
}
