-- From a checkout: luarocks --lua-version 5.4 make
rockspec_format = "3.0"
package = "luagent"
version = "scm-1"
source = { url = "git+file://." }
description = { summary = "A Lua-extensible runtime for Claude agents", license = "MIT" }
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4", "argparse", "lpeg", "lrexlib-pcre2", "luasocket" }
build = {
  type = "cmake",
  variables = { CMAKE_BUILD_TYPE = "Release", CMAKE_INSTALL_PREFIX = "$(PREFIX)", LUAGENT_ROCK_DIR = "$(LIBDIR)" },
}
