local agent = require "luagent"
local h = require "spec.support.helpers"
local uv = require "luv"

-- A server on loopback, which answers with what `routes` has for the path. Returns its URL and its requests.
local function serve(routes)
  local native, port, descriptor = require "luagent.native.httpd"()
  local poll, seen = uv.new_poll(descriptor), {}
  local function answer()
    for _, request in ipairs(native:run()) do
      table.insert(seen, request)
      local reply = routes[request.path]
      if reply then native:respond(request.id, table.unpack(reply)) end
      answer()
    end
  end
  poll:start("r", answer)
  return "http://127.0.0.1:" .. port, seen
end

describe("agent.http", function()
  it("sends and reads JSON, and takes a failing status for a response", function()
    local url, seen = serve { ["/a"] = { 404, { ["Content-Type"] = "application/json" }, '{"n":[]}' } }
    local response =
      agent.http(url .. "/a", { json = { x = "é\0" }, query = { q = "a&b c" }, headers = { ["X-Key"] = "k" } })
    assert.same(
      { false, 404, { n = {} }, url .. "/a?q=a%26b%20c" },
      { response.ok, response.status, response.json, response.url }
    )
    assert.same(
      { "POST", '{"x":"é\\u0000"}', "k", "application/json" },
      { seen[1].method, seen[1].body, seen[1].headers["x-key"], seen[1].headers["content-type"] }
    )
  end)

  it("has limits on time and size, can be cancelled, and holds up nothing else", function()
    local url = serve { ["/big"] = { 200, {}, ("x"):rep(1 << 20) }, ["/ok"] = { 200, {}, "ok" } }
    h.raises("timeout", "0.2 s", agent.http, url .. "/never", { timeout = 0.2 })
    h.raises("limit", "max_size", agent.http, url .. "/big", { max_size = 1000 })
    assert.equal(
      "ok",
      agent.race { function() agent.http(url .. "/never") end, function() return agent.http(url .. "/ok").body end }
    )
    assert.equal(
      1 << 20,
      #agent.map({ ("x"):rep(50):byte(1, -1) }, function() return agent.http(url .. "/big").body end)[50]
    )
    h.lacks(
      h.raises("io", "failed", agent.http, ("http://me:hunter2@127.0.0.1:%d/?key=hunter2"):format(h.free_port())).message,
      "hunter2"
    )
  end)

  it("takes no header to another server, and lets no text become one", function()
    local other, arrived = serve { ["/there"] = { 200, {}, "moved" } }
    local url = serve {
      ["/a"] = { 302, { Location = other .. "/there" }, "" },
      ["/file"] = { 302, { Location = "file://" .. h.write(h.folder() .. "/f", "x") }, "" },
    }
    assert.equal("moved", agent.http(url .. "/a", { headers = { ["X-Key"] = "k" } }).body)
    assert.is_nil(arrived[1].headers["x-key"])
    h.raises("io", "file", agent.http, url .. "/file")
    h.raises("options", "header", agent.http, url, { headers = { a = "b\r\nEvil: 1" } })
    h.raises("options", "URL", agent.http, url .. "/\0x")
  end)

  it("takes settings beside a table, a query before a fragment, and a password to the same server", function()
    local routes = { ["/b"] = { 200, {}, "" } }
    local url, seen = serve(routes)
    routes["/a"] = { 307, { Location = url .. "/b" }, "" }
    agent.http({ url = url:gsub("//", "//me:pw@") .. "/a" }, { method = "DELETE" })
    assert.same({ "DELETE", "Basic bWU6cHc=" }, { seen[2].method, seen[2].headers.Authorization })
    assert.equal(url .. "/b?a=1", agent.http(url .. "/b#x?y", { query = { a = 1 } }).url)
  end)

  it("checks TLS", function()
    local folder, port = h.folder(), h.free_port()
    local make =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    assert(agent.exec({ "sh", "-c", "openssl " .. make }, { cwd = folder }).ok)
    local _ <close> = agent.spawn(
      agent.exec,
      { "openssl", "s_server", "-www", "-key", "key", "-cert", "cert", "-accept", "127.0.0.1:" .. port },
      { cwd = folder }
    )
    h.eventually(
      function() return (pcall(agent.http, "https://127.0.0.1:" .. port, { ca_file = folder .. "/cert" })) end
    )
    h.raises("io", "certificate", agent.http, "https://127.0.0.1:" .. port)
    h.raises("io", "localhost", agent.http, "https://localhost:" .. port, { ca_file = folder .. "/cert" })
  end)
end)
