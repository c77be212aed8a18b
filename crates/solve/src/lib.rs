//! From a task to a verdict: repair rounds and delivery.
