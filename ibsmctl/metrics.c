/* The `metrics` command: Prometheus' text as the daemon writes it, or its samples as JSON. */
#include <stdio.h>

#include "console/common/row.h"
#include "views.h"

static void print_text(void *unused, char *line, size_t length)
{
	fputs(text_of_row(line), stdout);
}

/* `name{a="b"} 1` becomes an object. Label values are quoted just as JSON's strings are. */
static const char *append_sample(GString *out, const char *at)
{
	size_t length = strcspn(at, "{ ");

	append_text(out, "{\"name\":\"");
	append_bytes(out, at, length);
	append_text(out, "\",\"labels\":{");
	for (at += length; *at == '{' || *at == ',';) {
		const char *name = at + 1, *value = name + strcspn(name, "\""),
			   *end = value + !!*value;

		while (*end && *end != '"')
			end += *end == '\\' && end[1] ? 2 : 1;
		append_text(out, *at == ',' ? ",\"" : "\"");
		append_bytes(out, name, strcspn(name, "="));
		append_text(out, "\":");
		at = end + !!*end;
		append_bytes(out, value, at - value);
	}
	at += strspn(at, "} ");
	append_text(out, "},\"value\":");
	append_bytes(out, at, strcspn(at, "\n"));
	g_string_append_c(out, '}');
	return at;
}

static void print_samples(void *arg, char *line, size_t length)
{
	g_autoptr(GString) out = g_string_sized_new(2 * length);
	bool *begun = arg;

	for (const char *at = text_of_row(line); *at; at += strspn(at, "\n")) {
		if (*at != '#') {
			append_text(out, *begun ? ",\n" : "[\n");
			at = append_sample(out, at);
			*begun = true;
		}
		at += strcspn(at, "\n");
	}
	fwrite(out->str, 1, out->len, stdout);
}

int show_metrics(struct cli *cli, json_t *request, GError **error)
{
	bool begun = false;
	json_auto_t *result =
		daemon_call(cli, request, cli->json ? print_samples : print_text, &begun, error);

	if (result && begun)
		puts("\n]");
	return EXIT_FINE;
}
