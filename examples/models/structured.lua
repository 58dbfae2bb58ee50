return { { tool = "StructuredOutput", input = { mood = "cross", topics = { "delivery" } } } }
