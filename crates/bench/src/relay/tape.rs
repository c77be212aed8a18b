//! `tape.jsonl`: every request of one attempt, and its answer.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use proofmark_model::Usage;
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::{Limit, Result, files};

/// How many requests are kept to describe the next by: more than the conversations at one time.
const RECENT: usize = 8;

#[derive(Serialize, Deserialize)]
struct Entry {
    request: Request,
    #[serde(flatten)]
    answer: Answer,
}

/// A conversation is sent whole each time, so a request is stored as its difference from an
/// earlier one: that one's first `head` bytes, then `middle`, then its last `tail` bytes.
#[derive(Serialize, Deserialize)]
struct Request {
    /// Entries count from 0.
    like: Option<usize>,
    head: usize,
    middle: String,
    tail: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    pub origin: Origin,
    /// 0 if the attempt ended first.
    pub status: u16,
    pub content_type: Option<String>,
    pub response: String,
    /// How the provider failed, unless it was the request that was at fault.
    pub fault: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Provider,
    /// The request was not let through.
    Relay,
    Limit(Limit),
}

/// What a tape adds up to.
#[derive(Default)]
pub struct Meter {
    /// Requests that the provider took.
    pub steps: u32,
    pub usage: Usage,
    pub limit: Option<Limit>,
    /// How the provider failed, if that is the last that it did.
    pub provider_fault: Option<String>,
}

pub struct Recorder {
    path: PathBuf,
    file: File,
    recent: VecDeque<(usize, String)>,
}

pub struct Playback {
    /// An answer is taken out when it is played.
    entries: Vec<(Request, Option<Answer>)>,
}

impl Meter {
    pub fn of_tape(path: &Path) -> Result<Self> {
        let mut meter = Self::default();
        files::json_lines::<Entry>(path)?.for_each(|entry| meter.count(&entry.answer));
        Ok(meter)
    }

    pub fn count(&mut self, answer: &Answer) {
        self.usage += answer.usage;
        match (answer.origin, answer.status) {
            (Origin::Limit(limit), _) => self.limit = Some(limit),
            (Origin::Relay, _) | (_, 0) => {}
            (Origin::Provider, status) => {
                self.steps += u32::from((200..300).contains(&status));
                // A provider that has taken no request at all may not know the model.
                let words = || format!("HTTP {status} {:.300}", answer.response);
                self.provider_fault = answer.fault.clone().or((self.steps == 0).then(words));
            }
        }
    }
}

impl Recorder {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), file: files::create(path)?, recent: VecDeque::new() })
    }

    pub fn record(&mut self, request: &str, answer: Answer) -> Result<()> {
        let bytes = request.as_bytes();
        let shared = |earlier: &str| shared(bytes.iter(), earlier.as_bytes().iter());
        let nearest = self.recent.iter().max_by_key(|(_, earlier)| shared(earlier));
        let earlier = nearest.map_or("", |(_, earlier)| earlier);
        let head = request.floor_char_boundary(shared(earlier));
        let tail = self::shared(bytes[head..].iter().rev(), earlier.as_bytes().iter().rev());
        let end = request.ceil_char_boundary(request.len() - tail);
        let (like, middle) = (nearest.map(|(number, _)| *number), request[head..end].into());
        let stored = Request { like, head, middle, tail: request.len() - end };
        let line = files::json_line(&Entry { request: stored, answer });
        self.file.write_all(line.as_bytes()).at(&self.path)?;
        let number = self.recent.back().map_or(0, |(last, _)| last + 1);
        self.recent.push_back((number, request.into()));
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        Ok(())
    }
}

impl Playback {
    pub fn open(path: &Path) -> Result<Self> {
        let entries = files::json_lines::<Entry>(path)?;
        Ok(Self { entries: entries.map(|entry| (entry.request, Some(entry.answer))).collect() })
    }

    /// The earliest unplayed answer among those whose request begins most like this one.
    /// Requests are never quite the same again, since commands print times; and roles that work
    /// at once ask in any order.
    pub fn answer(&mut self, request: &str) -> Option<Answer> {
        let mut likeness: Vec<usize> = Vec::new();
        for (Request { like, head, middle, .. }, _) in &self.entries {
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
        let mut recorder = Recorder::create(file.path()).unwrap();
        for (number, request) in requests.iter().enumerate() {
            let answer = Answer { response: number.to_string(), ..Answer::default() };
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
        for Entry { request, .. } in files::json_lines(recorded(&requests).path()).unwrap() {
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
        let mut playback = Playback::open(tape.path()).unwrap();
        for number in [1, 2, 4, 0, 3] {
            let answer = playback.answer(&asked(order[number].0, order[number].1, "2s"));
            assert_eq!(answer.unwrap().response, number.to_string());
        }
        assert!(playback.answer("more").is_none());
    }
}
