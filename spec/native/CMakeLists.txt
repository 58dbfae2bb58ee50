# The C programs that specs run. They link the library's objects, so that they can reach inside.
function(luagent_add_check name)
  add_executable(${name} ${name}.c sanitizers.c $<TARGET_OBJECTS:luagent_core> $<TARGET_OBJECTS:luagent_host>)
  target_link_libraries(${name} PRIVATE luagent_flags ${static_libraries})
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

luagent_add_check(api)
luagent_add_check(soak)
luagent_add_check(starve LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
if(LUAGENT_SANITIZE MATCHES fuzzer)
  luagent_add_check(fuzz_protocol -fsanitize=fuzzer)
  luagent_add_check(fuzz_lua -fsanitize=fuzzer)
endif()
