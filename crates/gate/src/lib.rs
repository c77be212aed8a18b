//! Judges a change: checks, trials, findings, verdict and receipt.
