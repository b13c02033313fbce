#include "apply/virtualization.h"

#include "apply/pkeys.h"
#include "apply/reconciler.h"
#include "core/vports.h"

static const struct event_type objection_event = { "virtual_ports_unreadable", SEVERITY_ERROR,
						   RATE_LIMITED };
static const struct event_type found_event = { "virtual_ports_found", SEVERITY_INFO, RATE_LIMITED };

/* A survey takes these in order. Each sends some SMPs, and the next begins when they have ended. */
enum stage {
	READ_SETTINGS,
	READ_INDEX_0,
	SWITCH_ON_OR_OFF,
	READ_STATES,
	READ_VPORTS,
	READ_LOW_HALF,
	DESCRIBE,
	READ_OWN_PKEYS,
	PROBE_PKEYS,
	JUDGE,
	CLEAR_FLAG,
	FINISH,
};

struct survey {
	struct pass *pass;
	struct port *port;
	struct virtualization *state;
	enum stage next;
	unsigned outstanding, flag_writes;
	unsigned switched, repeated; /* how often */
	bool failed;
	enum objection objection;

	uint8_t settings[SMP_DATA_SIZE];     /* VirtualizationInfo; zeros if it is refused */
	unsigned index0_state;		     /* by VPortInfo; 0 if that was not read */
	unsigned witness;		     /* an index that VPortInfo has shown to be live */
	unsigned misses;		     /* live indexes that it has not shown */
	uint8_t own_pkeys[2][SMP_DATA_SIZE]; /* the physical port's blocks 0 and `witness` */
	uint8_t states[VPORT_INDEX_MAX + 1];
	bool shown[VPORT_INDEX_MAX + 1]; /* VPortInfo has, in this survey */
};

GHashTable *surveys_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

bool virtualization_is_wanted(const struct sm *sm, const struct port *port)
{
	if (sm->policy->virtual_ports != VIRTUAL_PORTS_KEEP)
		return sm->policy->virtual_ports == VIRTUAL_PORTS_ON;
	return virtualization_is_recorded(sm, port);
}

void virtualization_object(struct sm *sm, struct port *port, enum objection objection)
{
	if (objection && objection != port->end->virtualization.objection)
		emit(sm->events, &objection_event, port,
		     "virtual ports left alone: at %s, %s; they are not brought up or served, and the switch port passes only the host's own partitions",
		     port_label(port).text, objection_reason(objection));
	port->end->virtualization.objection = objection;
}

/* Sending */

static void proceed(struct survey *survey);
static void take_answer(struct survey *survey, const struct smp_request *request,
			const uint8_t *data);

static void answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	struct survey *survey = g_hash_table_lookup(pass->arg, port);

	if (request->method == METHOD_SET)
		reconcile_answer(pass, port, request, reply);
	if (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED)
		take_answer(survey, request, reply->outcome == MAD_OK ? reply->data : NULL);
	else
		survey->failed = true;
	survey->outstanding--;
	proceed(survey);
}

static void ask(struct survey *survey, uint16_t attribute, uint32_t modifier)
{
	survey->outstanding++;
	pass_get(survey->pass, survey->port, attribute, modifier, answered);
}

static void write_settings(struct survey *survey, bool enabled, bool changed)
{
	uint8_t data[SMP_DATA_SIZE];

	memcpy(data, survey->settings, SMP_DATA_SIZE);
	wire_set(data, VI_ENABLED, enabled);
	wire_set(data, VI_REREGISTER, 0);
	wire_set(data, VI_STATE_CHANGED, changed);
	survey->outstanding++;
	reconcile_set(survey->pass, survey->port, ATTR_VIRTUALIZATION_INFO, 0, data, answered);
}

/* Answers. `data` is NULL after an error status. */

static bool is_on(const struct survey *survey)
{
	return wire_get(survey->settings, VI_ENABLED);
}

static unsigned top_index(const struct survey *survey)
{
	return is_on(survey) ? MIN(wire_get(survey->settings, VI_TOP_INDEX), VPORT_INDEX_MAX) : 0;
}

static void object(struct survey *survey, enum objection objection)
{
	survey->objection = survey->objection ?: objection;
}

static bool is_live(unsigned state)
{
	return state > PORT_DOWN && state <= PORT_ACTIVE;
}

/* While they are off, index 0 need not exist. */
static void take_index0(struct survey *survey, const uint8_t *data)
{
	uint64_t guid = data ? wire_get(data, VPI_GUID) : 0;

	survey->index0_state = data && is_on(survey) ? wire_get(data, VPI_STATE) : 0;
	if (is_on(survey) ? guid != survey->port->end->own.guid || !is_live(survey->index0_state) :
			    guid && guid != survey->port->end->own.guid)
		object(survey, OBJECTION_LAYOUT);
}

static void take_states(struct survey *survey, unsigned block, const uint8_t *data)
{
	unsigned first = block * VPORT_STATES_PER_BLOCK;
	unsigned last = MIN(first + VPORT_STATES_PER_BLOCK - 1, top_index(survey));

	if (!data)
		object(survey, OBJECTION_STATES);
	for (unsigned index = first; data && index <= last; index++)
		survey->states[index] = wire_get(data, VPORT_STATE(index));
}

/* A device that ignores the index answers for index 0, with the physical port's GUID. */
static bool shows_a_guest(const struct survey *survey, const uint8_t *data)
{
	return data && is_live(wire_get(data, VPI_STATE)) &&
	       (survey->state->proven || wire_get(data, VPI_GUID) != survey->port->end->own.guid);
}

static void take_vport(struct survey *survey, unsigned index, const uint8_t *data)
{
	struct sm *sm = survey->pass->sm;

	if (!shows_a_guest(survey, data)) {
		survey->misses++;
		return;
	}

	struct vport *vport = fabric_add_vport(sm->fabric, survey->port->end->own.guid, index);

	/* It has been Down meanwhile, and may be another guest's by now. */
	if (wire_get(data, VPI_GUID) != wire_get(vport->info, VPI_GUID) ||
	    wire_get(data, VPI_NEEDS_LID) != wire_get(vport->info, VPI_NEEDS_LID) ||
	    wire_get(data, VPI_STATE) < vport_state(vport)) {
		vport_retire(sm, vport);
		vport_forget(vport);
	}
	if (wire_get(data, VPI_STATE) != PORT_ACTIVE) /* nothing shows whether it has restarted */
		vport->pkey_blocks_known = 0;
	memcpy(vport->info, data, VPORT_INFO_SIZE);
	vport->stale = false;
	survey->shown[index] = true;
	survey->witness = MIN(survey->witness ?: index, index);
}

static void take_description(struct survey *survey, const struct smp_request *request,
			     const uint8_t *data)
{
	static const uint8_t nothing[SMP_DATA_SIZE];
	struct vport *vport = port_vport(survey->pass->sm->fabric, survey->port,
					 request->modifier >> VPORT_INDEX_SHIFT);

	if (vport && request->attribute == ATTR_VNODE_DESCRIPTION) {
		memcpy(vport->description, data ?: nothing, NODE_DESCRIPTION_SIZE);
	} else if (vport) {
		if (!data || memcmp(vport->node_info, data, VNODE_INFO_SIZE) != 0)
			vport_forget(vport);
		memcpy(vport->node_info, data ?: nothing, VNODE_INFO_SIZE);
		vport->described = true;
	}
}

/*
 * Index 0 is the physical port, so its blocks must be that port's: with the halves swapped, block
 * `witness` would be a guest's table. An index that cannot exist must not show the physical port's
 * keys, as it would if the index were ignored.
 */
static void take_pkey_probe(struct survey *survey, uint32_t modifier, const uint8_t *data)
{
	bool is_index0 = !(modifier >> VPORT_INDEX_SHIFT);
	const uint8_t *own = survey->own_pkeys[is_index0 && modifier];

	if (data && pkey_blocks_equal(own, data, 0, PKEY_BLOCK_SIZE) != is_index0)
		object(survey, OBJECTION_PKEYS);
}

static void take_answer(struct survey *survey, const struct smp_request *request,
			const uint8_t *data)
{
	uint32_t modifier = request->modifier;

	switch (request->attribute) {
	case ATTR_VIRTUALIZATION_INFO:
		if (data)
			memcpy(survey->settings, data, SMP_DATA_SIZE);
		break;
	case ATTR_VPORT_STATE:
		take_states(survey, modifier, data);
		break;
	case ATTR_VPORT_INFO:
		if (modifier)
			take_vport(survey, modifier >> VPORT_INDEX_SHIFT ?: modifier, data);
		else
			take_index0(survey, data);
		break;
	case ATTR_PKEY_TABLE:
		if (data)
			memcpy(survey->own_pkeys[modifier != 0], data, SMP_DATA_SIZE);
		break;
	case ATTR_VPORT_PKEY_TABLE:
		take_pkey_probe(survey, modifier, data);
		break;
	default:
		take_description(survey, request, data);
	}
}

/* Stages */

static bool should_be_on(const struct survey *survey)
{
	const struct sm *sm = survey->pass->sm;

	if (is_on(survey) && sm->policy->virtual_ports == VIRTUAL_PORTS_KEEP)
		return true;
	return virtualization_is_wanted(sm, survey->port) &&
	       (is_on(survey) || wire_get(survey->settings, VI_CAPACITY));
}

static void read_settings(struct survey *survey)
{
	memset(survey->settings, 0, SMP_DATA_SIZE);
	memset(survey->shown, 0, sizeof(survey->shown));
	survey->objection = survey->state->final ? survey->state->objection : 0;
	survey->index0_state = survey->witness = 0;
	ask(survey, ATTR_VIRTUALIZATION_INFO, 0);
}

static void read_index0(struct survey *survey)
{
	if (!survey->state->proven && (is_on(survey) || should_be_on(survey)))
		ask(survey, ATTR_VPORT_INFO, 0);
}

static void switch_on_or_off(struct survey *survey)
{
	if (survey->objection || is_on(survey) == should_be_on(survey))
		return;
	if (survey->switched++) {
		object(survey, OBJECTION_NO_SWITCHING);
		survey->state->final = true;
		return;
	}
	write_settings(survey, !is_on(survey), false);
	survey->next = READ_SETTINGS;
}

static void read_states(struct survey *survey)
{
	memset(survey->states, 0, sizeof(survey->states));
	survey->misses = 0;
	if (!is_on(survey) || survey->objection == OBJECTION_LAYOUT)
		return;
	for (unsigned block = 0; block <= top_index(survey) / VPORT_STATES_PER_BLOCK; block++)
		ask(survey, ATTR_VPORT_STATE, block);
}

/* Below Active it is read each time: its hypervisor may have given it another GUID. */
static bool is_due(const struct survey *survey, unsigned index)
{
	const struct vport *vport = port_vport(survey->pass->sm->fabric, survey->port, index);

	if (!is_live(survey->states[index]))
		return false;
	if (!vport || vport_state(vport) != survey->states[index])
		return true;
	return !survey->shown[index] && (vport->stale || !vport->described ||
					 !survey->state->proven || !vport->endpoint.in_service);
}

static void read_vports(struct survey *survey)
{
	if (survey->index0_state && survey->index0_state != survey->states[0])
		object(survey, OBJECTION_STATES);
	survey->index0_state = 0;
	for (unsigned index = 1; index <= top_index(survey); index++)
		if (is_due(survey, index))
			ask(survey, ATTR_VPORT_INFO, index << VPORT_INDEX_SHIFT);
}

/* Such a device is never written to, but the LIDs that it is running with are worth keeping. */
static void read_low_half(struct survey *survey)
{
	if (!survey->misses || survey->state->proven)
		return;
	object(survey, survey->witness ? OBJECTION_STATES : OBJECTION_INDEX);
	for (unsigned index = 1; !survey->witness && index <= top_index(survey); index++)
		if (is_live(survey->states[index]))
			ask(survey, ATTR_VPORT_INFO, index);
}

static void describe(struct survey *survey)
{
	for_each_vport (vport, survey->pass->sm->fabric, survey->port) {
		uint32_t modifier = vport->endpoint.index << VPORT_INDEX_SHIFT;

		if (survey->objection || vport->described || !survey->shown[vport->endpoint.index])
			continue;
		ask(survey, ATTR_VNODE_DESCRIPTION, modifier);
		ask(survey, ATTR_VNODE_INFO, modifier);
	}
}

static bool must_prove_pkeys(const struct survey *survey)
{
	return survey->witness && !survey->objection && !survey->state->proven;
}

static void read_own_pkeys(struct survey *survey)
{
	if (!must_prove_pkeys(survey))
		return;
	memset(survey->own_pkeys, 0, sizeof(survey->own_pkeys));
	ask(survey, ATTR_PKEY_TABLE, 0);
	if (block_size(survey->port, ATTR_PKEY_TABLE, survey->witness))
		ask(survey, ATTR_PKEY_TABLE, survey->witness);
}

static void probe_pkeys(struct survey *survey)
{
	unsigned beyond = MAX(wire_get(survey->settings, VI_CAPACITY), top_index(survey)) + 1;

	if (!must_prove_pkeys(survey))
		return;
	ask(survey, ATTR_VPORT_PKEY_TABLE, 0);
	ask(survey, ATTR_VPORT_PKEY_TABLE, survey->witness);
	ask(survey, ATTR_VPORT_PKEY_TABLE, MIN(beyond, UINT16_MAX) << VPORT_INDEX_SHIFT);
}

/* A guest that stops between two Gets looks like a disagreement, so that must show twice. */
static void judge(struct survey *survey)
{
	struct virtualization *state = survey->state;
	struct sm *sm = survey->pass->sm;

	if (survey->objection != state->objection && survey->objection && !survey->repeated++) {
		survey->next = READ_SETTINGS;
		return;
	}
	virtualization_object(sm, survey->port, survey->objection);
	if (survey->objection && survey->switched && is_on(survey) && !state->final) {
		/* We have just turned them on, which may have stopped the port's own traffic. */
		state->final = true;
		write_settings(survey, false, false);
		survey->next = READ_SETTINGS;
		return;
	}
	state->proven = is_on(survey) && !survey->objection && (state->proven || survey->witness);
	for_each_vport (vport, sm->fabric, survey->port) {
		unsigned index = vport->endpoint.index;

		if (!is_on(survey) && !should_be_on(survey))
			vport_remove(sm, vport);
		else if (!is_live(survey->states[index]) ||
			 (!survey->shown[index] && is_due(survey, index)))
			vport_went_down(sm, vport);
	}
}

/*
 * A device may send no further trap while its flag is set. Whether 1 or 0 clears it is not known,
 * so both are tried. The states are then read again, for what changed meanwhile.
 */
static void clear_flag(struct survey *survey)
{
	if (survey->objection || !is_on(survey) || !wire_get(survey->settings, VI_STATE_CHANGED) ||
	    survey->flag_writes == 2)
		return;
	write_settings(survey, true, !survey->flag_writes++);
	survey->next = READ_STATES;
}

static void finish(struct survey *survey)
{
	struct virtualization *state = survey->state;
	struct sm *sm = survey->pass->sm;

	if (is_on(survey) && !survey->switched && !virtualization_is_recorded(sm, survey->port))
		emit(sm->events, &found_event, survey->port,
		     "virtual ports found: another manager turned them on at %s, and they stay on",
		     port_label(survey->port).text);
	state->mode = is_on(survey)			      ? VIRTUALIZATION_ON :
		      wire_get(survey->settings, VI_CAPACITY) ? VIRTUALIZATION_OFF :
								VIRTUALIZATION_ABSENT;
	state->top_index = top_index(survey);
	state->index0_state = survey->states[0];
	state->failures = 0;
	virtualization_record(sm, survey->port, is_on(survey) || should_be_on(survey));
}

static void (*const stages[])(struct survey *survey) = {
	[READ_SETTINGS] = read_settings,
	[READ_INDEX_0] = read_index0,
	[SWITCH_ON_OR_OFF] = switch_on_or_off,
	[READ_STATES] = read_states,
	[READ_VPORTS] = read_vports,
	[READ_LOW_HALF] = read_low_half,
	[DESCRIBE] = describe,
	[READ_OWN_PKEYS] = read_own_pkeys,
	[PROBE_PKEYS] = probe_pkeys,
	[JUDGE] = judge,
	[CLEAR_FLAG] = clear_flag,
	[FINISH] = finish,
};

static void proceed(struct survey *survey)
{
	while (!survey->outstanding && !survey->failed && survey->next <= FINISH) {
		survey->outstanding++; /* an SMP that is cancelled may end at once */
		stages[survey->next++](survey);
		survey->outstanding--;
	}
	if (survey->outstanding)
		return;
	if (survey->failed) {
		survey->state->stale = true;
		survey->state->failures +=
			!survey->pass->stopped && survey->state->failures < UINT8_MAX;
	}
	g_hash_table_remove(survey->pass->arg, survey->port);
}

void virtualization_survey(struct pass *pass, struct port *port)
{
	struct survey *survey = g_new(struct survey, 1);

	*survey = (struct survey){ pass, port, &port->end->virtualization };
	survey->state->stale = false;
	g_hash_table_insert(pass->arg, port, survey);
	proceed(survey);
}
