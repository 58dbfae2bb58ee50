cmake_minimum_required(VERSION 3.21)
project(luagent VERSION 0.1.0 DESCRIPTION "A Lua-extensible runtime for Claude agents" LANGUAGES C)

option(LUAGENT_WERROR "Treat warnings as errors" OFF)
option(LUAGENT_TESTS "Build the examples, and the programs that specs run" OFF)
set(LUAGENT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_search_module(LUAGENT_LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54)
pkg_search_module(LUAGENT_LUV REQUIRED lua5.4-luv libluv)
pkg_check_modules(LUAGENT_DEPS REQUIRED IMPORTED_TARGET libuv libcjson)
find_program(LUAGENT_LUA_PROGRAM NAMES lua5.4 lua54 REQUIRED)
list(GET LUAGENT_LUV_LINK_LIBRARIES 0 luv_library)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -fno-plt
                    $<$<BOOL:${LUAGENT_WERROR}>:-Werror>)

# The keeper is a program that the library holds. It comes before the sanitizers, as it runs in front of every child.
add_executable(luagent_keeper src/process/keeper/main.c)
target_compile_definitions(luagent_keeper PRIVATE _GNU_SOURCE)
target_include_directories(luagent_keeper PRIVATE src)
target_link_options(luagent_keeper PRIVATE -s)
add_custom_command(
  OUTPUT keeper.c
  COMMAND ${LUAGENT_LUA_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed_keeper.lua keeper.c $<TARGET_FILE:luagent_keeper>
  DEPENDS cmake/embed_keeper.lua luagent_keeper
  VERBATIM)

if(LUAGENT_SANITIZE)
  add_compile_options(-fsanitize=${LUAGENT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${LUAGENT_SANITIZE})
  add_compile_definitions(LUAGENT_SANITIZED)
endif()

# The build tree has the shape of an installed prefix, so modules and annotations are found the same way in both.
set(lib_dir ${PROJECT_BINARY_DIR}/lib)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/luagent)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/share/luagent/lua SYMBOLIC)

# What every part of ours is compiled with. It does not link Lua: a module uses its host's.
add_library(luagent_flags INTERFACE)
target_compile_definitions(luagent_flags INTERFACE _GNU_SOURCE LUAGENT_VERSION_TEXT="${PROJECT_VERSION}"
                           LUAGENT_MODULE_DIR="${CMAKE_INSTALL_FULL_LIBDIR}/luagent")
target_include_directories(luagent_flags INTERFACE src)
target_include_directories(luagent_flags SYSTEM INTERFACE ${LUAGENT_LUA_INCLUDE_DIRS} ${LUAGENT_LUV_INCLUDE_DIRS}
                           ${LUAGENT_DEPS_INCLUDE_DIRS})

file(GLOB_RECURSE embedded RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS lua/luagent/*.lua scripts/*)
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${LUAGENT_LUA_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed.lua embedded.c ${PROJECT_SOURCE_DIR} ${embedded}
  DEPENDS cmake/embed.lua ${embedded}
  COMMENT "Compiling the Lua package"
  VERBATIM)

file(GLOB core_sources CONFIGURE_DEPENDS src/base/*.c src/protocol/*.c src/process/*.c src/connection/*.c
     src/lua/*.c)
set(host_sources src/api/runtime.c src/api/operation.c)
list(FILTER core_sources EXCLUDE REGEX "/(package|lua_module)\\.c$")
add_library(luagent_core OBJECT ${core_sources} embedded.c keeper.c)
target_link_libraries(luagent_core PRIVATE luagent_flags)
set(core_libraries ${luv_library} ${LUAGENT_DEPS_LINK_LIBRARIES} m ${CMAKE_DL_LIBS})

# `modules` is the folder of the optional modules, seen from the binary that a target becomes part of.
function(luagent_add_part name type modules)
  add_library(${name} ${type} src/lua/package.c ${ARGN})
  target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:luagent_flags> ${core_libraries})
  target_compile_definitions(${name} PRIVATE LUAGENT_MODULE_DIR_FROM_HERE="${modules}")
endfunction()

luagent_add_part(luagent_shared SHARED luagent ${host_sources} $<TARGET_OBJECTS:luagent_core>)
target_link_libraries(luagent_shared PRIVATE ${LUAGENT_LUA_LINK_LIBRARIES})
target_include_directories(luagent_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(luagent_shared PROPERTIES OUTPUT_NAME luagent EXPORT_NAME luagent LIBRARY_OUTPUT_DIRECTORY ${lib_dir}
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(luagent::luagent ALIAS luagent_shared)
configure_file(src/api/luagent.h include/luagent.h COPYONLY)

# The static library is one object in which only luagent_* is global, so no name of ours meets one of the host's.
luagent_add_part(luagent_host OBJECT ../${CMAKE_INSTALL_LIBDIR}/luagent ${host_sources})
set(static_libraries ${LUAGENT_LUA_LINK_LIBRARIES} ${luv_library} ${LUAGENT_DEPS_LINK_LIBRARIES} -lm)
add_custom_command(
  OUTPUT ${lib_dir}/libluagent.a
  COMMAND ${CMAKE_LINKER} -r -o luagent.o $<TARGET_OBJECTS:luagent_core> $<TARGET_OBJECTS:luagent_host>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden luagent.o
  COMMAND ${CMAKE_AR} rcs ${lib_dir}/libluagent.a luagent.o
  DEPENDS luagent_core luagent_host luagent_shared $<TARGET_OBJECTS:luagent_core> $<TARGET_OBJECTS:luagent_host>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(luagent_static ALL DEPENDS ${lib_dir}/libluagent.a)

luagent_add_part(luagent_lua MODULE $<IF:$<BOOL:${LUAGENT_ROCK_DIR}>,luagent,../../luagent> src/lua/lua_module.c
                 $<TARGET_OBJECTS:luagent_core>)
set_target_properties(luagent_lua PROPERTIES OUTPUT_NAME luagent PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${lib_dir}/lua/5.4)

if(LUAGENT_SANITIZE)
  target_sources(luagent_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/spec/native/sanitizers.c>)
endif()

function(luagent_add_program name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/src/main.c)
  target_compile_definitions(${name} PRIVATE _POSIX_C_SOURCE=200809L)
  target_link_libraries(${name} PRIVATE luagent_shared)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME luagent ${ARGN})
endfunction()

luagent_add_program(luagent BUILD_RPATH_USE_ORIGIN ON)

# An optional module is built if its library is there, and loaded when a script first needs it.
function(luagent_add_module name package)
  string(TOUPPER ${name} upper)
  option(LUAGENT_WITH_${upper} "Build the ${name} module, which needs ${package}" ON)
  pkg_check_modules(LUAGENT_${upper} IMPORTED_TARGET ${package})
  if(NOT LUAGENT_WITH_${upper} OR NOT LUAGENT_${upper}_FOUND)
    message(STATUS "luagent: leaving out the ${name} module")
    return()
  endif()
  add_library(luagent_${name} MODULE src/modules/${name}.c src/base/buffer.c)
  target_link_libraries(luagent_${name} PRIVATE luagent_flags PkgConfig::LUAGENT_${upper})
  set_target_properties(luagent_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${lib_dir}/luagent)
  add_dependencies(luagent_shared luagent_${name})
  set(module_targets ${module_targets} luagent_${name} PARENT_SCOPE)
endfunction()

luagent_add_module(httpd libmicrohttpd)
luagent_add_module(curl libcurl)
luagent_add_module(redis hiredis)
luagent_add_module(editor libedit)

include(cmake/install.cmake)
if(LUAGENT_TESTS)
  add_subdirectory(examples/embed examples)
  add_subdirectory(spec/native)
endif()
