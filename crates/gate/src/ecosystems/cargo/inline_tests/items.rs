//! Parses the items of a Rust file. A syntax tree takes over a hundred times the memory of its text,
//! so a large file loses its functions' bodies and its tables first, which no rule looks into.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub const LARGE: usize = 256 << 10;

/// Spans of a file that was parsed before are void afterwards.
pub fn parse(text: &str) -> Option<syn::File> {
    // The lexer would otherwise keep the text of every file.
    proc_macro2::extra::invalidate_current_thread_spans();
    match text.len() > LARGE && !text.starts_with("#!/") {
        true => syn::parse2(hollowed(text.parse().ok()?)).ok(),
        false => syn::parse_file(text).ok(),
    }
}

fn hollowed(items: TokenStream) -> TokenStream {
    let (mut is_function, mut is_value, mut is_macro) = (false, false, false);
    let hollow = |token| {
        let follows_macro = std::mem::take(&mut is_macro);
        match &token {
            TokenTree::Ident(word) => is_function |= word == "fn",
            TokenTree::Punct(mark) if mark.as_char() == ';' => {
                (is_function, is_value) = (false, false)
            }
            TokenTree::Punct(mark) => {
                is_value |= mark.as_char() == '=';
                is_macro = mark.as_char() == '!';
            }
            _ => {}
        }
        let TokenTree::Group(group) = token else { return token };
        let (delimiter, span, inside) = (group.delimiter(), group.span(), group.stream());
        // While the group lives, its tokens would be copied and not moved.
        drop(group);
        let inside = match delimiter {
            Delimiter::Brace if std::mem::take(&mut is_function) => TokenStream::new(),
            Delimiter::Brace if !follows_macro => hollowed(inside),
            Delimiter::Bracket if is_value && !is_function => TokenStream::new(),
            _ => inside,
        };
        is_value &= delimiter != Delimiter::Brace;
        let mut group = Group::new(delimiter, inside);
        group.set_span(span);
        group.into()
    };
    items.into_iter().map(hollow).collect()
}
