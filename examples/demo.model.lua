-- The scripted model for demo.lua: each entry is one reply.
return {
  { tool = "mcp__maths__add", input = { a = 2, b = 3 } },
  function(request)
    return { tool = "Bash", input = { command = ("echo %s > sum.txt"):format(request.tool_results[1].text) } }
  end,
  { tool = "Bash", input = { command = "rm notes.txt" } },
  "The sum is 5 and I wrote it down, but I was not allowed to delete notes.txt.",
}
