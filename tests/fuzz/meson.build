# Each NAME.c defines LLVMFuzzerTestOneInput() and becomes tests/fuzz/fuzz_NAME. They need clang:
#   CC=clang meson setup build-fuzz -Db_sanitize=address,undefined -Db_lundef=false \
#       -Dc_args=-fsanitize=fuzzer-no-link
# fuzz_wire takes options of its own: see wire.c.
# One line each: the name, and the dependencies beside `sm`.
fuzzers = {
  'api': [sim, api_core],
  'console_row': [console_common],
  'wire': [sim],
  'guid_lists': [],
  'opensm_cache': [sim],
  'opensm_conf': [],
  'partitions_conf': [],
  'policy': [],
  'qos_policy': [],
  'yaml': [],
  'table_dump': [],
  'topology': [],
}

fuzzer_flags = ['-fsanitize=fuzzer']
if cc.get_id() == 'clang' and cc.links('int LLVMFuzzerTestOneInput(void) { return 0; }',
                                       args: fuzzer_flags, name: 'libFuzzer')
  foreach name, needs : fuzzers
    executable('fuzz_' + name, name + '.c',
      include_directories: include_directories('..'),
      dependencies: [sm, needs],
      c_args: fuzzer_flags,
      link_args: fuzzer_flags)
  endforeach
endif
