//! Cuts a Rust file into an outline of items, and marks those that belong to tests.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::token::Brace;
use syn::{AttrStyle, Attribute, Item, Meta, Token, Visibility};

use super::items;
use crate::change::mixed::outline::{FilePart, PartRole};

/// The names of the parts that open and close a module or an `impl`.
pub const HEAD: &str = "{";
pub const END: &str = "}";

/// The outline of a file, or `None` if it does not parse. The items of a large file get nested
/// parts only if `cuts_docs` is set.
pub fn outline(text: &str, cuts_docs: bool) -> Option<Vec<FilePart>> {
    // Every part starts with a line break, so one is added for the first part.
    let whole = format!("\n{text}");
    let (mut cutter, mut parts) =
        (OutlineBuilder { text: &whole, offset: 0, done: 0, cuts_docs }, Vec::new());
    items::in_pieces(text, |start, file| {
        cutter.offset = 1 + start + file.shebang.as_ref().map_or(0, String::len);
        match start {
            0 => parts = cutter.module(&file.attrs, &file.items),
            _ => parts.extend(file.items.iter().map(|item| cutter.item(item))),
        }
    })?;
    parts.push(FilePart::new(END, PartRole::Source, cutter.rest()));
    Some(parts)
}

/// Slices a file's text into parts, from start to end.
struct OutlineBuilder<'a> {
    text: &'a str,
    /// The offset to add to the parser's byte positions to get positions in `text`.
    offset: usize,
    done: usize,
    cuts_docs: bool,
}

impl<'a> OutlineBuilder<'a> {
    fn cut(&mut self, end: usize) -> &'a str {
        let start = self.done;
        self.done = start.max(end + self.offset);
        &self.text[start..self.done]
    }

    fn through(&mut self, span: Span) -> &'a str {
        self.cut(span.byte_range().end)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.done..]
    }

    fn module(&mut self, attributes: &[Attribute], items: &[Item]) -> Vec<FilePart> {
        let last = attributes.iter().rfind(|it| matches!(it.style, AttrStyle::Inner(_)));
        let lead = last.map_or("", |last| self.through(last.span()));
        let mut parts =
            vec![FilePart { parts: docs(lead), ..FilePart::new("//!", PartRole::Source, lead) }];
        parts.extend(items.iter().map(|item| self.item(item)));
        parts
    }

    fn item(&mut self, item: &Item) -> FilePart {
        match item {
            Item::Mod(module @ syn::ItemMod { content: Some((braces, items)), .. }) => {
                let (attributes, name) = (outer(&module.attrs), &module.ident);
                let mut part =
                    self.cut_item(&quote!(#(#attributes)* mod #name), Some(braces), |this| {
                        let head =
                            FilePart::new(HEAD, PartRole::Source, this.through(braces.span.open()));
                        [vec![head], this.module(&module.attrs, items)].concat()
                    });
                if is_for_tests(&module.attrs) {
                    part.role =
                        if holds_tests(&part.parts) { PartRole::Test } else { PartRole::Support };
                }
                part
            }
            Item::Impl(block) => {
                let attributes = outer(&block.attrs);
                let part = self.cut_item(
                    &quote!(#(#attributes)* impl),
                    Some(&block.brace_token),
                    |this| {
                        let head = this.through(block.brace_token.span.open());
                        let mut parts = vec![FilePart::new(HEAD, PartRole::Source, head)];
                        parts.extend(
                            block.items.iter().map(|it| this.cut_item(it, None, |_| Vec::new())),
                        );
                        parts
                    },
                );
                let of = block.trait_.as_ref().map(|(_, path, _)| path).to_token_stream();
                FilePart {
                    name: format!("impl {of} for {}", block.self_ty.to_token_stream()),
                    ..part
                }
            }
            _ => self.cut_item(item, None, |_| Vec::new()),
        }
    }

    /// Cuts out one item. If `braces` is given, `item` holds only the tokens before the braces,
    /// since the body may be as large as a file.
    fn cut_item(
        &mut self,
        item: &impl ToTokens,
        braces: Option<&Brace>,
        body: impl FnOnce(&mut Self) -> Vec<FilePart>,
    ) -> FilePart {
        let start = self.done;
        let (attributes, tokens) =
            attributes_and_rest.parse2(item.to_token_stream()).unwrap_or_default();
        let mut parts = docs(attributes.last().map_or("", |last| self.through(last.span())));
        let body = body(self);
        let is_whole = body.is_empty() && !self.cuts_docs && self.text.len() > items::LARGE;
        parts.extend(body);
        parts.push(FilePart::new(
            END,
            PartRole::Source,
            self.through(braces.map_or_else(|| item.span(), |it| it.span.close())),
        ));
        parts.truncate(if is_whole { 0 } else { parts.len() });
        parts.shrink_to_fit();
        let name = name(&tokens);
        let role = role(&attributes, &name, &tokens);
        FilePart { name, role, text: self.text[start..self.done].to_owned(), parts }
    }
}

fn outer(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|it| matches!(it.style, AttrStyle::Outer))
}

fn attributes_and_rest(input: ParseStream) -> syn::Result<(Vec<Attribute>, Vec<TokenTree>)> {
    let attributes = Attribute::parse_outer(input)?;
    input.parse::<Visibility>()?;
    Ok((attributes, input.parse::<TokenStream>()?.into_iter().collect()))
}

/// The name that identifies an item across versions, such as `fn total`, `mod tests` or a whole
/// `use` declaration.
fn name(tokens: &[TokenTree]) -> String {
    let is_word = |token: &&TokenTree| match token {
        TokenTree::Punct(mark) => mark.as_char() == '!',
        other => !matches!(other, TokenTree::Group(_)),
    };
    let words: Vec<_> = tokens.iter().take_while(is_word).map(ToString::to_string).collect();
    match &words[..] {
        [first, ..] if first == "use" => TokenStream::from_iter(tokens.to_vec()).to_string(),
        _ => words[words.len().saturating_sub(2)..].join(" "),
    }
}

fn role(attributes: &[Attribute], name: &str, tokens: &[TokenTree]) -> PartRole {
    let marks_a_test = |attribute: &Attribute| {
        let last = attribute.path().segments.last().map(|it| it.ident.to_string());
        last.is_some_and(|it| it.ends_with("test") || ["test_case", "quickcheck"].contains(&&*it))
    };
    // A macro call can contain tests, as in `proptest! { #[test] fn … }`.
    let wraps_tests = name.ends_with('!')
        && tokens.iter().any(|token| match token {
            TokenTree::Group(body) => body.stream().into_iter().any(|inner| {
                matches!(inner, TokenTree::Group(it)
                    if it.delimiter() == Delimiter::Bracket && it.stream().to_string() == "test")
            }),
            _ => false,
        });
    let shadows_an_assertion = ["! assert", "! assert_eq", "! assert_ne"].contains(&name);
    if attributes.iter().any(marks_a_test) || wraps_tests || shadows_an_assertion {
        PartRole::Test
    } else if is_for_tests(attributes) {
        PartRole::Support
    } else {
        PartRole::Source
    }
}

/// Whether a `cfg` attribute limits the item to test builds.
pub fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|it| it.path().is_ident("cfg") && needs_test(&it.meta))
}

fn needs_test(condition: &Meta) -> bool {
    let Meta::List(list) = condition else {
        return condition.path().is_ident("test") || condition.path().is_ident("doctest");
    };
    let terms = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    let terms = terms.unwrap_or_default();
    match list.path.to_token_stream().to_string().as_str() {
        "cfg" | "all" => terms.iter().any(needs_test),
        "any" => !terms.is_empty() && terms.iter().all(needs_test),
        _ => false,
    }
}

/// Whether `parts` contain a `#[test]`. Doctests do not count.
pub fn holds_tests(parts: &[FilePart]) -> bool {
    parts.iter().any(|it| it.role == PartRole::Test && it.name != EXAMPLE || holds_tests(&it.parts))
}

const EXAMPLE: &str = "```";

/// Cuts the comments and attributes before an item into doctests and other text.
fn docs(lead: &str) -> Vec<FilePart> {
    let mut parts: Vec<FilePart> = Vec::new();
    let mut fence: Option<&str> = None;
    for (at, line) in lead.split('\n').enumerate() {
        let doc = ["///", "//!"].iter().find_map(|mark| line.trim_start().strip_prefix(mark));
        let doc = doc.unwrap_or_default().trim();
        let marks = &doc[..doc.len() - doc.trim_start_matches(['`', '~']).len()];
        match fence {
            Some(opening) => fence = fence.filter(|_| !(marks == doc && doc.starts_with(opening))),
            None if marks.len() >= EXAMPLE.len() => {
                fence = Some(marks);
                parts.push(FilePart::new(EXAMPLE, PartRole::Test, ""));
            }
            None if parts.last().is_some_and(FilePart::is_source) => {}
            None => parts.push(FilePart::new("///", PartRole::Source, "")),
        }
        let last = parts.len() - 1;
        parts[last].text.extend([if at == 0 { "" } else { "\n" }, line]);
    }
    // An unclosed code fence has absorbed the attributes after it, so that part must stay source.
    if let Some(last) = parts.last_mut().filter(|_| fence.is_some()) {
        (last.name, last.role) = ("///".into(), PartRole::Source);
    }
    parts
}
