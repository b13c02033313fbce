#include "sweep/report.h"

#include "plan/lids.h"

enum { OVERDUE_US = 2 * 1000 * 1000 };

static const struct event_type change_events[] = {
	[LINK_WENT_DOWN] = { "link_down", SEVERITY_WARNING, RATE_LIMITED },
	[LINK_CAME_UP] = { "link_up", SEVERITY_INFO, RATE_LIMITED },
	[SWITCH_LEFT] = { "switch_down", SEVERITY_WARNING, RATE_LIMITED },
	[SWITCH_CAME] = { "switch_up", SEVERITY_INFO, RATE_LIMITED },
};
/* The same types, but no warnings: what is drained is expected to go down. */
static const struct event_type drained_events[] = {
	[LINK_WENT_DOWN] = { .name = "link_down", SEVERITY_INFO, RATE_LIMITED },
	[SWITCH_LEFT] = { .name = "switch_down", SEVERITY_INFO, RATE_LIMITED },
};
static const struct event_type up_event = { "subnet_up", SEVERITY_INFO };
static const struct event_type incomplete_event = { "subnet_incomplete", SEVERITY_WARNING,
						    RATE_LIMITED };
static const struct event_type back_event = { "node_back", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type rerouted_event = { "rerouted", SEVERITY_INFO };

struct report {
	struct sm *sm;
	struct sweeper_status *status;
	GArray *changes, *blocked;
	guint certain; /* of the changes: the rest were found while we may have been replaced */
	uint64_t since_us, moved;
	char *missing;
};

static void clear_change(void *change)
{
	g_free(((struct change *)change)->what);
}

struct report *report_new(struct sm *sm, struct sweeper_status *status)
{
	struct report *report = g_new0(struct report, 1);

	report->sm = sm;
	report->status = status;
	report->changes = g_array_new(false, false, sizeof(struct change));
	g_array_set_clear_func(report->changes, clear_change);
	report->blocked = g_array_new(false, false, sizeof(struct event_place));
	report_not_up(report, "the fabric is being discovered", false);
	return report;
}

void report_free(struct report *report)
{
	g_array_unref(report->changes);
	g_array_unref(report->blocked);
	g_free(report->missing);
	g_free(report);
}

void report_change(struct report *report, struct change *change, uint64_t since_us)
{
	if (!report->changes->len)
		report->since_us = since_us;
	g_array_append_val(report->changes, *change);
	if (ledger_standing(report->sm->ledger) != LEDGER_IN_DOUBT)
		report->certain = report->changes->len;
}

void report_routes_moved(struct report *report, uint64_t moved)
{
	report->moved += moved;
	report->status->routes_moved += moved;
}

static const char *ordinal_suffix(unsigned n)
{
	static const char *const suffixes[] = { "th", "st", "nd", "rd" };

	return suffixes[n % 10 < 4 && n / 10 % 10 != 1 ? n % 10 : 0];
}

static void log_change(struct report *report, const struct change *change, const char *outcome)
{
	static const char *const titles[] = { "link down", "link up", "switch gone",
					      "switch found" };
	struct sm *sm = report->sm;
	const struct event_place *places = change->places;
	const struct port *port = fabric_place(sm->fabric, places[0].node_guid, places[0].port);
	const struct node *far = fabric_node(sm->fabric, places[1].node_guid);
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned drops = port && change->kind == LINK_WENT_DOWN ? flaps_status(sm, port).drops : 0;

	g_string_printf(text, "%s: %s", titles[change->kind], change->what);
	if (far)
		g_string_append_printf(text, " (%s", mode_label(change->mode).text);
	if (far && drops > 1)
		g_string_append_printf(text, ", %u%s time in 10 min", drops, ordinal_suffix(drops));
	if (far)
		g_string_append_c(text, ')');
	if (port && port->excluded && change->kind == LINK_CAME_UP)
		g_string_append(text, "; kept out of routing");
	else if (!far || far->sw)
		g_string_append(text, outcome);
	if ((change->kind == LINK_WENT_DOWN || change->kind == SWITCH_LEFT) &&
	    drain_covers(sm, places))
		emit_at(sm->events, &drained_events[change->kind], places, "%s; it is drained",
			text->str);
	else
		emit_at(sm->events, &change_events[change->kind], places, "%s", text->str);
}

void report_changes(struct report *report, uint64_t repaired_us)
{
	GArray *changes = report->changes;
	g_autoptr(GString) outcome = g_string_new("; the repair is still under way");

	if (ledger_standing(report->sm->ledger) == LEDGER_IN_DOUBT && !repaired_us)
		return;
	/* What a master finds on its return is old news, which its successor has logged. */
	if (report->sm->state != SM_MASTER)
		g_array_set_size(changes, report->certain);
	if (!repaired_us && loop_now_us(report->sm->loop) - report->since_us < OVERDUE_US)
		return;
	if (repaired_us && changes->len) {
		g_string_printf(outcome, "; %" PRIu64 " route%s moved in %" PRIu64 " ms",
				report->moved, report->moved == 1 ? "" : "s",
				(repaired_us - report->since_us + 999) / 1000);
		if (changes->len > 1)
			g_string_append_printf(outcome, ", for %u changes together", changes->len);
	} else if (repaired_us && report->moved) {
		emit(report->sm->events, &rerouted_event, NULL,
		     "rerouted: %" PRIu64 " route%s moved", report->moved,
		     report->moved == 1 ? "" : "s");
	}
	for (guint i = 0; i < changes->len; i++)
		log_change(report, &g_array_index(changes, struct change, i), outcome->str);
	g_array_set_size(changes, report->certain = 0);
	if (repaired_us) {
		report->status->repairs += report->moved > 0;
		report->moved = 0;
	}
}

const GArray *report_blocked(const struct report *report)
{
	return report->blocked;
}

void report_not_up(struct report *report, const char *missing, bool say)
{
	bool changed = report->status->up || g_strcmp0(missing, report->missing) != 0;

	g_free(report->missing);
	report->status->missing = report->missing = g_strdup(missing);
	report->status->up = false;
	if (say && changed)
		emit(report->sm->events, &incomplete_event, NULL, "subnet incomplete: %s", missing);
}

enum problem { WITHOUT_LID, BLOCKED, NOT_ACTIVE, PROBLEM_COUNT };

struct problem_count {
	unsigned switches, end_ports;
	unsigned undecided; /* silent on a quick try, and being asked again */
	unsigned counts[PROBLEM_COUNT];
	const struct port *examples[PROBLEM_COUNT];
};

static void count(struct problem_count *found, enum problem problem, const struct port *port)
{
	if (!found->counts[problem]++)
		found->examples[problem] = port;
}

static void examine(struct report *report, struct problem_count *found, struct port *port)
{
	if (port->blocked) {
		struct event_place place = { port->node->guid, port->number };

		g_array_append_val(report->blocked, place);
		if (port->reported_block)
			count(found, BLOCKED, port);
		else
			found->undecided++;
	} else if (port->end && !port->end->own.lid) {
		count(found, WITHOUT_LID, port);
	} else if (port->peer && port_state(port) != PORT_ACTIVE) {
		count(found, NOT_ACTIVE, port);
	} else if (port->peer && port->reported_block) {
		port->reported_block = BLOCK_NONE;
		emit(report->sm->events, &back_event, port, "back in use: %s",
		     link_label(port).text);
	}
	found->end_ports += port->end && port->number;
}

static struct problem_count count_problems(struct report *report)
{
	struct problem_count found = { 0 };

	g_array_set_size(report->blocked, 0);
	for_each_node (node, report->sm->fabric) {
		found.switches += node->present && node->sw;
		for_each_port (port, node)
			if (port_reachable(port))
				examine(report, &found, port);
	}
	return found;
}

void report_note_blocks(struct report *report)
{
	count_problems(report);
}

static char *describe_lid_shortage(const struct sm *sm, const struct problem_count *found)
{
	const struct node *smallest = NULL;
	unsigned limit = lids_limit(sm->fabric, &smallest);

	return g_strdup_printf(
		"out of LIDs for %u port(s), such as %s: %s%s holds %u, and each port takes %u; %s",
		found->counts[WITHOUT_LID], port_label(found->examples[WITHOUT_LID]).text,
		smallest ? "the forwarding table of " : "a subnet", smallest ? smallest->name : "",
		limit, 1U << sm->policy->lmc, sm->policy->lmc ? "lower lmc" : "split the subnet");
}

static char *describe(const struct sm *sm, const struct problem_count *found)
{
	const struct port *blocked = found->examples[BLOCKED];

	if (found->counts[WITHOUT_LID])
		return describe_lid_shortage(sm, found);
	if (blocked)
		return g_strdup_printf("%u link(s) left out; the node behind %s %s",
				       found->counts[BLOCKED], port_label(blocked).text,
				       block_reason(blocked->blocked));
	if (found->counts[NOT_ACTIVE])
		return g_strdup_printf("%u port(s) not Active, such as %s; still trying",
				       found->counts[NOT_ACTIVE],
				       link_label(found->examples[NOT_ACTIVE]).text);
	return NULL;
}

void report_health(struct report *report, const char *trouble)
{
	struct sm *sm = report->sm;
	struct problem_count found = count_problems(report);
	g_autofree char *problem = describe(sm, &found);

	if (sm->fabric->self->end->own.lid && trouble && (!problem || !sm->serving))
		report_not_up(report, trouble, true);
	else if (problem)
		report_not_up(report, problem, true);
	if (problem || trouble || found.undecided || report->status->up)
		return;
	report->status->up = true;
	report->status->missing = NULL;
	emit(sm->events, &up_event, NULL, "SUBNET UP: %u switch%s, %u end port%s; routing: %s",
	     found.switches, found.switches == 1 ? "" : "es", found.end_ports,
	     found.end_ports == 1 ? "" : "s", sm->routes->reason);
}

void report_observed(struct report *report)
{
	struct problem_count found = count_problems(report);

	for_each_element (const struct change, change, report->changes)
		log_change(report, change, "");
	g_array_set_size(report->changes, report->certain = 0);
	report_not_up(report, "some ports are not Active, or have no LID", false);
	report->status->up = !found.counts[WITHOUT_LID] && !found.counts[NOT_ACTIVE];
	if (report->status->up)
		report->status->missing = NULL;
}
