#include "cli.h"

#include <stdio.h>

#include "table.h"

volatile sig_atomic_t cli_interrupted;

int cli_fail(const struct cli *cli, GError *error)
{
	int code = error->domain == CLI_ERROR ? error->code : EXIT_USAGE;
	g_autofree char *message = clean_text(error->message);

	if (cli->json)
		cli_print_json(
			json_pack("{sb si ss}", "ok", false, "exit", code, "message", message));
	fflush(stdout);
	fprintf(stderr, "ibsmctl: %s\n", message);
	g_error_free(error);
	return code;
}

void cli_print_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(value);
}
