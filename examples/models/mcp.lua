return { { tool = "mcp__clock__now" }, function(request) return "It is " .. request.tool_results[1].text end }
