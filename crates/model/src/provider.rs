//! The providers known by name, with their quirks as data.

use crate::Price;

pub(crate) struct Provider {
    pub name: &'static str,
    pub base_url: &'static str,
    pub base_url_variable: &'static str,
    pub key_variable: &'static str,
    /// Where to get a key. A provider without such a page needs no key.
    pub key_page: Option<&'static str>,
    /// Taken when no model is named and the key variable is set.
    pub default_model: Option<&'static str>,
    pub prices: &'static [(&'static str, Price)],
    pub reports_cost: bool,
    pub effort: EffortField,
    /// The fields in which reasoning goes back. The first that a turn came with is sent.
    pub reasoning_fields: &'static [&'static str],
    /// The field that every assistant message must carry, even after no reasoning.
    pub required_reasoning_field: Option<&'static str>,
}

pub(crate) enum EffortField {
    /// `"reasoning_effort": "high"`
    Flat,
    /// `"reasoning": {"effort": "high"}`
    Nested,
}

pub(crate) const PROVIDERS: &[Provider] = &[
    Provider {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        base_url_variable: "DEEPSEEK_BASE_URL",
        key_variable: "DEEPSEEK_API_KEY",
        key_page: Some("https://platform.deepseek.com/api_keys"),
        default_model: Some("deepseek-flash"),
        // Peak rates from https://api-docs.deepseek.com/quick_start/pricing. Other hours cost
        // half, so a cost limit errs on the safe side.
        prices: &[
            ("deepseek-flash", Price { input: 0.30, cached_input: Some(0.006), output: 1.20 }),
            ("deepseek-v4-pro", Price { input: 1.32, cached_input: Some(0.044), output: 3.96 }),
        ],
        reports_cost: false,
        effort: EffortField::Flat,
        reasoning_fields: &["reasoning_content"],
        required_reasoning_field: Some("reasoning_content"),
    },
    Provider {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        base_url_variable: "OPENROUTER_BASE_URL",
        key_variable: "OPENROUTER_API_KEY",
        key_page: Some("https://openrouter.ai/keys"),
        default_model: Some("deepseek/deepseek-v4-pro"),
        prices: &[],
        reports_cost: true,
        effort: EffortField::Nested,
        reasoning_fields: &["reasoning_details", "reasoning"],
        required_reasoning_field: None,
    },
    Provider {
        name: "local",
        base_url: "http://127.0.0.1:8080/v1",
        base_url_variable: "LOCAL_BASE_URL",
        key_variable: "LOCAL_API_KEY",
        key_page: None,
        default_model: None,
        prices: &[],
        reports_cost: false,
        effort: EffortField::Flat,
        reasoning_fields: &["reasoning_content", "reasoning"],
        required_reasoning_field: None,
    },
];

/// The variables that hold the providers' keys.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().map(|provider| provider.key_variable)
}

impl Provider {
    pub fn named(name: &str) -> Option<&'static Provider> {
        PROVIDERS.iter().find(|provider| provider.name == name)
    }

    pub fn price_of(&self, model: &str) -> Option<Price> {
        self.prices.iter().find(|(name, _)| *name == model).map(|(_, price)| *price)
    }
}
