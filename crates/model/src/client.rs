//! The client: asks for a turn until one arrives whole, or the caller stops it.

use std::fmt;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::choice::Endpoint;
use crate::http::Http;
use crate::{Conversation, Error, ModelChoice, Turn, chat, retry};

const STOP_POLL: Duration = Duration::from_millis(25);

/// One model at one provider. Threads may share it.
pub struct Client {
    name: String,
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
            name: format!("{}/{}", endpoint.provider.name, endpoint.model),
            http: Http::new(&endpoint)?,
            runtime: runtime.map_err(|error| Error::Start(error.to_string()))?,
            endpoint,
        })
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the price is known, or the provider reports what each request costs.
    pub fn can_count_cost(&self) -> bool {
        self.endpoint.price.is_some() || self.endpoint.provider.reports_cost
    }

    /// Asks for the model's next turn. A turn that breaks off is dropped and asked for again.
    /// Once `stop` returns true, the wait ends with [`Error::Stopped`].
    pub fn complete(
        &self,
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
                result = self.persist(conversation, progress) => return result,
            }
            // The runtime must turn once more to hang up, or the provider goes on generating.
            sleep(STOP_POLL).await;
            Err(Error::Stopped)
        })
    }

    async fn persist(
        &self,
        conversation: &Conversation,
        progress: &dyn Fn(Progress),
    ) -> Result<Turn, Error> {
        let on_text = &|text: &str| progress(Progress::Text(text));
        let mut attempt = 1;
        loop {
            let failure = match chat::ask(&self.http, &self.endpoint, conversation, on_text).await {
                Ok(turn) => return Ok(turn),
                Err(failure) => failure,
            };
            let Some(delay) = retry::delay(&failure, attempt, self.http.has_reached()) else {
                return Err(failure.into_error(&self.endpoint, attempt));
            };
            progress(Progress::Retry { attempt, reason: &failure.reason(&self.endpoint), delay });
            sleep(delay).await;
            attempt += 1;
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("name", &self.name)
            .field("address", &self.endpoint.address())
            .finish_non_exhaustive()
    }
}
