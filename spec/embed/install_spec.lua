-- The installed package, built from a copy of the checkout that is gone by the time anything runs.
local agent = require "luagent"
local files = require "luagent.system.files"
local h = require "spec.support.helpers"

if h.sanitized then return pending "the installed package is checked in the plain build's turn" end

local work = h.folder()
local model = require("luagent.mock").start(
  function(request)
    return request.prompt:find "valve"
        and request.step == 1
        and { tool = "mcp__host__open_valve", input = { number = 3 } }
      or "Hello."
  end
)

local function sh(script)
  local env = h.merge(
    model.env,
    { LUAGENT_CLI = os.getenv "LUAGENT_CLI", ROOT = h.root, PKG_CONFIG_PATH = work .. "/moved/lib/pkgconfig" }
  )
  local ran = agent.exec({ "bash", "-ec", script }, { cwd = work, clear_env = true, env = env, merge_stderr = true })
  assert(ran.ok, script .. "\n" .. ran.stdout:sub(-4000))
  return ran.stdout
end

local function runs_demo(program)
  h.contains(
    sh(program .. " --mock examples/demo.model.lua examples/demo.lua"),
    "The folder holds: answer.txt notes.txt"
  )
end

setup(function()
  h.write(
    work .. "/user/CMakeLists.txt",
    ([[
    cmake_minimum_required(VERSION 3.21)
    project(user C)
    include(FetchContent)
    FetchContent_Declare(luagent GIT_REPOSITORY file://%s/source GIT_TAG main)
    FetchContent_MakeAvailable(luagent)
    add_executable(host main.c)
    target_link_libraries(host luagent::luagent)]]):format(work)
  )
  sh [[
    mkdir source && (cd $ROOT && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT -) | tar -xC source
    cp -r source/examples . && cp source/src/main.c user/
    (cd source && git init -qb main && git add . && git -c user.name=t -c user.email=t@example.test commit -qm copy)
    cmake -S source -B source/build && cmake --build source/build -j 2
    cmake --install source/build --prefix "$PWD/prefix" && mv prefix moved
    (cd source/build && cpack && mv *.deb ../../luagent.deb)
    cmake -S user -B user/build && cmake --build user/build -j 2
    (cd source && luarocks --lua-version 5.4 make --tree ../rocks --deps-mode none)]]
  files.remove(work .. "/source")
  files.remove(work .. "/user/build/_deps/luagent-src")
end)

describe("the demo runs", function()
  it("from a prefix that was moved", function() runs_demo "moved/bin/luagent" end)
  it("from a project that uses FetchContent", function() runs_demo "user/build/host" end)
  it("from the .deb, which names what it needs", function()
    runs_demo "dpkg-deb -x luagent.deb deb && deb/usr/bin/luagent"
    local depends = sh "dpkg-deb -f luagent.deb Depends"
    for name in
      ("libcjson1 libuv1 liblua5.4-0 lua-luv lua-lpeg lua-argparse libcurl4 libhiredis libmicrohttpd libedit2"):gmatch "%S+"
    do
      h.contains(depends, name)
    end
  end)
end)

describe("the package", function()
  it("has its parts, and exports only luagent_*", function()
    sh "cd moved; ls lib/libluagent.so.0 share/{man/man1/luagent.1,bash-completion/completions/luagent,zsh/*/_luagent,fish/*/luagent.fish,luagent/lua/types/options.lua}"
    for _, listing in ipairs {
      "nm -D --defined-only -j moved/lib/libluagent.so",
      "nm -g --defined-only -j moved/lib/libluagent.a",
    } do
      assert.equal("", (sh(listing):gsub("luagent_[%w_]+\n", "")))
      h.contains(sh(listing), "luagent_new")
    end
  end)

  it("has a header for C99 and C++, and links by pkg-config, statically too", function()
    sh [[
      flags="-Wall -Wextra -pedantic -Werror $(pkg-config --cflags luagent)"
      gcc -std=c99 $flags examples/embed/smallest.c -o shared $(pkg-config --libs luagent)
      g++ -std=c++11 $flags -x c++ examples/embed/smallest.c -o plus $(pkg-config --libs luagent)
      gcc $flags user/main.c -o moved/bin/static $(pkg-config --static --libs luagent | sed s/-lluagent/-l:libluagent.a/)]]
    h.contains(sh "LD_LIBRARY_PATH=moved/lib ./plus hi", '"text":"Hello."')
    runs_demo "moved/bin/static"
  end)

  it("builds the examples, which run", function()
    sh "cmake -S examples/embed -B hosts -DCMAKE_PREFIX_PATH=$PWD/moved && cmake --build hosts"
    h.contains(sh "hosts/smallest hi", '"text":"Hello."')
    h.write(work .. "/shut.lua", 'return require("luagent").policy { allow = {} }')
    h.write(work .. "/open.lua", 'return require("luagent").policy { allow = { "mcp__host" } }')
    assert.equal(
      'under shut.lua\nunder open.lua\nthe valve opens: {"number":3}\nunder shut.lua\n',
      sh "hosts/guarded_tools shut.lua open.lua shut.lua"
    )
    local looped = sh "(echo a; sleep 2; echo b) | hosts/poll_loop"
    assert.same(
      { 2, true },
      { select(2, looped:gsub('"text":"Hello."', "")), tonumber(looped:match "(%d+) turns of") < 300 }
    )
    assert.equal('first: "Hello."\nsecond: "Hello."\nsecond: cancelled\n', sh "hosts/two_threads | sort")
  end)

  it("is a module for stock Lua, from the prefix and from the rock", function()
    sh "moved/bin/luagent new app && cp app/spec/{agent,again}_spec.lua"
    for _, tree in ipairs { "moved", "rocks" } do
      local stock = ("cd app; LUA_CPATH='%s/%s/lib/lua/5.4/?.so;;' lua5.4 "):format(work, tree)
      assert.equal("Hello.\n", sh(stock .. [[-e 'print(require("luagent").run("hi").text)']]))
      local interrupted =
        [[-e 'local a = require "luagent" io.popen "sleep 0.2; kill -INT $PPID" print(pcall(a.sleep, 9)) a.sleep(0.01)']]
      h.contains(sh(stock .. interrupted), "interrupted")
      h.contains(sh(stock .. "$(command -v busted)"), "6 successes / 0 failures")
    end
  end)
end)
