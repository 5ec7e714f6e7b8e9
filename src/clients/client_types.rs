//! Writes the protocol's types for the JavaScript and Python clients. The test fails if the files
//! are out of date, and `UPDATE_CLIENT_TYPES=1 cargo test client_types` writes them anew.

use std::fmt::Write;
use std::path::Path;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::error::ErrorKind;
use crate::protocol::schemas;

const NOTE: &str =
    "Generated from the Rust types by `UPDATE_CLIENT_TYPES=1 cargo test client_types`.";

struct Protocol {
    /// Each one's name, params and result.
    methods: Vec<(&'static str, Value, Value)>,
    /// The types that only requests have.
    params: Map<String, Value>,
    results: Map<String, Value>,
}

impl Protocol {
    fn read() -> Self {
        let mut params = SchemaSettings::default().for_deserialize().into_generator();
        let mut results = SchemaSettings::default().for_serialize().into_generator();
        results.subschema_for::<ErrorKind>();
        let methods = schemas(&mut params, &mut results).into_iter();
        let methods = methods
            .map(|(name, params, result)| (name, params.into(), result.into()))
            .collect();
        let results = results.take_definitions(true);
        let mut params = params.take_definitions(true);
        params.retain(|name, _| !results.contains_key(name));
        Self {
            methods,
            params,
            results,
        }
    }
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

fn fields(object: &Value) -> Vec<Field<'_>> {
    let required = object["required"].as_array().cloned().unwrap_or_default();
    let properties = object["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, schema)| Field {
            name,
            schema,
            is_required: required.contains(&json!(name)),
        })
        .collect()
}

/// The first paragraph of the rustdoc, on one line and without its links.
fn description(schema: &Value) -> Option<String> {
    let paragraph = schema["description"].as_str()?.split("\n\n").next()?;
    let mut pieces = paragraph.split("](");
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        text += piece.split_once(')')?.1;
    }
    Some(text.replace(['[', ']'], "").replace('\n', " "))
}

/// The simple schemas that a schema allows.
fn alternatives(schema: &Value) -> Vec<Value> {
    let list = |key| schema[key].as_array();
    if let Some(choices) = list("anyOf").or(list("oneOf")) {
        choices.iter().flat_map(alternatives).collect()
    } else if let Some(words) = list("enum") {
        words.iter().map(|word| json!({"const": word})).collect()
    } else if let Some(types) = list("type") {
        types
            .iter()
            .map(|one| json!({"type": one, "items": schema["items"]}))
            .collect()
    } else {
        vec![schema.clone()]
    }
}

fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn typescript_type(schema: &Value) -> String {
    let simple = |schema: &Value| match (reference(schema), schema["type"].as_str()) {
        (Some(name), _) => name.into(),
        _ if !schema["const"].is_null() => schema["const"].to_string(),
        (_, Some("integer" | "number")) => "number".into(),
        (_, Some("array")) => format!("{}[]", typescript_type(&schema["items"])),
        (_, Some("object")) => {
            let fields: Vec<_> = fields(schema).iter().map(typescript_field).collect();
            format!("{{ {} }}", fields.join(" "))
        }
        (_, Some(other)) => other.to_owned(),
        (_, None) => "unknown".into(),
    };
    let types: Vec<_> = alternatives(schema).iter().map(simple).collect();
    types.join(" | ")
}

fn typescript_field(field: &Field) -> String {
    let mark = if field.is_required { "" } else { "?" };
    format!("{}{mark}: {};", field.name, typescript_type(field.schema))
}

fn typescript(protocol: &Protocol) -> Result<String, std::fmt::Error> {
    let comment = |indent: &str, schema| {
        description(schema).map_or(String::new(), |text| format!("{indent}/** {text} */\n"))
    };
    let mut out = format!("// {NOTE}\n\nexport interface Methods {{\n");
    for (name, params, result) in &protocol.methods {
        let (params, result) = (typescript_type(params), typescript_type(result));
        writeln!(out, "  {name:?}: {{ params: {params}; result: {result} }};")?;
    }
    out += "}\n";
    for (name, schema) in protocol.params.iter().chain(&protocol.results) {
        write!(out, "\n{}", comment("", schema))?;
        if schema["type"] != "object" {
            writeln!(out, "export type {name} = {};", typescript_type(schema))?;
            continue;
        }
        writeln!(out, "export interface {name} {{")?;
        for field in fields(schema) {
            writeln!(
                out,
                "{}  {}",
                comment("  ", field.schema),
                typescript_field(&field)
            )?;
        }
        out += "}\n";
    }
    Ok(out)
}

fn python_type(schema: &Value) -> String {
    let (words, others): (Vec<_>, Vec<_>) = alternatives(schema)
        .into_iter()
        .partition(|one| !one["const"].is_null());
    let words: Vec<_> = words.iter().map(|word| word["const"].to_string()).collect();
    let simple = |schema: &Value| match (reference(schema), schema["type"].as_str()) {
        (Some(name), _) => name.to_owned(),
        (_, Some("array")) => format!("list[{}]", python_type(&schema["items"])),
        (_, Some("object")) => "dict[str, Any]".into(),
        (_, Some("integer")) => "int".into(),
        (_, Some("string")) => "str".into(),
        (_, Some("boolean")) => "bool".into(),
        (_, Some("null")) => "None".into(),
        _ => "Any".into(),
    };
    let mut types =
        Vec::from_iter((!words.is_empty()).then(|| format!("Literal[{}]", words.join(", "))));
    types.extend(others.iter().map(simple));
    types.dedup();
    types.join(" | ")
}

fn python_name(camel_case: &str) -> String {
    let mut name = String::new();
    for letter in camel_case.chars() {
        name.extend(letter.is_uppercase().then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    if name == "from" { name + "_" } else { name }
}

/// A request's optional params are a `TypedDict`, for keyword arguments. A result is a dataclass.
fn python(protocol: &Protocol) -> Result<String, std::fmt::Error> {
    let docstring = |schema| {
        description(schema).map_or(String::new(), |text| format!("    \"\"\"{text} \"\"\"\n"))
    };
    let mut out = format!(
        "\"\"\"{NOTE}\"\"\"\n\nfrom __future__ import annotations\n\n\
         from dataclasses import dataclass, field\nfrom typing import Any, Literal, TypeAlias, TypedDict\n"
    );
    let mut aliases = String::from("\n\n");
    for (name, schema) in protocol.params.iter().chain(&protocol.results) {
        if schema["type"] != "object" {
            writeln!(aliases, "{name}: TypeAlias = {}", python_type(schema))?;
        } else if protocol.params.contains_key(name) {
            write!(
                out,
                "\n\nclass {name}(TypedDict, total=False):\n{}\n",
                docstring(schema)
            )?;
            // The client takes the required ones, and a call's tool, by their position.
            let is_keyword = |field: &&Field| !field.is_required && field.name != "tool";
            for field in fields(schema).iter().filter(is_keyword) {
                writeln!(
                    out,
                    "    {}: {}",
                    python_name(field.name),
                    python_type(field.schema)
                )?;
            }
        } else {
            write!(
                out,
                "\n\n@dataclass(frozen=True, kw_only=True)\nclass {name}:\n{}\n",
                docstring(schema)
            )?;
            for field in fields(schema) {
                let kind = python_type(field.schema);
                let default = match field.schema["type"].as_str() {
                    _ if field.is_required => "",
                    Some("array") => " = field(default_factory=list)",
                    Some("boolean") => " = False",
                    _ => " = None",
                };
                write!(
                    out,
                    "    {}: {kind}{default}\n{}",
                    python_name(field.name),
                    docstring(field.schema)
                )?;
            }
        }
    }
    Ok((out + &aliases)
        .replace(". \"\"\"", ".\"\"\"")
        .replace("\n\n\n\n", "\n\n\n"))
}

#[test]
fn the_clients_have_the_current_types() {
    let protocol = Protocol::read();
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/clients");
    for (name, text) in [
        ("js/protocol.d.mts", typescript(&protocol).unwrap()),
        ("python/turnback/protocol.py", python(&protocol).unwrap()),
    ] {
        if std::env::var_os("UPDATE_CLIENT_TYPES").is_some() {
            std::fs::write(clients.join(name), &text).unwrap();
        }
        let stored = std::fs::read_to_string(clients.join(name)).unwrap();
        assert!(
            stored.lines().eq(text.lines()),
            "{name} is out of date. {NOTE}"
        );
    }
}
