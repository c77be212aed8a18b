//! The first request: what it says, in what order, and what it leaves out.

use proofmark_model::scripted::Reply;
use serde_json::Value;

use crate::project::Project;

fn first_request(project: &Project) -> Value {
    project.run(vec![Reply::text("Done.")]).requests.remove(0)
}

/// The system prompt, up to the working directory with which it ends.
fn system_prompt(project: &Project) -> String {
    let request = first_request(project);
    let prompt = request["messages"][0]["content"].as_str().unwrap();
    prompt.split_once("\n\nYour working directory is ").unwrap().0.to_owned()
}

#[test]
fn the_first_request_is_small_and_differs_between_workspaces_only_in_their_path() {
    let [(request, one), (_, other)] = [Project::new(), Project::new()].map(|project| {
        let (request, folder) = (first_request(&project), project.sandbox.cwd().to_str().unwrap());
        (request.clone(), request.to_string().replacen(folder, "", 1))
    });
    assert_eq!(one, other);
    let bytes = request.to_string().len();
    assert!(bytes <= 5_000, "{bytes} bytes");
}

#[test]
fn every_tool_takes_all_the_arguments_that_it_advertises() {
    let project = Project::new();
    let request = first_request(&project);
    let tools = request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let names: Vec<_> = tools.clone().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["bash", "read_file", "write_file", "edit_file", "grep", "glob", "background", "task"]
    );

    for (name, tool) in names.into_iter().zip(tools) {
        let mut arguments = tool["parameters"]["properties"].clone();
        for value in arguments.as_object_mut().unwrap().values_mut() {
            *value = match value["type"].as_str() {
                Some("integer") => 9.into(),
                Some("boolean") => false.into(),
                _ => "true".into(),
            };
        }
        let run = project.run(vec![
            Reply::call(name, arguments),
            Reply::text("Done."),
            Reply::text("Done."),
        ]);
        let (Ok(output) | Err(output)) = run.results().remove(0);
        assert!(!output.starts_with("Not run"), "{output}");
    }
}

#[test]
fn the_sections_follow_any_persona_in_order() {
    let mut project = Project::new().with("AGENTS.md", "Use tabs.");
    project.settings.persona = Some("You are a poet.".into());
    project.settings.offline = true;
    let prompt = system_prompt(&project);
    assert!(prompt.starts_with("You are a poet.\n\n# ") && prompt.ends_with("Use tabs."));
    let headings: Vec<_> = prompt.lines().filter_map(|line| line.strip_prefix("# ")).collect();
    assert_eq!(
        headings,
        ["User decisions", "Work practice", "Environment", "Offline", "Project instructions"]
    );
}

#[test]
fn by_default_nothing_is_assumed_of_the_users_machine() {
    let prompt = system_prompt(&Project::new()).to_lowercase();
    for word in ["offline", "network", "prox", "suite", "pre-existing", "budget"] {
        assert!(!prompt.contains(word), "{word}");
    }
}

#[test]
fn claude_md_is_read_only_where_there_is_no_agents_md() {
    let project = Project::new().with("CLAUDE.md", "Use spaces.");
    assert!(system_prompt(&project).ends_with("CLAUDE.md:\n\nUse spaces."));
    let prompt = system_prompt(&project.with("AGENTS.md", "Use tabs."));
    assert!(prompt.ends_with("AGENTS.md:\n\nUse tabs.") && !prompt.contains("Use spaces."));
}

#[test]
fn a_blank_agents_md_gives_way_and_line_endings_do_not_show() {
    let project = Project::new().with("AGENTS.md", "\u{feff}\r\n").with("CLAUDE.md", "a\r\nb\r\n");
    assert!(system_prompt(&project).ends_with("CLAUDE.md:\n\na\nb"));
}

#[test]
fn a_virtual_environment_is_pointed_out() {
    assert!(!system_prompt(&Project::new()).contains("bin/python"));
    assert!(
        system_prompt(&Project::new().with(".venv/pyvenv.cfg", "")).contains("`.venv/bin/python`")
    );
}
