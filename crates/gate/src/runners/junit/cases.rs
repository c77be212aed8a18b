//! Reads the test cases of one JUnit XML report.

use std::collections::HashMap;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{TestId, TestReport, TestResult, TestStatus};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Parses a JUnit report. `None` if the file is some other kind of XML.
pub fn parse(xml: &str) -> std::result::Result<Option<TestReport>, String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    read(&mut reader).map_err(|error| format!("it is malformed: {error}"))
}

fn read(reader: &mut Reader<&[u8]>) -> Result<Option<TestReport>> {
    let mut report = TestReport { complete: true, ..TestReport::default() };
    let mut times_seen: HashMap<String, usize> = HashMap::new();
    // The `name` attribute of each element that is currently open.
    let mut suites: Vec<String> = Vec::new();
    let mut has_root = false;
    loop {
        match reader.read_event()? {
            Event::Start(root) if !has_root && !is(&root, &["testsuites", "testsuite"]) => {
                return Ok(None);
            }
            Event::Start(case) if is(&case, &["testcase"]) => {
                let class = attribute(&case, "classname")?.or(suites.last().cloned());
                let name = attribute(&case, "name")?.ok_or("a testcase has no name")?;
                let class = class.unwrap_or_default();
                let label = format!("{class}::{name}");
                let times = times_seen.entry(label.clone()).or_default();
                *times += 1;
                let number = if *times == 1 { String::new() } else { format!("[{times}]") };
                let whole = name + &number;
                let (name, parameters) = whole.split_at(whole.find('[').unwrap_or(whole.len()));
                let case_name = (!parameters.is_empty()).then(|| parameters.into());
                let id =
                    TestId { file: None, suite: vec![class], name: name.into(), case: case_name };
                report.add(label + &number, TestResult { id, ..outcome(reader, &case)? });
            }
            Event::Start(suite) => {
                has_root = true;
                suites.push(attribute(&suite, "name")?.unwrap_or_default());
            }
            Event::End(_) => drop(suites.pop()),
            Event::Eof if has_root && suites.is_empty() => return Ok(Some(report)),
            Event::Eof if has_root => return Err("it ends in the middle".into()),
            Event::Eof => return Err("it has no XML element".into()),
            _ => {}
        }
    }
}

/// Reads the children of a `testcase` element, up to its end tag, and returns the test's result.
fn outcome(reader: &mut Reader<&[u8]>, case: &BytesStart) -> Result<TestResult> {
    // GoogleTest and CTest mark a disabled test only with the `status` attribute.
    let disabled =
        matches!(attribute(case, "status")?.as_deref(), Some("notrun" | "disabled" | "skipped"));
    let mut result = TestResult::new(
        if disabled { TestStatus::Skipped } else { TestStatus::Passed },
        TestId::default(),
        "",
    );
    loop {
        match reader.read_event()? {
            Event::Start(child) => {
                let body = reader.read_text(child.name())?;
                if is(&child, &["failure", "error"]) {
                    let summary = attribute(&child, "message")?.unwrap_or_default();
                    let message = format!("{summary}\n{}", text_of(&body));
                    result = TestResult::new(TestStatus::Failed, TestId::default(), message.trim());
                } else if is(&child, &["skipped"]) && result.status == TestStatus::Passed {
                    result.status = TestStatus::Skipped;
                }
            }
            Event::End(_) => return Ok(result),
            Event::Eof => return Err("it ends in the middle".into()),
            _ => {}
        }
    }
}

fn text_of(body: &str) -> String {
    match body.trim().strip_prefix("<![CDATA[") {
        Some(literal) => literal.trim_end_matches("]]>").to_owned(),
        None => unescape(body).unwrap_or(body.into()).into_owned(),
    }
}

fn is(element: &BytesStart, names: &[&str]) -> bool {
    names.contains(&element.local_name().as_ref())
}

fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(None) };
    let value = found.normalized_value(XmlVersion::Implicit1_0)?;
    Ok(Some(value.into_owned()).filter(|value| !value.is_empty()))
}
