#include "apply/adaptive_setup.h"

#include <string.h>

#include "apply/adaptive.h"
#include "apply/adaptive_tables.h"
#include "ib/nvidia.h"
#include "routing/adaptive.h"

enum { ALL_SLS = 0xffff, ALL_TRANSPORTS = 0xf };

/* ARInfo */

/* Fills in `data` from what the switch has shown, and returns whether that is different. */
static bool want_settings(const struct sm *sm, const struct adaptive_switch *ar, bool on,
			  uint8_t *data)
{
	const struct policy *policy = sm->policy;
	unsigned flags = wire_get(ar->info, AR_FLAGS) & ~AR_ALL_ON;

	if (on && policy->adaptive_fast_recovery && flags & AR_FAST_RECOVERY_CAPABLE)
		flags |= AR_FAST_RECOVERY_ON;
	memcpy(data, ar->info, SMP_DATA_SIZE);
	wire_set(data, AR_FLAGS, flags | (on ? AR_ON : 0));
	wire_set(data, AR_HASHING_FLAGS, wire_get(data, AR_HASHING_FLAGS) & ~AR_ALL_HASHING_ON);
	wire_set(data, AR_SUBGROUPS_ACTIVE, ar->subgroups);
	/* All of them, since the field may be fixed while it is on. */
	wire_set(data, AR_GROUP_TOP, wire_get(data, AR_GROUP_CAP) - 1);
	if (wire_get(data, AR_PER_SL_CAPABLE)) {
		wire_set(data, AR_PER_SL_ON, 1);
		wire_set(data, AR_SL_MASK, policy->adaptive_sls);
	}
	if (wire_get(data, AR_PER_TRANSPORT_CAPABLE))
		wire_set(data, AR_TRANSPORTS_EXCLUDED, ~policy->adaptive_transports);
	return memcmp(data, ar->info, SMP_DATA_SIZE) != 0;
}

/* What the switch lacks, if anything. */
static const char *shortfall(const struct policy *policy, const uint8_t *info)
{
	if (wire_get(info, AR_GROUP_CAP) < AR_SUBGROUPS_PER_BLOCK)
		return "does not say how many groups it can hold";
	if (policy->adaptive_sls != ALL_SLS && !wire_get(info, AR_PER_SL_CAPABLE))
		return "cannot keep to adaptive_sl_mask";
	if (~policy->adaptive_transports & ALL_TRANSPORTS &&
	    !wire_get(info, AR_PER_TRANSPORT_CAPABLE))
		return "cannot keep to adaptive_transport_mask";
	return NULL;
}

/* Only a Get tells what is in force, so this also follows each Set. Its tag says which. */
enum { AFTER_NOTHING, AFTER_PREPARING, AFTER_ENABLING };

static void got_settings(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	struct node *node = port->node;
	struct adaptive_switch *ar = &node->sw->ar;
	uint8_t wanted[SMP_DATA_SIZE];

	if (!adaptive_answers(pass, node, reply))
		return;
	if (reply->outcome != MAD_OK) {
		adaptive_decline(pass->sm, node, "will not show its settings");
		return;
	}
	adaptive_note(pass->sm, node, reply->data);
	if (!request->tag || !want_settings(pass->sm, ar, request->tag == AFTER_ENABLING, wanted))
		return;
	/* One subgroup is 0 if the field is one less than the count, and otherwise 1. */
	if (request->tag == AFTER_PREPARING && !ar->subgroups)
		ar->subgroups = 1;
	else
		adaptive_decline(pass->sm, node, "does not take its settings");
}

static void get_settings(struct pass *pass, struct port *port, unsigned after)
{
	pass_send(pass, port,
		  &(struct smp_request){
			  .method = METHOD_GET, .attribute = ATTR_AR_INFO, .tag = after },
		  got_settings);
}

static void settings_sent(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED)
		get_settings(pass, port, request->tag);
	else
		adaptive_answers(pass, port->node, reply);
}

static void set_settings(struct pass *pass, struct node *node, const uint8_t *data, unsigned after)
{
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_AR_INFO,
				       .tag = after };

	memcpy(request.data, data, SMP_DATA_SIZE);
	node->sw->ar.info_known = false;
	pass_send(pass, node->ports, &request, settings_sent);
}

/*
 * No source gives the tables' modifiers, or says for sure that a block holds two groups. If both
 * are as we take them, each table ends at a block that its capacity foretells: Gets check that.
 */
enum { PROOF_BEYOND = 1, PROOF_OF_ENTRIES = 2, PROOFS = 4, ALL_PROOFS = (1 << PROOFS) - 1 };

static void got_proof(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	if (!adaptive_answers(pass, port->node, reply))
		return;
	if (reply->outcome == (request->tag & PROOF_BEYOND ? MAD_REFUSED : MAD_OK))
		port->node->sw->ar.proofs |= 1 << request->tag;
	else
		adaptive_decline(
			pass->sm, port->node,
			"numbers the blocks of its adaptive tables in a way that we do not know");
}

static bool seek_proofs(struct pass *pass, struct node *node)
{
	const struct switch_state *sw = node->sw;
	unsigned groups = (wire_get(sw->ar.info, AR_GROUP_CAP) - 1) / AR_SUBGROUPS_PER_BLOCK;
	unsigned entries = (wire_get(sw->info, SI_LINEAR_CAP) - 1) / AR_LFT_BLOCK_SIZE;

	for (unsigned proof = 0; proof < PROOFS; proof++) {
		bool of_entries = proof & PROOF_OF_ENTRIES;
		struct smp_request request = {
			.method = METHOD_GET,
			.attribute = of_entries ? ATTR_AR_LFT : ATTR_AR_GROUPS,
			.modifier = (of_entries ? entries : groups) + (proof & PROOF_BEYOND),
			.tag = proof,
		};

		if (!(sw->ar.proofs >> proof & 1))
			pass_send(pass, node->ports, &request, got_proof);
	}
	return sw->ar.proofs != ALL_PROOFS;
}

/* The steps */

static bool set_up(struct pass *pass, struct node *node)
{
	struct adaptive_switch *ar = &node->sw->ar;
	const char *lack = shortfall(pass->sm->policy, ar->info);
	uint8_t settings[SMP_DATA_SIZE];

	if (lack) {
		adaptive_decline(pass->sm, node, lack);
		return false;
	}
	adaptive_record_blocks(pass->sm, node, 0);
	if (want_settings(pass->sm, ar, false, settings)) {
		set_settings(pass, node, settings, AFTER_PREPARING);
		return true;
	}
	if (seek_proofs(pass, node) ||
	    (ar->reads_first && adaptive_read(pass, node, BLOCK_UNKNOWN)) ||
	    adaptive_write(pass, node, TABLE_GROUPS) || adaptive_write(pass, node, TABLE_ENTRIES) ||
	    adaptive_read(pass, node, BLOCK_WRITTEN))
		return true;
	want_settings(pass->sm, ar, true, settings);
	set_settings(pass, node, settings, AFTER_ENABLING);
	node->sw->adaptive = ADAPTIVE_OURS; /* from now on it may be */
	ar->in_step = true;
	return true;
}

/* An entry takes up a group only once that is written. */
static bool widen(struct pass *pass, struct node *node)
{
	struct adaptive_switch *ar = &node->sw->ar;
	uint8_t settings[SMP_DATA_SIZE];

	if (want_settings(pass->sm, ar, true, settings) || shortfall(pass->sm->policy, ar->info))
		adaptive_request_stop(pass->sm, node);
	else if (!ar->in_step)
		ar->in_step = !adaptive_write(pass, node, TABLE_GROUPS) &&
			      !adaptive_write(pass, node, TABLE_ENTRIES);
	return node->sw->adaptive == ADAPTIVE_OURS && !ar->in_step;
}

/* It stays on if it is just as we would have made it. */
static bool examine(struct pass *pass, struct node *node)
{
	struct adaptive_switch *ar = &node->sw->ar;
	uint8_t settings[SMP_DATA_SIZE];

	ar->subgroups = MIN(wire_get(ar->info, AR_SUBGROUPS_ACTIVE), 1);
	if (!shortfall(pass->sm->policy, ar->info) &&
	    !want_settings(pass->sm, ar, true, settings)) {
		if (seek_proofs(pass, node) || adaptive_read(pass, node, BLOCK_UNKNOWN))
			return true;
		if (!adaptive_differs(pass, node))
			node->sw->adaptive = ADAPTIVE_OURS;
	}
	if (node->sw->adaptive != ADAPTIVE_OURS)
		adaptive_request_stop(pass->sm, node);
	return true;
}

static void cleared(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	if (!adaptive_answers(pass, port->node, reply))
		return;
	ledger_delete(pass->sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(port->node->guid));
	adaptive_forget_tables(&port->node->sw->ar);
	port->node->sw->ar.info_known = port->node->sw->ar.reads_first = false;
}

static bool clear_away(struct pass *pass, struct node *node)
{
	static const wire_field fields[] = { AR_PER_SL_ON, AR_SL_MASK, AR_TRANSPORTS_EXCLUDED,
					     AR_GROUP_TOP };
	uint8_t settings[SMP_DATA_SIZE];

	if (adaptive_recorded_blocks(pass->sm, node) && !node->sw->ar.declined &&
	    (adaptive_write(pass, node, TABLE_ENTRIES) || adaptive_write(pass, node, TABLE_GROUPS)))
		return true;
	memcpy(settings, node->sw->ar.info, SMP_DATA_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		wire_set(settings, fields[i], 0);
	pass_set(pass, node->ports, ATTR_AR_INFO, 0, settings, cleared);
	return true;
}

bool adaptive_take_step(struct pass *pass, struct node *node)
{
	const struct port_groups *groups = ((const struct goal *)pass->arg)->routes->groups;
	struct switch_state *sw = node->sw;
	bool clears = !groups && sw->adaptive == ADAPTIVE_OFF &&
		      adaptive_recorded_blocks(pass->sm, node) >= 0;

	if (!sw->ar.capable || sw->ar.silences >= ADAPTIVE_SILENCES_MAX ||
	    (!clears && (!groups || sw->ar.declined)))
		return false;
	if (!sw->ar.info_known) {
		get_settings(pass, node->ports, AFTER_NOTHING);
		return true;
	}
	if (sw->adaptive == ADAPTIVE_OURS)
		return widen(pass, node);
	if (sw->adaptive == ADAPTIVE_INHERITED)
		return examine(pass, node);
	if (clears)
		return clear_away(pass, node);
	return sw->adaptive == ADAPTIVE_OFF && groups_offer_choice(groups, sw->index) &&
	       set_up(pass, node);
}
