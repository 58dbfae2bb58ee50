--- `agent.batch`: each row of a file through a pool, here or on a queue, into a file that a later run resumes.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local inputs = require "luagent.kit.batch.input"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local outputs = require "luagent.kit.batch.output"
local tables = require "luagent.base.tables"
local template = require "luagent.kit.batch.template"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local pools = lazy "luagent.pool"
local schemas = lazy "luagent.schema"

local M = {}

--- How far a batch has come.
---@class luagent.BatchTally
---@field rows integer In the input.
---@field done integer Those in the output, from earlier runs too.
---@field failed integer Those of them that have no answer.
---@field cost_usd number Of all in the output.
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

--- One run of a batch.
---@class luagent.BatchRun
---@field settings luagent.BatchSettings
---@field input luagent.BatchInput
---@field schema? table Normalized.
---@field keys string[] By row: a hash of its prompt, schema and fields.
---@field columns string[] The names of the input's fields.
---@field output luagent.BatchOutput
---@field tally luagent.BatchTally

--- Yields the job of each row, but for those that are done.
---@param run luagent.BatchRun
---@param done table<integer, any> By row.
---@return fun(): luagent.Job?
local function jobs_of(run, done)
  local rows = run.input.rows()
  local number = 0
  return function()
    for row, line in rows do
      number = number + 1
      if not done[number] then
        local where = ("%s, line %d,"):format(run.input.name, line)
        return { id = number, prompt = template.fill(run.settings.prompt, row, where), data = row }
      end
    end
  end
end

--- Goes through the whole input once, so that a bad row is found before any is paid for.
---@param run luagent.BatchRun
local function check_rows(run)
  local schema_text = run.schema and json.encode(run.schema) or ""
  local field_names = {}
  run.keys = {}
  for job in jobs_of(run, {}) do
    run.keys[job.id] = core.hash(job.prompt .. schema_text .. json.encode(job.data))
    for name in pairs(job.data) do
      field_names[name] = true
    end
  end
  if not run.keys[1] then errors.raise("options", "%s has no rows", run.input.name) end
  run.columns = run.input.columns or tables.keys(field_names)
end

---@param tally luagent.BatchTally
---@param record { ok: boolean, cost_usd: number }
local function count(tally, record)
  tally.done = tally.done + 1
  if not record.ok then tally.failed = tally.failed + 1 end
  tally.cost_usd = tally.cost_usd + record.cost_usd
end

--- Counts the rows that the output has already. Raises if they are another batch's.
---@param run luagent.BatchRun
---@return luagent.BatchTally
local function tally_so_far(run)
  local tally = { rows = #run.keys, done = 0, failed = 0, cost_usd = 0 }
  for row, record in pairs(run.output.done) do
    if run.keys[row] ~= record.key then
      local message = "row %d of %s was made from another input, prompt or schema; name another output file"
      errors.raise("options", message, row, run.settings.output)
    end
    count(tally, record)
  end
  tally.resumed = tally.done
  return tally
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

---@param outcome luagent.Outcome
---@param key string
---@return luagent.BatchRecord
local function record_of(outcome, key)
  local result = outcome.result or {}
  local err = outcome.error or missing_answer(result)
  ---@type any
  local record = {
    row = outcome.id,
    key = key,
    input = outcome.job.data,
    ok = not err,
    cost_usd = outcome.cost_usd,
    attempts = outcome.attempts,
    session_id = result.session_id or err and err.session_id,
  }
  if err then
    record.error = { kind = err.kind, message = err.message }
  elseif result.structured_output then
    record.output = result.structured_output
  else
    record.text = result.text
  end
  return record
end

---@param run luagent.BatchRun
---@return luagent.Pool
local function local_pool(run)
  local settings = tables.merge(run.settings.pool)
  settings.size = math.min(settings.size or pools.DEFAULT_SIZE, run.tally.rows - run.tally.done)
  return pools.new(tables.merge(run.settings.options, { output_schema = run.schema }), settings)
end

--- On a queue, a batch is named after its output file, so that a later run collects what this one left.
---@param run luagent.BatchRun
---@return luagent.Pool
local function queue_pool(run)
  local settings = tables.merge(run.settings.pool)
  local is_named_by_script = settings.batch ~= nil
  settings.batch = settings.batch or core.hash(uv.os_gethostname() .. files.must(uv.fs_realpath(run.settings.output)))
  local pool = pools.new(run.settings.options, settings)
  -- With a new file of an old name, what the queue has under that name is from another batch.
  if run.output.is_new and not is_named_by_script then
    pool --[[@as luagent.QueuePool]]:forget()
  end
  return pool
end

--- Runs the rows that are not done. Raises the error that stopped the pool, if one did.
---@param run luagent.BatchRun
---@param report fun(tally: luagent.BatchTally, record?: luagent.BatchRecord)
local function run_rows(run, report)
  local pool_settings = run.settings.pool or {}
  local pool <close> = pool_settings.queue and queue_pool(run) or local_pool(run)
  local next_row = jobs_of(run, run.output.done)
  local function next_job()
    local job = next_row()
    -- Workers have options of their own, so there the schema goes with each job.
    if job and pool_settings.queue then job.schema = run.schema end
    return job
  end

  local stopped_by
  for outcome in pool:each(next_job) do
    if jobs.is_postponed(outcome, pool_settings.retries or 1) then
      stopped_by = stopped_by or outcome.error
    else
      local record = record_of(outcome, run.keys[outcome.id])
      run.output:add(record)
      count(run.tally, record)
      report(run.tally, record)
    end
  end
  if stopped_by then error(stopped_by, 0) end
end

--- Fills a prompt from each row of a file, and writes each answer to another as it comes. The same call goes on with an
--- output that is unfinished. Raises `options` for a bad row, before any is run; `io` if a file cannot be used; and what
--- stops the pool, such as `budget`.
---@param settings luagent.BatchSettings
---@return luagent.BatchTally
function M.run(settings)
  typecheck.settings(settings or {}, SETTINGS.fields, "the batch")
  template.check(settings.prompt)
  local run = { settings = settings, input = inputs.open(settings.input, settings.format) }
  if settings.schema then
    local _, normalized = schemas.compile(settings.schema)
    run.schema = normalized
  end
  check_rows(run)

  local output <close> = outputs.open(settings.output, { columns = run.columns, retry_failed = settings.retry_failed })
  run.output = output
  run.tally = tally_so_far(run)
  output:begin()
  local report = settings.on_progress or function(_, _) end
  report(run.tally)
  if run.tally.done < run.tally.rows then run_rows(run, report) end
  return run.tally
end

--- Options for rows that need the model alone: no tools, a short system prompt and no transcripts.
---@type luagent.Options
M.plain =
  { tools = {}, system_prompt = "Do what the message asks, and answer with the result alone.", persist_session = false }

return M
