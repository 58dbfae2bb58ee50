-- luagent batch: one prompt for each row of a file.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "batch",
  summary = "Run a prompt for each line, JSON Lines record or CSV row of a file.",
  details = "Rows are written as they finish; run it again to go on where it stopped. Without --agent, the model has no tools.",
  agent = true,
  { "input", "The file, or - for stdin." },
  { "--prompt TEMPLATE", "The prompt, with {{field}} for a row's values. A plain line is {{line}}." },
  { "--prompt-file FILE", "A file with that prompt." },
  { "--output FILE", "Where the rows go: JSON Lines, or CSV if its name ends in .csv.", required = true },
  { "--format FORMAT", "The input's, if its name does not say.", choices = { "lines", "jsonl", "csv" } },
  { "--schema FILE", "A JSON Schema for each answer." },
  { "--agent FILE", "An agent file, with the tools and guards to use." },
  { "--jobs N", "How many rows to run at once: 4, or with --queue 1000.", number = "count" },
  { "--no-retries", "Never begin a row a second time." },
  { "--retry-failed", "Run the rows that the output has as failed again." },
  { "--wait-for-reset", "At a subscription's usage limit, wait until it resets." },
  { "--queue URL", "Have the workers of redis://HOST/NAME run the rows." },
  { "--json", "Print the totals as JSON." },
}
if (args.prompt == nil) == (args.prompt_file == nil) then args.refuse "give --prompt or --prompt-file" end
if args.queue and (args.agent or args.model) then
  args.refuse "with --queue, the workers choose the agent and the model"
end

---@return string
local function read_template()
  if args.prompt then return args.prompt end
  return (agent.files.read_text(args.prompt_file):gsub("\r\n", "\n"))
end

---@return luagent.Options? options Nil with a queue, whose workers have their own.
local function agent_options()
  if args.queue then return nil end
  local options = args.agent and agent.load(args.agent) or agent.batch.plain
  return agent.merge(options, { model = args.model })
end

local bar
local totals -- the latest, kept so that a run that fails can still report them

---@param progress table The totals so far.
---@param record? table The row that has just finished.
local function show_progress(progress, record)
  totals = progress
  if not bar then bar = ui.progress(totals.rows, totals.done) end
  bar.done = totals.done
  bar.cost_usd = totals.cost_usd
  bar.label = totals.failed > 0 and totals.failed .. " failed" or ""
  if record and record.error then ui.note(("Row %d failed: %s"):format(record.row, record.error.message), "red") end
end

local function print_totals()
  if args.json then ui.json(totals) end
  local summary = "%d of %d rows are in %s; %d failed. Cost: %s."
  ui.note(summary:format(totals.done, totals.rows, args.output, totals.failed, ui.dollars(totals.cost_usd)))
  if totals.done < totals.rows then ui.note "Run the same command again to go on." end
end

local ok, problem = pcall(agent.batch --[[@as function]], {
  input = args.input,
  output = args.output,
  format = args.format,
  prompt = read_template(),
  schema = args.schema and agent.files.read_json(args.schema),
  options = agent_options(),
  pool = {
    size = args.jobs,
    budget = args.budget,
    queue = args.queue,
    retries = args.no_retries and 0 or nil,
    wait_for_reset = args.wait_for_reset,
  },
  retry_failed = args.retry_failed,
  on_progress = show_progress,
})
if bar then bar:close() end
if totals then print_totals() end
if not ok then error(problem, 0) end
if totals.failed > 0 then ui.fail "to run the failed rows again, add --retry-failed" end
