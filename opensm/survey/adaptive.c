/* Reads the adaptive tables of a few switches of each model, and checks them against the cables. */
#include <string.h>

#include "survey/private.h"

enum { SAMPLES_PER_MODEL = 16, GROUPS_MAX = 1 << 12 };

struct ar_sample {
	unsigned subgroups_field;
	unsigned lids, blocks_missing; /* of `entries` */
	bool refused;
	uint8_t *entries;
	GHashTable *groups; /* by block: its bytes, or NULL if they have not been shown */
};

/* Where a group's first subgroup is in the table. */
enum reading { TWO_GROUPS_A_BLOCK, ONE_GROUP_A_BLOCK, READINGS };

/* A set of a switch's ports. */
struct ports {
	uint64_t words[4];
};

static bool ports_have(const struct ports *ports, unsigned number)
{
	return ports->words[number / 64] >> number % 64 & 1;
}

static struct ar_sample *sample_of(const struct pass *pass, const struct node *node)
{
	return g_hash_table_lookup(((struct survey *)pass->arg)->samples, &node->guid);
}

void ar_sample_free(void *arg)
{
	struct ar_sample *sample = arg;

	g_free(sample->entries);
	g_hash_table_unref(sample->groups);
	g_free(sample);
}

static void take_settings(struct survey *survey, const struct node *node, const uint8_t *data)
{
	survey_judge(survey, node, FACT_AR_INFO,
		     data && wire_get(data, AR_GROUP_CAP) &&
			     wire_get(data, AR_GROUP_TOP) <= wire_get(data, AR_GROUP_CAP));
	if (!data || !(wire_get(data, AR_FLAGS) & AR_ON) || !node->sw->lft ||
	    model_of(survey, node)->samples++ >= SAMPLES_PER_MODEL)
		return;

	struct ar_sample *sample = g_new0(struct ar_sample, 1);

	sample->subgroups_field = wire_get(data, AR_SUBGROUPS_ACTIVE);
	sample->lids =
		MIN(survey->sm->fabric->top_lid, wire_get(node->sw->info, SI_LINEAR_TOP)) + 1;
	sample->blocks_missing = (sample->lids - 1) / AR_LFT_BLOCK_SIZE + 1;
	sample->entries = g_malloc0_n(sample->blocks_missing, SMP_DATA_SIZE);
	sample->groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_hash_table_insert(survey->samples, g_memdup2(&node->guid, sizeof(node->guid)), sample);
}

void take_adaptive_answer(struct pass *pass, struct port *port, const struct smp_request *request,
			  const uint8_t *data)
{
	struct ar_sample *sample = sample_of(pass, port->node);

	if (request->attribute == ATTR_AR_INFO) {
		take_settings(pass->arg, port->node, data);
	} else if (request->attribute == ATTR_AR_LFT) {
		if (data)
			memcpy(sample->entries + (size_t)request->modifier * SMP_DATA_SIZE, data,
			       SMP_DATA_SIZE);
		sample->refused |= !data;
		sample->blocks_missing--;
	} else if (request->attribute == ATTR_AR_GROUPS) {
		g_hash_table_insert(sample->groups, GUINT_TO_POINTER(request->modifier),
				    data ? g_memdup2(data, SMP_DATA_SIZE) : NULL);
		sample->blocks_missing--;
	}
}

void survey_ar_entries(struct pass *pass, struct node *node)
{
	const struct ar_sample *sample = sample_of(pass, node);

	for (unsigned block = 0; sample && block * AR_LFT_BLOCK_SIZE < sample->lids; block++)
		survey_get(pass, node->ports, ATTR_AR_LFT, block);
}

/* The port that a LID leads to, if it is on the fabric and the switch's LFT has a route there. */
static const struct port *destination(const struct fabric *fabric, const struct node *node,
				      unsigned lid)
{
	const struct port *to = fabric_port_at(fabric, lid);
	bool routed =
		!block_is_stale(node->sw, lid / LFT_BLOCK_SIZE) && node->sw->lft[lid] != NO_ROUTE;

	return to && port_reachable(to) && routed ? to : NULL;
}

static const uint8_t *entry_of(const struct ar_sample *sample, unsigned lid)
{
	return sample->entries + (size_t)lid * AR_ENTRY_SIZE;
}

static bool uses_group(const uint8_t *entry)
{
	return wire_get(entry, AR_ENTRY_STATE) != AR_STATE_STATIC &&
	       !wire_get(entry, AR_ENTRY_TABLE) && wire_get(entry, AR_ENTRY_GROUP) < GROUPS_MAX;
}

static unsigned block_of(unsigned group, enum reading reading)
{
	return reading == TWO_GROUPS_A_BLOCK ? group / AR_SUBGROUPS_PER_BLOCK : group;
}

/* Groups are judged only if the entries that name them are understood. */
void survey_ar_groups(struct pass *pass, struct node *node)
{
	struct survey *survey = pass->arg;
	struct ar_sample *sample = sample_of(pass, node);
	unsigned compared = 0, equal = 0;

	if (!sample || sample->blocks_missing)
		return;
	for (unsigned lid = 1; lid < sample->lids; lid++) {
		if (!destination(pass->sm->fabric, node, lid))
			continue;
		compared++;
		equal += wire_get(entry_of(sample, lid), AR_ENTRY_PORT) == node->sw->lft[lid];
	}
	if (compared)
		survey_judge(survey, node, FACT_AR_STATIC_PORTS,
			     !sample->refused && equal == compared);
	for (unsigned lid = 1; !sample->refused && equal == compared && lid < sample->lids; lid++) {
		const uint8_t *entry = entry_of(sample, lid);

		if (!destination(pass->sm->fabric, node, lid) || !uses_group(entry))
			continue;
		for (enum reading reading = 0; reading < READINGS; reading++) {
			unsigned block = block_of(wire_get(entry, AR_ENTRY_GROUP), reading);

			if (!g_hash_table_insert(sample->groups, GUINT_TO_POINTER(block), NULL))
				continue;
			sample->blocks_missing++;
			survey_get(pass, node->ports, ATTR_AR_GROUPS, block);
		}
	}
}

/* A switch, as a breadth-first search from the sampled one finds it. */
struct reach {
	unsigned hops;
	struct ports first; /* the ports by which the shortest ways to it begin */
};

static GHashTable *find_shortest_ways(const struct node *from)
{
	GHashTable *reaches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	g_hash_table_insert(reaches, (void *)from, g_new0(struct reach, 1));
	g_ptr_array_add(queue, (void *)from);
	for (guint head = 0; head < queue->len; head++) {
		const struct node *node = queue->pdata[head];
		const struct reach *here = g_hash_table_lookup(reaches, node);

		for_each_port (port, node) {
			if (!port_is_trunk(port))
				continue;

			struct reach *there = g_hash_table_lookup(reaches, port->peer->node);

			if (!there) {
				there = g_new0(struct reach, 1);
				there->hops = here->hops + 1;
				g_hash_table_insert(reaches, port->peer->node, there);
				g_ptr_array_add(queue, port->peer->node);
			}
			for (unsigned i = 0; there->hops > here->hops && i < 4; i++)
				there->first.words[i] |= here->first.words[i];
			if (node == from && there->hops)
				there->first.words[port->number / 64] |= 1ULL << port->number % 64;
		}
	}
	return reaches;
}

/* A port without a link may stay in a group, since the switch passes it over. */
static bool leads_closer(const struct ar_sample *sample, const struct node *node, unsigned group,
			 enum reading reading, const struct ports *closer)
{
	const uint8_t *block =
		g_hash_table_lookup(sample->groups, GUINT_TO_POINTER(block_of(group, reading)));
	unsigned subgroup = reading == TWO_GROUPS_A_BLOCK ? group % AR_SUBGROUPS_PER_BLOCK : 0;
	bool any = false;

	for_each_port (port, node) {
		if (!block || !port->peer ||
		    !wire_get(block, AR_SUBGROUP_PORT(subgroup, port->number)))
			continue;
		if (!ports_have(closer, port->number))
			return false;
		any = true;
	}
	return any;
}

/* A destination counts only if its static route is itself a shortest one. */
void judge_ar_tables(struct pass *pass, struct node *node)
{
	struct survey *survey = pass->arg;
	const struct ar_sample *sample = sample_of(pass, node);

	if (!sample || sample->blocks_missing || !g_hash_table_size(sample->groups))
		return;

	g_autoptr(GHashTable) reaches = find_shortest_ways(node);
	unsigned groups = 0, good[READINGS] = { 0 }, adapters = 0, reordering = 0;

	for (unsigned lid = 1; lid < sample->lids; lid++) {
		const struct port *to = destination(pass->sm->fabric, node, lid);
		const uint8_t *entry = entry_of(sample, lid);
		void *mask;

		if (!to || !uses_group(entry))
			continue;

		const struct port *on = to->node->sw ? to : to->peer;
		const struct reach *reach = on ? g_hash_table_lookup(reaches, on->node) : NULL;

		if (!to->node->sw && g_hash_table_lookup_extended(survey->capabilities,
								  &to->node->guid, NULL, &mask)) {
			adapters++;
			reordering += !!(GPOINTER_TO_UINT(mask) & GI_OUT_OF_ORDER);
		}
		if (!reach || !ports_have(&reach->first, node->sw->lft[lid]))
			continue;
		groups++;
		for (enum reading reading = 0; reading < READINGS; reading++)
			good[reading] += leads_closer(sample, node, wire_get(entry, AR_ENTRY_GROUP),
						      reading, &reach->first);
	}

	bool two = good[TWO_GROUPS_A_BLOCK] == groups, one = good[ONE_GROUP_A_BLOCK] == groups;

	if (adapters)
		survey_judge(survey, node, FACT_AR_OUT_OF_ORDER, reordering == adapters);
	if (groups)
		survey_judge(survey, node, FACT_AR_GROUPS, two || one);
	if (two != one)
		survey_judge(survey, node, FACT_AR_SUBGROUPS, sample->subgroups_field == one);
}
