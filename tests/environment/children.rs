//! Child processes, for tests that need a process to themselves.

use std::process::{Child, Command, Stdio};
use std::{env, thread};

use super::devices;

/// Runs the calling test again in other processes, where it runs only its `body`.
pub struct Children {
    test: String,
}

impl Children {
    /// `None` in a child, once `body` has run there.
    pub fn running(body: impl FnOnce()) -> Option<Self> {
        if env::var_os("NDEXPR_TEST_PARENT").is_some() {
            body();
            return None;
        }
        // The harness names each test's thread after it.
        Some(Self { test: thread::current().name().unwrap().into() })
    }

    pub fn command(&self) -> Command {
        // An emulator does not follow a program into its children.
        let mut words = env::var_os("NDEXPR_TEST_EMULATOR")
            .into_iter()
            .chain([env::current_exe().unwrap().into()]);
        let mut command = super::command(words.next().unwrap());
        command.args(words);
        command.args([
            &self.test,
            "--exact",
            "--include-ignored",
            "--nocapture",
            "--test-threads=1",
        ]);
        command.env("NDEXPR_TEST_PARENT", format!("{:?}", devices()));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

/// Everything that the child printed, once it has passed.
#[track_caller]
pub fn passed(child: std::io::Result<Child>) -> String {
    let output = child.unwrap().wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{}\n{text}", output.status);
    text
}

/// For tests that set a memory limit or count allocations, which all threads share.
#[track_caller]
pub fn alone(body: impl FnOnce()) {
    if let Some(children) = Children::running(body) {
        println!("{}", passed(children.command().spawn()));
    }
}
