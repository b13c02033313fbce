/* Completion, for the interactive mode and, as `ibsmctl complete`, for shells. */
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "console/common/fields.h"
#include "console/common/naming.h"
#include "views.h"

struct offers {
	GPtrArray *words;
	GHashTable *seen;
	const char *prefix;
	const char *key; /* of the daemon's rows */
};

static void offer(struct offers *offers, const char *word, size_t length)
{
	char *copy = g_strndup(word, length);

	if (g_str_has_prefix(copy, offers->prefix) && !g_hash_table_contains(offers->seen, copy)) {
		g_hash_table_add(offers->seen, copy);
		g_ptr_array_add(offers->words, copy);
	} else {
		g_free(copy);
	}
}

static void offer_each(struct offers *offers, const char *list)
{
	for (; *list; list += strspn(list, " ")) {
		offer(offers, list, strcspn(list, " "));
		list += strcspn(list, " ");
	}
}

/* A short form stands for a name. Only what needs no quoting goes into a command line. */
static void offer_row(void *arg, char *line, size_t size)
{
	struct offers *offers = arg;
	struct fields fields;

	fields_split(&fields, line);

	const char *whole = field(&fields, offers->key) ?: "";
	g_autofree char *system = system_name(whole);
	const char *name = system ?: whole;
	size_t length = plain_length(name);

	if (length && *name != '-' && (!name[length] || name[length] == ' '))
		offer(offers, name, length);
}

static void offer_values(struct cli *cli, struct offers *offers, const char *word)
{
	static const struct {
		const char *word, *request, *key;
	} sources[] = {
		{ "NODE", "{\"command\":\"nodes\"}", "node" },
		{ "--node", "{\"command\":\"nodes\"}", "node" },
		{ "FROM", "{\"command\":\"nodes\"}", "node" },
		{ "TO", "{\"command\":\"nodes\"}", "node" },
		{ "SWITCH", "{\"command\":\"nodes\",\"type\":\"switch\"}", "node" },
		{ "MGID", "{\"command\":\"groups\"}", "mgid" },
		{ "PARTITION", "{\"command\":\"partitions\"}", "partition" },
	};
	const struct argument *argument = argument_find(word);

	if (argument && argument->choices)
		offer_each(offers, argument->choices);
	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
		if (!g_str_equal(word, sources[i].word))
			continue;

		json_auto_t *request = json_loads(sources[i].request, 0, NULL);

		offers->key = sources[i].key;
		json_decref(daemon_call(cli, request, offer_row, offers, NULL));
	}
}

/* With `first`, the second words of the commands that start with it; otherwise the first words. */
static void offer_commands(struct offers *offers, const char *first)
{
	for (const struct view *view = views; view->summary; view++) {
		size_t length = strcspn(view->name, " ");

		if (!first)
			offer(offers, view->name, length);
		else if (strlen(first) == length && !strncmp(first, view->name, length))
			offer_each(offers, view->name + length + (view->name[length] == ' '));
	}
}

static void offer_arguments(struct cli *cli, struct offers *offers, const struct view *view,
			    char *const *words, int count)
{
	g_auto(GStrv) wanted = synopsis_words(view->synopsis);
	unsigned position = 0;
	bool is_value = false;

	for (int at = 0; at < count; at++) {
		position += !is_value && *words[at] != '-';
		is_value = false;
		for (unsigned i = 0; wanted[i]; i++)
			is_value |= g_str_equal(wanted[i], words[at]) && takes_value(wanted, i);
	}
	if (is_value) {
		offer_values(cli, offers, words[count - 1]);
		return;
	}
	for (unsigned i = 0; wanted[i]; i += 1 + takes_value(wanted, i)) {
		if (*wanted[i] == '-' && *offers->prefix == '-')
			offer_each(offers, wanted[i]);
		else if (*wanted[i] != '-' && i == position && *offers->prefix != '-')
			offer_values(cli, offers, wanted[i]);
	}
}

GPtrArray *completions(struct cli *cli, char *const *words, int count, const char *prefix)
{
	struct offers offers = { g_ptr_array_new_with_free_func(g_free),
				 g_hash_table_new(g_str_hash, g_str_equal), prefix };
	int used;
	const struct view *view = view_find(words, count, &used);

	if (*prefix == '-')
		offer_each(&offers, "--json --socket --color --help");
	if (!count || (count == 1 && g_str_equal(words[0], "help")))
		offer_commands(&offers, NULL);
	else if (count == 1)
		offer_commands(&offers, words[0]);
	if (view)
		offer_arguments(cli, &offers, view, words + used, count - used);
	g_hash_table_unref(offers.seen);
	return offers.words;
}

/* The last argument is the word that is being typed. */
int complete_command(struct cli *cli, int argc, char **argv)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();

	for (int i = 1; i < argc - 1; i++)
		g_ptr_array_add(words, argv[i]);
	/* What follows -S is a path, which the shell completes. */
	if (argc < 2 || global_takes_value(argv[argc - 2]))
		return EXIT_FINE;
	if (!take_global_options(cli, words))
		return EXIT_USAGE;

	g_autoptr(GPtrArray) offers =
		completions(cli, (char **)words->pdata, (int)words->len, argv[argc - 1]);

	for (guint i = 0; i < offers->len; i++)
		puts(offers->pdata[i]);
	return EXIT_FINE;
}
