--- `agent.batch`: each row of a file through a pool, here or on a queue, into a file that a later run resumes.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local batch_input = lazy "luagent.kit.batch.input"
local batch_output = lazy "luagent.kit.batch.output"
local pools = lazy "luagent.pool"
local schemas = lazy "luagent.schema"

---@class luagent.BatchTally
---@field rows integer
---@field done integer Those in the output, from earlier runs too.
---@field failed integer Of those.
---@field cost_usd number Of those.
---@field resumed integer How many were there at the start.

local SETTINGS = typecheck.record("luagent.BatchSettings", {
  { "input", "string", 'A file, or "-" for stdin.' },
  { "output", "string", "A file of JSON Lines or, if its name ends in .csv, of CSV." },
  { "prompt", "string", "With {{field}} for each row's values." },
  { "format", "'lines'|'jsonl'|'csv'?", "By default, what the input's name says." },
  { "schema", "table?", "An output schema for every row." },
  { "options", "luagent.Options?", "For every row's query.", check = "table" },
  { "pool", "luagent.PoolSettings?", "For the pool that runs the rows.", check = "table" },
  { "retry_failed", "boolean?", "Rows that an earlier run wrote as failed are run again." },
  {
    "on_progress",
    "fun(tally: luagent.BatchTally, record?: luagent.BatchRecord)?",
    "At the start, and after each row.",
  },
})

local PLACE = "{{([^{}\n]+)}}"

--- A field by its name; else by a path of names; else the only one that differs from it in case alone.
---@param row table
---@param name string
---@return any
local function look_up(row, name)
  if row[name] ~= nil then return row[name] end
  if (json.nulls(row) or {})[name] then return "" end
  local value = row ---@type any
  for step in name:gmatch "[^.]+" do
    if type(value) == "table" then
      if (json.nulls(value) or {})[step] then return "" end
      value = value[step]
    else
      value = nil
    end
  end
  if value ~= nil then return value end
  local alike = tables.map(tables.keys(row), function(key) return key:lower() == name:lower() and key or nil end)
  if #alike == 1 then return row[alike[1]] end
end

--- One pass over the template, so that a row's own text is never expanded.
---@param template string
---@param row table
---@param where string
---@return string
local function fill(template, row, where)
  local blank = true
  local prompt = template:gsub(PLACE, function(name)
    name = text.trim(name)
    local value = look_up(row, name)
    if value == nil and name:find '^"' then return nil end -- JSON in the prompt's own text
    if value == nil then
      local has = text.head(table.concat(tables.keys(row), ", "), 300)
      errors.raise("options", "%s has no %s, only %s%s", where, name, has, names.suggest(name, row))
    end
    value = type(value) == "string" and value or json.encode(value)
    blank = blank and not value:find "%S"
    return value
  end)
  if blank then errors.raise("options", "%s has nothing in the fields that the prompt uses; remove that row", where) end
  return prompt
end

--- Gives the jobs of the rows that `wanted` picks.
---@param input luagent.BatchInput
---@param settings luagent.BatchSettings
---@param wanted fun(row: integer): any
---@return fun(): luagent.Job?, string?
local function jobs_of(input, settings, wanted)
  local rows, number = input.rows(), 0
  return function()
    for row, line in rows do
      local where = ("%s, line %d,"):format(input.name, line)
      number = number + 1
      if wanted(number) then return { id = number, prompt = fill(settings.prompt, row, where), data = row }, where end
    end
  end
end

--- Why a result that is no error is no answer either.
---@param result luagent.Result
---@return luagent.Error?
local function missing_answer(result)
  if result.status == "deferred" then
    return errors.new("execution", "a hook deferred a call, so there is no answer")
  end
  if result.status ~= "completed" then return errors.new("execution", "a hook stopped the turn before its answer") end
  if not (result.structured_output or result.text:find "%S") then
    return errors.new("execution", "the reply is empty")
  end
end

--- Checks every row before any is run. Raises what stops it early, such as its budget; the output can then be resumed.
---@param settings luagent.BatchSettings
---@return luagent.BatchTally
local function run(settings)
  typecheck.settings(settings or {}, SETTINGS.fields, "the batch")
  if not settings.prompt:find '{{%s*[^{}"%s][^{}\n]*}}' then
    errors.raise("options", "the prompt has no {{field}}, so every row would ask the same; a plain line is {{line}}")
  end
  local input = batch_input.open(settings.input, settings.format)
  local schema = settings.schema and select(2, schemas.compile(settings.schema))
  local salt, keys, seen = schema and json.encode(schema) or "", {}, {}
  for job in jobs_of(input, settings, function() return true end) do
    keys[job.id] = core.hash(job.prompt .. salt .. json.encode(job.data))
    for name in pairs(job.data) do
      seen[name] = true
    end
  end
  if not keys[1] then errors.raise("options", "%s has no rows", input.name) end

  local output <close> = batch_output.open(settings.output, input.columns or tables.keys(seen), settings.retry_failed)
  local tally = { rows = #keys, done = 0, failed = 0, cost_usd = 0 }
  local function count(record)
    tally.done, tally.failed, tally.cost_usd =
      tally.done + 1, tally.failed + (record.ok and 0 or 1), tally.cost_usd + record.cost_usd
  end
  for row, record in pairs(output.done) do
    if keys[row] ~= record.key then
      errors.raise(
        "options",
        "row %d of %s was made from another input, prompt or schema; name another output file",
        row,
        settings.output
      )
    end
    count(record)
  end
  tally.resumed = tally.done
  output:begin()
  local report = settings.on_progress or function() end
  report(tally)
  if tally.done == tally.rows then return tally end

  local chosen, options = tables.merge(settings.pool), settings.options
  if chosen.queue then
    chosen.batch = chosen.batch or core.hash(uv.os_gethostname() .. files.must(uv.fs_realpath(settings.output)))
  else
    chosen.size, options =
      math.min(chosen.size or 4, tally.rows - tally.done), tables.merge(options, { output_schema = schema })
  end
  local pool <close> = pools.new(options, chosen)
  if chosen.queue and output.new and not (settings.pool or {}).batch then
    pool--[[@as luagent.QueuePool]]:forget()
  end
  local take, stopped = jobs_of(input, settings, function(row) return not output.done[row] end), nil
  local function next_job()
    local job = take()
    if job and chosen.queue then job.schema = schema end
    return job
  end
  for outcome in pool:each(next_job) do
    local result, err = outcome.result or {}, outcome.error or missing_answer(outcome.result)
    if jobs.is_postponed(outcome, chosen.retries or 1) then
      stopped = stopped or err
    else
      ---@type any
      local record = {
        row = outcome.id,
        key = keys[outcome.id],
        input = outcome.job.data,
        ok = not err,
        cost_usd = outcome.cost_usd,
        attempts = outcome.attempts,
      }
      record.session_id = result.session_id or err and err.session_id
      if err then
        record.error = { kind = err.kind, message = err.message }
      elseif result.structured_output then
        record.output = result.structured_output
      else
        record.text = result.text
      end
      output:add(record)
      count(record)
      report(tally, record)
    end
  end
  if stopped then error(stopped, 0) end
  return tally
end

local M = { run = run }

--- Options for rows that need the model alone: no tools, a short system prompt and no transcripts.
---@type luagent.Options
M.plain =
  { tools = {}, system_prompt = "Do what the message asks, and answer with the result alone.", persist_session = false }

return M
