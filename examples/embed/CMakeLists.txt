# Builds by itself against an installed luagent: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.21)
project(luagent_examples C)

if(NOT TARGET luagent::luagent)
  find_package(luagent 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)

foreach(name smallest guarded_tools poll_loop two_threads)
  add_executable(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _POSIX_C_SOURCE=200809L)
  target_link_libraries(${name} PRIVATE luagent::luagent Threads::Threads)
endforeach()
