//! Checks that no stream makes a decoder panic, that the result does not depend on how the bytes
//! are split, and that the reply survives a round trip through JSON.

#![no_main]

use proofmark_model::{ModelReply, WireFormat};

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let log = |reply: Option<ModelReply>| serde_json::to_string(&reply).unwrap();
    for format in [WireFormat::Chat, WireFormat::Messages, WireFormat::Responses] {
        let whole = log(format.decode([stream]));
        assert_eq!(whole, log(format.decode(stream.chunks(1 + stream.len() % 7))));
        let reply: Option<ModelReply> = serde_json::from_str(&whole).unwrap();
        for call in reply.iter().flat_map(|reply| &reply.calls) {
            assert!(!call.id.is_empty() && !call.arguments.trim().is_empty());
        }
    }
});
