//! Prints the outcome of a run: as JSON, or as a human-readable plan that lists each changed field and the reason.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io;

use console::{Style, style};
use serde_json::Value;

use super::args::{ApplyArgs, RunMode};
use super::document::{DocumentSource, HOST_LABEL};
use super::entry_state::{ChangedFile, EntryResponse, EntryState};
use super::hooks::Hook;
use super::managed_file::ContentChange;
use super::report::{Report, build_aborted_report};
use crate::cli::{
    client::Problem,
    terminal::{self, escape_text, flatten_json, format_value},
};
use crate::spec::{Action, Change};

const MAX_PRINTED_ERRORS: usize = 50;
/// Fields whose values are too long to print in a plan.
const HIDDEN_FIELDS: [&str; 4] = ["public_key", "csr", "certificate", "jwks.keys"];

pub fn print_outcome(args: &ApplyArgs, outcome: &Result<Report, Problem>, source: &DocumentSource) -> io::Result<()> {
    match outcome {
        Ok(report) if args.json => {
            print_failures(report);
            terminal::print_json(report)
        }
        Ok(report) => {
            terminal::print_stdout(&render_report(report))?;
            print_failures(report);
            Ok(())
        }
        Err(problem) => {
            terminal::print_stderr(&render_aborted_run(problem, &source.display_name()));
            if args.json { terminal::print_json(&build_aborted_report(problem, args.mode())) } else { Ok(()) }
        }
    }
}

fn print_failures(report: &Report) {
    let entry_lines = render_grouped_messages(report, |state| state.error.as_ref().map(Problem::to_string));
    let hook_lines = report.hooks.iter().filter_map(|hook| {
        let error = escape_text(hook.error.as_ref()?);
        Some(format!("on_change `{}`: {error}. The next run retries it", render_command(hook)))
    });
    for line in entry_lines.into_iter().chain(hook_lines) {
        terminal::print_stderr(&format!("{} {line}", render_error_prefix()));
    }
}

fn render_report(report: &Report) -> String {
    let changed_states = report.states.iter().filter(|state| state.has_changes());
    let mut blocks: Vec<Vec<String>> = changed_states.map(|state| render_entry(state, report.mode)).collect();
    blocks.push(report.hooks.iter().map(|hook| render_hook(hook, report.mode)).collect());
    blocks.push(render_warnings(report));
    blocks.push(vec![render_summary(report)]);
    blocks.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// Prefixes each field error with `file:line:`, the format that editors turn into a link.
fn render_aborted_run(problem: &Problem, file_name: &str) -> String {
    if problem.errors.is_empty() {
        return format!("{} {problem}", render_error_prefix());
    }
    let mut lines = vec![format!("{} nothing was applied", render_error_prefix())];
    lines.extend(problem.errors.iter().take(MAX_PRINTED_ERRORS).map(|error| {
        let line_suffix = error.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{} {error}", style(format!("{}{line_suffix}:", escape_text(file_name))).for_stderr().bold())
    }));
    if problem.errors.len() > MAX_PRINTED_ERRORS {
        lines.push(format!("and {} more", problem.errors.len() - MAX_PRINTED_ERRORS));
    }
    lines.join("\n")
}

fn render_entry(state: &EntryState, mode: RunMode) -> Vec<String> {
    let (symbol, color, planned_text, applied_text) = match state.action() {
        Some(Action::Created) => ("+", Style::new().green(), "will be created", "created"),
        Some(Action::Reissued) => ("~", Style::new().yellow(), "will be reissued", "reissued"),
        Some(Action::Updated) => ("~", Style::new().cyan(), "will be updated", "updated"),
        Some(Action::Unchanged) => {
            ("~", Style::new().cyan(), "is current; files will be updated", "is current; files updated")
        }
        None => ("!", Style::new().red(), "would fail", "failed"),
    };
    let reasons = state.response.iter().flat_map(|response| &response.reasons);
    let reasons: Vec<String> = reasons.map(|reason| render_reason(reason)).collect();
    let mut lines = vec![format!(
        "{} {} {} {}{}{}",
        color.apply_to(symbol),
        state.entry.kind.display_name(),
        style(&state.entry.name).bold(),
        color.apply_to(if mode.is_dry_run() { planned_text } else { applied_text }),
        if reasons.is_empty() { "" } else { ": " },
        reasons.join(", ")
    )];
    let detail_lines = state.response.iter().flat_map(|response| render_details(state, response, mode));
    lines.extend(detail_lines.chain(state.changed_files().map(render_file)).map(|line| format!("    {line}")));
    lines
}

fn render_details(state: &EntryState, response: &EntryResponse, mode: RunMode) -> Vec<String> {
    let mut lines: Vec<String> = response.diff.iter().flat_map(render_field_change).collect();
    if response.action == Action::Created {
        let flatten =
            |key, prefix| state.entry.body.get(key).map(|value| flatten_json(prefix, value)).unwrap_or_default();
        let fields = flatten("spec", "").into_iter().chain(flatten("labels", "labels"));
        let visible =
            fields.filter(|field| !HIDDEN_FIELDS.contains(&&*field.path) && !field.path.ends_with(HOST_LABEL));
        lines.extend(visible.map(|field| format!("{}: {}", field.path, format_value(field.value))));
    }
    if let Some(not_after) = response.get_status_str("/not_after")
        && response.is_new_certificate()
        && mode == RunMode::Apply
    {
        lines.push(style(format!("valid until {}", escape_text(not_after))).dim().to_string());
    }
    lines
}

/// For an array, lists only the removed and added items.
fn render_field_change(change: &Change) -> Vec<String> {
    if let (Value::Array(before), Value::Array(after)) = (&change.before, &change.after) {
        let [before, after]: [BTreeSet<String>; 2] =
            [before, after].map(|items| items.iter().map(format_value).collect());
        if before != after {
            let removed = before.difference(&after).map(|item| style(format!("  - {item}")).red().to_string());
            let added = after.difference(&before).map(|item| style(format!("  + {item}")).green().to_string());
            return [format!("{}:", escape_text(&change.field))].into_iter().chain(removed).chain(added).collect();
        }
    }
    vec![format!("{}: {}", escape_text(&change.field), render_transition(change))]
}

fn render_transition(change: &Change) -> String {
    let render_value = |value: &Value| match format_value(value) {
        _ if value.is_null() => "(none)".into(),
        text if text.is_empty() => "\"\"".into(),
        text => text,
    };
    format!("{} -> {}", style(render_value(&change.before)).red(), style(render_value(&change.after)).green())
}

fn render_file(ChangedFile { file, change }: ChangedFile<'_>) -> String {
    let content = match change.content {
        ContentChange::Replaced => Some("new content".to_owned()),
        ContentChange::Unknown => Some("content may change".to_owned()),
        ContentChange::Created | ContentChange::Unchanged => None,
    };
    let is_created = change.content == ContentChange::Created;
    let attributes = change.diff.iter().map(|attribute| {
        let value = if is_created { format_value(&attribute.after) } else { render_transition(attribute) };
        format!("{} {value}", attribute.field)
    });
    let symbol = if is_created { style("+").green() } else { style("~").yellow() };
    let details = content.into_iter().chain(attributes).collect::<Vec<_>>().join(", ");
    format!("{symbol} {} {} ({details})", file.role, escape_text(&file.target.to_string()))
}

fn render_reason(reason: &str) -> String {
    match reason {
        "spec_changed" => "its spec changed".into(),
        "issuer_changed" => "its issuer changed".into(),
        "renewal_due" => "it is due for renewal".into(),
        "expired" => "it has expired".into(),
        other => escape_text(other),
    }
}

fn render_hook(hook: &Hook, mode: RunMode) -> String {
    let outcome = match hook.error {
        _ if mode.is_dry_run() => style("will run").cyan(),
        None => style("ran").green(),
        Some(_) => style("failed").red(),
    };
    let suffix = if hook.retried { ": pending from an earlier run" } else { "" };
    format!("> {} {outcome}{suffix}", style(render_command(hook)).bold())
}

fn render_command(hook: &Hook) -> String {
    let quote = |argument: &String| {
        if argument.is_empty() || argument.contains(' ') { format!("{argument:?}") } else { escape_text(argument) }
    };
    hook.command.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn render_warnings(report: &Report) -> Vec<String> {
    let lines = render_grouped_messages(report, |state| {
        let warnings = state.response.as_ref().and_then(|response| response.status.get("warnings")?.as_array());
        warnings.into_iter().flatten().map(format_value)
    });
    lines.into_iter().map(|line| format!("{} {line}", style("warning:").yellow().bold())).collect()
}

/// Renders one line for each distinct message, which names the first entry that has it and counts the others.
fn render_grouped_messages<'a, Messages: IntoIterator<Item = String>>(
    report: &'a Report,
    get_messages: impl Fn(&'a EntryState) -> Messages,
) -> Vec<String> {
    let mut states_by_message: BTreeMap<String, Vec<&EntryState>> = BTreeMap::new();
    for state in &report.states {
        get_messages(state).into_iter().for_each(|message| states_by_message.entry(message).or_default().push(state));
    }
    let lines = states_by_message.iter().filter_map(|(message, states)| {
        let (first, others) = states.split_first()?;
        let suffix = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        Some(format!("{} {}{suffix}: {message}", first.entry.kind.display_name(), first.entry.name))
    });
    lines.collect()
}

fn render_summary(report: &Report) -> String {
    let count_entries = |action| report.states.iter().filter(|state| state.action() == Some(action)).count();
    let changed_paths: BTreeSet<_> =
        report.states.iter().flat_map(EntryState::changed_files).map(|changed| changed.file.target.path()).collect();
    let file_noun = if changed_paths.len() == 1 { "file" } else { "files" };
    let select_label = |planned, applied| if report.mode.is_dry_run() { planned } else { applied };
    let counts = [
        (count_entries(Action::Created), select_label("to create", "created")),
        (count_entries(Action::Reissued), select_label("to reissue", "reissued")),
        (count_entries(Action::Updated), select_label("to update", "updated")),
        (count_entries(Action::Unchanged), "unchanged"),
        (changed_paths.len(), &format!("{file_noun} {}", select_label("to change", "changed"))),
        (report.failure_count(), select_label("would fail", "failed")),
    ];
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}")).collect();
    let title = match (report.failure_count(), report.has_changes()) {
        (0, false) => style("No changes:").green(),
        _ if report.mode.is_dry_run() => style("Plan:"),
        (0, true) => style("Applied:").green(),
        _ => style("Incomplete:").red(),
    };
    let details = if parts.is_empty() { "the document has no entries".into() } else { parts.join(", ") };
    format!("{} {details}.", title.bold())
}

fn render_error_prefix() -> impl Display {
    style("error:").for_stderr().red().bold()
}
