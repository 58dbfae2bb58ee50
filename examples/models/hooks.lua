return {
  { tool = "Bash", input = { command = "echo 4111111111111111" } },
  function(request) return "It says " .. request.tool_results[1].text end,
}
