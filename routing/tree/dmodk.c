/*
 * Level by level, and host by host in order of name, picks the uplink that brings the fewest hosts
 * down the same cable, and among those the one with the fewest shift conflicts.
 *
 * A switch that lacks a cable still assigns that uplink, so that one missing cable does not shift
 * the pattern for all later hosts. Senders spread the traffic for those hosts over the other
 * uplinks.
 */
#include "dmodk.h"

#include "shift_conflicts.h"

enum { CONFLICTS_MAX = 256 };

/* Where a host's uplinks so far have led. */
struct position {
	uint32_t group;	 /* NO_GROUP at the top */
	int32_t sw;	 /* GRAPH_NONE above a missing cable */
	unsigned branch; /* which of a switch's several neighbours in the group */
};

/* The hosts that a switch has assigned, by uplink. */
struct usage {
	uint32_t demand;
	uint32_t missing_left; /* hosts that may still get an uplink whose cable is missing */
	struct slot {
		const struct link *link;
		uint32_t hosts;
	} * slots;
};

struct assigner {
	const struct network *net;
	const struct spine_groups *groups;
	const struct shift_conflicts *conflicts;
	struct position *positions;
	struct usage *usages;
	uint32_t **totals; /* hosts assigned, by group and then uplink */
	struct dmodk_step *steps;
};

static void init_usage(struct assigner *assigner, uint32_t sw)
{
	const struct spine_groups *groups = assigner->groups;
	unsigned uplinks = groups->list[groups->of_switch[sw]].uplink_count, present = 0;
	struct usage *usage = &assigner->usages[sw];

	usage->slots = g_new0(struct slot, uplinks + 1);
	for_each_link (link, assigner->net, sw) {
		unsigned uplink = groups->uplink_of_link[link - assigner->net->links];

		if (uplink != NO_UPLINK) {
			usage->slots[uplink].link = link;
			present++;
		}
	}

	uint32_t room = uplinks ? present * ((usage->demand + uplinks - 1) / uplinks) : 0;

	usage->missing_left = usage->demand - MIN(room, usage->demand);
}

static bool same_branch(const struct position *a, const struct position *b)
{
	return a->group == b->group && a->branch == b->branch;
}

static unsigned branch_of(const struct assigner *assigner, uint32_t sw, const struct link *taken)
{
	const uint32_t *groups = assigner->groups->of_switch;
	unsigned branch = 0;

	for_each_link (link, assigner->net, sw)
		branch += link->peer < taken->peer && groups[link->peer] == groups[taken->peer] &&
			  !network_is_parallel(assigner->net, sw, link);
	return branch;
}

/* By uplink: how many flows a flow to this host can expect to meet on a sender's link. */
static void weigh_conflicts(const struct assigner *assigner, uint32_t host, unsigned uplinks,
			    float *shared)
{
	const struct shift_conflicts *conflicts = assigner->conflicts;
	const struct position *at = &assigner->positions[host];
	uint32_t compute_nodes = assigner->net->compute_count;
	float chance = (conflicts->crowd + 1) / (float)assigner->net->host_count;

	for (unsigned uplink = 0; uplink < uplinks; uplink++)
		shared[uplink] = chance * (float)assigner->totals[at->group][uplink];
	for (unsigned i = 0; host < compute_nodes && i < conflicts->count; i++) {
		const struct shift_conflict *conflict = &conflicts->list[i];
		uint32_t behind = host - conflict->distance,
			 ahead = host + conflict->distance - compute_nodes;

		if (behind < host && same_branch(&assigner->positions[behind], at))
			shared[assigner->steps[behind].uplink] += conflict->share;
		if (ahead < host && same_branch(&assigner->positions[ahead], at))
			shared[assigner->steps[ahead].uplink] += conflict->share;
	}
}

static unsigned pick_uplink(const struct spine_group *group, const struct usage *usage,
			    const float *shared)
{
	float best_load = G_MAXFLOAT, best_shared = 0;
	unsigned best = 0;

	for (unsigned uplink = 0; uplink < group->uplink_count; uplink++) {
		float cost = group->uplinks[uplink].cost, load = 0;

		if (usage) {
			const struct slot *slot = &usage->slots[uplink];

			if (!slot->link && !usage->missing_left)
				continue;
			load = (float)(slot->hosts + 1) * (slot->link ? slot->link->cost : cost);
		}
		if (load < best_load ||
		    (load == best_load && shared[uplink] * cost < best_shared)) {
			best_load = load;
			best_shared = shared[uplink] * cost;
			best = uplink;
		}
	}
	return best;
}

static struct usage *usage_of(const struct assigner *assigner, const struct position *position)
{
	if (position->sw == GRAPH_NONE ||
	    assigner->groups->of_switch[position->sw] != position->group)
		return NULL;
	return &assigner->usages[position->sw];
}

/* Assigns a host its uplink at this level, and returns where that leads. */
static struct position assign_host(struct assigner *assigner, uint32_t host)
{
	const struct position *at = &assigner->positions[host];
	const struct spine_group *group =
		at->group == NO_GROUP ? NULL : &assigner->groups->list[at->group];

	assigner->steps[host] = (struct dmodk_step){ NO_UPLINK, NO_UPLINK, at->sw };
	if (!group || !group->uplink_count)
		return (struct position){ NO_GROUP, GRAPH_NONE };

	struct usage *usage = usage_of(assigner, at);
	float shared[PORT_LIMIT];

	if (usage && !usage->slots)
		init_usage(assigner, at->sw);
	weigh_conflicts(assigner, host, group->uplink_count, shared);

	unsigned uplink = pick_uplink(group, usage, shared);
	const struct link *link = usage ? usage->slots[uplink].link : NULL;

	assigner->steps[host] = (struct dmodk_step){ uplink, group->uplinks[uplink].cable, at->sw };
	assigner->totals[at->group][uplink]++;
	if (usage) {
		usage->slots[uplink].hosts++;
		usage->missing_left -= !link && usage->missing_left;
	}
	if (!link)
		return (struct position){ group->uplinks[uplink].group, GRAPH_NONE };
	return (struct position){ group->uplinks[uplink].group, (int32_t)link->peer,
				  branch_of(assigner, at->sw, link) };
}

static void assign_level(struct assigner *assigner)
{
	const struct network *net = assigner->net;
	struct position *next = g_new0(struct position, net->host_count + 1);

	assigner->usages = g_new0(struct usage, net->size);
	for (uint32_t host = 0; host < net->host_count; host++) {
		struct usage *usage = usage_of(assigner, &assigner->positions[host]);

		if (usage)
			usage->demand++;
	}
	for (uint32_t host = 0; host < net->host_count; host++)
		next[host] = assign_host(assigner, host);
	for (uint32_t sw = 0; sw < net->size; sw++)
		g_free(assigner->usages[sw].slots);
	g_free(assigner->usages);
	g_free(assigner->positions);
	assigner->positions = next;
}

struct dmodk_step *dmodk_assign(const struct network *net, const struct distances *distances,
				const struct spine_groups *groups)
{
	struct dmodk_step *steps =
		g_new0(struct dmodk_step, (groups->top_level + 1UL) * net->host_count);
	struct assigner assigner = {
		.net = net,
		.groups = groups,
		.positions = g_new0(struct position, net->host_count + 1),
		.totals = g_new(uint32_t *, groups->count),
	};

	for (uint32_t group = 0; group < groups->count; group++)
		assigner.totals[group] = g_new0(uint32_t, groups->list[group].uplink_count);
	for (uint32_t host = 0; host < net->host_count; host++)
		assigner.positions[host] = (struct position){ 0, net->hosts[host]->sw };
	for (unsigned level = 0; level < groups->top_level && net->host_count; level++) {
		g_autofree struct shift_conflicts *conflicts =
			shift_conflicts_new(net, distances, groups->levels, level, CONFLICTS_MAX);

		assigner.conflicts = conflicts;
		assigner.steps = steps + (size_t)level * net->host_count;
		assign_level(&assigner);
	}
	for (uint32_t group = 0; group < groups->count; group++)
		g_free(assigner.totals[group]);
	g_free(assigner.totals);
	g_free(assigner.positions);
	return steps;
}
