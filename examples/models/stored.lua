return { "Moon.", "Sol." }
