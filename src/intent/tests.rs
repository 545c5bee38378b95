//! Tables of what a user said, what a model wrote, and what follows from the two.

mod drifts;
mod notations;
mod owners;

use serde_json::{Value, json};

use super::{Signature, Sources, UserValue};
use crate::chat::{Call, Message, PastCall, Role};
use crate::json::Node;
use crate::schema::{Schema, UnknownKeys};

/// A tool, and a conversation in which it is called.
struct Scene {
    tool: &'static str,
    schema: Schema,
    messages: Vec<Message>,
}

impl Scene {
    fn new(user: &str, tool: &'static str, properties: &Value) -> Self {
        let schema = Schema::new(json!({"type": "object", "properties": properties}), UnknownKeys::Reject).unwrap();
        Self { tool, schema, messages: vec![Message::new(Role::User, user)] }
    }

    fn after(mut self, tool: &str, arguments: &Value, result: &str) -> Self {
        let (id, call) = (Some("1".to_owned()), Call::new(tool, arguments.to_string()));
        let calls = vec![PastCall { id: id.clone(), call }];
        self.messages.push(Message { calls, ..Message::new(Role::Assistant, "") });
        self.messages.push(Message { call_id: id, ..Message::new(Role::Tool, result) });
        self
    }

    fn requiring(mut self, key: &str) -> Self {
        let mut document = self.schema.document().clone();
        document["required"] = json!([key]);
        self.schema = Schema::new(document, UnknownKeys::Reject).unwrap();
        self
    }

    fn signature(&self) -> Signature<'_> {
        Signature { name: self.tool, description: None, schema: &self.schema }
    }

    fn sources(&self) -> Sources {
        Sources::new(&self.messages, &[])
    }

    /// `draft` must be invalid.
    fn user_values(&self, draft: &Value) -> Vec<UserValue> {
        let violations = self.schema.check(draft);
        assert!(!violations.is_empty(), "{draft} is valid");
        UserValue::find(self.signature(), &Node::from(draft), &violations, &self.sources())
    }

    /// `draft` must have a value of the user's, and each of `retries` must be valid.
    fn is_same(&self, draft: &Value, retries: &[Value]) -> bool {
        let (values, calls) = (self.user_values(draft), retries.iter().map(Node::from).collect::<Vec<_>>());
        assert!(!values.is_empty(), "{draft} is the model's own, after {:?}", self.messages[0].text);
        assert!(retries.iter().all(|retry| self.schema.check(retry).is_empty()), "{retries:?} is invalid");
        values.iter().all(|value| value.is_said_by(&calls, self.signature(), self.signature(), &self.sources()))
    }
}
