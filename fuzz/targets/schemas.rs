//! Changing bytes seldom leaves JSON, so most mutations here change the tree.

#![no_main]

use std::sync::LazyLock;

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use serde_json::{Map, Value};

/// Values for each keyword.
static KEYWORDS: LazyLock<Map<String, Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../dictionaries/keywords.json")).unwrap());

fuzz_target!(|input: &[u8]| tooljig::fuzzing::schemas(input));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = Rng::with_seed(seed.into());
    let tree = serde_json::from_slice(&data[..size]).ok().filter(|_| rng.u8(..4) > 0);
    match tree.map(|tree| mutated(tree, &mut rng).to_string()).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn mutated(mut root: Value, rng: &mut Rng) -> Value {
    let donor = somewhere(&mut root, rng).clone();
    let (keyword, values) = KEYWORDS.iter().nth(rng.usize(..KEYWORDS.len())).unwrap();
    let value = rng.choice(values.as_array().unwrap()).unwrap().clone();
    match (somewhere(&mut root, rng), rng.u8(..8)) {
        (Value::Object(members), 0..5) => drop(members.insert(keyword.clone(), value)),
        (Value::Object(members), 5) => members.retain(|_, _| rng.u8(..3) > 0),
        (Value::Array(items), 0..5) => items.push(donor),
        (other, 0..3) => *other = value,
        (other, _) => *other = donor,
    }
    root
}

fn somewhere<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let children = value.as_object().map(Map::len).or(value.as_array().map(Vec::len)).unwrap_or(0);
    if children == 0 || rng.u8(..4) == 0 {
        return value;
    }
    let index = rng.usize(..children);
    match value {
        Value::Object(members) => somewhere(members.values_mut().nth(index).unwrap(), rng),
        list => somewhere(&mut list[index], rng),
    }
}
