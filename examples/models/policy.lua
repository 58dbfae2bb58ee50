return { { tool = "Bash", input = { command = "ls && rm -r nothing-here" } }, "I was not allowed to." }
