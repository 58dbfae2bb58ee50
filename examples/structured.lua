-- An answer that is data.
local agent = require "luagent"
local S = agent.schema

local schema = S.object { mood = S.enum { "glad", "cross" }, topics = S.array(S.string()) }
local result = agent.run("Classify: the parcel came late again!", { output_schema = schema, tools = {} })
local output = result.structured_output
print(output.mood .. " about " .. table.concat(output.topics, ", "))
