//! The client: asks for a turn until one arrives whole, or the caller stops it.

use std::fmt;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::account::{Bill, Hold};
use crate::choice::Endpoint;
use crate::decoder::Decoder;
use crate::failure::Failure;
use crate::format::{Draft, OnText, Request};
use crate::http::Http;
use crate::prefix::Prefix;
use crate::quote::Quote;
use crate::{Account, Conversation, Error, ModelChoice, Turn, Usage, retry};

const STOP_POLL: Duration = Duration::from_millis(25);

/// One model at one provider. Threads may share it.
pub struct Client {
    endpoint: Endpoint,
    http: Http,
    runtime: Runtime,
}

/// What happens while a turn is awaited.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// Attempt number `attempt` failed, and its text is void. The next follows after `delay`.
    Retry { attempt: u32, reason: &'a str, delay: Duration },
}

impl Client {
    /// Settles the provider, key and address, reading variables through `env`. Sends nothing.
    pub fn new(choice: &ModelChoice, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let endpoint = Endpoint::resolve(choice, env)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        Ok(Client {
            http: Http::new(&endpoint),
            runtime: runtime.map_err(|error| Error::Start(error.to_string()))?,
            endpoint,
        })
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// Whether the price is known. A cost that a provider reports comes too late to keep a limit.
    pub fn can_count_cost(&self) -> bool {
        self.endpoint.can_count_cost()
    }

    /// The most tokens of input and output together, if that is known.
    pub fn context_window(&self) -> Option<u32> {
        self.endpoint.context_window
    }

    /// The most tokens that a reply is allowed. `None` leaves that to the server.
    pub fn max_output_tokens(&self) -> Option<u32> {
        self.endpoint.max_output_tokens
    }

    /// Asks for the model's next turn. A turn that breaks off is dropped and asked for again.
    /// Once `stop` returns true, the wait ends with [`Error::Stopped`].
    pub fn complete(
        &self,
        conversation: &Conversation,
        stop: &dyn Fn() -> bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Turn, Error> {
        self.complete_within(&Account::default(), conversation, stop, progress)
    }

    /// As [`complete`](Self::complete), with every attempt charged to `account`. One that could
    /// break its limit is given less room for output, or ends in [`Error::CostLimit`].
    pub fn complete_within(
        &self,
        account: &Account,
        conversation: &Conversation,
        stop: &dyn Fn() -> bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Turn, Error> {
        self.runtime.block_on(async {
            let stopped = async {
                while !stop() {
                    sleep(STOP_POLL).await;
                }
            };
            tokio::select! {
                biased;
                () = stopped => {}
                result = self.persist(account, conversation, progress) => return result,
            }
            // The runtime must turn once more to hang up, or the provider goes on generating.
            sleep(STOP_POLL).await;
            Err(Error::Stopped)
        })
    }

    async fn persist(
        &self,
        account: &Account,
        conversation: &Conversation,
        progress: &dyn Fn(Progress),
    ) -> Result<Turn, Error> {
        let endpoint = &self.endpoint;
        let quote = account.has_limit().then(|| Quote::new(endpoint, conversation)).flatten();
        let on_text = &|text: &str| {
            if !text.is_empty() {
                progress(Progress::Text(text));
            }
        };
        let mut attempt = 1;
        loop {
            let Some(hold) = account.hold(quote.as_ref())? else {
                sleep(STOP_POLL).await;
                continue;
            };
            let failure = match self.attempt(conversation, hold, on_text).await {
                Ok(turn) => return Ok(turn),
                Err(failure) => failure,
            };
            let reached = self.http.has_reached();
            let Some(delay) = retry::delay(&failure, attempt, endpoint.retry_delay, reached) else {
                return Err(failure.into_error(endpoint, attempt));
            };
            progress(Progress::Retry { attempt, reason: &failure.reason(endpoint), delay });
            sleep(delay).await;
            attempt += 1;
        }
    }

    /// The bill is kept up to date throughout, since the caller may stop this at any wait.
    async fn attempt(
        &self,
        conversation: &Conversation,
        mut hold: Hold<'_>,
        on_text: OnText<'_>,
    ) -> Result<Turn, Failure> {
        let endpoint = &self.endpoint;
        let max_output_tokens = hold.allowance.output_tokens.or(endpoint.max_output_tokens);
        let body = endpoint.format.body(&Request { endpoint, conversation, max_output_tokens });
        hold.bill = Bill::AtLeast(Usage::default());
        let mut answer = self.http.post(endpoint, body).await.inspect_err(|failure| {
            if matches!(failure, Failure::Unreachable(_) | Failure::Reported { .. }) {
                hold.bill = Bill::Nothing;
            }
        })?;

        let mut decoder = Decoder::new(endpoint.format);
        if answer.is_stream() {
            while !decoder.draft.is_closed()
                && let Some(bytes) = answer.read().await?
            {
                let added = decoder.add_stream(bytes.as_ref(), on_text);
                hold.bill = self.bill(&*decoder.draft);
                added?;
            }
        } else {
            let added = decoder.draft.add_document(&answer.whole().await?, on_text);
            hold.bill = self.bill(&*decoder.draft);
            added?;
        }

        let usage = decoder.draft.usage().map(|usage| endpoint.priced(usage));
        let mut turn = decoder.finish(conversation.messages.len())?;
        turn.usage = usage.unwrap_or_default();
        turn.reasoning.model = endpoint.name.clone();
        turn.reasoning.prefix = Prefix::whole(conversation).fingerprint();
        Ok(turn)
    }

    fn bill(&self, draft: &dyn Draft) -> Bill {
        match draft.usage().map(|usage| self.endpoint.priced(usage)) {
            Some(usage) if draft.has_ended() => Bill::Exactly(usage),
            usage => Bill::AtLeast(usage.unwrap_or_default()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("name", &self.endpoint.name)
            .field("address", &self.endpoint.address())
            .finish_non_exhaustive()
    }
}
