return { { text = { "Small ", "and ", "quick." } } }
