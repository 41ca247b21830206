//! Credentials travel in clear only to this machine, or when asked.

use crate::support::story::Story;

/// No name under `.invalid` resolves, and kernlake refuses before it would ask.
const ELSEWHERE: &str = "http://store.invalid";

#[test]
fn a_plain_endpoint_is_refused_unless_it_is_loopback_or_allowed() {
    let mut story = Story::new();
    story.set_variable("AWS_ACCESS_KEY_ID", "testkey");
    story.set_variable("AWS_SECRET_ACCESS_KEY", "testsecret");
    story.set_variable("AWS_ENDPOINT_URL", ELSEWHERE);
    story
        .call(1, "log --dataset s3://lake")
        .remarks("AWS_ALLOW_HTTP=true");
    story.set_variable("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    story
        .call(1, "log --dataset s3://lake")
        .remarks("cannot list");
    story.set_variable("AWS_ALLOW_HTTP", "false");
    story
        .call(1, "log --dataset s3://lake")
        .remarks("AWS_ALLOW_HTTP=true");

    story.set_variable("AZURE_STORAGE_ACCOUNT_KEY", "dGVzdA==");
    story.set_variable("AZURE_STORAGE_ENDPOINT", ELSEWHERE);
    story
        .call(1, "log --dataset az://lake")
        .remarks("AZURE_ALLOW_HTTP=true");

    story.set_variable("GITHUB_TOKEN", "testtoken");
    story.set_variable("GITHUB_API_URL", ELSEWHERE);
    story
        .call(2, "run --source github:o/r")
        .remarks("KERNLAKE_ALLOW_HTTP=true");
}
