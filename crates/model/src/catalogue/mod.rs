//! What is known of the built-in providers' models: prices, token limits and abilities.
//!
//! The figures are in `models.tsv`, which `scripts/update_catalogue.py` writes.

use crate::Price;
use crate::usage::Pricing;

const MODELS: &str = include_str!("models.tsv");
/// Many models can write far more, but room for a whole reply is reserved in both the context
/// window and the cost limit.
const MAX_OUTPUT_TOKENS: u32 = 64_000;
const SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.5;

/// A model's price, token limits and abilities. `None` stands for unknown.
#[derive(Clone, Copy)]
pub(crate) struct ModelInfo {
    pub pricing: Option<Pricing>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
    pub reasoning: ReasoningControl,
    /// A model that is not listed gets the benefit of the doubt.
    pub sees_images: bool,
}

/// How a request tells a model how hard to reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReasoningControl {
    /// The model does not reason, and its provider refuses a request that asks it to.
    None,
    /// By a word, such as `high`.
    Effort,
    /// By a number of tokens, as with the Claude models that have no adaptive thinking.
    Budget,
}

impl ModelInfo {
    pub const UNKNOWN: Self = ModelInfo {
        pricing: None,
        context_window: None,
        max_output_tokens: None,
        reasoning: ReasoningControl::Effort,
        sees_images: true,
    };
}

/// Looks up a model by its full name, `PROVIDER/NAME`.
pub(crate) fn find(name: &str) -> Option<ModelInfo> {
    rows().find(|(listed, _)| *listed == name).and_then(|(_, cells)| parse(cells))
}

/// The listed names at the same provider that are most like `name`. Empty if `name` is listed.
pub(crate) fn nearest(name: &str) -> Vec<&'static str> {
    let Some((provider, model)) = name.split_once('/').filter(|_| find(name).is_none()) else {
        return Vec::new();
    };
    let scored = rows().filter_map(|(listed, _)| {
        let other = listed.strip_prefix(provider)?.strip_prefix('/')?;
        let similarity = strsim::normalized_damerau_levenshtein(&model.to_lowercase(), other);
        // A short form, such as `sonnet`, is far from every name that contains it.
        let similarity =
            if other.contains(model) { similarity.max(MIN_SIMILARITY) } else { similarity };
        (similarity >= MIN_SIMILARITY).then_some((similarity, listed))
    });
    let mut scored: Vec<_> = scored.collect();
    // Of names that are equally near, the later in the alphabet is usually the newer model.
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(a.1)));
    scored.into_iter().take(SUGGESTIONS).map(|(_, listed)| listed).collect()
}

/// The full name of a listed model that is called `model`. Its maker comes before a cloud.
pub(crate) fn serving(model: &str) -> Option<&'static str> {
    let names = rows()
        .map(|(listed, _)| listed)
        .filter(|it| it.split_once('/').is_some_and(|it| it.1 == model));
    names.min_by_key(|it| it.starts_with("azure/"))
}

fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    MODELS.lines().filter_map(|line| line.split_once('\t'))
}

fn parse(cells: &str) -> Option<ModelInfo> {
    let mut cells = cells.split('\t');
    let mut next = || cells.next().unwrap_or_default();
    let (window, output, reasoning, input) = (next(), next(), next(), next());
    let (usual, long_above, long) = (next(), next(), next());
    let long_input = long_above.parse().ok().zip(price(long));
    Some(ModelInfo {
        pricing: price(usual).map(|usual| Pricing { usual, long_input }),
        context_window: Some(window.parse().ok()?),
        max_output_tokens: output.parse().ok().map(|tokens| MAX_OUTPUT_TOKENS.min(tokens)),
        reasoning: match reasoning {
            "none" => ReasoningControl::None,
            "budget" => ReasoningControl::Budget,
            _ => ReasoningControl::Effort,
        },
        sees_images: input == "images",
    })
}

fn price(cell: &str) -> Option<Price> {
    let mut rates = cell.split(',');
    let mut next = || rates.next()?.parse().ok();
    Some(Price { input: next()?, cached_input: next(), cache_write: next(), output: next()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_parses_and_every_default_model_has_a_price() {
        for (name, cells) in rows() {
            assert!(
                parse(cells).is_some_and(|it| it.pricing.is_none_or(|it| it.usual.is_valid())),
                "{name}"
            );
        }
        for preset in crate::presets() {
            let Some(name) = preset.default_model.map(|it| format!("{}/{it}", preset.name)) else {
                continue;
            };
            assert!(find(&name).is_some_and(|it| it.pricing.is_some()), "{name}");
        }
    }

    #[test]
    fn a_mistyped_name_is_nearest_to_the_one_that_was_meant() {
        for (typed, meant) in [
            ("anthropic/claude-sonet-5-5", Some("anthropic/claude-sonnet-5-5")),
            ("anthropic/claude-opus-5.5", Some("anthropic/claude-opus-5-5")),
            ("anthropic/sonnet", Some("anthropic/claude-sonnet-5-5")),
            ("gemini/Gemini-3.5-Flash", Some("gemini/gemini-3.5-flash")),
            ("anthropic/claude-opus-5-5", None),
            ("anthropic/something-else", None),
            ("local/claude-opus-5-5", None),
        ] {
            assert_eq!(nearest(typed).first().copied(), meant, "{typed}");
        }
    }
}
