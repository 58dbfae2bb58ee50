return {
  { tool = "mcp__store__count", input = { part = "nuts" } },
  function(request) return request.tool_results[1].text .. " nuts." end,
}
