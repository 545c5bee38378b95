//! Reads the TOML file. An error names the file, the line and the key, and quotes no text, since any may be a secret.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::groups::{FileSettings, all_keys};
use super::key::{Arity, Key, SettingGroup};
use super::layer::{Layer, find, nearest};
use super::{folders, tables};
use crate::text::{encoding, shell};

const MAX_MIB: u64 = 4;
const TABLES: [&str; 2] = ["model", "tool"];

type TomlEntry<'a, 'i> = (&'a Spanned<DeString<'i>>, &'a Spanned<DeValue<'i>>);
/// Where in the text something is wrong, and what.
type Complaint = (Range<usize>, String);

pub(super) fn read(path: &Path) -> Result<Layer, String> {
    let text = std::fs::File::open(path).and_then(|file| encoding::read(file, MAX_MIB));
    let text = text.map_err(|cause| format!("{}: {cause}", path.display()))?;
    parse(&text).map_err(|cause| format!("{}, {cause}", path.display()))
}

pub(super) fn parse(text: &str) -> Result<Layer, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    document(&text).map_err(|(span, cause)| format!("line {}: {cause}", encoding::line_at(&text, span.start)))
}

fn document(text: &str) -> Result<Layer, Complaint> {
    let document = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let cause = encoding::paste_damage(text, span.start).unwrap_or(error.message());
        (span, format!("not valid TOML: {cause}"))
    })?;
    let document = document.get_ref();
    let is_table = |(key, value): &TomlEntry| TABLES.contains(&&**key.get_ref()) && value.get_ref().is_table();
    let top = entries(in_order(document).filter(|entry| !is_table(entry)), &top_keys(), None)?;
    let models = named_tables(document, "model", &tables::model_keys())?;
    Ok(Layer { models, tools: named_tables(document, "tool", &tables::tool_keys())?, ..top })
}

/// The keys above the tables. A file cannot name another.
fn top_keys() -> Vec<Key> {
    let of_file = FileSettings::keys();
    all_keys().into_iter().filter(|key| find(&of_file, &key.usage.name).is_none()).collect()
}

/// The tables of one `kind`, such as `[model."qwen*"]`.
fn named_tables(document: &DeTable, kind: &str, keys: &[Key]) -> Result<Vec<(String, Layer)>, Complaint> {
    let read = |(name, table): TomlEntry| {
        let (pattern, complaint) = (name.get_ref().to_string(), |cause: &dyn Display| (name.span(), cause.to_string()));
        let table = table.get_ref().as_table().ok_or_else(|| {
            complaint(&format_args!("`{pattern}` belongs in a table that names the {kind}, such as [{kind}.\"NAME\"]"))
        })?;
        globset::Glob::new(&pattern).map_err(|error| complaint(&error))?;
        Ok((pattern, entries(in_order(table), keys, Some(kind))?))
    };
    document.get(kind).and_then(|tables| tables.get_ref().as_table()).into_iter().flat_map(in_order).map(read).collect()
}

fn entries<'a, 'i: 'a>(
    entries: impl Iterator<Item = TomlEntry<'a, 'i>>,
    keys: &[Key],
    table: Option<&str>,
) -> Result<Layer, Complaint> {
    let (mut layer, mut seen) = (Layer::default(), HashSet::new());
    for (written, value) in entries {
        let (span, written, value) = (written.span(), written.get_ref(), value.get_ref());
        let name = written.to_ascii_lowercase().replace('_', "-");
        let texts = match find(keys, &name) {
            None => Err(format!("unknown key `{written}`; {}", hint(&name, value, keys, table))),
            Some(_) if !seen.insert(name.clone()) => Err(format!("`{name}` is set twice")),
            Some(key) => texts(value, key).map_err(|cause| format!("bad value for `{written}`: {cause}")),
        };
        let texts = texts.map_err(|cause| (span, cause))?;
        layer.values.extend((!texts.is_empty()).then_some((name, texts)));
    }
    Ok(layer)
}

fn in_order<'a, 'i>(table: &'a DeTable<'i>) -> impl Iterator<Item = TomlEntry<'a, 'i>> {
    let mut entries: Vec<TomlEntry> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries.into_iter()
}

fn hint(name: &str, value: &DeValue, keys: &[Key], table: Option<&str>) -> String {
    match table {
        None if TABLES.contains(&name) => format!("it needs a table with a name, such as [{name}.\"NAME\"]"),
        None if value.is_table() => {
            format!("the nearest table is `{}`, and other settings stand in none", nearest(name, TABLES))
        }
        Some(kind) if value.is_table() => format!("a name with a dot needs quotes, as in [{kind}.\"qwen2.5\"]"),
        Some(kind) if find(&top_keys(), name).is_some() => {
            format!("it cannot be set for one {kind}, and must stand above the first table")
        }
        _ => format!("the nearest is `{}`", nearest(name, keys.iter().map(|key| key.usage.name.as_str()))),
    }
}

fn texts(value: &DeValue, key: &Key) -> Result<Vec<OsString>, String> {
    match (value, key.usage.arity) {
        // `allow-tool = []` grants nothing, which is not the same as leaving the key out.
        (DeValue::Array(items), Arity::List) if items.is_empty() && key.parse("").is_ok() => Ok(vec![OsString::new()]),
        (DeValue::Array(items), Arity::List | Arity::Repeated | Arity::Count) => {
            items.iter().map(|item| text(item.get_ref(), key)).collect()
        }
        _ => Ok(vec![text(value, key)?]),
    }
}

fn text(value: &DeValue, key: &Key) -> Result<OsString, String> {
    let text: OsString = match value {
        DeValue::String(path) if key.usage.is_path => shell::with_home(path, folders::home().as_deref()).into(),
        DeValue::String(text) => text.to_string().into(),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).map_err(|error| error.to_string())?.to_string().into()
        }
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(on) if key.usage.arity == Arity::Switch => on.to_string().into(),
        _ => return Err(format!("it takes no {}", value.type_str())),
    };
    key.parse(&text).map(|()| text)
}
