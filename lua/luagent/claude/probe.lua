--- The prompt with which a pool finds out whether the API refuses one job or every job. The scripted model
--- recognises it.
return { PROMPT = "This is a check of the connection. Answer OK." }
