/* The files with a GUID on each line: the name map and routing's lists. */
#include "fuzz/config_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser(parse_node_name_map, data, size);
	fuzz_parser(parse_root_guids, data, size);
	return 0;
}
