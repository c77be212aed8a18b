//! Tests that every relative link and anchor in the docs resolves.

use pulldown_cmark::{Event, Tag, TagEnd};

use super::Page;

impl Page {
    fn links(&self) -> Vec<String> {
        let target = |event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        };
        self.events().filter_map(target).filter(|link| !link.contains("://")).collect()
    }

    /// The anchors that GitHub generates from the page's headings.
    fn anchors(&self) -> Vec<String> {
        let (mut anchors, mut words) = (Vec::new(), String::new());
        for event in self.events() {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => {
                    words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                    anchors.push(words.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        anchors
    }

    /// Whether `link`, relative to this page, names an existing file and anchor.
    fn reaches(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() { self.path.clone() } else { self.path.with_file_name(file) };
        path.exists() && (anchor.is_empty() || Self::read(path).anchors().contains(&anchor.into()))
    }
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let links = page.links().into_iter().filter(|link| !page.reaches(link));
        broken.extend(links.map(|link| format!("{}: {link}", page.path.display())));
    }

    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let links = Page::read("README.md").links();

    for page in Page::all().iter().filter(|page| !page.path.ends_with("README.md")) {
        assert!(links.iter().any(|link| page.path.ends_with(link)), "{:?}", page.path);
    }
}
