/*
 * drain, undrain and rebalance. On one lane their routes are always reached without cutting a host
 * off. On several they may not be, so there the change is made only after a dry run.
 */
#include "console/commands.h"
#include "console/common/words.h"
#include "console/lookup.h"
#include "console/offload.h"
#include "sweep/preview.h"

enum { PATIENCE_MS = 30 * 1000, RETRY_MS = 5 };

static call_step_fn start_preview;

/* False if the call failed. */
static bool read_change(struct call *call, struct planned_change *change)
{
	*change = (struct planned_change){ .drain = call_is(call, "drain") };
	if (!call_is(call, "rebalance"))
		return (change->place = select_port(call, "node"));
	change->rebalance = call_flag(call, "new_lanes") ? REBALANCE_LANES : REBALANCE_ROUTES;
	return true;
}

static void make_change(struct call *call)
{
	struct sweeper *sweeper = call->manager->sweeper;
	struct planned_change change;
	GError *error = NULL;

	if (!read_change(call, &change))
		return;
	if (change.rebalance) {
		emit(call->sm->events, &console_action, NULL,
		     "rebalancing%s, as asked at the console",
		     change.rebalance == REBALANCE_LANES ? " with new lanes" : "");
		sweeper_rebalance(sweeper, change.rebalance);
		await_sweep(call, "routes computed afresh");
	} else if (sweeper_drain(sweeper, change.place, change.drain, &error)) {
		await_sweep(call, "%s %s", change.drain ? "drained" : "undrained",
			    link_label(change.place).text);
	} else {
		call_refuse(call, error);
	}
}

static json_t *describe_bandwidths(const struct bandwidths *bandwidths)
{
	return json_pack("{sf sf}", "shift_bandwidth", bandwidths->shift, "random_bandwidth",
			 bandwidths->random);
}

/* For g_free(). */
static char *cuts_text(const struct effects *effects)
{
	if (!effects->pairs_cut)
		return g_strdup("no host would lose a route");
	return g_strdup_printf("%s of hosts could have no route for a moment, such as %s to %s",
			       count_text(effects->pairs_cut, "pair", "s").text,
			       effects->cut[0][0]->name, effects->cut[0][1]->name);
}

static void report_effects(struct call *call, const struct effects *effects)
{
	g_autofree char *cuts = cuts_text(effects);
	json_t *pairs = json_array();

	for (unsigned i = 0; i < MIN(effects->pairs_cut, CUT_PAIRS_NAMED); i++)
		json_array_append_new(pairs, json_pack("{ss ss}", "from", effects->cut[i][0]->name,
						       "to", effects->cut[i][1]->name));
	call->result = json_pack("{sb sI si so so sI so}", "dry_run", true, "routes_moved",
				 (json_int_t)effects->moved, "switches", effects->switches,
				 "before", describe_bandwidths(&effects->before), "after",
				 describe_bandwidths(&effects->after), "pairs_cut",
				 (json_int_t)effects->pairs_cut, "cut", pairs);
	call_say(
		call,
		"would move %s on %s; %s; bandwidth per host would go from %.1f%% to %.1f%% of line rate for shifts, and from %.1f%% to %.1f%% for random pairs",
		count_text(effects->moved, "route", "s").text,
		count_text(effects->switches, "switch", "es").text, cuts,
		100 * effects->before.shift, 100 * effects->after.shift,
		100 * effects->before.random, 100 * effects->after.random);
}

static void try_again(struct call *call)
{
	uint64_t now_ms = loop_now_ms(call->sm->loop);

	call_keep(call, NULL, NULL);
	call->deadline_ms = call->deadline_ms ?: now_ms + PATIENCE_MS;
	if (!call->sm->serving)
		call_fail(call, FAULT_NOT_MASTER, "this manager is no longer the master");
	else if (now_ms >= call->deadline_ms)
		call_fail(
			call, FAULT_REFUSED,
			"nothing was changed: the routes have not settled in %d s; `ibsmctl status` says why",
			PATIENCE_MS / 1000);
	else
		call_sleep(call, RETRY_MS, start_preview);
}

static void follow_preview(struct call *call)
{
	GError *error = NULL;
	const struct effects *effects = call->state ? preview_effects(call->state, &error) : NULL;

	if (error) {
		call_refuse(call, error);
	} else if (effects && call_flag(call, "dry_run")) {
		report_effects(call, effects);
	} else if (!effects || !preview_still_holds(call->state, call->manager->sweeper)) {
		try_again(call);
	} else if (effects->pairs_cut) {
		g_autofree char *cuts = cuts_text(effects);

		call_fail(
			call, FAULT_REFUSED,
			"nothing was changed: the old routes and the new block one another, so %s; add --force to accept that",
			cuts);
	} else {
		make_change(call);
	}
}

/* Leaves no state while a sweep is under way. */
static void prepare_preview(struct call *call)
{
	struct sweeper *sweeper = call->manager->sweeper;
	struct planned_change change;
	GError *error = NULL;

	if (read_change(call, &change) && preview_is_possible(sweeper) &&
	    !call_keep(call, preview_new(sweeper, &change, &error), (GDestroyNotify)preview_free))
		call_refuse(call, error);
}

static void start_preview(struct call *call)
{
	call_offload(call, prepare_preview, preview_compute, follow_preview);
}

void do_reroute(struct call *call)
{
	/* New lanes are for the time between jobs. */
	bool accepts_cuts = call_flag(call, "force") || call_flag(call, "new_lanes");

	if (call_flag(call, "dry_run") || (call->sm->routes->lanes > 1 && !accepts_cuts))
		start_preview(call);
	else
		make_change(call);
}
