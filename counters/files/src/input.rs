//! rocprofv3's `-i FILE`: lines of `pmc:`, or a list of `jobs` in YAML or JSON.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use counters::{Job, Request, excerpt};
use serde_json::Value;

use crate::{read_text, yaml};

/// The keys that choose what is measured. A near miss of one is a mistake, not a key to pass over.
const KEYS: [&str; 6] = [
    "pmc",
    "pmc_groups",
    "pmc_group_interval",
    "kernel_include_regex",
    "kernel_exclude_regex",
    "kernel_iteration_range",
];

/// The first rocprof's filters, which AMD's files also have in the plural.
const OLD_FILTERS: [&str; 3] = ["range", "gpu", "kernel"];

/// What a file asks for.
#[derive(Debug, Default, PartialEq)]
pub struct Input {
    pub request: Request,
    /// The keys like `hsa_trace` that some job sets to true.
    pub traces: BTreeSet<String>,
    /// Keys that mean nothing here, such as `output_format`.
    pub ignored: BTreeSet<String>,
}

/// Reads a file of at most 1 MiB. Its contents tell its form, whatever it is called.
pub fn read_input(path: &Path) -> Result<Input> {
    read_text(path, 1).and_then(|text| parse(&text)).with_context(|| format!("cannot use {}", path.display()))
}

fn parse(text: &str) -> Result<Input> {
    let mut input = Input::default();
    // Comment lines as editors of JSON write them.
    let uncommented = text.lines().map(|line| if line.trim_start().starts_with("//") { "" } else { line });
    let text = &Vec::from_iter(uncommented).join("\n");
    let lines = || text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let first = lines().find(|line| !line.is_empty()).unwrap_or_default();
    if first.starts_with(['{', '[']) {
        // YAML's flow style is JSON with comments and trailing commas, and it notices a repeated key.
        let documents = yaml::parse(text).or_else(|error| match serde_json::from_str(text) {
            Ok(value) if error.is::<yaml_rust2::ScanError>() => Ok(vec![value]),
            Ok(_) => Err(error),
            Err(error) => Err(anyhow!("it is not JSON: {error}")),
        })?;
        documents.iter().try_for_each(|root| input.add_document(root))?;
    } else if lines().any(|line| line.starts_with(['-', '"']) || line.starts_with("jobs")) {
        yaml::parse(text)?.iter().try_for_each(|root| input.add_document(root))?;
    } else {
        for (index, line) in lines().enumerate().filter(|(_, line)| !line.is_empty()) {
            input.add_line(line).with_context(|| format!("line {}", index + 1))?;
        }
    }
    let is_empty = input.request.jobs.is_empty() && input.traces.is_empty();
    ensure!(!is_empty, "it asks for no counters and no traces; write a line like `pmc: SQ_WAVES`");
    Ok(input)
}

/// The scalars of a value, through any nesting of lists.
fn words(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect::<Result<Vec<_>>>()?.join(","),
        Value::Object(_) => bail!("expected a text or a list, not {}", excerpt(&value.to_string())),
        other => other.to_string(),
    })
}

/// rocprof-compute lists each channel of a counter, as `TCC_HIT[3]`. We measure their sum, once.
fn without_channels(list: &str) -> String {
    let mut seen = BTreeSet::new();
    let words = list.split(|c: char| c.is_whitespace() || ",;".contains(c)).map(|word| {
        let parts = word.strip_suffix(']').and_then(|word| word.split_once('['));
        parts
            .filter(|(name, at)| !name.is_empty() && at.parse::<u32>().is_ok())
            .map_or(word, |(name, _)| name)
    });
    Vec::from_iter(words.filter(|word| seen.insert(*word))).join(" ")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Input {
    /// A line about the keys that are passed over, so that none is lost without a word.
    pub fn note(&self) -> Option<String> {
        let keys = Vec::from_iter(self.ignored.iter().chain(&self.traces).take(8).map(|key| excerpt(key)));
        let has_old_filter = self.ignored.iter().any(|key| OLD_FILTERS.contains(&key.trim_end_matches('s')));
        let remedy = "; to filter, use --kernel-iteration-range, --kernel-include-regex or NAME:device=N";
        let remedy = if has_old_filter { remedy } else { "" };
        (!keys.is_empty())
            .then(|| format!("these keys of the input file have no effect here: {}{remedy}", keys.join(", ")))
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let (key, rest) = line.split_once(':').unwrap_or((line, ""));
        let (word, key) = (key.trim(), key.trim().to_ascii_lowercase());
        if key == "pmc" {
            return self.add_counters(&without_channels(rest).replace(['[', ']'], " "), &Job::default());
        }
        // rocprofv3 passes over every other line, but these would lose counters.
        let is_misspelt = key.contains("pmc") || strsim::damerau_levenshtein(&key, "pmc") < 2;
        let is_key = line.contains(':') && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let is_counter = rest.starts_with("device=") || word.contains('_') && word != key;
        ensure!(
            OLD_FILTERS.contains(&key.trim_end_matches('s')) || is_key && !is_misspelt && !is_counter,
            "{} does not start with `pmc:`",
            excerpt(line)
        );
        self.ignored.extend((!rest.trim().is_empty()).then_some(key));
        Ok(())
    }

    fn add_counters(&mut self, list: &str, template: &Job) -> Result<()> {
        let mut job = template.clone();
        job.add(&without_channels(list)).map_err(Error::msg)?;
        self.request.jobs.extend((!job.is_empty()).then_some(job));
        Ok(())
    }

    fn add_document(&mut self, root: &Value) -> Result<()> {
        // The first rocprofv3 called them `metrics`.
        let list = if root.get("jobs").is_none() && root["metrics"].is_array() { "metrics" } else { "jobs" };
        if let Some(map) = root.as_object().filter(|map| map.contains_key(list)) {
            if let Some(key) = KEYS.iter().find(|&&key| map.contains_key(key)) {
                bail!("{key} stands outside `{list}`; indent it under a job");
            }
            self.ignored.extend(map.keys().filter(|&key| key != list).cloned());
        }
        for (index, job) in items(root.get(list).unwrap_or(root)).iter().enumerate() {
            self.add_job(job).with_context(|| format!("job {}", index + 1))?;
        }
        Ok(())
    }

    fn add_job(&mut self, job: &Value) -> Result<()> {
        let keys = job.as_object().context("expected keys and values, such as `pmc: [SQ_WAVES]`")?;
        let (mut template, mut lists) = (Job::default(), Vec::new());
        for (key, value) in keys {
            let key = key.trim().to_ascii_lowercase().replace('-', "_");
            let text = || words(value).with_context(|| excerpt(&key));
            match key.as_str() {
                "pmc" if !items(value).iter().any(Value::is_array) => lists.push(text()?),
                "pmc" | "pmc_groups" => {
                    lists.extend(items(value).iter().map(words).collect::<Result<Vec<_>>>()?)
                }
                "pmc_group_interval" => {
                    let interval = text()?.parse().ok().filter(|&interval| interval > 0);
                    self.request.group_interval = Some(interval.context("pmc_group_interval counts from 1")?);
                }
                "kernel_include_regex" | "kernel_exclude_regex" if value.is_array() => {
                    bail!("{key} is one pattern, not a list; put it in quotes, with | between choices")
                }
                _ if KEYS.contains(&key.as_str()) => {
                    template.filter.set(&key, &text()?).map_err(Error::msg)?;
                }
                _ if key.ends_with("_trace") => match text()?.to_ascii_lowercase().as_str() {
                    "true" | "yes" | "on" | "1" => drop(self.traces.insert(key)),
                    "false" | "no" | "off" | "0" | "" => {}
                    other => bail!("{} is true or false, not {}", excerpt(&key), excerpt(other)),
                },
                _ => match KEYS.iter().find(|known| strsim::normalized_levenshtein(known, &key) > 0.65) {
                    Some(known) => bail!("there is no key {}; did you mean {known}?", excerpt(&key)),
                    None => drop(self.ignored.insert(key)),
                },
            }
        }
        lists.iter().try_for_each(|list| self.add_counters(list, &template))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_request() {
        for text in [
            "# two passes\npmc: A B\n\npmc: C # last",
            "  PMC : A,\tB, \npmc:C\nrange:\ngpu:",
            "jobs:\n  - pmc: [A, B]\n  - pmc:\n    - C\n",
            "---\njobs:\n- pmc: A B\n---\njobs:\n- {pmc: C, kernel_exclude_regex: ''}",
            "pmc: A B \n\npmc: C\n\nrange: \ngpu: \nkernels: ",
            "title: two passes\npmc: A[0] B[0] A[1] B[1]\npmc: [C]",
            "metrics:\n  - pmc: ['A[0]', 'A[15]', B]\n  - pmc: [C]",
            "jobs:\n  - pmc_groups: [[A, B], [C]]",
            "{\n\t\"jobs\": [{\"pmc\": [\"A\", \"B\"]},\t{\"pmc\":\t[\"C\"], \"kernel_include_regex\": null}]}",
            r#"[{"pmc": ["A", "B",]}, {"pmc": "C"},]"#,
            "// two passes\n[{\"pmc\": \"A B\"},\n  // last: C\n{\"pmc\": \"C\"}]",
        ] {
            assert_eq!(parse(text).unwrap().request.to_string(), "pmc: A B\npmc: C\n", "{text}");
        }
    }

    #[test]
    fn filters_and_traces_are_kept_and_other_keys_named() {
        let text = "jobs:\n- &a {pmc: A, kernel_iteration_range: ['[1-2]', [5], 7], hsa_trace: yes}\n\
                    - {<<: *a, pmc: B, output_format: [csv], kernel_trace: false}";
        let input = parse(text).unwrap();
        let range = "kernel_iteration_range: 1-2,5,7\n";
        assert_eq!(input.request.to_string(), format!("pmc: A\n{range}pmc: B\n{range}"));
        assert_eq!(
            (input.traces, input.ignored),
            (["hsa_trace".into()].into(), ["output_format".into()].into())
        );
    }

    #[test]
    fn the_first_rocprofs_filters_are_not_lost_in_silence() {
        let note = parse("pmc: A\nrange: 0 : 0\ngpu:\nkernel: add").unwrap().note().unwrap();
        assert!(note.contains(r#"here: "kernel", "range"; to filter"#), "{note}");
        let note = parse("pmc: A\nkernels: add\nrnage: 1").unwrap().note().unwrap();
        assert!(note.contains(r#"here: "kernels", "rnage"; to filter"#), "{note}");
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let bomb = (1..12).fold("jobs:\n- &a0 [x, x]\n".to_owned(), |text, n| {
            format!("{text}- &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
        });
        for (text, expected) in [
            ("", "no counters"),
            ("pmc: A\nB C", "line 2: \"B C\" does not start"),
            ("pmc: A\npcm: B", "line 2: \"pcm: B\" does not start"),
            ("pmc: A\npmc_2: B", "line 2"),
            ("pmc: A\nB:device=1", "line 2"),
            ("pmc: A[x]y-", "is not a counter"),
            ("jobs:\n- pmc: A\n  pmc: B", "twice"),
            ("jobs:\n- pmc: A\nkernel_include_regex: x", "outside `jobs`"),
            ("jobs:\n- pmc: A\n- kernel_include: x", "job 2: there is no key"),
            ("jobs:\n- {pmc: A, kernel_include_regex: '('}", "not a regular expression"),
            ("{\"jobs\": [\n", "not JSON"),
            (&format!("jobs:\n{}x", "- ".repeat(99)), "nested"),
            (&bomb, "aliases"),
        ] {
            let message = format!("{:#}", parse(text).unwrap_err());
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
