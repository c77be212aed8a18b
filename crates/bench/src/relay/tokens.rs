//! The most input tokens that a request can have, before its provider has counted them.

/// The last request that a provider has counted, and its input tokens.
#[derive(Default)]
pub struct Counted {
    pub request: String,
    pub tokens: u64,
}

/// No token is shorter than a byte. What the request shares with the counted one, at its start and
/// its end, has no more tokens than all of that had.
pub fn most_input_tokens(request: &str, counted: &Counted) -> u64 {
    let (new, old) = (request.as_bytes(), counted.request.as_bytes());
    let start = new.iter().zip(old).take_while(|(a, b)| a == b).count();
    let ends = new[start..].iter().rev().zip(old[start..].iter().rev());
    let added = new.len() - start - ends.take_while(|(a, b)| a == b).count();
    (new.len() as u64).min(counted.tokens + added as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_new_counts_by_the_byte() {
        let counted = Counted { request: "[the first message], tools".into(), tokens: 7 };
        for (request, tokens) in [("[the first message, more], tools", 13), ("other", 5)] {
            assert_eq!(most_input_tokens(request, &counted), tokens);
        }
    }
}
