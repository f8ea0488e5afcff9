//! One case: files, shell commands, and what the commands must print.
//!
//! | line | meaning |
//! | --- | --- |
//! | `## name` | Starts a case. Plain lines after it are the file `a.test`. |
//! | `--- path` | Plain lines after it are this file. |
//! | `$ command` | Runs in `sh`, in the folder `suite`. With none, `lit -a a.test` runs. |
//! | `? 1` | The command's exit status, which is otherwise 0. |
//! | `> text` | The output holds this after what the last `>` matched. |
//! | `= text` | The same, where the text is a whole line of a command's output in a log. |
//! | `! text` | The output holds this nowhere. |
//!
//! Output is stdout and stderr together, with `ROOT` for the folder that holds `suite`. The shell
//! function `gone FILE` waits until the process whose id is in the file has ended.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::{Completion, Failed};

const PRELUDE: &str = r#"exec 2>&1
gone() {
    test -s "$1" || return
    for _ in $(seq 600); do
        case $(ps -o stat= -p "$(cat "$1")") in "" | Z*) return ;; esac
        sleep 0.1
    done
    return 1
}
"#;

#[derive(Default)]
pub struct Case {
    pub name: String,
    files: Vec<(String, String)>,
    /// The first is the default command, which runs only if it has expectations.
    steps: Vec<Step>,
}

#[derive(Default)]
struct Step {
    command: String,
    status: i32,
    wanted: Vec<String>,
    forbidden: Vec<String>,
}

pub fn parse(text: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("## ") {
            cases.push(Case::new(name));
        } else if let Some(case) = cases.last_mut() {
            case.add(line);
        }
    }
    cases
}

impl Case {
    fn new(name: &str) -> Self {
        let mut case = Self { name: name.to_owned(), ..Self::default() };
        case.add("--- a.test");
        case.add("$ lit -a a.test");
        case
    }

    fn add(&mut self, line: &str) {
        let (mark, text) = line.split_once(' ').unwrap_or_default();
        match (mark, text.to_owned(), self.steps.last_mut()) {
            ("---", path, _) => self.files.push((path, String::new())),
            ("$", command, _) => self.steps.push(Step { command, ..Step::default() }),
            ("?", status, Some(step)) => step.status = status.parse().unwrap(),
            (">", text, Some(step)) => step.wanted.push(text),
            ("=", text, Some(step)) => step.wanted.push(format!("# | {text}\n")),
            ("!", text, Some(step)) => step.forbidden.push(text),
            _ if line.is_empty() => {}
            _ => self.files.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }

    pub fn run(&self) -> Result<Completion, Failed> {
        let scratch = tempfile::tempdir()?;
        let root = scratch.path().canonicalize()?;
        self.set_up(&root)?;
        let steps = &self.steps[usize::from(self.steps[0].wanted.is_empty())..];
        assert!(steps.iter().any(|step| !step.wanted.is_empty()), "the case expects nothing");
        for step in steps {
            let (status, output) = step.run(&root)?;
            let lacks_python = ["has no lit package", "cannot start Python"].iter().any(|it| output.contains(it));
            if lacks_python && !step.command.contains("LIT_PYTHON") {
                return Ok(Completion::ignored_with("skipped: Python's lit package is not installed"));
            }
            step.check(status, &output).map_err(|fault| format!("$ {}\n{output}\n{fault}", step.command))?;
        }
        Ok(Completion::Completed)
    }

    fn set_up(&self, root: &Path) -> std::io::Result<()> {
        for folder in ["bin", "suite", "tmp"] {
            std::fs::create_dir(root.join(folder))?;
        }
        for name in crate::program::tool_names() {
            symlink(std::env::current_exe()?, root.join("bin").join(name))?;
        }
        for (path, text) in self.files.iter().filter(|(_, text)| !text.is_empty()) {
            let path = root.join("suite").join(path);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(path, text)?;
        }
        Ok(())
    }
}

impl Step {
    fn run(&self, root: &Path) -> Result<(i32, String), Failed> {
        let for_python = std::env::vars().filter(|(name, _)| ["HOME", "PYTHONPATH", "LIT_PYTHON"].contains(&&**name));
        let output = Command::new("sh")
            .args(["-c", &format!("{PRELUDE}{}", self.command)])
            .current_dir(root.join("suite"))
            .env_clear()
            .envs(for_python)
            .env("CASE", "1")
            .env("PATH", format!("{}/bin:{}", root.display(), std::env::var("PATH")?))
            .env("TMPDIR", root.join("tmp"))
            .stdin(Stdio::null())
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout).replace(&*root.to_string_lossy(), "ROOT");
        Ok((output.status.code().unwrap_or(-1), text))
    }

    fn check(&self, status: i32, output: &str) -> Result<(), String> {
        if status != self.status {
            return Err(format!("the status is {status}, not {}", self.status));
        }
        let mut rest = output;
        for text in &self.wanted {
            rest = rest.split_once(text).ok_or(format!("missing or out of order: {text}"))?.1;
        }
        let found = self.forbidden.iter().find(|text| output.contains(*text));
        found.map_or(Ok(()), |text| Err(format!("forbidden: {text}")))
    }
}
