//! Reads the test cases of one JUnit XML report.

use std::collections::HashMap;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{TestId, TestReport, TestResult, TestStatus};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One `testcase` element.
pub struct JunitCase {
    /// The names of the elements around it, outermost first.
    pub suites: Vec<String>,
    pub class: Option<String>,
    pub name: String,
    pub file: Option<String>,
    /// The status and message. The id is left empty.
    pub result: TestResult,
}

/// Parses a JUnit report. `None` if the file is some other kind of XML.
pub fn parse(xml: &str) -> std::result::Result<Option<Vec<JunitCase>>, String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    read(&mut reader).map_err(|error| format!("it is malformed: {error}"))
}

/// The report of a runner that the gate knows nothing more of. A label is `class::name`.
pub fn report(cases: Vec<JunitCase>) -> TestReport {
    let mut report = TestReport { complete: true, ..TestReport::default() };
    let mut times_seen: HashMap<String, usize> = HashMap::new();
    for JunitCase { suites, class, name, result, .. } in cases {
        let class = class.or(suites.last().cloned()).unwrap_or_default();
        let label = format!("{class}::{name}");
        let times = times_seen.entry(label.clone()).or_default();
        *times += 1;
        let number = if *times == 1 { String::new() } else { format!("[{times}]") };
        // JUnit 5 puts a method's parameter types after its name.
        let whole = name + &number;
        let method_end = whole.find('(').filter(|&at| !whole[..at].contains(' '));
        let (name, parameters) =
            whole.split_at(method_end.or(whole.find('[')).unwrap_or(whole.len()));
        let case =
            Some(parameters.trim_start_matches("()")).filter(|it| !it.is_empty()).map(String::from);
        let suite = class.split(['.', '$']).map(String::from).collect();
        let id = TestId { file: None, suite, name: name.into(), case };
        report.add(label + &number, TestResult { id, ..result });
    }
    report
}

fn read(reader: &mut Reader<&[u8]>) -> Result<Option<Vec<JunitCase>>> {
    let mut cases = Vec::new();
    // The `name` attribute of each element that is currently open.
    let mut suites: Vec<String> = Vec::new();
    let mut has_root = false;
    loop {
        match reader.read_event()? {
            Event::Start(root) if !has_root && !is(&root, &["testsuites", "testsuite"]) => {
                return Ok(None);
            }
            Event::Start(case) if is(&case, &["testcase"]) => cases.push(JunitCase {
                suites: suites.clone(),
                class: attribute(&case, "classname")?,
                name: attribute(&case, "name")?.ok_or("a testcase has no name")?,
                file: attribute(&case, "file")?,
                result: outcome(reader, &case)?,
            }),
            Event::Start(suite) => {
                has_root = true;
                suites.push(attribute(&suite, "name")?.unwrap_or_default());
            }
            Event::End(_) => drop(suites.pop()),
            Event::Eof if has_root && suites.is_empty() => return Ok(Some(cases)),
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
                } else if is(&child, &["system-out", "system-err"])
                    && result.status == TestStatus::Failed
                {
                    // CTest and Meson give a failing program's output only here.
                    let message = format!("{}\n{}", result.message, text_of(&body));
                    result = TestResult::new(TestStatus::Failed, TestId::default(), message.trim());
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
