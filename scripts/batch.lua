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

local bar, tally
local ok, problem = pcall(agent.batch --[[@as function]], {
  input = args.input,
  output = args.output,
  format = args.format,
  prompt = args.prompt or agent.files.read_text(args.prompt_file):gsub("\r\n", "\n"),
  schema = args.schema and agent.files.read_json(args.schema),
  options = not args.queue
      and agent.merge(args.agent and agent.load(args.agent) or agent.batch.plain, { model = args.model })
    or nil,
  pool = {
    size = args.jobs,
    budget = args.budget,
    queue = args.queue,
    retries = args.no_retries and 0 or nil,
    wait_for_reset = args.wait_for_reset,
  },
  retry_failed = args.retry_failed,
  on_progress = function(now, record)
    tally, bar = now, bar or ui.progress(now.rows, now.done)
    bar.done, bar.cost_usd, bar.label = now.done, now.cost_usd, now.failed > 0 and now.failed .. " failed" or ""
    if record and record.error then ui.note(("Row %d failed: %s"):format(record.row, record.error.message), "red") end
  end,
})
if bar then bar:close() end

if tally and args.json then ui.json(tally) end
if tally then
  ui.note(
    ("%d of %d rows are in %s; %d failed. Cost: %s."):format(
      tally.done,
      tally.rows,
      args.output,
      tally.failed,
      ui.dollars(tally.cost_usd)
    )
  )
  if tally.done < tally.rows then ui.note "Run the same command again to go on." end
end
if not ok then error(problem, 0) end
if tally.failed > 0 then ui.fail "to run the failed rows again, add --retry-failed" end
