//! The binary from outside: a client on one side, and a scripted or a real model server on the other.

#![cfg(test)]

mod accuracy;
mod agents;
mod aliases;
mod attached;
mod backends;
mod bench;
mod configuration;
mod conflicts;
mod conformance;
mod discovery;
mod faults;
mod grammars;
mod guards;
mod launch;
mod live;
mod monitoring;
mod ollama;
mod promises;
mod prompts;
mod recording;
mod relay;
mod released;
mod reload;
mod retries;
mod rig;
mod servers;
mod streamed_arguments;
mod thinking;
mod turns;
