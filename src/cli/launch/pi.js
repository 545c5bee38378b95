import { SettingsManager } from "@mariozechner/pi-coding-agent";

// pi's own amounts suit a large context. It starts to compact 16,384 tokens before the end, but keeps the last 20,000.
const ownSettings = SettingsManager.prototype.getCompactionSettings;
SettingsManager.prototype.getCompactionSettings = function (model) {
  const own = ownSettings.call(this, model);
  if (model && model.provider !== tooljig.name) return own;
  const smaller = Object.entries(tooljig.compaction).map(([key, tokens]) => [key, Math.min(tokens, own[key])]);
  return { ...own, ...Object.fromEntries(smaller) };
};

export default (pi) => pi.registerProvider(tooljig.name, { ...tooljig.provider, apiKey: process.env[tooljig.keyVariable] });
