/* opensm.conf, and the same text as a command line. */
#include "fuzz/config_fuzz.h"

static bool parse_words(struct builder *builder, const char *file, char *text, GError **error)
{
	g_autofree char *line = g_strconcat("ibsmd ", text, NULL);
	g_auto(GStrv) argv = g_strsplit_set(line, " \n", 0);

	return read_command_line(builder, &(struct invocation){ argv, NULL, "/" }, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser(parse_opensm_conf, data, size);
	fuzz_parser(parse_words, data, size);
	return 0;
}
