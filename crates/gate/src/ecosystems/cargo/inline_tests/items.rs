//! Parses the items of a Rust file with bounded memory.
//!
//! A syntax tree takes over a hundred times the memory of its text. So a large file is parsed one
//! piece at a time, without the bodies that nothing here inspects.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub const LARGE: usize = 256 << 10;
const PIECE: usize = 32 << 10;

/// Calls `each` with the byte offset and parsed items of every piece. Spans are invalid after that
/// call returns. `None` if the file does not parse.
pub fn in_pieces(text: &str, mut each: impl FnMut(usize, &syn::File)) -> Option<()> {
    let is_large = text.len() > LARGE && !text.starts_with("#!/");
    let (mut start, mut length) = (0, if is_large { PIECE } else { text.len() });
    loop {
        // Without this, `proc_macro2` would keep the text of every piece in memory.
        proc_macro2::extra::invalidate_current_thread_spans();
        let end = likely_end_of_item(text, start + length);
        let file = match is_large {
            true => {
                text[start..end].parse().ok().and_then(|it| syn::parse2(without_bodies(it)).ok())
            }
            false => syn::parse_file(text).ok(),
        };
        match file {
            Some(file) => {
                each(start, &file);
                if end == text.len() {
                    return Some(());
                }
                (start, length) = (end, PIECE);
            }
            None if end == text.len() => return None,
            // The piece ended inside an item, a string or a comment, so try a longer one.
            None => length = 2 * (end - start),
        }
    }
}

/// The end of the first line after `from` that is not indented and ends in `}` or `;`.
fn likely_end_of_item(text: &str, from: usize) -> usize {
    let mut end = text.ceil_char_boundary(from);
    for (number, line) in text[end..].split_inclusive('\n').enumerate() {
        end += line.len();
        if number > 0
            && !line.starts_with([' ', '\t', '/'])
            && line.trim_end().ends_with(['}', ';'])
        {
            break;
        }
    }
    end
}

/// Empties the bodies of functions, types and array constants, keeping their spans.
fn without_bodies(items: TokenStream) -> TokenStream {
    let (mut is_leaf, mut is_value, mut is_macro) = (false, false, false);
    let hollow = |token| {
        let follows_macro = std::mem::take(&mut is_macro);
        match &token {
            TokenTree::Ident(word) => {
                is_leaf |= ["fn", "struct", "enum", "trait"].iter().any(|it| word == it)
            }
            TokenTree::Punct(mark) if mark.as_char() == ';' => (is_leaf, is_value) = (false, false),
            TokenTree::Punct(mark) => {
                is_value |= mark.as_char() == '=';
                is_macro = mark.as_char() == '!';
            }
            _ => {}
        }
        let TokenTree::Group(group) = token else { return token };
        let (delimiter, span, inside) = (group.delimiter(), group.span(), group.stream());
        // Drop the group first. While it is alive, its tokens would be copied instead of moved.
        drop(group);
        let inside = match delimiter {
            Delimiter::Brace if std::mem::take(&mut is_leaf) => TokenStream::new(),
            Delimiter::Brace if !follows_macro => without_bodies(inside),
            Delimiter::Parenthesis if is_leaf => TokenStream::new(),
            Delimiter::Bracket if is_value && !is_leaf => TokenStream::new(),
            _ => inside,
        };
        is_value &= delimiter != Delimiter::Brace;
        let mut group = Group::new(delimiter, inside);
        group.set_span(span);
        group.into()
    };
    items.into_iter().map(hollow).collect()
}
