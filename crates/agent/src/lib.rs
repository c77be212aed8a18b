//! One agent: its loop, prompt and tools.
