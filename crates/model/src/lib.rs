//! Talks to a model: wire formats, retries, usage and cost.
