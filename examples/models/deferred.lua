return {
  { tool = "Bash", input = { command = "echo deployed" } },
  function(request) return "It is " .. request.tool_results[1].text end,
}
