//! No stream crashes a decoder, its reads may end anywhere, and its turn can be logged.

#![no_main]

use proofmark_model::{Turn, WireFormat};

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let log = |turn: Option<Turn>| serde_json::to_string(&turn).unwrap();
    for format in [WireFormat::Chat, WireFormat::Messages, WireFormat::Responses] {
        let whole = log(format.decode([stream]));
        assert_eq!(whole, log(format.decode(stream.chunks(1 + stream.len() % 7))));
        let turn: Option<Turn> = serde_json::from_str(&whole).unwrap();
        for call in turn.iter().flat_map(|turn| &turn.calls) {
            assert!(!call.id.is_empty() && !call.arguments.trim().is_empty());
        }
    }
});
