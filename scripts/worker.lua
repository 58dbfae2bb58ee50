-- luagent worker: runs the jobs of a queue in Redis.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "worker",
  summary = "Take jobs from a queue in Redis, and run them.",
  details = "On SIGTERM it finishes the jobs that it has, and exits. Without --agent, the model has no tools.",
  agent = true,
  { "--queue URL", "redis://HOST/NAME. The password may be in $LUAGENT_REDIS_PASSWORD.", required = true },
  { "--agent FILE", "An agent file, with the tools and guards that every job gets." },
  { "--jobs N", "How many to run at once.", number = "count", default = 4 },
  {
    "--lease SECONDS",
    "How long a silent worker keeps its jobs. Give all workers the same.",
    number = "amount",
    default = 30,
  },
  { "--no-retries", "Never begin a job a second time." },
  { "--wait-for-reset", "At a subscription's usage limit, wait until it resets." },
  { "--json", "Print a line of JSON for each job." },
}

---@param outcome table
local function print_outcome(outcome)
  if args.json then
    ui.json { id = outcome.id, ok = outcome.ok, attempts = outcome.attempts, cost_usd = outcome.cost_usd }
  else
    ui.note(("Job %s: %s"):format(outcome.id, outcome.ok and "done" or outcome.error))
  end
end

local options = args.agent and agent.load(args.agent) or agent.batch.plain
local worker = agent.worker(agent.merge(options, { model = args.model }), {
  queue = args.queue,
  size = args.jobs,
  lease = args.lease,
  budget = args.budget,
  wait_for_reset = args.wait_for_reset,
  retries = args.no_retries and 0 or nil,
  on_outcome = print_outcome,
})
local _ <close> = agent.on_signal("sigterm", function() worker:drain() end)
ui.note(("Worker %s is ready."):format(worker.name))
worker:run()
