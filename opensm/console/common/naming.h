/*
 * From what a user calls a node to the node, on a live fabric or in a dump: a LID, a node or port
 * GUID, a name, a name's first word, a managed switch's system name, a shell pattern, or a list of
 * names and patterns in Slurm's form. A port may follow, as in "leaf3:7", "leaf3 port 7" and
 * "leaf3[7]". Numbers come first, so that no node can stand in for another by its choice of name.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct node_search {
	GArray *guids;		/* of the nodes found, in order; the caller frees it */
	unsigned port;		/* that followed the node; 0 if none did */
	unsigned numbered_port; /* the one whose GUID or LID `number` is, if the searcher says */
	uint64_t number;	/* node_number() of what is searched for */
	bool listed;		/* the nodes were named by a list with no wildcard */
	char remark[256];	/* what is wrong with a list, or which of its items match nothing */

	/* Private. */
	struct name_list *list;
	const char *text;
	size_t length;
	bool single, pattern, whole_names;
	unsigned best;
};

/* Appends to `guids` the node that has `number` or, if that is 0, offers every node's name. */
typedef void searcher_fn(const void *fabric, struct node_search *search);

/* `single` says that the text is meant to name one node. More may be found all the same. */
struct node_search search_nodes(searcher_fn *searcher, const void *fabric, const char *text,
				bool single);
void search_offer(struct node_search *search, const char *name, uint64_t guid);

/* Whether a search's `guids` has this one. */
bool search_found(const GArray *guids, uint64_t guid);
/* The message for a search that found several nodes where one is needed. */
char *search_ambiguity(const char *text, const GArray *guids,
		       const char *(*name_of)(const void *fabric, uint64_t guid),
		       const void *fabric);

/* A LID, or a GUID in any of the forms that the diagnostic tools print; 0 for a name. */
uint64_t node_number(const char *text);

/* "leaf3" of "MF0;leaf3:MQM8700/U1", as a managed switch describes itself; otherwise NULL. */
char *system_name(const char *name);

/* How much of the start of a text needs no quoting in a shell. */
size_t plain_length(const char *text);
