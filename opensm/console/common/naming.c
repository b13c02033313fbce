#include "console/common/naming.h"

#include <stdlib.h>
#include <string.h>

#include "console/common/host_list.h"
#include "console/common/name_list.h"
#include "ib/guid.h"
#include "ib/smp.h"

#define SYSTEM_PREFIX "MF0;"

enum { PATTERN_BYTES_MAX = 64, NAMES_SHOWN = 4 };

/* ibnetdiscover leaves out a GUID's leading zeros. Twelve digits may be a container's name. */
enum { GUID_DIGITS = 16, BARE_GUID_DIGITS_MIN = 13 };

/* Better matches hide worse ones. */
enum match { MATCH_NONE, MATCH_PATTERN, MATCH_LIST, MATCH_PART, MATCH_ANY_CASE, MATCH_EXACT };

static uint64_t read_hex(const char *text)
{
	/* As ibnetdiscover names nodes. */
	if (*text && strchr("HSRhsr", *text) && text[1] == '-' && strlen(text) == 2 + GUID_DIGITS)
		text += 2;

	bool prefixed = !g_ascii_strncasecmp(text, "0x", 2), grouped = false;
	uint64_t number = 0;
	unsigned digits = 0;

	for (text += prefixed ? 2 : 0; *text; text++) {
		if (*text == ':' && digits && digits % 4 == 0 && digits < GUID_DIGITS && !prefixed)
			grouped = true;
		else if (g_ascii_isxdigit(*text) && ++digits <= GUID_DIGITS)
			number = number << 4 | g_ascii_xdigit_value(*text);
		else
			return 0;
	}
	return prefixed || digits >= (grouped ? GUID_DIGITS : BARE_GUID_DIGITS_MIN) ? number : 0;
}

uint64_t node_number(const char *text)
{
	guint64 number = read_hex(text);

	if (!number)
		g_ascii_string_to_unsigned(text, 10, 1, LID_UNICAST_MAX, &number, NULL);
	return number;
}

char *system_name(const char *name)
{
	if (strncmp(name, SYSTEM_PREFIX, strlen(SYSTEM_PREFIX)) != 0)
		return NULL;
	name += strlen(SYSTEM_PREFIX);
	return g_strndup(name, strcspn(name, ":"));
}

size_t plain_length(const char *text)
{
	return strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./:");
}

static enum match match_name(const struct node_search *search, const char *name)
{
	const char *text = search->text;

	if (!strncasecmp(name, text, search->length)) {
		if (!name[search->length])
			return strcmp(name, text) ? MATCH_ANY_CASE : MATCH_EXACT;
		if (name[search->length] == ' ' && !search->whole_names)
			return MATCH_PART;
	}
	if (!search->whole_names && !strchr(text, ' ') && same_host(text, name))
		return MATCH_PART;
	if (search->list && name_list_has(search->list, name))
		return MATCH_LIST;
	return search->pattern && pattern_fits(text, name) ? MATCH_PATTERN : MATCH_NONE;
}

void search_offer(struct node_search *search, const char *name, uint64_t guid)
{
	enum match match = match_name(search, name);
	g_autofree char *system = match < MATCH_PART ? system_name(name) : NULL;

	if (system)
		match = MAX(match, MIN(match_name(search, system), MATCH_PART));
	if (match > search->best)
		g_array_set_size(search->guids, 0);
	if (match && match >= search->best)
		g_array_append_val(search->guids, guid);
	search->best = MAX(search->best, match);
}

/* What stands before a port number in this form; NULL if the text has another. */
static char *cut_port(const char *text, const char *before, const char *after, unsigned *port)
{
	const char *mark = g_strrstr(text, before);

	if (!mark || mark == text || !g_ascii_isdigit(mark[strlen(before)]))
		return NULL;

	char *end;
	guint64 number = g_ascii_strtoull(mark + strlen(before), &end, 10);

	if (!number || number > UINT16_MAX || strcmp(end, after) != 0)
		return NULL;
	*port = number;
	return g_strndup(text, mark - text);
}

/* Where one node is meant, ibnetdiscover's "leaf1[2]" is a port; as a pattern it is leaf12. */
static bool is_pattern(const char *text, bool single)
{
	unsigned port;
	g_autofree char *node = single ? cut_port(text, "[", "]", &port) : NULL;

	return strpbrk(node ?: text, "*?[");
}

/*
 * Slurm and the shell agree on [1-4], and only the shell knows [a-c]. Slurm has the say on [01-64].
 * [12] is twelve if there is such a node, and otherwise 1 or 2.
 */
static void choose_syntax(struct node_search *search, bool may_be_pattern)
{
	const char *text = search->text;
	bool numeric = !g_regex_match_simple("\\[[^]]*[^]0-9,-]", text, 0, 0);
	bool has_commas = strchr(text, ',');
	bool only_slurms =
		g_regex_match_simple("\\[[^]]*([0-9][0-9]-|-[0-9][0-9]|,)", text, 0, 0) && numeric;
	bool has_wildcards = strpbrk(text, "*?");
	g_autoptr(GError) error = NULL;

	search->pattern = may_be_pattern && !only_slurms && strlen(text) <= PATTERN_BYTES_MAX;
	if (numeric && (has_commas || only_slurms || (may_be_pattern && !has_wildcards)))
		search->list = name_list_new(text, &error);
	if (error && !*search->remark)
		g_strlcpy(search->remark, error->message, sizeof(search->remark));
}

static void end_list(struct node_search *search)
{
	g_autofree char *unmatched =
		search->best == MATCH_LIST ? name_list_unmatched(search->list) : NULL;

	search->listed = search->best == MATCH_LIST && !strpbrk(search->text, "*?");
	if (unmatched)
		g_strlcpy(search->remark, unmatched, sizeof(search->remark));
	g_clear_pointer(&search->list, name_list_free);
}

static void search_for(struct node_search *search, searcher_fn *searcher, const void *fabric,
		       const char *text)
{
	search->number = node_number(text);
	search->text = text;
	search->length = strlen(text);
	search->pattern = false;
	if (strpbrk(text, "*?[,"))
		choose_syntax(search, is_pattern(text, search->single));
	searcher(fabric, search);
	end_list(search);
	search->text = NULL;
}

struct node_search search_nodes(searcher_fn *searcher, const void *fabric, const char *text,
				bool single)
{
	/* A name can end like the last two, and "leaf 1" must never mean port 1 of "leaf 2". */
	static const struct {
		const char *before, *after;
		bool whole_names;
	} forms[] = {
		{ " port ", "" }, { ":", "" }, { "[", "]" }, { "/", "", true }, { " ", "", true }
	};
	struct node_search search = { g_array_new(false, false, sizeof(uint64_t)),
				      .single = single };

	search_for(&search, searcher, fabric, text);
	for (size_t i = 0; i < G_N_ELEMENTS(forms) && !search.guids->len; i++) {
		g_autofree char *node =
			cut_port(text, forms[i].before, forms[i].after, &search.port);

		search.whole_names = forms[i].whole_names;
		if (node)
			search_for(&search, searcher, fabric, node);
	}
	g_array_sort(search.guids, guid_compare);
	return search;
}

bool search_found(const GArray *guids, uint64_t guid)
{
	return guids->len && bsearch(&guid, guids->data, guids->len, sizeof(guid), guid_compare);
}

char *search_ambiguity(const char *text, const GArray *guids,
		       const char *(*name_of)(const void *fabric, uint64_t guid),
		       const void *fabric)
{
	GString *message = g_string_new(NULL);

	g_string_printf(message, "%u nodes go by '%s'", guids->len, text);
	for (guint i = 0; i < MIN(guids->len, NAMES_SHOWN); i++) {
		uint64_t guid = g_array_index(guids, uint64_t, i);

		g_string_append_printf(message, "%s %s (0x%016" PRIx64 ")", i ? "," : ":",
				       name_of(fabric, guid), guid);
	}
	g_string_append_printf(message, "%s; give a full name or a GUID",
			       guids->len > NAMES_SHOWN ? ", ..." : "");
	return g_string_free(message, false);
}
