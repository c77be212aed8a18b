//! Writes and replays `tape.jsonl`, the record of one attempt's model requests and responses.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use proofmark_model::Usage;
use serde::{Deserialize, Serialize};

use crate::error::PathContext;
use crate::{InstanceLimit, Result, files};

/// How many recent requests are kept as bases for storing the next one as a difference. This is
/// more than the number of conversations that run at once.
const RECENT: usize = 8;

/// One line of a tape.
#[derive(Serialize, Deserialize)]
struct TapeEntry {
    request: RequestDelta,
    #[serde(flatten)]
    answer: RecordedResponse,
}

/// A request, stored as its difference from an earlier request, since each request repeats the
/// whole conversation. It consists of the earlier request's first `head` bytes, then `middle`, then
/// the earlier request's last `tail` bytes.
#[derive(Serialize, Deserialize)]
struct RequestDelta {
    /// The index of the earlier request on the tape, counted from 0.
    like: Option<usize>,
    head: usize,
    middle: String,
    tail: usize,
}

/// A response as the client received it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordedResponse {
    pub origin: ResponseOrigin,
    /// The HTTP status, or 0 if the attempt ended before the response began.
    pub status: u16,
    pub content_type: Option<String>,
    pub response: String,
    /// The provider's failure, if any. An error that the request itself caused does not count.
    pub fault: Option<String>,
    pub usage: Usage,
}

/// Who produced a response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResponseOrigin {
    #[default]
    Provider,
    /// The relay refused the request.
    Relay,
    Limit(InstanceLimit),
}

/// The totals of a tape.
#[derive(Default)]
pub struct TapeTotals {
    /// The number of requests that the provider accepted.
    pub steps: u32,
    pub usage: Usage,
    pub limit: Option<InstanceLimit>,
    /// The provider's failure, if its last response was one.
    pub provider_fault: Option<String>,
}

/// Appends requests and responses to a tape.
pub struct TapeWriter {
    path: PathBuf,
    file: File,
    recent: VecDeque<(usize, String)>,
}

/// Answers requests from a recorded tape.
pub struct TapeReplayer {
    /// Each response is replaced by `None` once it has been replayed.
    entries: Vec<(RequestDelta, Option<RecordedResponse>)>,
}

impl TapeTotals {
    pub fn of_tape(path: &Path) -> Result<Self> {
        let mut totals = Self::default();
        files::json_lines::<TapeEntry>(path)?.for_each(|entry| totals.count(&entry.answer));
        Ok(totals)
    }

    pub fn count(&mut self, answer: &RecordedResponse) {
        self.usage += answer.usage;
        match (answer.origin, answer.status) {
            (ResponseOrigin::Limit(limit), _) => self.limit = Some(limit),
            (ResponseOrigin::Relay, _) | (_, 0) => {}
            (ResponseOrigin::Provider, status) => {
                self.steps += u32::from((200..300).contains(&status));
                // A refusal before any accepted request also counts as the provider's failure,
                // since the provider may not know the model.
                let words = || format!("HTTP {status} {:.300}", answer.response);
                self.provider_fault = answer.fault.clone().or((self.steps == 0).then(words));
            }
        }
    }
}

impl TapeWriter {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), file: files::create(path)?, recent: VecDeque::new() })
    }

    pub fn record(&mut self, request: &str, answer: RecordedResponse) -> Result<()> {
        let bytes = request.as_bytes();
        let shared = |earlier: &str| shared(bytes.iter(), earlier.as_bytes().iter());
        let nearest = self.recent.iter().max_by_key(|(_, earlier)| shared(earlier));
        let earlier = nearest.map_or("", |(_, earlier)| earlier);
        let head = request.floor_char_boundary(shared(earlier));
        let tail = self::shared(bytes[head..].iter().rev(), earlier.as_bytes().iter().rev());
        let end = request.ceil_char_boundary(request.len() - tail);
        let (like, middle) = (nearest.map(|(number, _)| *number), request[head..end].into());
        let stored = RequestDelta { like, head, middle, tail: request.len() - end };
        let line = files::json_line(&TapeEntry { request: stored, answer });
        self.file.write_all(line.as_bytes()).at(&self.path)?;
        let number = self.recent.back().map_or(0, |(last, _)| last + 1);
        self.recent.push_back((number, request.into()));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        Ok(())
    }
}

impl TapeReplayer {
    pub fn open(path: &Path) -> Result<Self> {
        let entries = files::json_lines::<TapeEntry>(path)?;
        Ok(Self { entries: entries.map(|entry| (entry.request, Some(entry.answer))).collect() })
    }

    /// Returns the unused response whose request shares the longest prefix with `request`, and the
    /// earliest in case of a tie. An exact match or a fixed order would not work: commands print
    /// timings, and concurrent roles send requests in any order.
    pub fn answer(&mut self, request: &str) -> Option<RecordedResponse> {
        let mut likeness: Vec<usize> = Vec::new();
        for (RequestDelta { like, head, middle, .. }, _) in &self.entries {
            let inherited = like.and_then(|like| likeness.get(like)).copied().unwrap_or(0);
            likeness.push(match inherited >= *head {
                true => head + shared(request.as_bytes()[*head..].iter(), middle.as_bytes().iter()),
                false => inherited,
            });
        }
        let unplayed = self.entries.iter_mut().zip(likeness).filter(|((_, it), _)| it.is_some());
        unplayed.rev().max_by_key(|(_, likeness)| *likeness)?.0.1.take()
    }
}

fn shared<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(requests: &[String]) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut recorder = TapeWriter::create(file.path()).unwrap();
        for (number, request) in requests.iter().enumerate() {
            let answer =
                RecordedResponse { response: number.to_string(), ..RecordedResponse::default() };
            recorder.record(request, answer).unwrap();
        }
        file
    }

    #[test]
    fn every_request_can_be_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word =
            |_| (0..random.u8(..9)).flat_map(|_| random.choice(['é', 'è', 'ũ'])).collect();
        let requests: Vec<String> = (0..200).map(&mut word).collect();
        let mut read: Vec<String> = Vec::new();
        for TapeEntry { request, .. } in files::json_lines(recorded(&requests).path()).unwrap() {
            let earlier = request.like.map_or("", |like| &read[like]);
            let (head, tail) = (&earlier[..request.head], &earlier[earlier.len() - request.tail..]);
            read.push([head, &request.middle, tail].concat());
        }
        assert_eq!(read, requests);
    }

    #[test]
    fn each_conversation_gets_its_own_answers_in_order() {
        let asked = |role: &str, turns: usize, time: &str| {
            format!("[system, {role} brief{}] tools", format!(", ran in {time}").repeat(turns))
        };
        let order = [("scout", 0), ("worker", 0), ("worker", 1), ("scout", 1), ("worker", 2)];
        let tape = recorded(&order.map(|(role, turns)| asked(role, turns, "1s")));
        let mut playback = TapeReplayer::open(tape.path()).unwrap();
        for number in [1, 2, 4, 0, 3] {
            let answer = playback.answer(&asked(order[number].0, order[number].1, "2s"));
            assert_eq!(answer.unwrap().response, number.to_string());
        }
        assert!(playback.answer("more").is_none());
    }
}
