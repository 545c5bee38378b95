//! Makes every tool call of a local model fit the tool's schema.
