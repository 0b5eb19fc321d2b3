//! Expands the `$NAME` and `$NAME{a, b}` macros of a template.

use std::cell::Cell;

use crate::error::{Error, Result, error};

/// The lines for a macro, or `None` if there is no such macro with its arguments.
pub type Filled = Option<Vec<String>>;

type Fill<'a> = dyn Fn(&str, &[&str]) -> Filled + 'a;

#[derive(Clone, Copy)]
pub struct Template {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        $crate::codegen::template::Template {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $name)),
        }
    };
}
pub(super) use template;

impl Template {
    /// Replaces each macro by the lines that `fill` gives for its name and arguments, indented as
    /// the macro was. `fill` returns `None` for a macro that it doesn't know.
    pub fn expand(&self, fill: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
        expand_text(self.name, self.text, &fill)
    }
}

/// Lets a macro stand for another template. An error in the inner template is kept until `finish`
/// returns it.
#[derive(Default)]
pub struct Nest(Cell<Option<Error>>);

impl Nest {
    pub fn lines(&self, inner: Result<String>) -> Vec<String> {
        let text = inner.map_err(|error| self.0.set(Some(error))).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// Expands a template within another. Each pair in `words` gives a macro's name and its text.
    pub fn expand(
        &self,
        template: Template,
        words: &[(&str, &str)],
        fill: &Fill<'_>,
    ) -> Vec<String> {
        self.lines(template.expand(|name, arguments| {
            let word = words.iter().find(|(known, _)| *known == name);
            word.map(|&(_, word)| vec![word.into()]).or_else(|| fill(name, arguments))
        }))
    }

    pub fn finish(&self, outer: Result<String>) -> Result<String> {
        self.0.take().map_or(outer, Err)
    }
}

fn expand_text(name: &str, text: &str, fill: &Fill<'_>) -> Result<String> {
    let mut result = String::new();
    for (index, line) in text.lines().enumerate() {
        let expanded = expand_line(line, fill)
            .map_err(|problem| error!(Compile, "template {name}, line {}: {problem}", index + 1))?;
        let has_vanished = expanded.trim().is_empty() && !line.trim().is_empty();
        if !has_vanished {
            result += &expanded;
            result.push('\n');
        }
    }
    Ok(result)
}

fn expand_line(line: &str, fill: &Fill<'_>) -> Result<String, String> {
    let line_break = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
    let mut expanded = String::new();
    let mut rest = line;
    while let Some((before, call)) = rest.split_once('$') {
        let end = call.find(|c: char| !c.is_ascii_uppercase() && c != '_').unwrap_or(call.len());
        let name = &call[..end];
        rest = &call[end..];
        let mut arguments = Vec::new();
        if let Some(list) = rest.strip_prefix('{') {
            let (list, after) = list.split_once('}').ok_or(format!("${name} lacks its `}}`"))?;
            arguments.extend(list.split(',').map(str::trim));
            rest = after;
        }
        let lines = fill(name, &arguments)
            .ok_or_else(|| format!("nothing fills ${name} with arguments {arguments:?}"))?;
        expanded += before;
        expanded += &lines.join(&line_break);
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::mutants;

    fn expand(text: &'static str) -> Result<String> {
        Template { name: "test.h", text }.expand(|name, arguments| match name {
            "EACH" => Some(arguments.iter().map(|argument| format!("{argument};")).collect()),
            _ => None,
        })
    }

    #[test]
    fn lines_keep_the_indent_and_empty_macros_leave_none() {
        let text = expand("{\n  $EACH{a, $b} c\n\n  $EACH\n}").unwrap();
        assert_eq!(text, "{\n  a;\n  $b; c\n\n}\n");
    }

    #[test]
    fn any_text_expands_or_names_a_line() {
        let originals = [
            template!("elementwise/tiled.h").text,
            template!("reduce/iteration.h").text,
            "$A{b, c}$D",
        ];
        let mut expanded = 0;
        for text in mutants(&originals, 20_000) {
            let calls = Cell::new(0);
            let outcome = expand_text("test.h", &text, &|name, arguments| {
                calls.set(calls.get() + 1);
                (name.len() > 3).then(|| arguments.iter().map(|_| "line".into()).collect())
            });
            match outcome {
                Ok(result) => {
                    assert!(
                        !result.contains('$') && calls.get() <= text.matches('$').count(),
                        "{text}"
                    );
                    assert!(
                        calls.get() > 0 || result.lines().eq(text.lines()) || text.contains('\r'),
                        "{text}"
                    );
                    expanded += 1;
                }
                Err(error) => {
                    let message = error.to_string();
                    let (line, _) =
                        message["template test.h, line ".len()..].split_once(':').unwrap();
                    let line = text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
                    assert!(line.contains('$'), "{text}");
                }
            }
        }
        assert!(expanded > 0);
    }

    #[test]
    fn a_bad_macro_names_its_template_and_line() {
        assert_eq!(
            expand("\n$OTHER{x}").unwrap_err().to_string(),
            "template test.h, line 2: nothing fills $OTHER with arguments [\"x\"]"
        );
        assert_eq!(
            expand("$EACH{x").unwrap_err().to_string(),
            "template test.h, line 1: $EACH lacks its `}`"
        );
    }
}
