--- What the CLI loads or lets in whatever `setting_sources` says, and the setting that turns each one off. Every
--- session gets these settings, unless its own `settings` say otherwise. The reference lists them from here.

---@class luagent.UnaskedFeature
---@field setting string The CLI's setting that controls the feature.
---@field value any The value that turns the feature off.
---@field what string The feature, as the reference describes it.

---@type luagent.UnaskedFeature[]
return {
  {
    setting = "autoMemoryEnabled",
    value = false,
    what = "Auto memory: notes that every run in a folder reads, and writes without a prompt.",
  },
  { setting = "autoDreamEnabled", value = false, what = "The rewriting of those notes in the background." },
  {
    setting = "disableClaudeAiConnectors",
    value = true,
    what = "The MCP connectors of the account that is signed in, such as its mail.",
  },
  { setting = "syncClaudeAiSkills", value = false, what = "That account's skills." },
  { setting = "syncClaudeAiPlugins", value = false, what = "That account's plugins, with their hooks and servers." },
  { setting = "crossSessionInbound", value = "refuse", what = "Messages from the user's other running sessions." },
}
