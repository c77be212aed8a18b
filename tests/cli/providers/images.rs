//! Images that the user names or the model reads.

use serde_json::json;

use super::{ask, run, with_keys};
use crate::harness::model::{PNG, PNG_IN_BASE64, Reply, Server, done, read, serve, told};

fn images_sent(server: &Server) -> Vec<usize> {
    server.requests().iter().map(|it| it.to_string().matches(PNG_IN_BASE64).count()).collect()
}

#[test]
fn an_image_goes_in_each_format_and_stays_in_a_resumed_conversation() {
    for (model, pointer, start) in [
        ("local/m", "/messages/1/content/0/image_url/url", "data:image/png;base64,"),
        ("anthropic/m", "/messages/0/content/0/source/data", ""),
        ("openai/m", "/input/0/content/0/image_url", "data:image/png;base64,"),
    ] {
        let (project, server) = (with_keys(), serve([read("own.png"), done(), done()]));
        let outside = project.beside("Screen Shot.PNG");
        ["own.png", &outside].iter().for_each(|it| project.write(it, PNG));

        ask(&project, &server, model, &["run", &format!("Compare '{outside}' with gone.png")])
            .exits(0);
        run(&project, &server, model, &["--continue"]).exits(0);

        let first = &server.requests()[0];
        assert!(
            first
                .pointer(pointer)
                .unwrap()
                .as_str()
                .unwrap()
                .starts_with(&format!("{start}{PNG_IN_BASE64}"))
        );
        assert_eq!(images_sent(&server), [1, 2, 2], "{model}");
    }
}

#[test]
fn a_model_without_vision_gets_none_and_the_user_is_told() {
    let (project, server) = (with_keys(), serve([done(), read("a.png"), done()]));
    project.write("a.png", PNG);
    ask(&project, &server, "deepseek/deepseek-flash", &["run", "See @a.png"]).exits(0);

    let ran =
        ask(&project, &server, "deepseek/deepseek-v4-pro", &["run", "--continue", "And @a.png"]);

    ran.exits(0).says("deepseek/deepseek-v4-pro cannot see images, so a.png is not sent.");
    assert_eq!(images_sent(&server), [1, 0, 0]);
    assert!(told(&server, "tool")[0].contains("which you cannot see"));
}

#[test]
fn an_image_that_the_provider_refuses_does_not_end_the_conversation() {
    let (project, server) =
        (with_keys(), serve([Reply::error(500, "image input is not supported"), done()]));
    project.write("a.png", PNG);

    ask(&project, &server, "local/m", &["run", "See a.png"])
        .exits(0)
        .says("again without the image");

    assert_eq!(images_sent(&server), [1, 0]);
}

#[test]
fn nor_does_one_that_an_earlier_model_saw() {
    let (project, refusal) = (with_keys(), Reply::error(404, "gpt-6.2-so does not support images"));
    let server = serve([done(), refusal, done()]);
    project.write("a.png", PNG);
    ask(&project, &server, "local/m", &["run", "See a.png"]).exits(0);

    run(&project, &server, "openai/gpt-6.2-so", &["--continue"]).exits(0);

    assert_eq!(images_sent(&server), [1, 1, 0]);
}

#[test]
fn what_cannot_be_sent_is_named() {
    let (project, server) = (with_keys(), serve([done()]));
    project.write("text.png", "text");
    project.write("large.png", [PNG, &[0; 3_750_000]].concat());
    project.write("private.png", PNG);

    let ran = ask(
        &project,
        &server,
        "local/m",
        &["run", "@gone.png text.png large.png private.png", "--deny=Read(private.png)"],
    );

    let notices: Vec<_> =
        ran.exits(0).events("notice").iter().map(|it| it["message"].clone()).collect();
    let problems = [
        "gone.png does not exist",
        "text.png is not a PNG, JPEG, GIF or WebP image",
        "large.png is over the limit of 3.75 MB for an image",
        "private.png may not be read, by your permission rules",
    ];
    assert_eq!(notices, problems.map(|it| json!(format!("{it}, so it is not sent."))));
    assert_eq!(images_sent(&server), [0]);
}
