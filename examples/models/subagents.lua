return {
  {
    tool = "Agent",
    input = { subagent_type = "scout", description = "Look", prompt = "Look around.", run_in_background = false },
  },
  "All quiet.",
  subagent = { "Nothing here." },
}
